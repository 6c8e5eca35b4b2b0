"""How sharply the loss bends, and the rates that this allows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.optimizers import Optimizer
from downslope.engine.record import Record
from downslope.errors import InputError
from downslope.instruments.lanczos import ROUNDING, WHOLE, extremes
from downslope.instruments.trials import pass_work

PRECISION = (1e-3, 1e-4)  # bounds on the relative error at each end; it is nearer to their squares
MOST_PRODUCTS = (150, WHOLE)  # the second where they are cheap
PRODUCTS_WORK = 2e9


@dataclass(frozen=True, eq=False)
class Curvature:
    """The extreme eigenvalues of the Hessian at one point, and their directions."""

    largest: float
    smallest: float
    sharpest: Array = field(repr=False)  # the unit direction of `largest`
    flattest: Array = field(repr=False)  # and of `smallest`; at a saddle, the way down
    note: str = ""
    smooth: bool = field(default=True, repr=False)
    # The largest eigenvalue as an adaptive optimiser sees it, after dividing by its own memory.
    adapted: Mapping[Optimizer, float] = field(default_factory=dict, repr=False)

    @property
    def condition(self) -> float:
        """Largest over smallest: about how many plain steps the flattest direction takes."""
        return self.largest / self.smallest if self.smallest > 0 else math.inf

    @property
    def best_rate(self) -> float | None:
        """The fastest fixed rate for plain descent, if the loss bends upward in every direction."""
        return 2 / (self.largest + self.smallest) if self.smooth and self.smallest > 0 else None

    def stable_rate(self, optimizer: str | Optimizer = "sgd") -> float | None:
        """The rate above which full-batch steps grow here. None where curvature sets no limit.

        An adaptive optimiser's limit depends on the gradients that it remembers, so it is known
        only at the end of a run of that optimiser.
        """
        rule = Optimizer.get(optimizer)
        if isinstance(optimizer, str):
            rule = next((used for used in self.adapted if used.name == rule.name), rule)
        bend = self.adapted.get(rule, 0.0) if rule.adaptive else self.largest
        return rule.stability / bend if rule.stability and self.smooth and bend > 0 else None

    @property
    def stable_rates(self) -> dict[str, float]:
        """The stable rate of each optimiser that has one."""
        return {name: rate for name in Optimizer.known if (rate := self.stable_rate(name))}


def curvature(objective: Objective, at: Any = None, *, seed: int = 0) -> Curvature:
    """The largest and smallest eigenvalues of the Hessian, by Lanczos, without forming it.

    `at` is a parameter vector or a run; left out, it is the objective's start. Unlike power
    iteration, which stops when its estimate changes little, this stops on a bound on the error.

    >>> import downslope as ds
    >>> shape = ds.curvature(ds.Supervised([[1.0, 0.0], [0.0, 3.0]], [1.0, 1.0], intercept=False))
    >>> round(shape.largest, 6), round(shape.smallest, 6), round(shape.stable_rate("momentum"), 3)
    (9.0, 1.0, 0.422)
    """
    require_objective("curvature", objective)
    record = getattr(at, "record", at)
    adapted = {}
    if isinstance(record, Record):
        objective = record.trained if objective is record.objective else objective
        params = objective.checked(record.params)
        adapted = _as_the_optimizer_sees_it(objective, record)
    else:
        params = objective.start if at is None else objective.checked(at)
    most = int(np.clip(PRODUCTS_WORK / pass_work(objective), *MOST_PRODUCTS))
    shape = measure_curvature(
        objective, params, PRECISION, most, checks.whole("seed", seed, least=0)
    )
    if math.isnan(shape.largest):
        raise InputError(
            "The loss or its slope is not a finite number at this point, so it has no curvature "
            "there. Look at another point, such as the start."
        )
    return replace(shape, adapted=adapted)


def measure_curvature(
    objective: Objective,
    params: Array,
    wanted: tuple[float, float],
    most: int,
    seed: int = 0,
) -> Curvature:
    """The same with no checks, to these relative errors at the low and the high end, or NaN."""
    with np.errstate(all="ignore"):
        found = extremes(_product(objective, params), params.size, wanted, most, seed)
    values = np.where(
        np.abs(found.values) <= ROUNDING * np.abs(found.values).max(), 0, found.values
    )
    (smallest, largest), (flattest, sharpest) = values.tolist(), map(_upright, found.vectors)
    is_rough = bool(found.errors[0] > 0.01 * abs(smallest) > 0)
    note = _note(objective.smooth, smallest, largest, is_rough)
    return Curvature(largest, smallest, sharpest, flattest, note, objective.smooth)


def sharpness(objective: Objective, params: Array) -> float:
    """The largest eigenvalue alone, which takes far fewer products than the smallest."""
    return measure_curvature(objective, params, (math.inf, 0.01), most=40).largest


def is_parabola(objective: Objective, params: Array, shape: Curvature, rise: float) -> bool:
    """Whether the sharpest bend holds until the loss is `rise` higher, on both sides.

    Only then is the stable rate a true limit. Where the bend fades, as with logistic loss, or
    changes on the way, as in a network, a larger rate may bounce or even do well.
    """
    if not (shape.smooth and shape.largest > 0 and 0 < rise < math.inf):
        return False
    with np.errstate(all="ignore"):
        step = math.sqrt(2 * rise / shape.largest) * shape.sharpest
        behind, here, ahead = (objective.value(params + side * step) for side in (-1, 0, 1))
    return abs((behind + ahead) / 2 - here - rise) < 1e-3 * rise


def require_objective(caller: str, objective: Any) -> None:
    if not isinstance(objective, Objective):
        raise InputError(
            f"{caller} needs an objective, not a {type(objective).__name__}. "
            "Make one with Supervised, Formula, Curve, Function or TorchModel."
        )


def _product(objective: Objective, params: Array) -> Callable[[Array], Array]:
    if not np.isfinite(params).all():
        return lambda vector: np.full_like(vector, np.nan)
    return objective.hessian(params)


def _as_the_optimizer_sees_it(objective: Objective, record: Record) -> dict[Optimizer, float]:
    """The largest eigenvalue once each weight's gradient is divided as the optimiser does it."""
    rule = record.settings.optimizer
    if not (rule.adaptive and record.steps and record.state.memories[-1].any()):
        return {}
    with np.errstate(all="ignore"):
        squares = record.state.memories[-1] / (1 - rule.settings.get("beta2", 0) ** record.steps)
        root = (np.sqrt(squares, dtype=np.float64) + rule.settings["eps"]) ** -0.5
        times = _product(objective, record.params)
        found = extremes(lambda v: root * times(root * v), root.size, (math.inf, 1e-3), 60)
    return {rule: float(found.values[1])}


def _upright(direction: Array) -> Array:
    """Of a direction and its opposite, the one whose largest entry is positive."""
    return direction * np.sign(direction[np.argmax(np.abs(direction))])


def _note(smooth: bool, smallest: float, largest: float, is_rough: bool) -> str:
    if not smooth:
        return (
            "This loss is made of flat facets: it has no curvature of its own, and no stable rate. "
            "Any constant rate ends up hopping around the minimum, so let the rate decay."
        )
    if largest == smallest == 0:
        return "The loss has no curvature here: it is flat, or an even slope, in every direction."
    if largest <= 0:
        return "The loss bends downward here, and upward in no direction, so no rate is unstable."
    if is_rough:
        return "Many eigenvalues lie near the smallest, so the true one may be lower still."
    if smallest < -1e-7 * largest:  # any less may be float32's rounding
        return "The loss bends downward in some direction, so this point is not a minimum."
    return "" if smallest > 0 else "The loss is flat in at least one direction."
