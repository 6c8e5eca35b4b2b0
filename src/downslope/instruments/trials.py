"""Short runs on the side: what they cost, and how they are scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from downslope.engine import cores, progress
from downslope.engine.driver import Interrupted, train
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.record import Record
from downslope.engine.schedules import Schedule
from downslope.engine.settings import Settings

# Work is counted, not timed, so that a result never depends on how busy the machine was. A unit is
# one parameter on one row, and about 1e10 of them take a second.
COMPILED_STEP, PYTHON_STEP = 1e3, 1e5  # what a step costs apart from its rows
SAMPLE_ROWS = 4096  # trials on far more rows than this are scored on a fixed sample
PATH_POINTS = 24


def pass_work(objective: Objective) -> float:
    """The work of one gradient on all rows."""
    return objective.start.size * max(objective.n_rows, 1) + PYTHON_STEP


def step_work(objective: Objective, batch_size: int | None) -> float:
    rows = max(objective.n_rows, 1) / objective.steps_per_epoch(batch_size)
    upkeep = COMPILED_STEP if objective.concurrent else PYTHON_STEP
    return objective.start.size * (rows + 4) + upkeep  # an update costs as much as a few rows


def is_noisy(objective: Objective, settings: Settings) -> bool:
    """Whether a step's gradient differs from that of the whole loss."""
    return objective.noisy or objective.steps_per_epoch(settings.batch_size) > 1


def shortened(settings: Settings, steps: int) -> Settings:
    """The same run in at most this many steps, with its schedule squeezed to fit."""
    if steps >= settings.steps:
        return settings
    return replace(settings, steps=steps, schedule=_Squeezed(settings.schedule, settings.steps))


@dataclass(frozen=True)
class _Squeezed(Schedule):
    original: Schedule
    span: int

    def factors(self, steps: Array, total: int) -> Array:
        return self.original.factors(steps * self.span // total, self.span)


def ceiling_over(objective: Objective, start_loss: float) -> float:
    """A loss so far above the start that a trial which reaches it need not go on."""
    height = abs(start_loss) if objective.lowest is None else start_loss - objective.lowest
    return start_loss + 1e9 * height if height > 0 else math.inf


class Trial(NamedTuple):
    """A loss that is not finite, or that passed the ceiling, counts as infinite."""

    record: Record
    loss: float  # at the end
    level: float  # on average near the end, so that one lucky landing counts for little


@dataclass(frozen=True)
class Bench:
    """Runs trials on one objective, and scores them all on the same rows."""

    objective: Objective
    rows: Array | None = None
    offset: float = 0.0

    @classmethod
    def of(cls, objective: Objective) -> Self:
        if objective.n_rows <= 4 * SAMPLE_ROWS:
            return cls(objective)
        drawn = np.random.default_rng(0).choice(objective.n_rows, SAMPLE_ROWS, replace=False)
        return cls(objective, np.sort(drawn))

    def anchored(self, record: Record, loss: float) -> Self:
        """Shift the sample's scores so that this run's end gets its true loss."""
        if self.rows is None or not math.isfinite(loss):
            return self
        return replace(self, offset=loss - self.value(record.params, record.trained))

    def value(self, params: Array, objective: Objective | None = None) -> float:
        with np.errstate(all="ignore"):
            loss = float((objective or self.objective).value(params, self.rows))
        return loss + self.offset if math.isfinite(loss) else math.inf

    def level(self, record: Record, loss: float) -> float:
        """The usual loss near the end of a run whose last point scores `loss`."""
        if is_noisy(record.objective, record.settings):
            kept = record.trace.until(record.steps).points[-3:]
            late = record.path_steps[-len(kept) - 1 : -1] >= 0.8 * record.steps
            losses = [self.value(point, record.trained) for point in kept[late]]
        else:
            losses = record.losses[-int(np.clip(len(record.losses) // 10, 2, 20)) :].tolist()
            if (
                self.rows is None
                and losses == sorted(losses, reverse=True)
                and loss <= min(losses, default=loss)
            ):
                return loss
        return sum(each / (len(losses) + 1) for each in [*losses, loss])

    def run(
        self, settings: Settings, start: Array | None = None, resume: Record | None = None
    ) -> Trial:
        """Train with no validation. Ctrl-C is not passed off as the end of the user's own run."""
        plain = replace(
            settings, path_points=PATH_POINTS, patience=None, keep_best=False, tolerance=None
        )
        if plain.ceiling is None:  # with one, a loss that is not finite at once is no error
            plain = replace(plain, ceiling=math.inf)
        try:
            with progress.stage("trials"), np.errstate(all="ignore"):
                record = train(self.objective, plain, start=start, resume=resume)
        except Interrupted:
            raise KeyboardInterrupt from None
        if record.stop == "blew_up":
            return Trial(record, math.inf, math.inf)
        loss = self.value(record.params, record.trained)
        return Trial(record, loss, self.level(record, loss))

    def run_all(self, plans: Sequence[Settings], start: Array | None = None) -> list[Trial]:
        """Independent trials, on all cores where that is worth starting a thread for."""
        work = sum(plan.steps * step_work(self.objective, plan.batch_size) for plan in plans)
        concurrent = self.objective.concurrent and work > 1e7
        return cores.spread(lambda plan: self.run(plan, start), plans, concurrent)
