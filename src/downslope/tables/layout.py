"""Where a table starts among the first rows of a file: titles, header, units, then data."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import isnan

from downslope.errors import InputError
from downslope.tables.dates import parse_date
from downslope.tables.limits import check_width
from downslope.tables.numerals import parse_number
from downslope.tables.schema import Schema, match_names
from downslope.tables.words import fold, fold_name, is_gap, plural, tidy

HEAD_ROWS = 200  # that are looked at; titles may take the first half
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/°%$€£²³].*|[kmcdµ]?[mgsl]|years?|days?|usd|eur|units?")
_COLUMNS_LOOKED_AT = 60

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The first data row's position, the number of columns, and their names as typed."""

    start: int
    width: int
    header: Row | None
    notes: list[str] = field(default_factory=list)


def find_layout(head: list[Row], source: str, like: Schema | None = None) -> Layout:
    """The layout of a file that begins with these rows, and perhaps has the columns `like` has.

    >>> find_layout([["Trial 7"], [], ["dose", "growth"], ["mg", "cm"], ["5", "1.2"]], "a.csv").header
    ['dose', 'growth']
    """
    check_width(max(map(len, head), default=0), source)
    rows = {at: row for at, row in enumerate(head) if not is_blank(row)}
    if not rows:
        raise InputError(f"{source} is empty. Save the table in it, or name another file.")
    block = _Block(rows)
    top = _row_with_names(rows, like)
    if top is None:
        top = block.find_header()
        if like and not like.header and top is not None and not block.has_numbers:
            top = None  # the model had no header, and nothing shows that this file has one
    start = block.first_full_row() if top is None else top + 1
    titles = sum(at < (start if top is None else top) for at in rows)
    notes = [f"Skipped {plural(titles, 'line')} above the table."] * bool(titles)
    if top is None:
        notes.append("No header was found: the columns are named column0, column1 and so on.")
        return Layout(start, block.width, None, notes)
    below = next((at for at in rows if at > top), None)
    if below is not None and block.is_units(below):
        start = below + 1
        notes.append("Skipped the row of units below the header.")
    return Layout(
        start, *_widen(rows[top], [row for at, row in rows.items() if at >= start]), notes
    )


def is_blank(row: Row) -> bool:
    """Whether a row holds nothing. A lone `""` is a gap in a table of one column."""
    return not any(map(str.strip, row))


def _widen(header: Row, body: list[Row]) -> tuple[int, Row]:
    """The table's width, and a name or a blank for each column."""
    if body and all(len(row) == len(header) + 1 and row[-1].strip() for row in body):
        labels = {row[0] for row in body}
        if len(labels) == len(body) > 2 and not any(map(str.isdigit, {r[-1] for r in body})):
            header = ["", *header]  # R writes no name above its row labels
    lengths = [len(row) for row in body if not any(map(str.strip, row[len(header) :]))]
    width = max([len(header), *lengths])
    return width, header + [""] * (width - len(header))


