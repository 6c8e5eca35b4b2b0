"""The second pass over the files: encode the rows, and shuffle them onto the disk."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.holdout import Picker
from downslope.objectives.partitions.rows import Rows
from downslope.objectives.partitions.shuffle import Shuffler
from downslope.objectives.partitions.spool import Spool
from downslope.objectives.partitions.streamed import PART_BYTES
from downslope.tables import Encoder, Table, TableFiles
from downslope.training.fitting.examples import weight_column
from downslope.training.fitting.options import Options
from downslope.training.streaming.census import Census, complete, weighty
from downslope.training.streaming.reading import chunks_of

_MOST_WAITING = 2**26  # bytes; more would not speed the writing up


@dataclass(frozen=True)
class Stock:
    """Shuffled rows: features, with targets and weights as the table gives them."""

    rows: Rows
    kept: int  # the rows after these are held out
    label: str  # a digest of them all


@dataclass(frozen=True)
class Packer:
    """Turns tables that have the columns of the census into stocks."""

    census: Census
    encoder: Encoder
    options: Options
    storage: Any  # the features' dtype
    memory: int

    def pack(self, files: TableFiles, share: float) -> Stock:
        """The census's own table. The rows held out are those that a fit in memory holds out."""
        sizes = self.census.sizes
        picker = Picker(sizes, share, self.options.seed) if share else None
        return self._pack(files, sizes, picker, self.census.table_rows)

    def pack_other(self, files: TableFiles) -> Stock:
        """A table to validate on, which takes a pass of its own to count."""
        chunks = chunks_of(files, "reading")
        if not (count := sum(len(self._usable(chunk)[0]) for chunk in chunks)):
            raise InputError(f"No row of {files.source} has both a target and a weight above zero.")
        return self._pack(files, [count], None, count)

    def _pack(self, files: TableFiles, sizes: list[int], picker: Picker | None, rows: int) -> Stock:
        total, kept = sum(sizes), sum(picker.left if picker else sizes)
        spools: list[Spool] = []
        label, left = hashlib.sha256(), np.array(sizes)
        for arrays in self._blocks(files, rows):
            if not spools:
                spools = [Spool((total, *each.shape[1:]), each.dtype) for each in arrays]
                shufflers = self._shufflers(spools, kept)
            groups = arrays[1] if len(sizes) > 1 else np.zeros(len(arrays[1]), int)
            left -= np.bincount(groups, minlength=len(sizes))
            _require_unchanged(files, left.min() >= 0)
            for array in arrays:
                label.update(array.data)
            is_held = picker.pick(groups) if picker else np.zeros(len(groups), bool)
            for shuffler, chosen in zip(shufflers, (~is_held, is_held), strict=False):
                shuffler.add([array.compress(chosen, axis=0) for array in arrays])
        _require_unchanged(files, not left.any())
        for shuffler in shufflers:
            shuffler.finish()
        return Stock(Rows(*spools), kept, label.hexdigest())

    def _shufflers(self, spools: list[Spool], kept: int) -> list[Shuffler]:
        total, room = len(spools[0]), min(self.memory // 16, _MOST_WAITING)
        spans = [span for span in (range(kept), range(kept, total)) if span]
        seed = self.options.seed
        return [Shuffler(spools, span, seed, room * len(span) // total) for span in spans]

    def _blocks(self, files: TableFiles, table_rows: int) -> Iterator[list[Array]]:
        """Features, targets and any weights. A chunk's text may turn into many features."""
        size = max(PART_BYTES // (np.dtype(self.storage).itemsize * len(self.encoder.scale)), 64)
        for chunk in chunks_of(files, "shuffling", table_rows):
            rows, weights = self._usable(chunk)
            y = np.ascontiguousarray(self.census.target.encode(chunk, rows)) if len(rows) else rows
            for first in range(0, len(rows), size):
                block = rows[first : first + size]
                arrays = [self._features(chunk, block), y[first : first + size]]
                yield arrays if weights is None else [*arrays, weights[block]]

    def _features(self, chunk: Table, rows: Array) -> Array:
        X = self.encoder.transform(chunk, rows, self.storage)
        if not self.census.inputs:
            return X
        return X.take([self.encoder.feature_names.index(name) for name in self.census.inputs], 1)

    def _usable(self, chunk: Table) -> tuple[Array, Array | None]:
        weights = weight_column(chunk, self.options, is_required=False)
        rows = weighty(self.census.target.rows(chunk), weights)
        return complete(chunk, rows, self.census.inputs), weights


def _require_unchanged(files: TableFiles, is_as_counted: bool) -> None:
    if not is_as_counted:
        raise InputError(
            f"{files.source} changed while it was being read. Fit again once nothing writes to it."
        )
