"""Rows from DuckDB, a batch at a time, as Arrow buffers.

Queries refer to columns by position, so no user's name reaches SQL.
"""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from downslope.tables.column import Column

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_SESSION = (
    "SET enable_progress_bar = false; SET disable_parquet_prefetching = true; "
    "PRAGMA disable_optimizer"  # on a wide table it would take longer than the scan
)
_BATCH_CELLS = 2**19


class ScanError(Exception):
    """DuckDB could not read a file."""


@contextmanager
def connect(threads: int = 1) -> Iterator[Any]:
    """A database that downloads nothing and writes nothing."""
    import duckdb

    try:
        with duckdb.connect(config=_SETTINGS | {"threads": threads}) as database:
            database.execute(_SESSION)
            yield database
    except (duckdb.Error, RuntimeError, UnicodeError) as error:
        if "interrupt" in str(error)[:80].lower():
            raise KeyboardInterrupt from None
        raise ScanError(str(error).splitlines()[0]) from None


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """A path that DuckDB can take for neither a pattern nor a URL."""
    return literal(glob.escape(os.fsencode(path.absolute()).decode()))


def scan(
    selected: Sequence[Sequence[str]], source: str, threads: int = 1
) -> Iterator[list[Column]]:
    """Batches of columns, each from one or two SQL expressions: its numbers, its text, or both."""
    import nanoarrow

    expressions = ", ".join(f"{sql} AS e{at}" for at, sql in enumerate(chain(*selected)))
    with connect(threads) as database:
        relation = database.sql(f"SELECT {expressions} FROM {source}")
        for batch in nanoarrow.c_array_stream(_stream(relation, _BATCH_CELLS // len(selected))):
            arrays = iter(batch.children)
            yield [_column([next(arrays) for _ in sql]) for sql in selected]


def _stream(relation: Any, rows: int) -> Any:
    """Batches of about so many rows. In public, DuckDB offers that only through pyarrow."""
    try:
        return relation._submit("stream", max(rows, 2048)).arrow_capsule()
    except (AttributeError, TypeError):
        return relation  # 131,072 rows at a time, whatever the width


def _column(arrays: list[Any]) -> Column:
    numbers, text = None, Column()
    for array in arrays:
        if array.schema.format in "gf":
            numbers = _numbers(array.view(), array.schema.format)
        elif numbers is None or array.null_count < array.length:
            text = _text(array.view())
    return Column(numbers, text.codes, text.texts)


def _numbers(view: Any, kind: str) -> np.ndarray:
    span = slice(view.offset, view.offset + view.length)
    values = np.frombuffer(view.buffer(1), float if kind == "g" else np.float32)[span].copy()
    if view.null_count:
        valid = np.unpackbits(np.frombuffer(view.buffer(0), np.uint8), bitorder="little")[span]
        values[valid == 0] = np.nan
    return values


def _text(view: Any) -> Column:
    ends = np.frombuffer(view.buffer(1), np.int32)[view.offset : view.offset + view.length + 1]
    data = bytes(view.buffer(2))
    rows = np.flatnonzero(np.diff(ends))
    spans = zip(ends[rows].tolist(), ends[rows + 1].tolist(), strict=True)
    filled = Column.of_text([data[start:end].decode() for start, end in spans])
    codes = np.full(view.length, -1, np.int32)
    codes[rows] = filled.codes
    return Column(codes=codes, texts=filled.texts)