def _row_with_names(rows: dict[int, Row], like: Schema | None) -> int | None:
    """The row that has most of the names that a model knows."""
    if like is None or like.header is None:
        return None
    wanted = {fold_name(name) for name in like.header[:_COLUMNS_LOOKED_AT]}
    top = list(rows)[: max(5, 5000 // like.width)]
    hits = {at: len(wanted.intersection(map(fold_name, rows[at]))) for at in top}
    best = max(top, key=hits.__getitem__)
    words = [cell for cell in rows[best] if _kind(cell) == "word"]
    has_all = hits[best] >= len(wanted) - len(like.targets) > 0
    return best if has_all or (match_names(words, like.header) >= 0).sum() > 1 else None


def _kind(cell: str) -> str:
    if is_gap(cell):
        return "gap"
    is_word = (
        isnan(parse_number(cell)) and isnan(parse_date(cell)) and isnan(parse_date(cell, True))
    )
    return "word" if is_word and not re.fullmatch(r"\s*[\d.,]+ \S{1,4}\s*", cell) else "number"


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


class _Block:
    """The first rows of a file, judged against the last of them, which are taken to be data."""

    def __init__(self, rows: dict[int, Row]) -> None:
        self.rows = rows
        self.body = list(rows.values())[len(rows) // 2 :]
        lengths = [len(row) for row in self.body]
        self.width = max(sorted(set(lengths), reverse=True), key=lengths.count)
        self.usual = sorted(map(_filled, self.body))[len(self.body) // 2]
        every = range(self.width)
        self.columns = sorted(
            {*every[: _COLUMNS_LOOKED_AT // 2], *every[-_COLUMNS_LOOKED_AT // 2 :]}
        )

    def cells(self, column: int, below: int = -1) -> list[str]:
        return [row[column] for at, row in self.rows.items() if at > below and column < len(row)]

    @cached_property
    def number_columns(self) -> list[int]:
        """Those that hold numbers or dates."""
        sample = self.body[:: len(self.body) // 12 + 1]
        kinds = {c: [_kind(row[c]) for row in sample if c < len(row)] for c in self.columns}
        return [
            c for c, each in kinds.items() if each.count("number") >= max(1, each.count("word"))
        ]

    @property
    def has_numbers(self) -> bool:
        return bool(self.number_columns)

    def kinds(self, at: int) -> list[str]:
        """What a row has in the number columns."""
        row = self.rows[at]
        return [_kind(row[column]) for column in self.number_columns if column < len(row)]

    def recurs(self, at: int) -> bool:
        """Whether a word of this row comes again further down its column, as data would."""
        row = self.rows[at]
        if row in [each for later, each in self.rows.items() if later > at]:
            return "number" in self.kinds(at) or not self.has_numbers
        words = [c for c in self.columns if c < len(row) and c not in self.number_columns]
        return any(row[c].strip() and row[c] in self.cells(c, below=at) for c in words)

    def is_title(self, at: int) -> bool:
        row = self.rows[at]
        short = len(row) < self.width - 1 or (len(row) == 1 < self.width)
        sparse = _filled(row) < self.usual and _filled(row) <= max(1, min(2, self.usual / 2))
        is_comment = row[0].startswith(("#", "```")) and len(row) != self.width
        return is_comment or ((short or sparse) and self.kinds(at).count("number") < _filled(row))

    def first_full_row(self) -> int:
        return next((at for at in self.rows if not self.is_title(at)), min(self.rows))

    def find_header(self) -> int | None:
        """The row of names: of the rows above the data, the one that names the most columns."""
        first = self.first_full_row()
        if not self.has_numbers:
            return None if self.recurs(first) else first
        above = self._rows_above_data(first)
        if above:
            return max(above, key=lambda at: (self._naming_power(at), at == above[0]))
        return first if self._is_header_of_numbers(first) else None

    def _rows_above_data(self, first: int) -> list[int]:
        # Export details such as `Rows,344` look like data, but an empty row closes them.
        after_gap = (at for before, at in pairwise(self.rows) if before + 1 < at < 20)
        first = next((at for at in after_gap if self._restarts(at, first)), first)
        above = []
        for at in (at for at in self.rows if at >= first):
            kinds = self.kinds(at)
            if kinds.count("word") >= max(1, kinds.count("number")) and not self.recurs(at):
                above.append(at)
            elif (
                "number" in kinds
                and not self.is_title(at)
                and _filled(self.rows[at]) > min(2, self.usual - 1)
            ):
                break
            elif len(above) > 3 or self.recurs(at):
                break
        return above

    def _restarts(self, at: int, first: int) -> bool:
        kinds = self.kinds(at)
        all_words = "word" in kinds and "number" not in kinds and not self.recurs(at)
        return at > first and all_words and self._naming_power(at) >= self._naming_power(first)

    def _naming_power(self, at: int) -> float:
        """How many different names a row offers; one that looks like a unit counts for little."""
        names = {fold(cell) for cell in self.rows[at][: self.width] if not is_gap(cell)}
        return sum(0.75 if _UNIT.fullmatch(name) else 1 for name in names)

    def _is_header_of_numbers(self, at: int) -> bool:
        """Whether a row that is mostly numbers is a header still: `town,2019,2020`, or `0,1,2,y`."""
        row = self.rows[at]
        if len(self.rows) < 3 or self.recurs(at):
            return False
        cells = [tidy(row[column]) for column in self.number_columns if column < len(row)]
        whole = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 6]
        counts_up = all(a < b for a, b in pairwise(whole)) and len(whole) >= len(cells) - 1
        if len(whole) > 1 and counts_up and self._numbers_stand_out(at, whole):
            return True
        tight = [c for c in self.columns if c < len(row) and c not in self.number_columns]
        tight = [c for c in tight if len(set(cells := self.cells(c, at))) * 10 <= len(cells)]
        return len(tight) > 1 and "number" not in self.kinds(at)

    def _numbers_stand_out(self, at: int, whole: list[int]) -> bool:
        """Whether they are positions or years, above rows that are nothing of the kind."""
        rows_below = [row for later, row in self.rows.items() if later > at]
        below = [row[c] for row in rows_below[:20] for c in self.number_columns if c < len(row)]
        if all(1900 < number < 2100 for number in whole):
            return sum(1900 < parse_number(cell) < 2100 for cell in below) < len(below) / 4
        has_decimals = sum(not cell.strip().isdecimal() for cell in below) > len(below) / 2
        return whole[:3] == [0, 1, 2][: len(whole)] and (has_decimals or whole[:5] == [*range(5)])

    def is_units(self, at: int) -> bool:
        """Whether the row below the header has words, and no numbers, above the number columns."""
        kinds = self.kinds(at)
        if "word" not in kinds or "number" in kinds or self.recurs(at):
            return False
        row = self.rows[at]
        looks_like_units = any(_UNIT.fullmatch(fold(cell)) for cell in row)
        return at < max(self.rows) and (
            kinds.count("word") > 1 or looks_like_units or _filled(row) < self.usual
        )
