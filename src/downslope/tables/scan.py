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
_BATCH_CELLS, _FRUGAL_CELLS = 2**19, 2**17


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
    selected: Sequence[Sequence[str]],
    source: str,
    threads: int = 1,
    frugal: bool = False,
    width: int | None = None,  # of the table, where only some of its columns are selected
) -> Iterator[list[Column]]:
    """Batches of columns, each from one or two SQL expressions: numbers, text, or both."""
    import nanoarrow

    expressions = ", ".join(f"{sql} AS e{at}" for at, sql in enumerate(chain(*selected)))
    rows = (_FRUGAL_CELLS if frugal else _BATCH_CELLS) // (width or len(selected))
    with connect(1 if frugal else threads) as database:
        if frugal:
            database.execute("SET streaming_buffer_size = '1MB'")
        relation = database.sql(f"SELECT {expressions} FROM {source}")
        for batch in nanoarrow.c_array_stream(_stream(relation, rows)):
            arrays = iter(batch.children)
            yield [_column([next(arrays) for _ in sql]) for sql in selected]


def _stream(relation: Any, rows: int) -> Any:
    """Batches of about so many rows. In public, DuckDB offers that only through pyarrow."""
    try:
        return relation._submit("stream", max(rows, 2048)).arrow_capsule()
    except (AttributeError, TypeError):
        return relation  # 131,072 rows at a time, whatever the width


def with_hash(text: str) -> list[str]:
    """The expressions for a column of text: by its hashes, each distinct cell is decoded once."""
    return [text, f"hash({text})"]


def _column(arrays: list[Any]) -> Column:
    by_type = {array.schema.format: array for array in arrays}
    kind = next((each for each in "gf" if each in by_type), None)
    numbers = _numbers(by_type[kind].view(), kind) if kind else None
    cells, hashes = by_type.get("u"), by_type.get("L")
    if cells is None or (kind and cells.null_count == cells.length):
        return Column(numbers)
    text = _text(cells.view(), None if hashes is None else _buffer(hashes.view(), 1, np.uint64))
    return Column(numbers, text.codes, text.texts)


def _buffer(view: Any, number: int, dtype: Any, extra: int = 0) -> np.ndarray:
    return np.frombuffer(view.buffer(number), dtype)[
        view.offset : view.offset + view.length + extra
    ]


def _numbers(view: Any, kind: str) -> np.ndarray:
    values = _buffer(view, 1, float if kind == "g" else np.float32).copy()
    if view.null_count:
        valid = np.unpackbits(np.frombuffer(view.buffer(0), np.uint8), bitorder="little")
        values[valid[view.offset : view.offset + view.length] == 0] = np.nan
    return values


def _text(view: Any, hashes: np.ndarray | None) -> Column:
    ends, data = _buffer(view, 1, np.int32, extra=1), bytes(view.buffer(2))
    keys = np.sign(np.diff(ends)) * np.arange(1, len(ends)) if hashes is None else hashes
    distinct = np.unique(keys)
    places = np.searchsorted(distinct, keys)
    first_rows = np.full(len(distinct), len(keys))
    np.minimum.at(first_rows, places, np.arange(len(keys)))
    order = np.argsort(first_rows)
    spans = zip(ends[first_rows[order]].tolist(), ends[first_rows[order] + 1].tolist(), strict=True)
    firsts = Column.of_text([data[start:end].decode() for start, end in spans])
    codes = firsts.spread(range(len(firsts.texts)), np.int32(-1))[np.argsort(order)][places]
    return Column(codes=codes, texts=firsts.texts)
