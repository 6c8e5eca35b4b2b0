"""The search over rates: climb a ladder of round numbers, from wherever the problem suggests."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.optimizers import Optimizer
from downslope.engine.settings import Settings
from downslope.engine.vectors import length
from downslope.instruments.trials import Bench, Score

REACH = 3 * 300  # rungs to either side of 1: the range of float64
TIE = 1e-7  # of the best gain: trials this close are told apart by which got there first


def rate_at(rung: float) -> float:
    """..., 0.1, 0.2, 0.5, 1, 2, 5, 10, ..., with 1 at rung 0. Half rungs are 1.5, 3 and 7."""
    decade, place = divmod(round(2 * rung), 6)
    return float(f"{(1, 1.5, 2, 3, 5, 7)[place]}e{decade}")


def rung_near(rate: float) -> int:
    return int(np.clip(round(3 * math.log10(rate)), -REACH, REACH))


def first_guess(
    objective: Objective, optimizer: Optimizer, params: Array, rows: Array | None
) -> float:
    """A rate of about the right size, in the problem's own units.

    It is a share of the step that would reach the lowest loss if the slope held, or else of one as
    long as the parameters themselves.
    """
    with np.errstate(all="ignore"):
        loss, gradient = objective.value_and_gradient(params, rows)
    slope = length(gradient)
    move = math.sqrt(np.count_nonzero(gradient)) if optimizer.adaptive else slope
    height = -1.0 if objective.lowest is None else loss - objective.lowest
    if not 0 < slope < math.inf:
        return optimizer.usual_rate
    distance = min(height / slope if height > 0 else 1e300, length(params) or math.inf)
    guess = 0.1 * (distance if distance < 1e300 else 1.0) / move
    return guess if 0 < guess < math.inf else optimizer.usual_rate


def low_enough(objective: Objective, facts: Mapping[str, Any], start_loss: float) -> float:
    """Where classes separate, a larger rate always ends lower, and only inflates the weights."""
    if not (objective.convex and "separable" in facts and objective.lowest is not None):
        return -math.inf
    return objective.lowest + 0.01 * (start_loss - objective.lowest)


@dataclass
class Ladder:
    """Trials that differ in their rate alone."""

    bench: Bench
    settings: Settings
    start: Array
    start_loss: float
    highest: float = REACH  # no rung above this is picked
    enough: float = -math.inf  # no trial earns anything by ending lower than this
    scores: dict[float, Score] = field(default_factory=dict)

    def visit(self, *rungs: float) -> None:
        new = [rung for rung in rungs if rung not in self.scores and abs(rung) <= REACH]
        plans = [replace(self.settings, lr=rate_at(rung)) for rung in new]
        self.scores.update(zip(new, self.bench.score_all(plans, self.start), strict=True))

    def cap(self, most: float) -> None:
        """Pick no rate above this."""
        near = rung_near(min(most, rate_at(REACH)))
        below = (rung for rung in (near + 0.5, near, near - 0.5) if rate_at(rung) <= most)
        self.highest = min(self.highest, next(below, near - 1))

    def gain(self, rung: float) -> float:
        level = self.scores[rung].level if rung in self.scores else math.inf
        return self.start_loss - max(level, self.enough)

    @property
    def best(self) -> float:
        """The rung that ends lowest; among equals, the first to get there; then the lowest."""
        allowed = sorted(rung for rung in self.scores if rung <= self.highest) or [min(self.scores)]
        most = max(map(self.gain, allowed))
        least = most - TIE * abs(most)
        goal = self.start_loss - least
        tied = [rung for rung in allowed if self.gain(rung) >= least]
        if most >= self.start_loss - self.enough:
            return tied[0]
        return min(tied, key=lambda rung: np.count_nonzero(self.scores[rung].history > goal))

    def breaks(self, level: float) -> bool:
        """Whether a trial that ends here has lost half of what the best one gained."""
        return self.start_loss - level < self.gain(self.best) / 2

    def cautious(self) -> float:
        """The best rung for a run that is far longer than the trials, which flatter large rates."""
        best = rung = self.best
        if best + 1 in self.scores and self.breaks(self.scores[best + 1].level):
            rung -= 1
        self.visit(rung, best - 1)
        return best - 1 if self.gain(best - 1) > 0.95 * self.gain(best) else rung

    def climb(self, guess: float) -> float:
        """Find the best rung: in strides of two until both sides are worse, then its neighbours."""
        first = min(rung_near(guess), self.highest // 1)
        self.visit(first - 2, first)
        self._find_footing()
        for _ in range(40):
            if not (wanted := self._next_rungs()):
                break
            self.visit(*wanted)
        return self.best

    def _find_footing(self) -> None:
        """Look ever farther until some trial gains: down from harm, up from no effect at all."""
        for stride in (2, 4, 8, 16, 32, 64):
            if self.gain(self.best) > 0:
                return
            low, high = min(self.scores), max(self.scores)
            idle = [rung for rung in self.scores if self.gain(rung) >= -TIE * abs(self.start_loss)]
            if not idle:
                self.visit(low - stride)
            elif high in idle:
                self.visit(min(high + stride, self.highest // 1))
            else:
                above = min(rung for rung in self.scores if rung > max(idle))
                self.visit((max(idle) + above) // 2)

    def _next_rungs(self) -> list[float]:
        best = self.best
        if not self.gain(best) > 0:
            return []
        for reach in (2, 1):
            near = [rung for rung in (best - reach, best + reach) if -REACH <= rung <= self.highest]
            if new := [rung for rung in near if rung not in self.scores]:
                return new
        return []
