"""What is wrong with a batch, named by its row."""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.loss import OVER_CLASSES, Criterion, are_shares

Fault = tuple[int, InputError]  # a row of the user's data, and the error that names it


def gaps(piece: Piece) -> Iterator[Fault]:
    """For each tensor, the first value that is not finite."""
    for name, tensor in _named(piece):
        if tensor.is_floating_point() and tensor.ndim and not math.isfinite(tensor.sum()):
            values = nests.to_numpy(tensor)
            yield from _first(name, values, ~np.isfinite(values), piece, checks.FILL_OR_DROP)


def require_good_targets(piece: Piece, criterion: Criterion, classes: int) -> None:
    """On a GPU, a label that is out of range would end in an error that only a restart clears."""
    if not isinstance(piece.targets, Tensor) or not piece.targets.ndim:
        return
    if criterion.kind == "binary":
        values, remedy = nests.to_numpy(piece.targets), "This loss needs targets from 0 to 1."
        is_bad = (values < 0) | (values > 1)
    elif criterion.kind in OVER_CLASSES and classes and not are_shares(piece.targets, classes):
        values = nests.to_numpy(piece.targets)
        is_bad = (values < 0) | (values >= classes)
        is_bad &= values != criterion.setting("ignore_index", -100)
        remedy = f"The model scores {classes} classes, so labels go from 0 to {classes - 1}."
    else:
        return
    for _, error in _first("targets", values, is_bad, piece, remedy):
        raise error


def behind(error: Exception, piece: Piece) -> InputError:
    """Why the model or its loss raised this on its first batch."""
    for _, gap in gaps(piece):
        return gap
    shapes = ", ".join(f"{name} {tuple(tensor.shape)}" for name, tensor in _named(piece))
    return InputError(f"The model or its loss fails on a batch ({shapes}): {error}")


def _named(piece: Piece) -> list[tuple[str, Tensor]]:
    return [*nests.named("inputs", piece.inputs), *nests.named("targets", piece.targets)]


def _first(name: str, values: Array, is_bad: Array, piece: Piece, remedy: str) -> Iterator[Fault]:
    if is_bad.any():
        place = tuple(map(int, np.unravel_index(is_bad.argmax(), values.shape)))
        row = piece.rows[place[0]] if len(values) == len(piece.rows) else place[0]
        within = f", column {place[1]}" if values.ndim == 2 else f", entry {place[1:]}"
        where = f"row {row}{within if values.ndim > 1 else ''}"
        yield int(row), checks.bad_value(name, values[place], where, remedy)
