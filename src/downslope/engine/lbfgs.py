"""SciPy's L-BFGS, in coordinates in which the problem's own scale does not matter."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from downslope.engine import blas
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.record import Stop
from downslope.engine.vectors import length

ROUND_STEPS = 60  # after these, a preconditioner is measured again
MOST_MEASURED = 200  # parameters, for which a whole Hessian is cheap
_MOST_POLISHED = 2e4  # rows x parameters
_EPS = np.finfo(np.float64).eps
Take = Callable[[Array, float, float], Stop | None]


class _Point(NamedTuple):
    params: Array
    loss: float
    gradient: Array


class _RoundOver(Exception):
    def __init__(self, stop: Stop | None = None) -> None:
        self.stop = stop


def minimise(objective: Objective, start: Array, history: int, take: Take) -> Stop:
    """Descend until nothing measurable is left to gain, or until `take` says to stop.

    `take` gets each step's new parameters, with the loss and gradient size before that step.
    """
    objective = objective.precise() if objective.convex else objective
    point = _measure(objective, start.astype(np.float64))
    if not (math.isfinite(point.loss) and np.isfinite(point.gradient).all()):
        return "blew_up"
    leaps = objective.shortcut(point.params) or _newtons_step(objective, point)
    for leap in map(_Point._make, leaps):
        if stop := take(leap.params, point.loss, length(point.gradient)):
            return stop
        point = leap
    first, is_measured = point, False
    while not leaps:
        stretch = objective.preconditioner(point.params)
        may_measure = stretch is None and objective.smooth and start.size <= MOST_MEASURED
        search = _Round(
            objective, first, point, take, _measured(objective, point) if is_measured else stretch
        )
        if stop := search.run(history):
            return stop
        gain, point = point.loss - search.point.loss, search.point
        if search.is_exact or (
            not gain > 100 * search.resolution and (is_measured or not may_measure)
        ):
            break
        is_measured = may_measure  # with unlike scales, a plain round can end far from the minimum
    is_cheap = objective.n_rows * start.size <= _MOST_POLISHED
    if objective.convex and objective.smooth and is_cheap and not leaps:
        point = _polished(objective, point)
    take(point.params, point.loss, length(point.gradient))  # so the history ends on the last loss
    return "settled"


def _newtons_step(objective: Objective, point: _Point) -> list[_Point]:
    """It solves most quadratics outright, in less time than SciPy takes to load."""
    if not objective.quadratic or (stretch := objective.preconditioner(point.params)) is None:
        return []
    with np.errstate(all="ignore"):
        leap = _measure(objective, point.params - stretch @ (stretch.T @ point.gradient))
        left = length(stretch.T @ leap.gradient)
    return [leap] if left * left <= 1e-4 * _EPS * leap.loss and leap.loss <= point.loss else []


def _polished(objective: Objective, point: _Point) -> _Point:
    """The loss fixes only half of a minimum's digits. Newton's step gets the rest from slopes."""
    from scipy.sparse.linalg import LinearOperator, cg

    shape = point.params.size, point.params.size
    with np.errstate(all="ignore"):
        hessian = LinearOperator(shape, objective.hessian(point.params), dtype=np.float64)
        move = cg(hessian, point.gradient, rtol=1e-4, maxiter=50)[0]
        leap = _measure(objective, point.params - move)
    is_level = leap.loss <= point.loss + 10 * _EPS * abs(point.loss)
    return leap if is_level and length(leap.gradient) < length(point.gradient) / 2 else point


def _measured(objective: Objective, point: _Point) -> Array | None:
    """A preconditioner from the whole Hessian, with every curvature taken as upward."""
    with np.errstate(all="ignore"):
        times = objective.hessian(point.params)
        hessian = np.array([times(axis) for axis in np.eye(point.params.size)], np.float64)
        scales = np.sqrt(np.abs(np.diag(hessian)))
        scales = np.where(scales > 0, 1 / scales, 0)
        balanced = (hessian + hessian.T) / 2 * scales * scales[:, None]
    if not (np.isfinite(balanced).all() and balanced.any()):
        return None
    bends, directions = np.linalg.eigh(balanced)
    return scales[:, None] * directions / np.sqrt(np.maximum(np.abs(bends), 1e-12))


class _Round:
    """One call of SciPy, scaled so that its first trial, of length 1, is our best guess."""

    def __init__(
        self, objective: Objective, first: _Point, origin: _Point, take: Take, stretch: Any
    ) -> None:
        self.objective, self.take, self.stretch = objective, take, stretch
        self.first, self.is_exact = first, False
        self.origin = self.point = self.trial = origin
        self.pull = self._reduced(origin.gradient)
        slope = length(self.pull)
        self.length = self._first_length(slope) if slope else 0.0
        self.unit = slope * self.length  # what the loss would fall by, on a straight slope

    @property
    def resolution(self) -> float:
        return float(np.finfo(self.objective.start.dtype).eps) * abs(self.point.loss)

    def run(self, history: int) -> Stop | None:
        if not 0 < self.unit < math.inf:
            return None
        from scipy.optimize import minimize

        steps, here = 2**30 if self.stretch is None else ROUND_STEPS, 0 * self.pull
        limits = {"maxcor": history, "maxiter": steps, "maxls": 40, "maxfun": 2**30}
        settings = {"callback": self._accept, "options": limits | {"ftol": 0, "gtol": 0}}
        try:
            with np.errstate(all="ignore"), blas.on_one_thread("scipy"):
                minimize(self._scaled, here, method="L-BFGS-B", jac=True, **settings)
        except _RoundOver as over:
            return over.stop
        return None

    def _first_length(self, slope: float) -> float:
        lowest = self.objective.lowest
        height = math.inf if lowest is None else self.origin.loss - lowest
        if self.stretch is not None:  # Newton's step
            return min(slope, 4 * height / slope) if height > 0 else slope
        cautious = max(0.1 * (length(self.origin.params) or 10.0), 1e4 * self.resolution / slope)
        return height / slope if self.objective.convex and 0 < height < math.inf else cautious

    def _reduced(self, gradient: Array) -> Array:
        return gradient if self.stretch is None else self.stretch.T @ gradient

    def _scaled(self, at: Array) -> tuple[float, Array]:
        if at.any():
            move = self.length * (at if self.stretch is None else self.stretch @ at)
            self.trial = self._try(self.origin.params + move)
        loss = (self.trial.loss - self.origin.loss) / self.unit
        return loss, self._reduced(self.trial.gradient) * (self.length / self.unit)

    def _try(self, params: Array) -> _Point:
        here = self.point
        promise = abs(float(here.gradient @ (params - here.params)))
        if not promise > self.resolution and here is not self.origin:
            raise _RoundOver
        trial = _measure(self.objective, params)
        if trial.loss < here.loss + 1e6 * promise and np.isfinite(trial.gradient).all():
            return trial
        return _Point(params, here.loss + 10 * promise, -here.gradient)  # a wall: SciPy backs off

    def _accept(self, _: Any) -> None:
        before = self.point
        if not self.trial.loss < before.loss:
            raise _RoundOver
        self.point = self.trial
        if stop := self.take(self.point.params, before.loss, length(before.gradient)):
            raise _RoundOver(stop)
        # Towards a loss of zero at zero, the digits would not run out for hundreds of steps.
        (params, loss, _), first = self.point, self.first
        has_stopped = length(params - before.params) <= _EPS * length(params - first.params)
        if has_stopped and abs(loss) <= _EPS**2 * (first.loss - loss):
            self.is_exact = True
            raise _RoundOver


def _measure(objective: Objective, params: Array) -> _Point:
    loss, gradient = objective.value_and_gradient(params)
    return _Point(params, float(loss), np.array(gradient, np.float64))
