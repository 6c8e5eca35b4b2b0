"""SciPy's L-BFGS, in coordinates in which the problem's own scale does not matter."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.record import Stop

ROUND_STEPS = 60  # after these, a preconditioner is measured again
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
    while True:
        search = _Round(objective, point, take)
        if stop := search.run(history):
            return stop
        gain, point = point.loss - search.point.loss, search.point
        if search.has_landed or gain <= 100 * search.resolution:
            break
    take(point.params, point.loss, _length(point.gradient))  # so the history ends on the last loss
    return "settled"


class _Round:
    """One call of SciPy, scaled so that its first trial, of length 1, is our best guess."""

    def __init__(self, objective: Objective, origin: _Point, take: Take) -> None:
        self.objective, self.origin, self.take = objective, origin, take
        self.point = self.trial = origin
        self.has_landed = False
        self.stretch = objective.preconditioner(origin.params)
        self.pull = self._reduced(origin.gradient)
        slope = _length(self.pull)
        self.length = self._first_length(slope) if slope else 0.0
        self.unit = slope * self.length  # what the loss would fall by, on a straight slope

    @property
    def resolution(self) -> float:
        return float(np.finfo(self.objective.start.dtype).eps) * abs(self.point.loss)

    def run(self, history: int) -> Stop | None:
        if not 0 < self.unit < math.inf:
            return None
        try:
            with np.errstate(all="ignore"):
                if self.objective.quadratic and self.stretch is not None:
                    self._leap()
                self._search(history)
        except _RoundOver as over:
            return over.stop
        return None

    def _leap(self) -> None:
        """Newton's step solves most quadratics outright, in less time than SciPy takes to load."""
        trial = _measure(self.objective, self.origin.params - self.stretch @ self.pull)
        if _length(self._reduced(trial.gradient)) ** 2 <= 1e-4 * _EPS * abs(trial.loss):
            self.trial, self.has_landed = trial, True
            self._accept(None)
            raise _RoundOver

    def _search(self, history: int) -> None:
        from scipy.optimize import minimize

        steps, here = 2**30 if self.stretch is None else ROUND_STEPS, 0 * self.pull
        limits = {"maxcor": history, "maxiter": steps, "maxls": 40, "maxfun": 2**30}
        options = limits | {"ftol": 0, "gtol": 0}  # we decide when to stop
        minimize(self._scaled, here, (), "L-BFGS-B", True, callback=self._accept, options=options)

    def _first_length(self, slope: float) -> float:
        lowest = self.objective.lowest
        height = math.inf if lowest is None else self.origin.loss - lowest
        if self.stretch is not None:  # Newton's step
            return min(slope, 4 * height / slope) if height > 0 else slope
        cautious = 0.1 * (_length(self.origin.params) or 10.0)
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
        if stop := self.take(self.point.params, before.loss, _length(before.gradient)):
            raise _RoundOver(stop)


def _measure(objective: Objective, params: Array) -> _Point:
    loss, gradient = objective.value_and_gradient(params)
    return _Point(params, float(loss), np.array(gradient, np.float64))


def _length(vector: Array) -> float:
    longest = float(np.abs(vector).max(initial=0))
    return longest * float(np.linalg.norm(vector / longest)) if longest else 0.0
