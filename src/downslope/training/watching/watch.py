"""`watch`: a `Run` from your own PyTorch loop."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from downslope.engine import checks
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.training.watching.settings import Followed, follow
from downslope.training.watching.watcher import Watcher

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
) -> Watcher:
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
    if isinstance(data, Iterator):
        raise InputError("watch would use up this iterator. Give the DataLoader or list behind it.")
    objective = Followed(model, optimizer, loss_fn, data)
    rule, notes = follow(optimizer, objective)
    settings = Settings(
        rule,
        lr=1.0,
        steps=_ENDLESS,
        batch_size=None if batch_size is None else checks.whole("batch_size", batch_size),
        clip=None if clip is None else checks.number("clip", clip, above=0),
    )
    held_out = None if validation is None else objective.with_data(validation)
    return Watcher(model, optimizer, objective, settings, held_out, notes)
