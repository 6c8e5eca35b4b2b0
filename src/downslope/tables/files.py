"""Opening a file, a folder, a pattern, standard input, an upload or a sample."""

import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from downslope.errors import InputError
from downslope.tables.column import Column
from downslope.tables.columnwise import Room
from downslope.tables.delimited import Delimited
from downslope.tables.encoder import Encoder
from downslope.tables.finding import find_files, folder_columns
from downslope.tables.joining import join_tables
from downslope.tables.parquet import Parquet
from downslope.tables.part import Part, Request
from downslope.tables.samples import sample_table
from downslope.tables.schema import match_names
from downslope.tables.surprises import surprises
from downslope.tables.table import Key, Table, as_keys
from downslope.tables.text import is_gzip
from downslope.tables.words import listing, quote
from downslope.tables.workbook import Workbook

_LARGE_BYTES = 2_500_000  # from about here DuckDB makes up for the time that it takes to start
_EXACT_CELLS = 5_000_000  # a table with more is kept in float32 where that does no harm


@dataclass(frozen=True)
class Upload:
    """A file that arrived as bytes."""

    name: str
    data: bytes


Source = str | os.PathLike | Upload


def read_table(
    source: Source,
    sheet: Key | None = None,
    target: Key | Sequence[Key] | None = None,
    like: Encoder | None = None,
) -> Table:
    """Read a file, a folder or pattern of files, `-` (standard input), an upload or a sample.

    The format is told from the content. A `target` is checked before a large file is read, and
    keeps its spelling and full precision there. `like` reads the file as that encoder's was read,
    and notes what is unlike it.

    >>> prices = Upload("prices.csv", b"Prices\\n\\nsize;price\\n2;1,5\\n3;2,25\\n")
    >>> read_table(prices).numbers("price")
    array([1.5 , 2.25])
    """
    return open_table(source, sheet, target, like).read()


def open_table(
    source: Source,
    sheet: Key | None = None,
    target: Key | Sequence[Key] | None = None,
    like: Encoder | None = None,
) -> "TableFiles":
    """As `read_table`, but large files are left on disk, to be gone through in chunks."""
    return TableFiles(source, Request(sheet, as_keys(target), like.schema if like else None), like)


