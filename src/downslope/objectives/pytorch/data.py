"""The user's data, read by row number, so that any step of a run can be had again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch.utils.data import DataLoader, Subset, TensorDataset
from torch.utils.data import default_collate as collate

from downslope.engine.native.memory import Array
from downslope.engine.objective import digest
from downslope.objectives.holdout import split_rows
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.batch import Piece, as_piece
from downslope.objectives.pytorch.randomness import HOST_SOURCES, ORDER, READING, seeded, sources_of

DATASET_BATCH = 256  # rows read at once from a dataset that came with no loader
SAMPLE_ROWS = 2048  # of a dataset that is read on demand, those that are checked and digested


class Data(ABC):
    n_rows = 0  # 0: single rows cannot be had
    own_batches: int | None = None  # in an epoch, if the data decides them
    is_in_memory = True  # or else read on demand
    is_one_batch = False  # it was handed over whole

    @abstractmethod
    def pieces(self, rows: Array | None = None, size: int | None = None) -> Iterator[Piece]:
        """These rows, or all, each once and always alike: `size` at a time where that is free."""

    @abstractmethod
    def for_step(self, rows: Array | None, step: int, seed: int) -> Piece:
        """What one training step looks at."""

    @abstractmethod
    def split(self, share: float, seed: int) -> tuple[Self, Self]: ...

    def sample(self) -> Iterator[Piece]:
        """All that is in memory anyway, or an even sample of what is not."""
        return self.pieces()

    def digest(self) -> str:
        """Of its size and, unless it augments with a generator that we cannot seed, its values."""
        is_steady = self.is_in_memory or nests.are_same(*(self.few_rows(8)[:2] for _ in range(2)))
        batches = (nests.tensors(piece[:2]) for piece in (self.sample() if is_steady else ()))
        parts = [digest(*map(nests.summary, tensors)) for tensors in batches]
        return digest(self.n_rows, self.own_batches, parts)

    @cached_property
    def all_rows(self) -> int:
        return self.n_rows or sum(len(piece.rows) for piece in self.pieces())

    def few_rows(self, count: int) -> Piece:
        """At most so many, evenly spread; or else the first batch."""
        rows = np.arange(0, self.n_rows, -(-self.n_rows // count)) if self.n_rows else None
        return self.for_step(rows, 0, 0)

    def rows_around(self, row: int) -> Array | None:
        """A few `rows` that take in this row of the user's data."""
        return None


@dataclass
class Batches(Data):
    """Batches that can only be taken whole."""

    batches: list[Piece]

    def __post_init__(self) -> None:
        self.own_batches = len(self.batches)

    def pieces(self, rows: Array | None = None, size: int | None = None) -> Iterator[Piece]:
        return iter(self.batches)

    def for_step(self, rows: Array | None, step: int, seed: int) -> Piece:
        return self.batches[step % len(self.batches)]

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        parts = split_rows(len(self.batches), share, seed)
        kept, held_out = (type(self)([self.batches[i] for i in part]) for part in parts)
        return kept, held_out


