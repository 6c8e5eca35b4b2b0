"""How much memory a fit may take, and whether a table fits in that."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from downslope.errors import InputError
from downslope.tables import Table, TableFiles
from downslope.tables.features import DATE_PARTS
from downslope.tables.limits import MAX_LEVELS
from downslope.tables.table import as_keys
from downslope.training.fitting.options import Options

SAFE_SHARE = 0.5  # of the memory that is free
ALWAYS_FREE = 2**27  # bytes, for which nobody need ask the system

# The bytes that a fit in memory takes at its peak.
_NUMBER, _TEXT = 8, 120  # as read; a text takes its length too
_FEATURE = 8  # as encoded: in float64, or twice in float32, for the fit and for its twin
_READER = 2**26  # DuckDB's buffers, on a large file
_ROW = 80  # targets, weights and lists of rows

_CONTAINER_LIMITS = "memory.max", "memory/memory.limit_in_bytes"


def read_size(typed: str) -> int:
    """Bytes, from what `--memory` was given.

    >>> read_size("512MB"), read_size("1.5 g"), read_size("2GiB")
    (512000000, 1500000000, 2147483648)
    """
    found = re.fullmatch(
        r"(\d{1,18}(?:\.\d*)?|\.\d+) ?(?:([kmgt])(i?))?(b?)", typed.strip().lower()
    )
    number, unit, is_binary, has_b = found.groups("") if found else ("0", "", "", "")
    size = int(float(number) * (1024 if is_binary else 1000) ** " kmgt".index(unit or " "))
    if size < (1 if unit or has_b else 100_000):  # a bare 512 was hardly meant as bytes
        raise InputError(
            f"--memory takes a size with its unit, such as 500MB or 4GB, not {typed!r}."
        )
    return size


@cache
def safe_limit() -> int:
    """A share of what is free, in this machine and in this container."""
    import psutil

    free = psutil.virtual_memory().available
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(Path("/sys/fs/cgroup", name).read_text()))
    return int(SAFE_SHARE * free)


class _TooLarge(Exception):
    pass


class Budget:
    """Reads tables into memory for as long as a fit on them would stay within the limit."""

    def __init__(self, limit: int | None, options: Options) -> None:
        self.limit, self.options, self.spent = limit, options, 0

    def read(self, files: TableFiles) -> Table | None:
        """The table, or None as soon as it is seen not to fit."""
        with suppress(_TooLarge):
            self._spend(min(8 * files.size, _READER))
            if not self._allows(files.estimated_rows * _row_bytes(len(files.names))):
                return None
            table = files.read(self._admit)
            self._spend(table.rows * _FEATURE * self._further_features(table))
            return table
        return None

    def _admit(self, chunk: Table) -> Table:
        texts = [column.texts for column in chunk.columns]
        words = sum(_TEXT * len(each) + sum(map(len, each)) for each in texts)
        self._spend(chunk.rows * _row_bytes(chunk.width) + words)
        return chunk

    def _further_features(self, table: Table) -> int:
        """At most how many the text and date columns make, beyond one each."""
        unused = {*map(table.find, [*as_keys(self.options.target), *self.options.drop])}
        count = 0
        for position, column in enumerate(table.columns):
            if position not in unused and (column.texts or column.declared):
                levels = min(int((column.counts > 1).sum()), MAX_LEVELS)
                kinds = {"date": len(DATE_PARTS), "category": levels}
                count += kinds.get(table.meaning(position).kind, 0)
        return count

    def _allows(self, more: int) -> bool:
        total = self.spent + more
        return total <= (self.limit or ALWAYS_FREE) or (not self.limit and total <= safe_limit())

    def _spend(self, more: int) -> None:
        if not self._allows(more):
            raise _TooLarge
        self.spent += more


def _row_bytes(width: int) -> int:
    return width * (_NUMBER + _FEATURE) + _ROW
