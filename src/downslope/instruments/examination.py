"""The measurements behind a diagnosis. Each is taken once, and only if a verdict asks for it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS
from downslope.engine.record import Record
from downslope.engine.schedules import Constant, Linear, Schedule
from downslope.engine.settings import Settings
from downslope.instruments import attainable
from downslope.instruments.attainable import Bottom
from downslope.instruments.curvature import Curvature, is_parabola, measure_curvature
from downslope.instruments.facts import Facts
from downslope.instruments.ladder import Ladder, first_guess
from downslope.instruments.lanczos import length
from downslope.instruments.trials import (
    Bench,
    Trial,
    ceiling_over,
    is_noisy,
    pass_work,
    shortened,
    step_work,
)

FREE_WORK = 1e7  # a check on a run that may be healthy costs this, or else a small share of the run
FIX_WORK = (5e8, 1e10)  # a trial of a fix may always cost the first, and never the second
SEARCHABLE = 5e7  # the most work in a pass, for a search on a loss that may not be convex
FEWEST_STEPS = 30
MUCH_LARGER = 20  # a rate, as a multiple of the run's


@dataclass
class Examination:
    record: Record
    unit: float = 1.0  # losses are quoted times this

    def __post_init__(self) -> None:
        record = self.record
        self.objective, self.settings = record.trained, record.settings
        self.params, self.optimizer = record.params, record.settings.optimizer
        self.is_noisy = is_noisy(self.objective, self.settings)
        self.has_rate = not isinstance(self.optimizer, LBFGS)

    def say(self, loss: float) -> str:
        return f"{loss * self.unit:.4g}"

    # Where the run began and ended

    @cached_property
    def facts(self) -> Facts:
        is_usable = self.record.stop != "blew_up" and math.isfinite(self.loss)
        return cast(Facts, self.objective.facts(self.params if is_usable else self.record.start))

    @cached_property
    def loss(self) -> float:
        return Bench(self.objective).value(self.params)

    @cached_property
    def gradient(self) -> Array:
        return self.objective.value_and_gradient(self.params)[1].astype(np.float64)

    @cached_property
    def bench(self) -> Bench:
        bench = Bench.of(self.record.objective)
        is_sane = self.loss < bench.value(self.record.start)
        return bench.anchored(self.record, self.loss) if is_sane else bench

    @cached_property
    def start_loss(self) -> float:
        if self.is_noisy or self.record.trace.bin_steps > 1 or not self.record.steps:
            return Bench.of(self.record.objective).value(self.record.start)
        return float(self.record.losses[0])

    @cached_property
    def level(self) -> float:
        """The usual loss near the end, for a run that hands back its last weights."""
        if self.went_back or not self.has_rate:
            return self.loss
        return self.bench.level(self.record, self.loss)

    @property
    def went_back(self) -> bool:
        """Whether the weights are those of an earlier, better validation check."""
        return self.settings.keep_best and 0 < self.record.validation.best_step < self.record.steps

    @property
    def last_rate(self) -> float:
        return float(self.record.rates[-1]) if self.record.steps else self.settings.lr

    # Yardsticks

    @cached_property
    def lowest(self) -> float | None:
        return self.facts.get("softmax_floor", self.objective.lowest)

    @cached_property
    def top(self) -> float:
        """The loss of knowing nothing: a start that was already good is no yardstick."""
        return max(self.start_loss, self.facts.get("constant_loss", -math.inf))

    @property
    def is_network(self) -> bool:
        return "units" in self.facts

    @cached_property
    def best(self) -> float:
        """The lowest loss that was reached from the run's end; failing that, the lowest there is."""
        if self.bottom:
            return min(self.bottom.loss, self.loss)
        return min(self.loss, self.cooled.loss if self.lowest is None else self.lowest)

    @cached_property
    def scale(self) -> float:
        """What there was to learn. Fitting a large mean is no part of it."""
        plain = self.facts.get("constant_loss", self.top)
        return max(plain - self.best, 1e-6 * (self.top - self.best))

    def height(self, loss: float) -> float:
        """How far a loss is above perfect; zero if nobody knows what perfect is."""
        return 0.0 if self.lowest is None else max(loss - self.lowest, 0.0)

    def gains_nothing(self, loss: float) -> bool:
        """Whether this loss is about that of a constant guess, or worse."""
        plain = self.facts.get("constant_loss")
        return plain is not None and 0 < self.height(plain) * 0.98 < self.height(loss)

    # The ground at the end

    @property
    def is_small(self) -> bool:
        """Whether a few dozen passes over all rows are next to nothing."""
        return pass_work(self.objective) <= 2e6 and not self.is_network

    @cached_property
    def shape(self) -> Curvature:
        if self.is_small:
            return measure_curvature(self.objective, self.params, (0.01, 1e-4), most=60)
        return measure_curvature(self.objective, self.params, (0.1, 0.01), most=12)

    @cached_property
    def start_shape(self) -> Curvature:
        return measure_curvature(
            self.record.objective, self.record.start, (math.inf, 1e-3), most=20
        )

    @property
    def follows_curvature(self) -> bool:
        """Whether each step is a fixed multiple of the whole gradient."""
        plain = not (self.optimizer.adaptive or self.is_noisy or self.settings.clip)
        return plain and self.has_rate and self.objective.smooth

    @cached_property
    def exact_limit(self) -> float | None:
        """The stable rate, where it is a true limit."""
        if not self.follows_curvature or self.is_network:
            return None
        objective, start = self.record.objective, self.record.start
        rise = 100 * (max(abs(self.top), self.height(self.top)) or 1.0)
        if not is_parabola(objective, start, self.start_shape, rise):
            return None
        return self.start_shape.stable_rate(self.optimizer)

    @cached_property
    def bottom(self) -> Bottom | None:
        """The minimum below the run's end. None for a network, where there is no telling."""
        if self._downhill is None or self.way_out is None:
            return self._downhill
        return attainable.search_below(self.objective, self.way_out.params, self.way_out.loss)

    @cached_property
    def _downhill(self) -> Bottom | None:
        """Where the gradient leads."""
        objective, params, loss = self.objective, self.params, self.loss
        if self.is_network or not (objective.convex or pass_work(objective) <= SEARCHABLE):
            return None
        is_solved = objective.convex and self.record.stop == "settled" and not self.has_rate
        if is_solved or self._is_perfect:
            return Bottom(loss, params, True)
        if self.is_small:
            travelled = length(params - self.record.start) or length(params)
            near = attainable.nearby_minimum(params, loss, self.gradient, self.shape, travelled)
            if near and loss - near.loss <= 1e-6 * (self.top - loss):
                return near
        return attainable.search_below(objective, params, loss)

    @property
    def _is_perfect(self) -> bool:
        return self.lowest is not None and self.height(self.loss) <= 1e-12 * self.height(self.top)

    @cached_property
    def way_out(self) -> Bottom | None:
        """A lower point nearby, where the gradient leads no further but this may be no minimum."""
        found, size = self._downhill, max(self.top - self.loss, self.height(self.loss))
        if found is None or self.objective.convex or self._is_perfect:
            return None
        is_bowl = self.shape.smallest > 1e-9 * self.shape.largest > 0
        if self.loss - found.loss > 1e-3 * size or (is_bowl and not self.gains_nothing(self.loss)):
            return None
        return attainable.scout(self.objective, found, self.shape.flattest, 1e-4 * size)

    # Trials

    @property
    def step_work(self) -> float:
        return step_work(self.objective, self.settings.batch_size)

    def check_steps(self, share: float) -> int:
        """The length of a check: the run's own where that is cheap, and else this share of it."""
        steps, work = self.record.steps, self.step_work
        free = (FREE_WORK if self.objective.n_rows else 10 * FREE_WORK) / work
        return int(max(min(steps, free), min(share * steps, FIX_WORK[1] / work), FEWEST_STEPS))

    @cached_property
    def plan(self) -> Settings:
        """The run's settings as a trial of a fix takes them: in full, unless that is dear."""
        work = min(max(FIX_WORK[0], self.settings.steps * self.step_work / 10), FIX_WORK[1])
        plan = shortened(self.settings, int(max(work / self.step_work, FEWEST_STEPS)))
        return replace(plan, ceiling=ceiling_over(self.objective, self.top))

    @cached_property
    def onward(self) -> Trial:
        """The run, continued at its last rate."""
        return self._continued(self.last_rate, Constant())

    @cached_property
    def cooled(self) -> Trial:
        """The run, continued at a rate that falls to nothing, so that any bouncing dies down."""
        if not self.has_rate:
            return Trial(self.record, self.loss, self.loss)
        return self._continued(max(self.last_rate, self.settings.lr / 10) / 2, Linear())

    def _continued(self, lr: float, schedule: Schedule) -> Trial:
        steps, more = self.record.steps, self.check_steps(1 / 25)
        later = _Later(schedule, steps)
        settings = replace(self.settings, lr=lr, steps=steps + more, schedule=later, ceiling=None)
        return self.bench.run(settings, resume=self.record)

    @cached_property
    def hurried(self) -> Trial:
        """A much larger rate, for a part of the run's length."""
        brief = shortened(self.plan, min(self.check_steps(1 / 12), self.plan.steps))
        return self.bench.run(replace(brief, lr=MUCH_LARGER * brief.lr), self.record.start)

    @cached_property
    def ladder(self) -> Ladder:
        """The search for the rate that would have suited this run best."""
        return self.climb(self.plan)

    def climb(self, plan: Settings) -> Ladder:
        start = self.record.start
        ladder = Ladder(self.bench, plan, start, self.bench.value(start))
        if self.exact_limit and plan.optimizer == self.optimizer:
            ladder.cap(0.9 * self.exact_limit)
        ladder.climb(first_guess(self.bench.objective, plan.optimizer, start, self.bench.rows))
        return ladder


@dataclass(frozen=True)
class _Later(Schedule):
    """A schedule that spans only the steps after `first`."""

    original: Schedule
    first: int

    def factors(self, steps: Array, total: int) -> Array:
        return self.original.factors(steps - self.first, total - self.first)
