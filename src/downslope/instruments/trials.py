"""Short runs on the side: what they cost, and how they are scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
# one multiply-add of a forward pass, and about 1e10 of them take a second.
COMPILED_STEP = 1e3  # what a step costs apart from its rows, if it never returns to Python
ROW = 30  # what a row costs apart from its multiply-adds: fetching it, and its loss
SAMPLE_ROWS = (1024, 8192)  # trials on far more rows are scored on a fixed sample ...
SAMPLE_WORK = 5e7  # ... of about this much work
PATH_POINTS = 24


def pass_work(objective: Objective) -> float:
    """The work of one gradient on all rows."""
    return (objective.row_work + ROW) * max(objective.n_rows, 1) + objective.call_work


def step_work(objective: Objective, batch_size: int | None) -> float:
    rows = max(objective.n_rows, 1) / objective.steps_per_epoch(batch_size)
    upkeep = COMPILED_STEP if objective.concurrent else objective.call_work
    update = 4 * min(objective.start.size, objective.row_work * rows)
    return (objective.row_work + ROW) * rows + update + upkeep


def is_noisy(objective: Objective, settings: Settings) -> bool:
    """Whether a step's gradient differs from that of the whole loss."""
    return objective.noisy or objective.steps_per_epoch(settings.batch_size) > 1


def is_proportional(objective: Objective, settings: Settings) -> bool:
    """Whether each step is a fixed multiple of the gradient, so that curvature limits it."""
    rule = settings.optimizer
    return bool(objective.smooth and rule.stability and not (rule.adaptive or settings.clip))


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


@dataclass(frozen=True)
class Trial:
    """A loss that is not finite, or that passed the ceiling, counts as infinite."""

    record: Record
    loss: float  # at the end
    bench: "Bench"

    @cached_property
    def level(self) -> float:
        """The loss on average near the end, so that one lucky landing counts for little."""
        return self.bench.level(self.record, self.loss) if self.loss < math.inf else math.inf

    @property
    def end(self) -> tuple[Objective, Array]:
        return self.record.trained, self.record.params


class Score(NamedTuple):
    """What is kept of one trial among many, whose paths would add up."""

    loss: float
    level: float  # the worse of the trial's level and its last loss
    history: Array
    end: tuple[Objective, Array]

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(trial.loss, max(trial.level, trial.loss), trial.record.losses, trial.end)


@dataclass(frozen=True)
class Bench:
    """Runs trials on one objective, and scores them all on the same rows."""

    objective: Objective
    rows: Array | None = None
    offset: float = 0.0

    @classmethod
    def of(cls, objective: Objective) -> Self:
        size = int(np.clip(SAMPLE_WORK / (objective.row_work + ROW), *SAMPLE_ROWS))
        if objective.n_rows <= 3 * size:
            return cls(objective)
        drawn = np.random.default_rng(0).choice(objective.n_rows, size, replace=False)
        return cls(objective, np.sort(drawn))

    def anchored(self, objective: Objective, params: Array, loss: float) -> Self:
        """Shift the sample's scores so that this point gets its true loss."""
        if self.rows is None or not math.isfinite(loss):
            return self
        return replace(self, offset=loss - self.value(params, objective))

    def value(self, params: Array, objective: Objective | None = None) -> float:
        with np.errstate(all="ignore"):
            loss = float((objective or self.objective).value(params, self.rows))
        return loss + self.offset if math.isfinite(loss) else math.inf

    def level(self, record: Record, loss: float) -> float:
        """The usual loss near the end of a run whose last point scores `loss`.

        A batch's loss is too noisy for this, so points of the path are scored in its place.
        """
        if is_noisy(record.objective, record.settings):
            losses = [self.value(point, record.trained) for point in self._late_points(record)]
        else:
            losses = record.losses[-int(np.clip(len(record.losses) // 10, 2, 20)) :].tolist()
            if losses == sorted(losses, reverse=True) and loss < min(losses, default=math.inf):
                return loss
        return sum(each / (len(losses) + 1) for each in [*losses, loss])

    def _late_points(self, record: Record) -> Array:
        """A few points near the end of the path, as far apart as they can be."""
        points = record.trace.until(record.steps).points
        late = points[record.path_steps[:-1] >= 0.8 * record.steps][-max(len(points) // 10, 3) :]
        count = 7 if pass_work(self.objective) < 1e6 else 3
        return late[:: -(-len(late) // count) or 1]

    def run(
        self,
        settings: Settings,
        start: Array | None = None,
        resume: Record | None = None,
        held_out: Objective | None = None,
    ) -> Trial:
        """Train. Ctrl-C is not passed off as the end of the user's own run."""
        plain = replace(settings, path_points=PATH_POINTS, tolerance=None)
        if plain.ceiling is None:  # with one, a loss that is not finite at once is no error
            plain = replace(plain, ceiling=math.inf)
        try:
            with progress.stage("trials"), np.errstate(all="ignore"):
                record = train(self.objective, plain, start=start, resume=resume, held_out=held_out)
        except Interrupted:
            raise KeyboardInterrupt from None
        loss = math.inf if record.stop == "blew_up" else self.value(record.params, record.trained)
        return Trial(record, loss, self)

    def true_loss(self, result: Trial | Score) -> float:
        """A trial's last loss on all rows, where it was scored on a sample."""
        if self.rows is None or result.loss == math.inf:
            return result.loss
        objective, params = result.end
        return Bench(objective).value(params)

    def score_all(self, plans: Sequence[Settings], start: Array) -> list[Score]:
        """Independent trials, on all cores where that is worth starting a thread for."""
        work = sum(plan.steps * step_work(self.objective, plan.batch_size) for plan in plans)
        concurrent = self.objective.concurrent and work > 1e7
        return cores.spread(lambda plan: Score.of(self.run(plan, start)), plans, concurrent)
