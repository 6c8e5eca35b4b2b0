"""The compiled loop, set up for one run."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from downslope.engine import interrupts, loop
from downslope.engine.batches import Order
from downslope.engine.native.kernels import Callback, kernel
from downslope.engine.native.memory import Array, aligned, view, whole_lines
from downslope.engine.objective import Batch, Objective
from downslope.engine.record import State, Stop, Trace
from downslope.engine.schedules import Constant
from downslope.engine.settings import Settings
from downslope.engine.step import LOOK_AHEAD, Step, update_kernel
from downslope.errors import InputError

_INT32, _CONSTANT = np.dtype(np.int32), Constant()
_STOPS: dict[float, Stop | None] = {
    loop.RAN: None,
    loop.BLEW_UP: "blew_up",
    loop.SETTLED: "settled",
}


class Stepper(Protocol):
    """Takes steps on the state and trace that it was made for."""

    stint: int | None  # how many steps take a few hundredths of a second; None: time them

    def advance(self, count: int) -> Stop | None:
        """Take this many steps, for which the trace has room, or say why not."""


class CompiledStepper:
    """The engine's loop around a gradient kernel (see `engine.step`)."""

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        state: State,
        trace: Trace,
        gradient_kernel: Any,
        model: Any = 0,
        ids: Array | None = None,
        stint: int | None = None,
    ) -> None:
        self.settings, self.state, self.trace, self.stint = settings, state, trace, stint
        optimizer, params, rows = settings.optimizer, state.params, objective.n_rows
        if not optimizer.is_built_in():
            raise InputError(f"{type(optimizer).__name__} is not one of Downslope's optimisers.")
        batch_size = min(settings.batch_size or rows, rows)
        self.step = Step(
            params=params,
            gradient=aligned(params.size, params.dtype),
            size=params.size,
            seed=settings.seed,
            update_kernel=kernel(update_kernel(optimizer.family), params.dtype),
            settings=optimizer.packed(),
            apart=state.memories.strides[0] // params.itemsize,
            padded_size=whole_lines(params.size, params.dtype),
            may_update=settings.clip is None,
        )
        order = np.zeros(rows + LOOK_AHEAD, _INT32)
        self.loop = loop.Loop(
            step=self.step,
            order=Order(
                rows=order,
                ids=0 if ids is None else ids,
                has_ids=ids is not None,
                count=rows,
                shuffle=settings.shuffle and batch_size < rows,
                key=-1,
            ),
            gradient_kernel=gradient_kernel,
            model=model,
            batch_size=batch_size,
            steps_per_epoch=objective.steps_per_epoch(settings.batch_size),
            epoch_origin=state.epoch_origin,
            lr=settings.lr,
            is_scheduled=settings.schedule != _CONSTANT,
            sums=trace.sums,
            points=trace.points,
            **settings.bounds,
        )
        self.take_steps: Callable[..., float] = kernel(loop.take_steps, params.dtype)

    def advance(self, count: int) -> Stop | None:
        state, fields = self.state, self.loop.raw
        if fields.is_scheduled:
            steps = np.arange(state.step, state.step + count)
            factors = self.settings.schedule.factors(steps, self.settings.steps)
            self.loop.set(factors=np.ascontiguousarray(factors, np.float64).reshape(count))
        fields.bin_steps, fields.stride = self.trace.bin_steps, self.trace.stride
        self.step.raw.number = state.step
        try:
            return _STOPS[self.take_steps(self.loop.address, count)]
        finally:
            state.step = self.step.number


def python_stepper(
    objective: Objective, settings: Settings, state: State, trace: Trace
) -> CompiledStepper:
    """The same loop, calling back into Python for each gradient."""

    def gradient(_: int, __: int) -> float:
        is_all = fields.count == objective.n_rows
        rows = None if is_all else view(fields.rows, fields.count, _INT32).astype(np.intp)
        batch = Batch(rows, fields.number, settings.seed, state.buffers.copy())
        loss, slopes = interrupts.abandonable(
            objective.training_gradient, state.params.copy(), batch
        )
        result[:], state.buffers = slopes, batch.buffers
        return float(loss)

    stepper = CompiledStepper(objective, settings, state, trace, Callback(gradient))
    fields, result = stepper.step.raw, stepper.step.held["gradient"]
    return stepper
