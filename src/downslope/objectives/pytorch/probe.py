"""A first look at a model, on a few rows: what it needs, and what is wrong with it or its data."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction

from downslope.engine import checks
from downslope.errors import InputError
from downslope.objectives.pytorch import nests, randomness
from downslope.objectives.pytorch.data import Data, Piece
from downslope.objectives.pytorch.loss import Listener, refuse_broadcast
from downslope.objectives.pytorch.network import Network

PROBE_ROWS = 6
# The largest activation of a chunk: on the host it should stay in the cache, on a GPU keep it busy.
HOST_CHUNK_BYTES, DEVICE_CHUNK_BYTES = 2**21, 2**27
FEWEST_CHUNK_ROWS = 16


class Traits(NamedTuple):
    noisy: bool
    chunk_rows: int | None  # None: the loss of a batch is not known to be made up of its parts'
    row_bytes: int  # of all that a forward pass works out for one row
    has_own_backward: bool  # such code is seldom fit to be differentiated again


def examine(network: Network, data: Data, original: nn.Module) -> Traits:
    """Also tells the network what it uses and changes. The trying is done on a spare copy."""
    piece = network.placed(data.few_rows(PROBE_ROWS))
    spare, batch = network.copy(), Piece(*nests.each(torch.clone, piece[:2]), piece.rows)
    try:
        noisy = _try_training(network, spare, batch)
        loss, sizes = _try_evaluating(spare, batch)
        steps = _steps_behind(loss)
        _require_own_parameters(steps, original)
        spare.gradient(loss)
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        shapes = ", ".join(f"{name} {tuple(tensor.shape)}" for name, tensor in _named(piece))
        found = next(gaps(piece), (0, None))[1]
        raise found or InputError(
            f"The model or its loss fails on a batch ({shapes}): {error}"
        ) from error
    network.changes_batches = not _is_same(batch[:2], piece[:2])
    is_free = network.criterion.kind and data.n_rows and _rows_are_independent(spare, piece)
    budget = HOST_CHUNK_BYTES if network.device.type == "cpu" else DEVICE_CHUNK_BYTES
    chunk_rows = max(budget // max(sizes), FEWEST_CHUNK_ROWS) if is_free else None
    has_own_backward = any(isinstance(step, BackwardCFunction) for step in steps)
    return Traits(noisy, chunk_rows, sum(sizes), has_own_backward)


def gaps(piece: Piece) -> Iterator[tuple[int, InputError]]:
    """For each tensor, the first row that is not finite, and an error that names the place."""
    for name, tensor in _named(piece):
        if tensor.is_floating_point() and tensor.ndim and not math.isfinite(tensor.sum()):
            values = nests.to_numpy(tensor)
            place = tuple(map(int, np.unravel_index(np.isfinite(values).argmin(), values.shape)))
            if not np.isfinite(values[place]):  # or else only the sum has overflowed
                row = piece.rows[place[0]] if len(values) == len(piece.rows) else place[0]
                within = f", column {place[1]}" if values.ndim == 2 else f", entry {place[1:]}"
                where = f"row {row}{within if values.ndim > 1 else ''}"
                yield int(row), checks.bad_value(name, values[place], where, checks.FILL_OR_DROP)


def _named(piece: Piece) -> list[tuple[str, Tensor]]:
    return [*nests.named("inputs", piece.inputs), *nests.named("targets", piece.targets)]


def _try_training(network: Network, spare: Network, batch: Piece) -> bool:
    """Note the buffers and generators that training uses, and say whether it is random."""
    with spare.running(is_training=len(batch.rows) > 1), spare.seeded(0):
        untouched = _draws(network.device)
        with spare.seeded(0):
            spare.forward(batch.inputs)
            drawn = _draws(network.device)
    network.uses_other_sources = drawn[1] != untouched[1]
    for ours, used in zip(network.model.modules(), spare.model.modules(), strict=True):
        before, after = (dict(module.named_buffers(recurse=False)) for module in (ours, used))
        if not all(_is_same(before[name], after[name]) for name in before):
            network.changing += [(ours, name) for name in before]
    return drawn != untouched


def _try_evaluating(spare: Network, batch: Piece) -> tuple[Tensor, list[int]]:
    """The loss, and the bytes that each step of the model takes for one row."""
    sizes = [1]

    def measure(_: str, result: Any) -> None:
        if isinstance(result, Tensor) and result.requires_grad and result.shape[:1] == rows:
            sizes.append(result.numel() * result.element_size() // rows[0])

    rows = (max(len(batch.rows), 1),)
    with spare.running(gradients=True), spare.seeded(0):
        with Listener(after=measure):
            outputs = spare.forward(batch.inputs)
        with Listener(before=refuse_broadcast):
            return spare.criterion(outputs, batch.targets), sizes


def _steps_behind(loss: Tensor) -> set[Any]:
    """The nodes of its backward pass."""
    if loss.grad_fn is None:
        raise InputError(
            "The loss has no gradient with respect to the model's parameters. Look for detach(), "
            "item() or argmax() on the way from one to the other."
        )
    waiting, seen = [loss.grad_fn], {loss.grad_fn}
    for step in waiting:
        earlier = {node for node, _ in step.next_functions if node is not None} - seen
        seen |= earlier
        waiting += earlier
    return seen


def _require_own_parameters(steps: set[Any], original: nn.Module) -> None:
    theirs = {id(parameter) for parameter in original.parameters()}
    if any(id(getattr(step, "variable", None)) in theirs for step in steps):
        raise InputError(
            "The loss reads your model's parameters directly, so it cannot follow Downslope's "
            "private copy. Hand it the model: functools.partial(loss_fn, model=model)."
        )


def _rows_are_independent(spare: Network, piece: Piece) -> bool:
    half = len(piece.rows) // 2
    if half < 2:
        return False
    later = piece._replace(inputs=nests.each(lambda tensor: tensor[half:], piece.inputs))
    with spare.running(), spare.seeded(0):
        whole, part = (nests.tensors(spare.outputs(rows))[0] for rows in (piece, later))
    is_alike = part.shape == whole[half:].shape
    return is_alike and bool((part - whole[half:]).abs().max() <= 1e-4 * whole.abs().max())


def _draws(device: torch.device) -> tuple[Any, Any]:
    ours = [torch.rand((), device=place).item() for place in ("cpu", device)]
    return ours, randomness.next_draws()


def _is_same(first: Any, second: Any) -> bool:
    pairs = zip(nests.tensors(first), nests.tensors(second), strict=True)
    return all(np.array_equal(*map(nests.to_numpy, pair), equal_nan=True) for pair in pairs)
