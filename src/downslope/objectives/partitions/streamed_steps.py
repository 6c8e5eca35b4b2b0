"""Steps on rows from disk.

The rows are cut into windows of whole batches. An epoch visits the windows in a fresh order, and
the engine shuffles the rows of each. Both follow from the seed and the step alone, so a run
resumes exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine.cores import read_ahead
from downslope.engine.native.memory import Array
from downslope.engine.objective import Batch, Objective
from downslope.engine.record import State, Stop, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import Stepper, python_stepper

if TYPE_CHECKING:
    from downslope.objectives.partitions.streamed import Streamed


def stepper(objective: "Streamed", settings: Settings, state: State, trace: Trace) -> Stepper:
    batch = min(settings.batch_size or objective.n_rows, objective.n_rows)
    steps = max(objective.part_rows // batch, 1)
    plan = _Plan(settings, state.epoch_origin, objective.steps_per_epoch(batch), batch, steps)
    if batch <= objective.part_rows:
        return _Stepper(objective, plan, state, trace)
    batches = InParts(objective, lambda step: objective.stretch(next(plan.windows(step))[1]))
    return python_stepper(batches, settings, state, trace)


@dataclass(frozen=True)
class _Plan:
    settings: Settings
    origin: int  # the step at which an epoch began
    epoch: int  # steps
    batch: int  # rows
    steps: int  # in a window

    def windows(self, step: int) -> Iterator[tuple[int, slice]]:
        """The first step and the rows of each window, from the one that holds this step on."""
        begun = step - (step - self.origin) % self.epoch
        skipped, rows = (step - begun) // self.steps, self.steps * self.batch
        while True:
            order = np.arange(-(-self.epoch // self.steps))
            if self.settings.shuffle:  # the last window may be short, and so stays last
                np.random.default_rng([self.settings.seed, begun]).shuffle(order[:-1])
            for place in range(skipped, len(order)):
                first = int(order[place]) * rows
                yield begun + place * self.steps, slice(first, first + rows)
            begun, skipped = begun + self.epoch, 0


class _Stepper:
    """Hands each window to the model's own stepper, while the next is being read."""

    stint: int | None = None

    def __init__(self, objective: "Streamed", plan: _Plan, state: State, trace: Trace) -> None:
        self.settings, self.state, self.trace = plan.settings, state, trace
        windows = plan.windows(state.step)
        self.windows = read_ahead((first, objective.part(rows)) for first, rows in windows)
        self.window_end = state.step

    def advance(self, count: int) -> Stop | None:
        state, end, stop = self.state, self.state.step + count, None
        while state.step < end and not stop:
            if state.step == self.window_end:
                self._open(*next(self.windows))
            stop = self.inner.advance(min(end, self.window_end) - state.step)
        return stop

    def _open(self, first_step: int, part: Any) -> None:
        """To its stepper, a window is a table whose first epoch begins at this step."""
        state, origin = self.state, self.state.epoch_origin
        state.epoch_origin = first_step
        try:
            self.inner: Stepper = part.stepper(self.settings, state, self.trace)
        finally:
            state.epoch_origin = origin
        self.window_end = first_step + part.steps_per_epoch(self.settings.batch_size)


class InParts(Objective):
    """Steps whose batches are themselves added up from parts, so the loop needs no list of rows."""

    def __init__(self, whole: Objective, batch_at: Callable[[int], Objective]) -> None:
        self.whole, self.start, self.batch_at = whole, whole.start, batch_at

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        return self.whole.value_and_gradient(params, rows)

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        return self.batch_at(batch.step).training_gradient(params, batch)
