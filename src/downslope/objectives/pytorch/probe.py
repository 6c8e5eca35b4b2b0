"""A first look at a model, on a few rows: what it needs, and what is wrong with it or its loss."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction

from downslope.errors import InputError
from downslope.objectives.pytorch import calling, faults, nests, randomness
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.data import Batches, Data
from downslope.objectives.pytorch.listeners import reads_the_original
from downslope.objectives.pytorch.network import Network
from downslope.objectives.pytorch.rehearsal import Rehearsal, rehearse

PROBE_ROWS = 6
# The largest activation of a chunk: on the host it should stay in the cache, on a GPU keep it busy.
HOST_CHUNK_BYTES, DEVICE_CHUNK_BYTES = 2**21, 2**27
FEWEST_CHUNK_ROWS = 16
WHOLE_BYTES = 2**29  # of all activations: up to here, a loss that we do not know sees all rows
_FAILURES = RuntimeError, LookupError, TypeError, ValueError, AttributeError, AssertionError


class Traits(NamedTuple):
    noisy: bool
    chunk_rows: int | None  # how many to evaluate at once; None: the data's own batches
    row_bytes: int  # of all that a forward pass works out for one row
    row_work: float  # its multiply-adds
    classes: int  # the length of the outputs' second axis
    counts_labels: bool  # the loss is the user's own, but comes down to a mean over labels
    has_own_backward: bool  # such code is seldom fit to be differentiated again


def examine(network: Network, data: Data) -> tuple[Traits, Data]:
    """Also tells the network what it uses and changes. The trying is done on a spare copy.

    Tensors that only work whole, such as the nodes of a graph, come back as a single batch.
    """
    try:
        return _examine(network, data), data
    except InputError as error:
        if not (data.is_one_batch and error.__cause__ and data.n_rows > PROBE_ROWS):
            raise
    whole = Batches(list(data.pieces()))
    return _examine(network, whole), whole


@torch.inference_mode(False)
def _examine(network: Network, data: Data) -> Traits:
    piece = network.placed(data.few_rows(PROBE_ROWS))
    spare, rows = network.copy(), max(len(piece.rows), 1)
    try:
        network.way, outputs = _way_that_works(spare, piece)
        classes = next((output.shape[1] for output in outputs if output.ndim > 1), 0)
        faults.require_good_targets(piece, network.criterion, classes)
        once = rehearse(spare, piece)
        steps = _steps_behind(once.loss, network.originals)
        spare.gradient(once.loss)
        noisy = _try_training(network, spare, piece)
        network.differentiates = spare.differentiates = _needs_gradients(spare, piece)
    except _FAILURES as error:
        if isinstance(error, InputError):
            raise
        raise faults.behind(error, piece) from error
    twice = _rehearse_doubled(spare, piece)
    if once.broadcast and (twice is None or twice.broadcast):
        raise once.broadcast
    network.changes_batches |= once.changes_batch
    network.originals = network.originals if once.reads_originals else []
    if twice and not network.criterion.kind and (loss := once.loss.item()):
        network.criterion.is_sum = abs(twice.loss.item() / loss - 2) < 0.25
    return Traits(
        noisy,
        _chunk_rows(spare, piece, once, twice),
        sum(once.sizes) // rows + 1,
        once.work / rows,
        classes,
        once.counts_labels and not network.criterion.kind,
        any(isinstance(step, BackwardCFunction) for step in steps),
    )


def _way_that_works(spare: Network, piece: Piece) -> tuple[calling.Way, list[Tensor]]:
    """How to call the model, and what it then gives."""
    errors = []
    for way in calling.ways_for(spare.model, piece.inputs):
        spare.way = way
        try:
            with spare.running(gradients=True), spare.seeded(0):
                return way, nests.tensors(spare.outputs(piece))
        except _FAILURES as error:
            errors.append(error)
    raise errors[0]


def _try_training(network: Network, spare: Network, piece: Piece) -> bool:
    """Note the buffers and generators that training uses, and say whether it is random."""
    inputs = nests.each(torch.clone, piece.inputs)
    with spare.running(is_training=len(piece.rows) > 1, gradients=True), spare.seeded(0):
        untouched = _draws(network.device)
        with spare.seeded(0):
            spare.score(spare.way(spare.model, inputs), piece)
            drawn = _draws(network.device)
    before, after = (dict(copy.model.named_buffers()) for copy in (network, spare))
    changed = {n.rpartition(".")[0] for n in before if not nests.are_same(before[n], after[n])}
    network.changing = [name for name in before if name.rpartition(".")[0] in changed]
    network.uses_other_sources = drawn[1] != untouched[1]
    network.changes_batches = not nests.are_same(inputs, piece.inputs)
    return drawn != untouched


def _needs_gradients(spare: Network, piece: Piece) -> bool:
    with suppress(RuntimeError), spare.running(), spare.seeded(0):
        spare.loss(piece)
        return False
    return True


def _steps_behind(loss: Tensor, originals: list[Tensor]) -> set[Any]:
    """The nodes of its backward pass, which must end at our parameters and not at the user's."""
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
    if {id(getattr(step, "variable", None)) for step in seen} & set(map(id, originals)):
        raise reads_the_original()
    return seen


def _rehearse_doubled(spare: Network, piece: Piece) -> Rehearsal | None:
    """With each row twice, a sum doubles and a mean stays. None if the rows cannot be told."""
    if any(t.shape[:1] != piece.rows.shape for t in nests.tensors(piece[:2])):
        return None
    inputs, targets = nests.each(lambda tensor: torch.cat([tensor, tensor]), piece[:2])
    with suppress(*_FAILURES):
        return rehearse(spare, Piece(inputs, targets, np.tile(piece.rows, 2)))
    return None


def _chunk_rows(
    spare: Network, piece: Piece, once: Rehearsal, twice: Rehearsal | None
) -> int | None:
    """A loss that compares rows with each other, as a contrastive one does, keeps its batches."""
    if not twice or sum(twice.sizes) > 2 * sum(once.sizes) or not _rows_stand_alone(spare, piece):
        return None
    rows = len(piece.rows)
    if not spare.criterion.kind:
        return WHOLE_BYTES * rows // sum(once.sizes) + 1
    budget = HOST_CHUNK_BYTES if spare.device.type == "cpu" else DEVICE_CHUNK_BYTES
    return max(budget * rows // max(once.sizes), FEWEST_CHUNK_ROWS)


def _rows_stand_alone(spare: Network, piece: Piece) -> bool:
    """Whether a row's outputs are the same whichever rows come with it."""
    half = len(piece.rows) // 2
    if half < 2:
        return False
    later = Piece(nests.each(lambda tensor: tensor[half:], piece.inputs), None, piece.rows[half:])
    with suppress(*_FAILURES), spare.running(), spare.seeded(0):
        pairs = zip(*(nests.tensors(spare.outputs(rows)) for rows in (piece, later)), strict=True)
        return all(
            bool((part - whole[half:]).abs().max() <= 1e-4 * whole.abs().max())
            for whole, part in pairs
            if whole.shape[:1] == piece.rows.shape and whole.is_floating_point()
        )
    return False


def _draws(device: torch.device) -> tuple[Any, Any]:
    ours = [torch.rand((), device=place).item() for place in ("cpu", device)]
    return ours, randomness.next_draws()
