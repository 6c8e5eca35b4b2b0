"""Splitting lines into cells, and finding the separator that does it.

The standard library's sniffer chooses among the single characters. DuckDB's is not used, as it
takes `1,5;2,5` for three columns. No sniffer knows runs of spaces.
"""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from math import isnan
from statistics import mode
from typing import Any

from downslope.tables.limits import MAX_CELL
from downslope.tables.numerals import parse_number
from downslope.tables.schema import Schema
from downslope.tables.words import fold_name

SPACES = " "  # any run of spaces and tabs
NO_SEPARATOR = "\x1f"
DECLARATION = re.compile(r'"?sep=(.)\W*', re.IGNORECASE)  # Excel's first line
_SEPARATORS = "\t;|,"  # a tie goes against the comma, which may be a decimal mark
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def split_rows(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader` over the lines."""
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(text: str, like: Schema | None = None) -> str:
    r"""The separator of the file that starts with this text, and is for a model of `like`.

    >>> find_separator("1,5;2,5\n3,5;4,5"), find_separator("x   y\n1,5 20\n2   30")
    (';', ' ')
    """
    if (declared := DECLARATION.fullmatch(text.lstrip().partition("\n")[0])) and declared[1] != '"':
        return declared[1]
    unquoted = re.sub(r'(?<![^\s,;|"])"[^"]*"', "x", text)
    lines = [line for line in re.sub("[\"']", "", unquoted).split("\n") if line.strip()]
    if like is not None and lines and _is_lone_input(lines, like):
        return NO_SEPARATOR
    separator = _sniff(lines)
    if _is_spaced(lines, separator):
        return SPACES
    return NO_SEPARATOR if _is_one_column(lines) else separator or ","


def _sniff(lines: list[str]) -> str:
    """The sniffer's choice on all the lines, or else on those far from any title or footer."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    quarter = len(lines) // 4
    for sample in lines, lines[quarter : len(lines) - quarter], lines[len(lines) // 2 :][:1]:
        if all(";" in line or "\t" in line for line in sample):
            sample = [_DECIMAL_COMMA.sub("", line) for line in sample]
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    return ""


def _is_spaced(lines: list[str], rival: str) -> bool:
    """Whether spaces part the columns, and not just the words inside a cell."""
    rows = [line.split() for line in lines]
    width = mode(map(len, rows)) if rows else 0
    usual = [row for row in rows if len(row) == width]
    if width < 2 or len(usual) < len(rows) / 2:
        return False
    words = [cell for cell in usual[-1] if isnan(parse_number(cell)) or cell.endswith(",")]
    numbers, parted = width - len(words), [line for line in lines if rival and rival in line]
    if len(parted) < len(lines) / 2:
        return numbers > 1 or (len(usual) == len(rows) and (numbers > 0 or len(rows) > 5))
    if rival == "\t":  # aligned numbers, and a tab before a name
        return len(usual) >= len(parted) and numbers >= parted[-1].count("\t") + 3
    return rival == "," and not any("," in word for word in words) and len(usual) > len(parted)


def _is_lone_input(lines: list[str], like: Schema) -> bool:
    """Whether these are the cells of a model's only input, whatever commas and spaces they hold."""
    if like.width - len(like.targets) != 1:
        return False
    (position,) = {*range(like.width)} - {*like.targets}
    meaning = like.meaning(position)
    if meaning.kind == "category" and not any(map(re.compile(rf"[{_SEPARATORS}\d]").search, lines)):
        return True
    has_commas = meaning.mark == "," and not any(isnan(meaning.value(line)) for line in lines)
    return has_commas or fold_name(lines[0]) == fold_name(like.name(position))


def _is_one_column(lines: list[str]) -> bool:
    """Whether these are a name and single cells, in which a comma is a decimal mark."""
    is_name = len(lines) > 1 and not re.search(f"[{_SEPARATORS}]", lines[0])
    cell = re.compile(rf"[^{_SEPARATORS}]*(\d,\d[^{_SEPARATORS}]*)?")
    is_number = (not isnan(parse_number(line, ",")) for line in lines[1:] if "," in line)
    return is_name and all(map(cell.fullmatch, lines[1:])) and all(is_number)
