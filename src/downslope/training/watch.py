"""`watch`: a `Run` from your own PyTorch loop."""

import math
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.engine.record import Record, State, Stop, Trace, Validation
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.training.run import Run
from downslope.training.watch_settings import Followed, follow, nearest_schedule, remembered

_ENDLESS = 2**62  # steps to make room for: the trace thins itself out


def watch(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_fn: Any,
    data: Any,
    *,
    validation: Any = None,
    batch_size: int | None = None,
    clip: float | None = None,
) -> "Watcher":
    """Look on while you train. Call `record(loss)` at each step, before or after the update.

    `loss_fn` and `data` are as for `TorchModel`: the instruments and trial fixes use them later,
    on a private copy. Your loop runs exactly as it would unwatched, and memory stays bounded.
    The optimiser, its rates and the batch size are found out; say `clip` if you clip gradients.
    `validation` data is scored after each epoch, which lets the diagnosis see overfitting.

    >>> import torch, downslope as ds
    >>> x = torch.linspace(0, 2, 20)[:, None]
    >>> model, mse = torch.nn.Linear(1, 1), torch.nn.MSELoss()
    >>> optimizer = torch.optim.SGD(model.parameters(), lr=0.9)
    >>> with ds.watch(model, optimizer, mse, (x, 3 * x + 2)) as watcher:
    ...     for _ in range(20):
    ...         optimizer.zero_grad()
    ...         loss = mse(model(x), 3 * x + 2)
    ...         loss.backward()
    ...         optimizer.step()
    ...         watcher.record(loss)
    >>> watcher.run.diagnosis.verdict
    'diverged'
    """
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise InputError(f"watch needs a torch.optim optimiser, not a {type(optimizer).__name__}.")
    objective = Followed(model, optimizer, loss_fn, data)
    rule, notes = follow(optimizer)
    settings = Settings(
        rule,
        lr=1.0,
        steps=_ENDLESS,
        batch_size=None if batch_size is None else checks.whole("batch_size", batch_size),
        clip=None if clip is None else checks.number("clip", clip, above=0),
    )
    held_out = None if validation is None else objective.with_data(validation)
    return Watcher(model, optimizer, objective, settings, held_out, notes)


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
        self._update: tuple[Array, float, float] | None = None  # one that awaits its loss
        self._stop: Stop = "finished"
        self._hooks: list[Any] = []
        self._run: Run | None = None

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
        if self._steps or self._stop == "blew_up":
            self._run = self._so_far()

    def record(self, loss: Any) -> None:
        """Note a batch's loss. Several before one update, as in accumulation, are averaged."""
        if self._stop != "blew_up" and self._run is None:
            self._losses.append(loss.item() if hasattr(loss, "item") else float(loss))
            if self._update:
                self._add_step()

    @property
    def run(self) -> Run:
        """The run: after the block, as it ended; inside it, so far."""
        if not self._steps and self._stop != "blew_up":
            raise InputError(
                "No step has been seen. Inside `with ds.watch(...) as watcher:`, call "
                "optimizer.step() and watcher.record(loss) for each batch."
            )
        return self._run or self._so_far()

    def _count_rows(self, _: nn.Module, arguments: Any, keywords: Any) -> None:
        if torch.is_grad_enabled() and (given := nests.tensors([arguments, keywords])):
            self._first_rows += len(given[0]) if given[0].ndim else 0

    def _before_update(self, *_: Any) -> None:
        if self._stop == "blew_up":
            return
        if not self._steps:
            self._note_batch_size()
        elif self._held_out and not self._steps % self._held_out_every:
            self._validate(self._validation)
        self._trace.make_room(self._steps)
        is_sampled = not self._steps % self._trace.stride
        params = self._params() if is_sampled else self._objective.start
        self._update = params, float(self._optimizer.param_groups[0]["lr"]), self._gradient_norm()
        if self._losses:
            self._add_step()

    def _add_step(self) -> None:
        assert self._update
        (params, rate, norm), loss = self._update, sum(self._losses) / len(self._losses)
        self._update, self._losses = None, []
        if math.isfinite(loss):
            self._trace.add(self._steps, params, loss, rate, norm)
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

    def _gradient_norm(self) -> float:
        squares = 0.0
        for parameter in self._parameters:
            if (slope := parameter.grad) is not None:
                flat = (slope.coalesce().values() if slope.is_sparse else slope).flatten()
                squares += torch.dot(flat, flat).item()
        return math.sqrt(squares)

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

    def _so_far(self) -> Run:
        objective, steps, validation = self._objective, self._steps, self._validation.copy()
        settings = replace(self._settings, steps=max(steps, 1))
        state = self._last if self._stop == "blew_up" else self._state()
        if self._stop != "blew_up":
            self._validate(validation)
        trace = self._trace.continued(steps, objective, settings)
        parts = state, trace, self._stop, self._fingerprint, self._held_out, validation
        record = Record(objective, settings, *parts)
        rates = record.rates if steps else np.array([self._optimizer.param_groups[0]["lr"]], float)
        settings, notes = nearest_schedule(settings, rates, trace.bin_steps)
        return Run(replace(record, settings=settings), notes=(*self._notes, *notes))