class TableFiles:
    """Files with the same columns, as one table. `size` is their bytes on disk."""

    def __init__(self, source: Source, request: Request, like: Encoder | None = None) -> None:
        self._like = like
        self.source = source.name if isinstance(source, Upload) else os.fspath(source)
        self.paths: tuple[Path, ...] = ()
        self.notes: list[str] = []
        self.size = 0
        self._parts: list[Part] = []
        self._sample: Table | None = None
        if isinstance(source, str) and source.startswith("sample:"):
            _refuse_sheet(source, request)
            self._sample = sample_table(source.removeprefix("sample:"))
            self.names = self._sample.names
            return
        try:
            self._open(self._locate(source), request)
        except OSError as error:
            raise InputError(f"Cannot read {self.source}: {error.strerror}.") from None

    def _locate(self, source: Source) -> dict[Path, str]:
        """Each file on disk, with what to call it."""
        if isinstance(source, Upload):
            return {self._spool(io.BytesIO(source.data)): self.source}
        if source == "-":
            self.source = "standard input"
            return {self._spool(sys.stdin.buffer): self.source}
        self.paths = tuple(find_files(self.source))
        if not self.paths[0].is_file():  # a pipe can be read only once
            with self.paths[0].open("rb") as pipe:
                return {self._spool(pipe): self.source}
        return {path: str(path) for path in self.paths}

    def _spool(self, stream: IO[bytes]) -> Path:
        handle, name = tempfile.mkstemp(prefix="downslope-")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return Path(name)

    def _open(self, files: dict[Path, str], request: Request) -> None:
        sizes = {path: path.stat().st_size for path in files}
        self.size = sum(sizes.values())
        unpacked = sum(size * (5 if is_gzip(path) else 1) for path, size in sizes.items())
        request = replace(request, large=unpacked > _LARGE_BYTES)
        self._keys = folder_columns(list(files), self.source)
        named = set(self._keys).intersection(map(str, request.targets))
        request = replace(request, targets=[key for key in request.targets if key not in named])
        self._parts = [_open_part(path, name, request) for path, name in files.items()]
        first = self._parts[0]
        self._keys = {name: cells for name, cells in self._keys.items() if name not in first.names}
        self.names, self._targets = first.names + list(self._keys), first.targets()
        self._orders = [_column_order(first, part) for part in self._parts]

    @property
    def estimated_rows(self) -> int:
        """About how many rows there are, known without a pass over them."""
        return self._sample.rows if self._sample else sum(p.estimated_rows for p in self._parts)

    def be_frugal(self, room: Room) -> None:
        """From now on, read in little memory."""
        for part in self._parts:
            part.request = replace(part.request, room=room)

    def chunks(self) -> Iterator[Table]:
        """The rows in order, a bounded number at a time. `notes` is complete after the last."""
        if self._sample:
            yield self._sample
            return
        notes: list[str] = []
        is_empty = True
        each_file = (self._chunks_of(number, notes) for number in range(len(self._parts)))
        for chunk in chain.from_iterable(each_file):
            if is_empty and self._like is not None:
                notes += surprises(chunk, self._like)
            is_empty = False
            yield chunk
        self.notes = list(dict.fromkeys(notes))
        if is_empty:
            raise InputError(f"{self.source} is empty: it has no rows below its header.")

    def _chunks_of(self, number: int, notes: list[str]) -> Iterator[Table]:
        """One file's rows, with its columns in the order of the first's."""
        header = self.names if self._parts[0].header or self._keys else None
        for chunk in self._parts[number].chunks(notes):
            columns = [chunk.columns[at] for at in self._orders[number]]
            codes = np.zeros(chunk.rows, np.int32)
            columns += [Column(codes=codes, texts=[each[number]]) for each in self._keys.values()]
            yield replace(chunk, columns=columns, header=header, paths=self.paths)

    def read(self, admit: Callable[[Table], Table] = lambda chunk: chunk) -> Table:
        """All the rows in memory. Each chunk passes through `admit`, which may raise to stop."""
        table = join_tables(self._compacted(map(admit, self.chunks())))
        several = [f"Read {len(self._parts):,} files as one table."] * (len(self._parts) > 1)
        return replace(table, source=self.source, notes=several + self.notes)

    def _compacted(self, chunks: Iterator[Table]) -> Iterator[Table]:
        """The chunks as they are if they make a small table, else with features in float32."""
        rows, expected = 0, self.estimated_rows
        for chunk in chunks:
            rows += chunk.rows
            is_small = max(rows, expected) * chunk.width <= _EXACT_CELLS
            exact = range(chunk.width) if is_small else self._targets or [chunk.width - 1]
            columns = [c if at in exact else c.compact() for at, c in enumerate(chunk.columns)]
            yield replace(chunk, columns=columns)


def _open_part(path: Path, source: str, request: Request) -> Part:
    with path.open("rb") as file:
        start = file.read(5)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(path, source, request)
    _refuse_sheet(source, request)
    is_parquet = start.startswith(b"PAR1") and start[4:] < b" "
    return (Parquet if is_parquet else Delimited)(path, source, request)


def _refuse_sheet(source: str, request: Request) -> None:
    if request.sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheets. Leave the sheet out.")


def _column_order(first: Part, other: Part) -> list[int]:
    """Where the first file's columns are in another file, which must have just those."""
    if other.header is None and other.width == first.width:  # as `split` leaves the later pieces
        return list(range(first.width))
    order = match_names(first.names, other.names).tolist()
    if other.width == first.width and min(order) >= 0:
        return order
    lacks = [quote(name) for name, at in zip(first.names, order, strict=True) if at < 0]
    extra = [quote(name) for at, name in enumerate(other.names) if at not in order]
    faults = [f"lacks {listing(lacks)}"] * bool(lacks) + [f"has {listing(extra)} too"] * bool(extra)
    raise InputError(
        f"The files' columns disagree: beside {first.source}, {other.source} "
        f"{' and '.join(faults)}. Give files that have the same columns."
    )
