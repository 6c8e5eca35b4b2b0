"""How low the loss can go from where a run ended. A flat curve does not tell that."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS
from downslope.engine.settings import Settings
from downslope.engine.vectors import length
from downslope.instruments.curvature import Curvature
from downslope.instruments.trials import Bench, pass_work

SEARCH_WORK = 3e8
SEARCH_STEPS = (4, 200)
FEW_PARAMETERS = 64
SHORT_SEARCH = 40  # for a large model whose loss may not be convex


class Bottom(NamedTuple):
    loss: float
    params: Array
    is_settled: bool  # False: the search ran out of steps, and lower ground may lie beyond


def search_below(objective: Objective, params: Array, loss: float) -> Bottom:
    """Go on from here with L-BFGS, which minds neither scales nor narrow valleys."""
    work = pass_work(objective) + 400 * params.size  # it goes through its memory at each step
    steps = int(np.clip(SEARCH_WORK // work, *SEARCH_STEPS))
    if not objective.convex and objective.n_rows and params.size > FEW_PARAMETERS:
        steps = min(steps, SHORT_SEARCH)
    trial = Bench(objective).run(Settings(LBFGS(), 1.0, steps), params)
    is_settled = trial.record.stop == "settled"
    if not trial.loss < loss:
        return Bottom(loss, params, is_settled)
    return Bottom(trial.loss, trial.record.params, is_settled)


def nearby_minimum(
    params: Array, loss: float, gradient: Array, shape: Curvature, travelled: float
) -> Bottom | None:
    """Newton's bound, if the loss bends upward all round and the minimum is within a hair."""
    if not (shape.smooth and shape.smallest > 0):
        return None
    step = gradient / shape.smallest
    if length(step) > 1e-3 * travelled:
        return None
    return Bottom(loss - float(step @ gradient) / 2, params - step, True)


def scout(objective: Objective, here: Bottom, flattest: Array, least: float) -> Bottom | None:
    """A point that is `least` lower, near one whose gradient shows no way down."""
    bench, rounding = Bench(objective), 100 * np.finfo(objective.start.dtype).eps * abs(here.loss)
    for point in _surroundings(here.params, flattest):
        if (value := bench.value(point)) < here.loss - least - rounding:
            return Bottom(value, point, False)
    return None


def past_the_kink(objective: Objective, here: Bottom, least: float) -> Bottom | None:
    """A point that is `least` lower, found without the gradient, which misleads along a crease."""
    from scipy.optimize import minimize

    value, size = Bench(objective).value, here.params.size
    reach = 0.1 * np.where(here.params == 0, 1.0, np.abs(here.params))
    corners = np.vstack([here.params, here.params + np.diag(reach)])
    options = {"initial_simplex": corners, "maxfev": 200 * size, "xatol": 0, "fatol": 0}
    found = minimize(value, here.params, method="Nelder-Mead", options=options)
    return Bottom(found.fun, found.x, True) if found.fun < here.loss - least else None


def falls_forever(objective: Objective, params: Array) -> bool:
    """Whether the loss keeps falling straight downhill from here, however far one goes."""
    if objective.lowest is not None:
        return False
    with np.errstate(all="ignore"):
        here, gradient = objective.value_and_gradient(params)
        if not 0 < length(gradient) < math.inf:
            return False
        step = gradient / length(gradient) * (length(params) or 1.0)
        falls = [here - objective.value(params - 10.0**power * step) for power in (0, 3, 6, 12, 24)]
    known = [fall for fall in falls if not math.isnan(fall)]
    return len(known) > 1 and known[0] > 0 and all(b >= 1.5 * a for a, b in pairwise(known))


def _surroundings(params: Array, flattest: Array) -> Iterator[Array]:
    """Along the flattest direction, toward the origin and at random, from near to far."""
    size, rng = length(params) or 1.0, np.random.default_rng(0)
    reaches = [size * share for share in (1e-3, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0, 3.0)]
    for reach in reaches + [10.0**power for power in range(-6, 7, 2)]:
        chance = rng.standard_normal(params.size)
        for direction in (flattest, -params / size, chance / length(chance)):
            yield params + reach * direction
            yield params - reach * direction
