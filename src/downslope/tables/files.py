"""Opening a file, a folder, a pattern, standard input, an upload or a sample."""

import glob
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from downslope.errors import InputError
from downslope.tables.delimited import Delimited
from downslope.tables.encoder import Encoder
from downslope.tables.joining import join_tables
from downslope.tables.parquet import Parquet
from downslope.tables.part import Part, Request
from downslope.tables.samples import sample_table
from downslope.tables.schema import match_names
from downslope.tables.table import Key, Table, as_keys
from downslope.tables.text import is_gzip
from downslope.tables.words import listing, quote
from downslope.tables.workbook import Workbook

_LARGE_BYTES = 2_500_000  # from about here DuckDB makes up for the time that it takes to start
_EXACT_CELLS = 5_000_000  # a table with more is kept in float32 where that does no harm
_TABLE_NAME = re.compile(r"[^._].*\.(csv|tsv|parquet|pq)(\.gz)?", re.IGNORECASE)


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

    The format is told from the content. A `target` is checked before a large file is read, and keeps
    its spelling and full precision there. `like` reads the file as that encoder's was read.

    >>> read_table(Upload("prices.csv", b"Prices\\n\\nsize;price\\n2;1,5\\n3;2,25\\n")).numbers("price")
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
    return TableFiles(source, Request(sheet, as_keys(target), like.schema if like else None))


class TableFiles:
    """Files with the same columns, as one table. `size` is their bytes on disk."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source = source.name if isinstance(source, Upload) else os.fspath(source)
        self.paths: tuple[Path, ...] = ()
        self.notes: list[str] = []
        self.size = 0
        self._parts: list[Part] = []
        self._sample: Table | None = None
        if isinstance(source, str) and source.startswith("sample:"):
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
        self._parts = [_open_part(path, name, request) for path, name in files.items()]
        self.names = self._parts[0].names
        self._targets = self._parts[0].targets()
        self._orders = [_column_order(self._parts[0], part) for part in self._parts]

    def chunks(self) -> Iterator[Table]:
        """The rows in order, a bounded number at a time. `notes` is complete after the last."""
        if self._sample:
            yield self._sample
            return
        self.notes, rows = [], 0
        for part, order in zip(self._parts, self._orders, strict=True):
            notes: list[str] = []
            for chunk in part.chunks(notes):
                columns, rows = [chunk.columns[at] for at in order], rows + chunk.rows
                yield replace(
                    chunk, columns=columns, header=self._parts[0].header, paths=self.paths
                )
            self.notes += [note for note in notes if note not in self.notes]
        if not rows:
            raise InputError(f"{self.source} is empty: it has no rows below its header.")

    def read(self) -> Table:
        """All the rows in memory."""
        table = join_tables(self._compacted(self.chunks()))
        several = [f"Read {len(self._parts):,} files as one table."] * (len(self._parts) > 1)
        return replace(table, source=self.source, notes=several + self.notes)

    def _compacted(self, chunks: Iterator[Table]) -> Iterator[Table]:
        """The chunks as they are if they make a small table, else with features in float32."""
        waiting: deque[Table] = deque()
        cells = 0
        for chunk in chunks:
            waiting.append(chunk)
            cells += chunk.rows * chunk.width
            while waiting and cells > _EXACT_CELLS:
                exact, chunk = self._targets or [chunk.width - 1], waiting.popleft()
                columns = [c if at in exact else c.compact() for at, c in enumerate(chunk.columns)]
                yield replace(chunk, columns=columns)
        yield from waiting


def find_files(source: str) -> list[Path]:
    """The file of this name; else the tables in this folder, or those that match this pattern."""
    if re.match(r"[a-z][a-z0-9+]+://", source, re.IGNORECASE):
        raise InputError(
            f"{source} is a URL, and nothing is fetched. Download it, and name the file."
        )
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if source and path.is_dir():
        found = [each for each in path.iterdir() if _TABLE_NAME.fullmatch(each.name)]
        complaint = f"The folder {source} has no CSV or Parquet file. Name the file to read."
    elif source and path.exists():
        return [path]
    else:
        matches = glob.glob(str(path), recursive=True) if "\0" not in source else []  # noqa: PTH207
        found = [Path(each) for each in matches]
        complaint = f"No such file: {source}. Check the name and the folder."
    if files := sorted((each for each in found if each.is_file()), key=_natural_order):
        return files
    raise InputError(complaint)


def _natural_order(path: Path) -> list:
    """A sort key that puts part2 before part10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def _open_part(path: Path, source: str, request: Request) -> Part:
    with path.open("rb") as file:
        start = file.read(5)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(path, source, request)
    if request.sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheets. Leave the sheet out.")
    is_parquet = start.startswith(b"PAR1") and start[4:] < b" "
    return (Parquet if is_parquet else Delimited)(path, source, request)


def _column_order(first: Part, other: Part) -> list[int]:
    """Where the first file's columns are in another file, which must have just those."""
    order = match_names(first.names, other.names).tolist()
    if other.width == first.width and min(order) >= 0:
        return order
    lacks = [quote(name) for name, at in zip(first.names, order, strict=True) if at < 0]
    extra = [quote(name) for at, name in enumerate(other.names) if at not in order]
    faults = [f"lacks {listing(lacks)}"] * bool(lacks) + [f"has {listing(extra)} too"] * bool(extra)
    raise InputError(
        f"The files' columns disagree: beside {first.source}, {other.source} {' and '.join(faults)}. "
        "Give files that have the same columns."
    )
