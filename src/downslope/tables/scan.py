"""Large CSV files and Parquet through DuckDB, a batch at a time, as Arrow buffers.

Columns are `c0`, `c1` and so on in every query, so no user's name reaches SQL.
"""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
_USUAL_GAPS = "'NA', '?', 'null', 'NULL', 'N/A', '-'"


class ScanError(Exception):
    """DuckDB could not read a file."""


@contextmanager
def connect() -> Iterator[Any]:
    """A database that downloads nothing and writes nothing."""
    import duckdb

    try:
        with duckdb.connect(config=_SETTINGS) as database:
            database.execute("SET enable_progress_bar = false")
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


def number_sql(column: str, mark: str) -> list[str]:
    """The plain numbers of a text column, and beside them whatever else it holds."""
    text = column if mark == "." else f"replace(replace({column}, '.', '#'), ',', '.')"
    number = f"TRY_CAST({text} AS DOUBLE)"
    return [
        number,
        f"CASE WHEN {number} IS NULL AND {column} NOT IN ({_USUAL_GAPS}) THEN {column} END",
    ]


def scan(selected: Sequence[Sequence[str]], source: str) -> Iterator[list[Column]]:
    """Batches of columns, each made of one or two SQL expressions: its numbers, its text, or both."""
    import nanoarrow

    expressions = ", ".join(
        f"{each} AS e{i}_{j}" for i, sql in enumerate(selected) for j, each in enumerate(sql)
    )
    with connect() as database:
        stream = nanoarrow.c_array_stream(database.sql(f"SELECT {expressions} FROM {source}"))
        for batch in stream:
            arrays = iter(batch.children)
            yield [_column([next(arrays) for _ in sql]) for sql in selected]


def _column(arrays: list[Any]) -> Column:
    numbers, text = None, Column()
    for array in arrays:
        if array.schema.format in "gf":
            numbers = _numbers(array.view(), array.schema.format)
        elif numbers is None or array.null_count < array.length:
            text = _text(array.view())
    return Column(numbers, text.codes, text.texts)


def _numbers(view: Any, kind: str) -> np.ndarray:
    values = np.frombuffer(view.buffer(1), float if kind == "g" else np.float32, view.length).copy()
    if view.null_count:
        valid = np.unpackbits(
            np.frombuffer(view.buffer(0), np.uint8), count=view.length, bitorder="little"
        )
        values[valid == 0] = np.nan
    return values


def _text(view: Any) -> Column:
    ends, data = np.frombuffer(view.buffer(1), np.int32, view.length + 1), bytes(view.buffer(2))
    rows = np.flatnonzero(np.diff(ends))
    spans = zip(ends[rows].tolist(), ends[rows + 1].tolist(), strict=True)
    filled = Column.of_text([data[start:end].decode() for start, end in spans])
    codes = np.full(view.length, -1, np.int32)
    codes[rows] = filled.codes
    return Column(codes=codes, texts=filled.texts)
