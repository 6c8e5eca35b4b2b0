"""Putting chunks of a table together without holding its rows twice."""

import mmap
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, count

import numpy as np

from downslope.tables.column import Column
from downslope.tables.table import Table


def join_tables(chunks: Iterable[Table]) -> Table:
    """One table of the chunks' rows, of which there must be some."""
    chunks = iter(chunks)
    first, second = next(chunks), next(chunks, None)
    if second is None:
        return first
    columns, lines = [_GrowingColumn() for _ in first.columns], _Growing(0)
    rows, files = 0, {}
    for chunk in chain([first, second], chunks):
        for column, piece in zip(columns, chunk.columns, strict=True):
            column.put(rows, piece)
        lines.put(rows, chunk.lines)
        if not chunk.first_row:
            files[rows] = chunk.source
        rows += chunk.rows
    joined = [column.finished(rows) for column in columns]
    return replace(first, columns=joined, lines=lines.finished(rows), files=files)


class _Growing:
    """An array that grows eightfold when it is full. Rows that were never put hold `filler`."""

    def __init__(self, filler: float) -> None:
        self._filler, self._length = filler, 0
        self._values: np.ndarray | None = None

    def put(self, start: int, piece: np.ndarray | None) -> None:
        if piece is None:
            return
        old, end = self._values, start + len(piece)
        dtype = piece.dtype if old is None else np.result_type(old, piece)
        if old is None or end > len(old) or dtype != old.dtype:
            # Straight from the system, which gives pages only when they are written and takes
            # them back when they are freed. The heap would keep each outgrown array.
            pages = mmap.mmap(-1, 8 * (end + 1) * dtype.itemsize, access=mmap.ACCESS_COPY)
            self._values = np.frombuffer(pages, dtype)
            self._values[: self._length] = 0 if old is None else old[: self._length]
        assert self._values is not None
        self._values[self._length : start] = self._filler
        self._values[start:end], self._length = piece, end

    def finished(self, rows: int) -> np.ndarray | None:
        if self._values is not None:
            self.put(rows, self._values[:0])
        return None if self._values is None else self._values[:rows]


class _GrowingColumn:
    def __init__(self) -> None:
        self._numbers, self._codes = _Growing(np.nan), _Growing(-1)
        self._texts: defaultdict[str, int] = defaultdict(count().__next__)
        self._declared: str | None = None

    def put(self, start: int, piece: Column) -> None:
        self._declared = self._declared or piece.declared
        self._numbers.put(start, piece.numbers)
        if piece.texts or piece.numbers is None:
            codes = [self._texts[text] for text in piece.texts]
            self._codes.put(start, piece.spread(codes, np.int32(-1)))

    def finished(self, rows: int) -> Column:
        numbers, codes = self._numbers.finished(rows), self._codes.finished(rows)
        return Column(numbers, codes, list(self._texts), self._declared)
