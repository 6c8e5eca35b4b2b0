"""Trials beside a run, and the yardsticks that say which differences matter.

Every yardstick is a share of some loss of the problem itself, so none depends on its units.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from downslope.engine.native.memory import Array
from downslope.engine.schedules import Constant, Linear, Schedule
from downslope.engine.settings import Settings
from downslope.engine.vectors import length
from downslope.instruments.diagnosis.ground import Ground
from downslope.instruments.ladder import Ladder, first_guess, low_enough
from downslope.instruments.trials import Trial, ceiling_over, shortened, step_work

FREE_WORK = 2e7  # a check on a run that may be healthy costs this, or else a small share of the run
FIX_WORK = (3e8, 1e10)  # a trial of a fix may always cost the first, and never the second
FEWEST_STEPS = 30
MUCH_LARGER, MUCH_SMALLER = 20, 0.1  # rates, as multiples of the run's


class Examination(Ground):
    """Adds the measurements that take training steps."""

    @cached_property
    def best(self) -> float:
        """The lowest loss that is known to be in reach; failing that, the lowest there is."""
        if self.bottom:
            return min(self.bottom.loss, self.loss, self.start_loss)
        below = self.cooled.loss if self.lowest is None else self.lowest
        return min(below, self.loss, self.start_loss)

    @cached_property
    def scale(self) -> float:
        """What there was to learn. Fitting a large mean is no part of it."""
        plain = self.facts.get("constant_loss", self.top)
        return max(plain - self.best, 1e-6 * (self.top - self.best))

    @cached_property
    def negligible(self) -> float:
        """A gap to the minimum that nobody would train on for."""
        assert self.bottom
        drop, noise = self.top - self.best, self.noise_in(self.best)
        beside_noise = max(min(1e-3 * noise, 0.05 * drop), 1e-6 * noise)
        # A steep wall at the start makes any gap look small, so the way left must be short too.
        left = length(self.bottom.params - self.params)
        is_near = left <= 0.02 * length(self.bottom.params - self.record.start)
        rounding = 10 * self.rounding * abs(self.best)
        return max(rounding, beside_noise, 1e-5 * self.scale if is_near else 1e-12 * drop)

    def matters(self, floor: float) -> float:
        """The least excess over the loss `floor` that is worth an alarm.

        It lies between the noise that remains and all that there was to learn, on a log scale.
        """
        noise, share = self.noise_in(floor), 0.002 if self.has_a_minimum else 0.05
        between = 0.15 * math.sqrt(noise) * math.sqrt(self.scale)
        least = min(max(between, share * self.scale), 0.3 * (self.top - self.best))
        return max(least, 0.02 * noise)

    def noise_in(self, floor: float) -> float:
        """How much of a loss is the data's doing."""
        return self.height(floor) if self.objective.n_rows else 0.0

    def check_steps(self, share: float) -> int:
        """The length of a check: the run's own where that is cheap, and else this share of it."""
        steps, work = self.record.steps, self._step_work
        free = (FREE_WORK if self.objective.n_rows else 5 * FREE_WORK) / work
        return int(max(min(steps, free), min(share * steps, FIX_WORK[1] / work), FEWEST_STEPS))

    @property
    def full_steps(self) -> int:
        """The length that trials stand for: as planned, unless the run stopped by itself."""
        return self.record.steps if self.record.stop == "patience" else self.settings.steps

    def planned(self, **changes: Any) -> Settings:
        """The run's settings with these changes, for a trial: in full, unless that is dear."""
        work = min(max(FIX_WORK[0], self.full_steps * self._step_work / 10), FIX_WORK[1])
        steps = min(int(max(work / self._step_work, FEWEST_STEPS)), self.full_steps)
        ceiling = ceiling_over(self.objective, self.top)
        return shortened(replace(self.settings, ceiling=ceiling, **changes), steps)

    @cached_property
    def onward(self) -> Trial:
        """The run, continued at its last rate."""
        return self._continued(self.last_rate, Constant())

    @cached_property
    def cooled(self) -> Trial:
        """The run, continued at a rate that falls to nothing, so that any bouncing dies down."""
        if not self.has_rate:
            return Trial(self.record, self.loss, self.bench)
        return self._continued(max(self.last_rate, self.settings.lr / 10) / 2, Linear())

    @cached_property
    def hurried(self) -> Trial:
        return self._restarted(MUCH_LARGER)

    @cached_property
    def calmed(self) -> Trial:
        return self._restarted(MUCH_SMALLER)

    @cached_property
    def ladder(self) -> Ladder:
        """The search for the rate that would have suited this run best."""
        return self.climb()

    def climb(self, **changes: Any) -> Ladder:
        """The same search, after these changes to the settings. Each is made once."""
        plan, start, bench = self.planned(**changes), self.record.start, self.bench
        if plan not in self._ladders:
            ladder = self._ladders[plan] = Ladder(bench, plan, start, bench.value(start))
            enough = low_enough(self.objective, self.facts, self.start_loss)
            ladder.enough = enough if enough < self.loss / 2 else -math.inf
            if self.exact_limit and plan.optimizer == self.optimizer:
                ladder.cap(0.9 * self.exact_limit)
            ladder.climb(first_guess(bench.objective, plan.optimizer, start, bench.rows))
        return self._ladders[plan]

    @cached_property
    def _ladders(self) -> dict[Settings, Ladder]:
        return {}

    @property
    def _step_work(self) -> float:
        return step_work(self.objective, self.settings.batch_size)

    def _continued(self, lr: float, schedule: Schedule) -> Trial:
        steps, more = self.record.steps, self.check_steps(1 / 25)
        later = _Later(schedule, steps)
        settings = replace(self.settings, lr=lr, steps=steps + more, schedule=later, ceiling=None)
        return self.bench.run(settings, resume=self.record)

    def _restarted(self, factor: float) -> Trial:
        """Another rate from the same start, for a part of the run's length."""
        plan = self.planned(lr=factor * self.settings.lr)
        return self.bench.run(shortened(plan, self.check_steps(1 / 12)), self.record.start)


@dataclass(frozen=True)
class _Later(Schedule):
    """A schedule that spans only the steps after `first`."""

    original: Schedule
    first: int

    def factors(self, steps: Array, total: int) -> Array:
        return self.original.factors(steps - self.first, total - self.first)
