"""Taking in data of any of the forms that PyTorch users have."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.batch import Piece, as_piece
from downslope.objectives.pytorch.data import Batches, Data, Rows, drawn
from downslope.objectives.pytorch.randomness import ORDER, seeded, sources_of

MOST_GATHERED_BYTES, MOST_GATHERED_BATCHES = 2**30, 100_000


def read_data(data: Any, has_targets: bool) -> Data:
    """`has_targets` is false where the model works out its own loss, and so gets all of a batch."""
    if (
        isinstance(data, DataLoader)
        and data.batch_sampler is not None
        and _is_indexed(data.dataset)
    ):
        if not len(data.dataset) or not drawn(data, 0, 0):  # type: ignore[arg-type]
            raise InputError("The DataLoader gives no batch. Check its dataset and drop_last.")
        with seeded(sources_of(data), ORDER, 0, 0):
            ids = list(data.sampler) if data.batch_size else np.concatenate(drawn(data, 0, 0))
        return Rows(data.dataset, np.sort(np.array(ids, np.intp)), has_targets, data)
    if isinstance(data, Dataset) and _is_indexed(data) and len(data):  # type: ignore[arg-type]
        return Rows(data, np.arange(len(data)), has_targets)  # type: ignore[arg-type]
    is_list = isinstance(data, list) and all(
        isinstance(b, tuple | Mapping) or _is_pair(b) for b in data
    )
    if isinstance(data, tuple | list | Mapping | torch.Tensor | np.ndarray) and not is_list:
        piece = as_piece(data, has_targets)
        lengths = {len(tensor) if tensor.ndim else 0 for tensor in nests.tensors(piece[:2])}
        if not piece.rows.size:
            raise InputError("The data has no rows. Give (inputs, targets) as tensors or arrays.")
        return Rows(piece, piece.rows) if len(lengths) == 1 else Batches([piece])
    if not isinstance(data, Iterable) or isinstance(data, str):
        raise InputError(
            f"data is a {type(data).__name__}. Give (inputs, targets) or a DataLoader."
        )
    return Batches(_gathered(data, has_targets))


def _is_indexed(dataset: Any) -> bool:
    return not isinstance(dataset, IterableDataset) and hasattr(dataset, "__len__")


def _is_pair(batch: Any) -> bool:
    return isinstance(batch, list) and bool(nests.tensors(batch))


def _gathered(batches: Iterable[Any], has_targets: bool) -> list[Piece]:
    """One pass over batches that cannot be asked for by number."""
    pieces, rows, held = list[Piece](), 0, 0
    with seeded(sources_of(batches), ORDER):
        for batch in batches:
            piece = as_piece(batch, has_targets)
            pieces.append(piece._replace(rows=rows + piece.rows))
            rows += len(piece.rows)
            held += sum(tensor.nbytes for tensor in nests.tensors(piece[:2]))
            is_too_much = held > MOST_GATHERED_BYTES or len(pieces) > MOST_GATHERED_BATCHES
            if is_too_much and not isinstance(batches, list):
                raise InputError(
                    "These batches can only be read in order, so they are kept in memory, and they "
                    "pass 1 GiB or 100,000 batches. Give fewer, or a dataset with __getitem__."
                )
    if not pieces:
        raise InputError("The data gives no batch. If it is an iterator, it may be used up.")
    return pieces
