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
        if self._is_commented_names(first - 1):
            return first - 1
        if above := self._rows_of_words(self._after_details(first)):
            return max(above, key=self._naming_power)
        return first if self._has_numbers_for_names(first) else None

    def is_all_values(self, at: int) -> bool:
        """Whether the row has a cell for each column, and no word in a number column."""
        return len(self._rows[at]) == self.width and "word" not in self._kinds(at)

    def is_units(self, at: int) -> bool:
        """Whether the row below the header has words, and no numbers, above the number columns."""
        kinds, row = self._kinds(at), self._rows[at]
        if all(set(cell.strip()) == {"-"} for cell in row):  # a rule under each name
            return True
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

    def _is_commented_names(self, at: int) -> bool:
        row = self._rows.get(at, [""])
        is_marked = row[0] == "#" and len(row) == self.width + 1
        return is_marked and "word" not in self._kinds(at + 1) and cell_kind(row[-1]) == "word"

    def _after_details(self, first: int) -> int:
        """Export details such as `Rows,344` look like data, but end in a gap and a header."""
        for before, at in pairwise(self._rows):
            is_after_gap = before + 1 < at and first < at < 20 and not self._ends_table(before)
            if is_after_gap and self._is_words(at) and "number" not in self._kinds(at):
                return at if self._naming_power(at) >= self._naming_power(first) else first
        return first

    def _ends_table(self, at: int) -> bool:
        """Whether the rows up to this one end in three that have several numbers each."""
        last = [self._rows.get(at - back, []) for back in range(3)]
        return all(list(map(cell_kind, row[:_EDGE])).count("number") > 1 for row in last)

    def _is_words(self, at: int) -> bool:
        kinds = self._kinds(at)
        is_top = at == min(self._rows) and set(kinds) == {"word"} and self._is_word_free_below(at)
        has_words = kinds.count("word") >= max(1, kinds.count("number"))
        return is_top or (has_words and not self._recurs(at))

    def _is_word_free_below(self, at: int) -> bool:
        return "word" not in map(cell_kind, _cells(self._below(at)[:20], self.number_columns[:3]))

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
        """How many different names a row offers. Units and numbers count for less."""
        row = self._rows[at]
        names = {fold(cell) for cell in row[: self.width] if not is_gap(cell)}
        weak = sum(bool(_UNIT.fullmatch(name)) or cell_kind(name) == "number" for name in names)
        return len(names) - weak / 4 - (_filled(row) > self.width)

    def _has_numbers_for_names(self, at: int) -> bool:
        """Whether a row is years, dates, wavelengths or positions, above unlike numbers."""
        cells = [cell.strip() for cell in _cells([self._rows[at]], self.number_columns)]
        values = [value for value in map(parse_number, cells) if not isnan(value)]
        below = _cells(self._below(at)[:20], self.number_columns)
        others = [value for value in map(parse_number, below) if not isnan(value)]
        if len(self._rows) < 3 or len(cells) < 2 or not others or self._recurs(at):
            return False
        if not values:
            return all(cell_kind(cell) == "number" for cell in cells)
        if len(values) < max(2, len(cells) - 1) or any(a >= b for a, b in pairwise(values)):
            return False
        if all(1900 < value < 2100 and value.is_integer() for value in values):
            return sum(1900 < other < 2100 for other in others) < len(others) / 4
        if values[:5] == [0, 1, 2, 3, 4][: len(values)] and cells[0] == "0":
            decimals = sum(not cell.strip().isdecimal() for cell in below)
            return len(values) >= 5 or decimals > len(below) / 2
        is_far_above = values[0] > max(others) + 10 * (max(others) - min(others))
        return is_far_above and len(values) > 2 and len(self._rows) > 5


def _cells(rows: Iterable[Row], columns: list[int]) -> list[str]:
    return [row[column] for row in rows for column in columns if column < len(row)]
