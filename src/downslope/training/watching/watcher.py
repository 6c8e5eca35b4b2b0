"""Looking on at the steps of a PyTorch optimiser."""

import math
from dataclasses import replace
from functools import cached_property
from types import TracebackType
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from downslope.engine.native.memory import Array
from downslope.engine.record import Record, State, Stop, Trace, Validation
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.training.run import Run
from downslope.training.watching.settings import Followed, nearest_schedule, remembered

# The gradient's length is most of what watching costs, so later on it is sampled, at an odd stride.
EVERY_NORM_STEPS, NORM_STRIDE = 200, 7
_LEFTOVERS = (
    "Gradients were not cleared between steps, so they pile up. Call optimizer.zero_grad() in "
    "your loop, as the trials do."
)


class Watcher:
    """What `watch` gives. A step is a call of the optimiser's `step`."""

    def __init__(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        objective: Followed,
        settings: Settings,
        held_out: Followed | None,
        notes: list[str],
    ) -> None:
        self._model, self._optimizer, self._objective = model, optimizer, objective
        self._settings, self._held_out, self._notes = settings, held_out, notes
        self._parameters, self._fingerprint = objective.originals, objective.known_fingerprint
        self._trace, self._validation = Trace.empty(objective, settings), Validation()
        self._steps = self._first_rows = 0
        self._losses: list[float] = []  # recorded for the step in hand
        self._update: tuple[Array, float] | None = None  # one that awaits its loss
        self._norm = 0.0
        self._stop: Stop = "finished"
        self._hooks: list[Any] = []
        self._ended: Record | None = None
        self._latest: float | None = None  # the last step's loss
        self._unrecorded = 0  # steps that came with no loss

    def __enter__(self) -> Self:
        if self._hooks:
            raise InputError("This watcher has been used. Call watch again for another run.")
        self._hooks = [
            self._model.register_forward_pre_hook(self._count_rows, with_kwargs=True),
            self._optimizer.register_step_pre_hook(self._before_update),
        ]
        return self

    def __exit__(self, kind: type | None, _: object, __: TracebackType | None) -> None:
        for hook in self._hooks:
            hook.remove()
        if kind is not None and self._stop == "finished":
            self._stop = "interrupted"
        if self._update and self._steps and kind is None:
            self._add_step()
        if self._steps or self._stop == "blew_up":
            self._ended = self._record(self._trace)

    def record(self, loss: Any) -> None:
        """Note a batch's loss. Several before one update, as in accumulation, are averaged."""
        if self._stop != "blew_up" and self._ended is None:
            self._losses.append(loss.item() if hasattr(loss, "item") else float(loss))
            if self._update:
                self._add_step()

    @property
    def run(self) -> Run:
        """The run: after the block, as it ended; inside it, so far."""
        if self._steps == self._unrecorded and self._stop != "blew_up":
            raise InputError(
                "No step has been recorded. Inside `with ds.watch(...) as watcher:`, call "
                "optimizer.step() and watcher.record(loss) for each batch."
            )
        return self._run if self._ended else self._as_run(self._record(self._trace_so_far()))

    @cached_property
    def _run(self) -> Run:
        assert self._ended
        return self._as_run(self._ended)

    def _count_rows(self, _: nn.Module, arguments: Any, keywords: Any) -> None:
        if torch.is_grad_enabled() and (given := nests.tensors([arguments, keywords])):
            self._first_rows += len(given[0]) if given[0].ndim else 0

    def _before_update(self, *_: Any) -> None:
        if self._update:
            self._add_step()
        if self._stop == "blew_up":
            return
        if not self._steps:
            self._note_batch_size()
            self._look_for_leftovers()
        elif self._held_out and not self._steps % self._held_out_every:
            self._validate(self._validation)
        is_sampled = not self._steps % self._trace.stride  # or was, if the path is about to thin
        params = self._params() if is_sampled else self._objective.start
        if self._steps < EVERY_NORM_STEPS or not self._steps % NORM_STRIDE:
            self._norm = self._gradient_norm()
        self._update = params, self._rate()
        if self._losses:
            self._add_step()

    def _add_step(self) -> None:
        """A step with no loss of its own, as in a loop that logs now and then, repeats the last."""
        assert self._update
        (params, rate), self._update = self._update, None
        if self._losses:
            self._latest = sum(self._losses) / len(self._losses)
        elif self._latest is None:
            self._latest = self._objective.value(self._objective.start)
        self._unrecorded += not self._losses
        loss, self._losses = self._latest, []
        if math.isfinite(loss):
            self._trace.add(self._steps, params, loss, rate, self._norm)
            self._steps += 1
        else:
            self._stop, self._last = "blew_up", self._state()

    def _note_batch_size(self) -> None:
        self._hooks[0].remove()
        data, rows = self._objective.data, self._first_rows
        is_own = data.own_batches and rows < 2 * data.all_rows / data.own_batches
        if not (self._settings.batch_size or is_own) and 0 < rows < data.n_rows:
            self._settings = replace(self._settings, batch_size=rows)
        self._held_out_every = self._objective.steps_per_epoch(self._settings.batch_size)

    def _look_for_leftovers(self) -> None:
        """Once, in the next backward pass, see whether this step's gradient is still there."""

        def look(_: torch.Tensor) -> None:
            hook.remove()
            if parameter.grad is not None and parameter.grad.to_dense().any():
                self._notes.append(_LEFTOVERS)

        used = [parameter for parameter in self._parameters if parameter.grad is not None]
        for parameter in used[-1:]:
            self._hooks.append(hook := parameter.register_hook(look))

    def _gradient_norm(self) -> float:
        squares = []
        for parameter in self._parameters:
            if (slope := parameter.grad) is not None:
                flat = (slope.coalesce().values() if slope.is_sparse else slope).flatten()
                wide = flat.float() if flat.element_size() < 4 else flat
                squares.append(wide.dot(wide))
        return math.sqrt(sum(map(torch.Tensor.item, squares)))  # so a GPU is waited for just once

    def _params(self) -> Array:
        return self._objective.network.flat(self._parameters)

    def _state(self) -> State:
        objective = self._objective
        memories = remembered(self._optimizer, self._settings.optimizer, objective)
        params = self._params() if self._steps else objective.start.copy()
        return State(params, memories, objective.network.buffers(self._model), self._steps)

    def _validate(self, validation: Validation) -> None:
        if self._held_out and self._steps > max(validation.steps[-1:], default=0):
            state = self._state()
            validation.add(self._held_out.with_buffers(state.buffers).value(state.params), state)

    def _trace_so_far(self) -> Trace:
        settings = replace(self._settings, steps=max(self._steps, 1))
        return self._trace.continued(self._steps, self._objective, settings)

    def _record(self, trace: Trace) -> Record:
        settings, validation = (
            replace(self._settings, steps=max(self._steps, 1)),
            self._validation.copy(),
        )
        state = self._last if self._stop == "blew_up" else self._state()
        if self._stop != "blew_up":
            self._validate(validation)
        parts = state, trace, self._stop, self._fingerprint, self._held_out, validation
        return Record(self._objective, settings, *parts)

    def _as_run(self, record: Record) -> Run:
        rates = record.rates if record.steps else np.array([self._rate()])
        settings, notes = nearest_schedule(record.settings, rates, record.trace.bin_steps)
        if self._unrecorded:
            notes.append(
                f"{self._unrecorded:,} steps had no recorded loss, and show the one before."
            )
        return Run(replace(record, settings=settings), notes=(*self._notes, *notes))

    def _rate(self) -> float:
        return float(self._optimizer.param_groups[0]["lr"])
