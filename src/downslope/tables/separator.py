"""Splitting lines into cells, and finding the separator that does it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from math import isnan
from typing import Any, NamedTuple

from downslope.tables.limits import MAX_CELL
from downslope.tables.numerals import parse_number

SPACES = " "  # any run of spaces and tabs
NO_SEPARATOR = "\x1f"
DECLARATION = re.compile(r'"?sep=(.)\W*', re.IGNORECASE)  # Excel's first line


def split_rows(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader` over the lines."""
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells.

    A tie goes against the comma, which may be a decimal mark. (DuckDB's sniffer takes `1,5;2,5`
    for three columns.)

    >>> find_separator(["1,5;2,5", "3,5;4,5"])
    ';'
    """
    lines = [line for line in lines if line.strip()]
    if lines and (declared := DECLARATION.fullmatch(lines[0])) and declared[1] != '"':
        return declared[1]
    text = "".join(lines)
    splits = [_split(lines, separator) for separator in "\t;|," if separator in text]
    best = max(splits, key=lambda split: split.share, default=_Split(",", 0, []))
    if _is_spaced(_split(lines, SPACES), best):
        return SPACES
    if best.share < 0.3 or best.separator == ",":
        return NO_SEPARATOR if _is_one_column(lines) else ","
    return best.separator


class _Split(NamedTuple):
    separator: str
    share: float  # of the rows that have the commonest width above 1
    usual: list[list[str]]  # those rows


def _split(lines: list[str], separator: str) -> _Split:
    rows = list(split_rows(lines, separator))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(widths, key=widths.__getitem__, default=None)
    usual = [row for row in rows if len(row) == width]
    return _Split(separator, len(usual) / max(1, len(rows)), usual)


def _is_spaced(spaced: _Split, rival: _Split) -> bool:
    """Whether spaces part the columns, and not just the words inside a cell."""
    if spaced.share < 0.5:
        return False
    last = spaced.usual[-1]
    words = [cell for cell in last if isnan(parse_number(cell)) or cell.endswith(",")]
    numbers = len(last) - len(words)
    if rival.share < 0.5:
        return numbers > 1 or numbers == spaced.share == 1
    if rival.separator == "\t":  # aligned numbers, and a tab before a name
        return spaced.share >= rival.share and numbers >= len(rival.usual[-1]) + 3
    commas_are_decimal = rival.separator == "," and not any("," in word for word in words)
    return commas_are_decimal and spaced.share > rival.share


def _is_one_column(lines: list[str]) -> bool:
    """Whether these are a name and single cells, in which a comma is a decimal mark."""
    is_name = len(lines) > 1 and "," not in lines[0]
    return is_name and all(re.fullmatch(r"-?[\d.]+,\d+\s*|[^,]*", line) for line in lines[1:])
