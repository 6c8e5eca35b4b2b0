"""A large CSV file through DuckDB: as plain numbers while that works, then cell by cell."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from downslope.tables.column import Column
from downslope.tables.header import Row
from downslope.tables.scan import ScanError, connect, literal, path_literal, scan, with_hash
from downslope.tables.text import TextFile, is_gzip

_BUFFER = 2**22  # bytes; at a quarter of this, a scan takes half as long again
_THREADS = 2  # each holds about 50 MB of buffers
_USUAL_GAPS = "'', 'NA', '?', 'null', 'NULL', 'N/A', '#N/A'"


@dataclass(frozen=True)
class CsvScan:
    """After `skip` rows comes `first`. The `plain` columns are numbers with this decimal `mark`."""

    file: TextFile
    skip: int
    first: Row
    plain: set[int]
    mark: str
    keep_empty: bool  # rows of bare separators, which are then left to the other reader
    frugal: bool = False

    def batches(self) -> Iterator[list[Column]]:
        """The rows that are not empty. `ScanError` means that the rest needs another reader."""
        if self.file.may_start_with_quotes:
            self._check_start()
        done, is_read = 0, False
        with suppress(ScanError):
            for batch in _until_empty_row(self._typed()):  # it may be a row of gap markers
                yield batch
                done += len(batch[0])
            is_read = True
        if not is_read:
            rest = self._cell_by_cell(done)
            yield from _until_empty_row(rest) if self.keep_empty else rest

    @property
    def _names(self) -> list[str]:
        return [f"c{at}" for at in range(len(self.first))]

    def _check_start(self) -> None:
        """A loose quote in a title can make DuckDB skip rows of data with it."""
        with connect() as database:
            found = database.sql(f"FROM {self._filled_rows()} LIMIT 1").fetchall()
        cells = [(cell or "").split() for row in found for cell in row]
        if cells != [cell.split() for cell in self.first]:
            raise ScanError("the first row differs")

    def _typed(self) -> Iterator[list[Column]]:
        options = {"nullstr": f"[{_USUAL_GAPS}]", "decimal_separator": literal(self.mark)}
        names = enumerate(self._names)
        selected = [[name] if at in self.plain else with_hash(name) for at, name in names]
        return scan(selected, self._rows(self.plain, **options), _THREADS, self.frugal)

    def _cell_by_cell(self, done: int) -> Iterator[list[Column]]:
        """After `done` rows: numbers where the cells are numbers, and the other cells as text."""
        numbers = [
            f"TRY_CAST({self._with_point(f'c{at}')} AS DOUBLE) AS n{at}" for at in self.plain
        ]
        other = "CASE WHEN n{0} IS NULL AND c{0} NOT IN (" + _USUAL_GAPS + ") THEN c{0} END"
        selected = [
            [f"n{at}", other.format(at)] if at in self.plain else with_hash(name)
            for at, name in enumerate(self._names)
        ]
        rows = self._rows(set()) if self.keep_empty else self._filled_rows()
        rest = f"(FROM {rows} OFFSET {done})" if done else rows
        source = f"(SELECT {', '.join(['*', *numbers])} FROM {rest})"
        return scan(selected, source, _THREADS, self.frugal)

    def _with_point(self, name: str) -> str:
        # Where the mark is a comma, a point groups thousands; such a cell is left as text.
        return name if self.mark == "." else f"replace(replace({name}, '.', '#'), ',', '.')"

    def _filled_rows(self) -> str:
        whole = f"trim(concat({', '.join(self._names)}))"
        return (
            f"{self._rows(set())} WHERE CASE WHEN trim(c0) <> '' THEN true ELSE {whole} <> '' END"
        )

    def _rows(self, numbers: set[int], **more: str) -> str:
        kinds = ["DOUBLE" if at in numbers else "VARCHAR" for at in range(len(self.first))]
        options = {
            "auto_detect": "false",
            "header": "false",
            "hive_partitioning": "false",
            "columns": "{" + ", ".join(f"c{at}: '{kind}'" for at, kind in enumerate(kinds)) + "}",
            "compression": "'gzip'" if is_gzip(self.file.path) else "'none'",
            "delim": literal(self.file.separator),
            "quote": literal('"'),
            "escape": literal('"'),
            "skip": self.skip,
            "buffer_size": _BUFFER,
            "max_line_size": _BUFFER // 2,
        }
        listed = ", ".join(f"{name} = {value}" for name, value in (options | more).items())
        return f"read_csv({path_literal(self.file.path)}, {listed})"


def _until_empty_row(batches: Iterator[list[Column]]) -> Iterator[list[Column]]:
    for batch in batches:
        empty = accumulate((~column.filled() for column in batch), np.logical_and)
        if all(rows.any() for rows in empty):
            raise ScanError("a row is empty")
        yield batch
