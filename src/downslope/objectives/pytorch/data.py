"""The user's data, read by row number, so that any step of a run can be had again."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset
from torch.utils.data import default_collate as collate

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.holdout import split_rows
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.randomness import HOST_SOURCES, Source, seeded, source_of

DATASET_BATCH = 256  # rows read at once from a dataset that came with no loader
MOST_GATHERED_BYTES, MOST_GATHERED_BATCHES = 2**30, 100_000
SAMPLE_ROWS = 2048  # of a dataset that is read on demand, those that are checked and digested
TARGET_KEYS = ("labels", "label", "targets", "target", "y")
_ORDER, _READING = 1, 2  # keep these streams of random numbers apart from dropout's


class Piece(NamedTuple):
    """One batch."""

    inputs: Any
    targets: Any
    rows: Array  # their numbers in the user's data


class Data(ABC):
    n_rows = 0  # 0: single rows cannot be had
    own_batches: int | None = None  # in an epoch, if the data decides them
    is_in_memory = True  # or else read on demand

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
        self.n_rows = len(self.ids)
        self.own_batches = None if self.loader is None else len(self._batches(0, 0))

    def pieces(self, rows: Array | None = None, size: int | None = None) -> Iterator[Piece]:
        ids = self.ids if rows is None else self.ids[rows]
        if not (size and self.is_in_memory):
            if self.loader and not self.loader.batch_size and rows is None and not self.is_subset:
                return (self._read(batch, 0, 0) for batch in self._batches(0, 0))
            size = self._batch_size if self.loader or not self.is_in_memory else len(ids)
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
        return self.pieces(np.arange(0, self.n_rows, -(-self.n_rows // SAMPLE_ROWS)))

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
    def _batch_size(self) -> int:
        if self.loader is None:
            return DATASET_BATCH
        return self.loader.batch_size or len(_drawn(self.loader, 0, 0)[0])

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
                batches = _drawn(self.loader, seed, epoch)
            self._epoch = (seed, epoch), batches
        return batches

    def _read(self, ids: Array, seed: int, step: int) -> Piece:
        if isinstance(self.source, Piece):
            return Piece(*_picked(self.source[:2], ids), ids)
        if self.is_in_memory:
            dataset, places = self.source, ids
            while type(dataset) is Subset:
                dataset, places = dataset.dataset, np.array([dataset.indices[i] for i in places])
            return as_piece(_picked(dataset.tensors, places), self.has_targets, ids)
        with seeded(HOST_SOURCES, _READING, seed, step):  # a dataset may augment at random
            many = getattr(self.source, "__getitems__", None)
            items = many(ids.tolist()) if many else [self.source[i] for i in ids.tolist()]
            batch = (collate if self.loader is None else self.loader.collate_fn)(items)
        return as_piece(batch, self.has_targets, ids)


def read_data(data: Any, has_targets: bool) -> Data:
    """`has_targets` is false where the model works out its own loss, and so gets all of a batch."""
    if isinstance(data, DataLoader) and data.batch_sampler and _is_indexed(data.dataset):
        if not len(data.dataset) or not _drawn(data, 0, 0):  # type: ignore[arg-type]
            raise InputError("The DataLoader gives no batch. Check its dataset and drop_last.")
        with seeded(_sources_of(data), _ORDER, 0, 0):
            ids = list(data.sampler) if data.batch_size else np.concatenate(_drawn(data, 0, 0))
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


def as_piece(batch: Any, has_targets: bool, rows: Array | None = None) -> Piece:
    """The last part of a batch is its targets, and what comes before is the inputs."""
    batch, targets = nests.as_tensors(batch), None
    if has_targets and isinstance(batch, dict) and (keys := [k for k in TARGET_KEYS if k in batch]):
        targets = batch.pop(keys[0])
    elif has_targets and isinstance(batch, tuple | list) and len(batch) > 1:
        *batch, targets = batch
    elif has_targets:
        raise InputError(
            "A batch must be (inputs, targets), or a dict with 'labels'. If the model gives "
            "its own loss, pass None as loss_fn."
        )
    inputs = batch[0] if isinstance(batch, tuple | list) and len(batch) == 1 else batch
    if rows is None:
        counted = [tensor for tensor in nests.tensors([targets, inputs]) if tensor.ndim]
        rows = np.arange(len(counted[0]) if counted else 0)
    return Piece(inputs, targets, rows)


def _picked(nest: Any, rows: Array) -> Any:
    """Those rows of each tensor: with no copy, if they are next to each other."""
    if rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return nests.each(lambda tensor: tensor[rows[0] : rows[-1] + 1], nest)
    index = torch.from_numpy(rows.astype(np.int64))
    return nests.each(lambda tensor: tensor.index_select(0, index.to(tensor.device)), nest)


def _is_indexed(dataset: Any) -> bool:
    return not isinstance(dataset, IterableDataset) and hasattr(dataset, "__len__")


def _is_pair(batch: Any) -> bool:
    return isinstance(batch, list) and bool(nests.tensors(batch))


def _drawn(loader: DataLoader, seed: int, epoch: int) -> list[Array]:
    """The batches that a loader's own sampler makes, from our seed."""
    with seeded(_sources_of(loader), _ORDER, seed, epoch):
        return [np.array(batch, np.intp) for batch in loader.batch_sampler or ()]


def _sources_of(loader: Any) -> list[Source]:
    batcher = getattr(loader, "batch_sampler", None)
    owners = loader, getattr(loader, "sampler", None), batcher, getattr(batcher, "sampler", None)
    own = {getattr(owner, "generator", None) for owner in owners}
    return HOST_SOURCES + [source_of(g) for g in own if isinstance(g, torch.Generator)]


def _gathered(batches: Iterable[Any], has_targets: bool) -> list[Piece]:
    """One pass over batches that cannot be asked for by number."""
    pieces, rows, held = list[Piece](), 0, 0
    with seeded(_sources_of(batches), _ORDER):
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
