"""Judging the first rows of a file: which are titles, which names, which units, which data."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from math import isnan

from downslope.tables.dates import parse_date
from downslope.tables.numerals import parse_number
from downslope.tables.words import fold, is_gap

Row = list[str]

_UNIT = re.compile(r"[(\[].*[)\]]|.*[/°%$€£].*|[kmcdμ]?[mgsl][23]?|years?|days?|usd|eur|units?")
_MEASURE = re.compile(r"\s*[\d.,]+ \S{1,4}\s*")
_EDGE = 30  # columns looked at on each side of a wide table


def cell_kind(cell: str) -> str:
    """Whether a cell is a "gap", a "number" (dates count) or a "word"."""
    if not isnan(parse_number(cell)) or _MEASURE.fullmatch(cell):
        return "number"
    if is_gap(cell):
        return "gap"
    return "word" if isnan(parse_date(cell)) and isnan(parse_date(cell, True)) else "number"


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


class Head:
    """The first rows that are not empty, by position. The later half is taken to be data."""

    def __init__(self, rows: dict[int, Row]) -> None:
        self._rows = rows
        self._body = list(rows.values())[len(rows) // 2 :]
        lengths = [len(row) for row in self._body]
        self.width = max(sorted(set(lengths), reverse=True), key=lengths.count)
        self._usually_filled = sorted(map(_filled, self._body))[len(self._body) // 2]
        every = range(self.width)
        self._columns = sorted({*every[:_EDGE], *every[-_EDGE:]})

    @cached_property
    def number_columns(self) -> list[int]:
        """The columns that hold numbers or dates."""
        sample = self._body[:: len(self._body) // 12 + 1]
        kinds = {c: list(map(cell_kind, _cells(sample, [c]))) for c in self._columns}
        return [c for c in kinds if kinds[c].count("number") >= max(1, kinds[c].count("word"))]

    def first_full_row(self) -> int:
        return next((at for at in self._rows if not self._is_title(at)), min(self._rows))

    def find_header(self) -> int | None:
        """The row of names: of the rows above the data, the one that names the most columns."""
        first = self.first_full_row()
        if not self.number_columns:
            return None if self._recurs(first) else first
        if above := self._rows_of_words(self._after_details(first)):
            return max(above, key=self._naming_power)
        return first if self._has_numbers_for_names(first) else None

    def is_units(self, at: int) -> bool:
        """Whether the row below the header has words, and no numbers, above the number columns."""
        kinds, row = self._kinds(at), self._rows[at]
        if "word" not in kinds or "number" in kinds or self._recurs(at) or not self._below(at):
            return False
        # One word alone could be a stray in the first row of data.
        has_unit = any(_UNIT.fullmatch(fold(cell)) for cell in row)
        return has_unit or kinds.count("word") > 1 or _filled(row) < self._usually_filled

    def _below(self, at: int) -> list[Row]:
        return [row for later, row in self._rows.items() if later > at]

    def _kinds(self, at: int) -> list[str]:
        """What a row has in the number columns."""
        return list(map(cell_kind, _cells([self._rows[at]], self.number_columns)))

    def _word_columns(self, at: int) -> list[int]:
        return [
            c for c in self._columns if c < len(self._rows[at]) and c not in self.number_columns
        ]

    def _recurs(self, at: int) -> bool:
        """Whether a word of this row comes again further down its column, as data would."""
        row = self._rows[at]
        # A header comes again as a whole, where files were joined.
        below = [each for each in self._below(at) if each != row or "word" not in self._kinds(at)]
        return any(row[c].strip() and row[c] in _cells(below, [c]) for c in self._word_columns(at))

    def _is_title(self, at: int) -> bool:
        row, usual = self._rows[at], self._usually_filled
        if row[0].startswith(("#", "```")) and len(row) != self.width:
            return True
        is_short = len(row) < max(self.width - 1, min(2, self.width))
        is_sparse = _filled(row) < usual and _filled(row) <= max(1, min(2, usual / 2))
        has_words = self._kinds(at).count("number") < _filled(row)
        return (is_short or is_sparse) and has_words and not self._recurs(at)

    def _after_details(self, first: int) -> int:
        """Export details such as `Rows,344` look like data, but end in an empty row and a header."""
        for before, at in pairwise(self._rows):
            is_after_gap = before + 1 < at and first < at < 20
            if is_after_gap and self._is_words(at) and "number" not in self._kinds(at):
                return at if self._naming_power(at) >= self._naming_power(first) else first
        return first

    def _is_words(self, at: int) -> bool:
        kinds = self._kinds(at)
        return kinds.count("word") >= max(1, kinds.count("number")) and not self._recurs(at)

    def _rows_of_words(self, first: int) -> list[int]:
        """The rows from `first` that could be names, up to the first that is surely data."""
        found = []
        for at in [at for at in self._rows if at >= first][:20]:
            is_full = _filled(self._rows[at]) >= min(3, self._usually_filled)
            if self._is_words(at):
                found.append(at)
            elif self._recurs(at) or (is_full and "number" in self._kinds(at)):
                break
        return found

    def _naming_power(self, at: int) -> float:
        """How many different names a row offers. One that looks like a unit counts for less."""
        names = {fold(cell) for cell in self._rows[at][: self.width] if not is_gap(cell)}
        return sum(0.75 if _UNIT.fullmatch(name) else 1 for name in names)

    def _has_numbers_for_names(self, at: int) -> bool:
        """Whether a row is years or positions above other numbers: `town,2019,2020`, `0,1,2,y`."""
        cells = [cell.strip() for cell in _cells([self._rows[at]], self.number_columns)]
        whole = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 6]
        below = _cells(self._below(at)[:20], self.number_columns)
        rises = len(whole) >= max(2, len(cells) - 1) and all(a < b for a, b in pairwise(whole))
        if not rises or len(self._rows) < 3 or self._recurs(at):
            return False
        if all(1900 < number < 2100 for number in whole):
            return sum(1900 < parse_number(cell) < 2100 for cell in below) < len(below) / 4
        has_decimals = sum(not cell.strip().isdecimal() for cell in below) > len(below) / 2
        return whole[:5] == [0, 1, 2, 3, 4][: len(whole)] and (has_decimals or len(whole) >= 5)


def _cells(rows: Iterable[Row], columns: list[int]) -> list[str]:
    return [row[column] for row in rows for column in columns if column < len(row)]