@dataclass
class Rows(Data):
    """Tensors or a dataset, with or without a loader that decides the batches."""

    source: Any  # (inputs, targets), or a dataset
    ids: Array  # the rows in use, ascending
    has_targets: bool = True
    loader: DataLoader | None = None
    is_subset: bool = False  # of the loader's rows, so that its sampler no longer applies
    _epoch: tuple[Any, list[Array]] = field(default=(None, []), repr=False)

    def __post_init__(self) -> None:
        self.n_rows, self.is_one_batch = len(self.ids), isinstance(self.source, Piece)
        self.own_batches = None if self.loader is None else len(self._batches(0, 0))

    def pieces(self, rows: Array | None = None, size: int | None = None) -> Iterator[Piece]:
        ids = self.ids if rows is None else self.ids[rows]
        if not (size and self._is_regular):
            if self._has_own_groups and rows is None:
                return (self._read(batch, 0, 0) for batch in self._batches(0, 0))
            size = len(ids) if self.is_one_batch else self._batch_size
        return (self._read(ids[i : i + size], 0, i) for i in range(0, len(ids), size))

    def for_step(self, rows: Array | None, step: int, seed: int) -> Piece:
        if rows is None and self.own_batches:
            epoch, place = divmod(step, self.own_batches)
            batches = self._batches(seed, epoch)
            return self._read(batches[place % len(batches)], seed, step)
        return self._read(self.ids if rows is None else self.ids[rows], seed, step)

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        distinct = np.unique(self.ids)  # a sampler may repeat a row, which must stay on one side
        is_held = np.isin(self.ids, distinct[split_rows(len(distinct), share, seed)[1]])
        changes: dict[str, Any] = {"is_subset": True, "_epoch": (None, [])}
        kept, held_out = (replace(self, ids=self.ids[m], **changes) for m in (~is_held, is_held))
        return kept, held_out

    def sample(self) -> Iterator[Piece]:
        if self.is_in_memory:
            return self.pieces(size=self.n_rows)
        stride = -(-self.n_rows // SAMPLE_ROWS)
        if self._has_own_groups:
            return (self._read(batch, 0, 0) for batch in self._batches(0, 0)[::stride])
        return self.pieces(np.arange(0, self.n_rows, stride))

    def few_rows(self, count: int) -> Piece:
        if self._is_regular:
            return super().few_rows(count)
        return self._read(self._batches(0, 0)[0][:count], 0, 0)

    def rows_around(self, row: int) -> Array:
        return (np.searchsorted(self.ids, row) + np.arange(2)) % self.n_rows

    @cached_property
    def is_in_memory(self) -> bool:  # type: ignore[override]
        is_plain = self.loader is None or self.loader.collate_fn is collate
        dataset = self.source
        while type(dataset) is Subset:
            dataset = dataset.dataset
        return isinstance(dataset, Piece) or (type(dataset) is TensorDataset and is_plain)

    @property
    def _is_regular(self) -> bool:
        """Whether any rows can share a batch, and come out the same: no padding, no odd sizes."""
        if self.is_in_memory or self.loader is None:
            return True
        return self.loader.collate_fn is collate and (self.loader.batch_size or 0) > 1

    @property
    def _has_own_groups(self) -> bool:
        return self.loader is not None and not self.loader.batch_size and not self.is_subset

    @property
    def _batch_size(self) -> int:
        if self.loader is None:
            return DATASET_BATCH
        return self.loader.batch_size or len(drawn(self.loader, 0, 0)[0])

    def _batches(self, seed: int, epoch: int) -> list[Array]:
        key, batches = self._epoch
        if key != (seed, epoch) and self.loader is not None:
            if self.is_subset:
                ids, size = (
                    np.random.default_rng([seed, epoch]).permutation(self.ids),
                    self._batch_size,
                )
                batches = [ids[i : i + size] for i in range(0, len(ids), size)]
            else:
                batches = drawn(self.loader, seed, epoch)
            self._epoch = (seed, epoch), batches
        return batches

    def _read(self, ids: Array, seed: int, step: int) -> Piece:
        if isinstance(self.source, Piece):
            return Piece._make([*_picked(self.source[:2], ids), ids])
        if self.is_in_memory:
            dataset, places = self.source, ids
            while type(dataset) is Subset:
                places = np.array([dataset.indices[i] for i in places])
                dataset = dataset.dataset
            return as_piece(_picked(dataset.tensors, places), self.has_targets, ids)
        with seeded(HOST_SOURCES, READING, seed, step):  # a dataset may augment at random
            many = getattr(self.source, "__getitems__", None)
            items = many(ids.tolist()) if many else [self.source[i] for i in ids.tolist()]
            batch = (collate if self.loader is None else self.loader.collate_fn)(items)
        return as_piece(batch, self.has_targets, ids)


def _picked(nest: Any, rows: Array) -> Any:
    """Those rows of each tensor: with no copy, if they are next to each other."""
    if rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return nests.each(lambda tensor: tensor[rows[0] : rows[-1] + 1], nest)
    index = torch.from_numpy(rows.astype(np.int64))
    return nests.each(lambda tensor: tensor.index_select(0, index.to(tensor.device)), nest)


def drawn(loader: DataLoader, seed: int, epoch: int) -> list[Array]:
    """The batches that a loader's own sampler makes, from our seed."""
    with seeded(sources_of(loader), ORDER, seed, epoch):
        return [np.array(batch, np.intp) for batch in loader.batch_sampler]  # type: ignore[union-attr]
