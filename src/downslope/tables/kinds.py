"""Deciding from a column's cells whether it holds numbers, dates or categories."""

import re
from collections.abc import Callable
from itertools import islice

import numpy as np

from downslope.tables.column import Column
from downslope.tables.dates import compact_days, day_comes_first, parse_date, two_way_dates
from downslope.tables.meaning import Meaning
from downslope.tables.numerals import TRUTH, common_unit
from downslope.tables.words import GAPS, fold, is_gap, tidy

_FEW_LEVELS = 12  # up to here, `1 2 3 4+` is a set of answers, not numbers with a fault
_SAMPLE = 300  # cells
_MEASUREMENT = re.compile(
    r"\s*([-+(<>~$€£ ]*\d[\d,]*\.\d+\D{0,8}|[$€£][\d,]+|[\d.,]+ [a-z]{1,3})\s*"
)
_CLOCK_TIME = re.compile(r"([01]\d|2[0-4])[0-5]\d")


def decide(column: Column, mark: str) -> Meaning:
    """The meaning of a column, in a table whose usual decimal mark is `mark`.

    >>> def kind(*cells):
    ...     return decide(Column.of_text(cells), ".").kind
    >>> kind("$1,200", "NA"), kind("31 Jan 2020", "1 Feb 2020"), kind("10001", "02134")
    ('number', 'date', 'category')
    """
    if column.declared == "date":
        return Meaning("date", mark)
    number = Meaning("number", column.mark or mark, common_unit(column.texts))
    if column.declared or _is_code(column):
        return _categories(column, number.mark)
    if _fits(number, column):
        return Meaning("date") if _is_compact_dates(number.values(column)) else number
    date = Meaning("date", day_first=day_comes_first(two_way_dates(column.texts)))
    if _fits(date, column):
        return date
    # Such columns will be refused by row, which is better than making categories of them.
    cells = list(map(str, number.labels(column.take(slice(_SAMPLE)))[1]))
    if _are_mostly([cell.removesuffix(".0") for cell in cells], _MEASUREMENT.fullmatch):
        return number
    return date if _are_mostly(cells, _is_any_date) else _categories(column, number.mark)


def is_truth(column: Column) -> bool:
    """Whether the column is of true and false."""
    if column.numbers is not None:
        return column.numbers.dtype == bool
    return any(text.strip().lower() in TRUTH for text in column.texts[:5])


def _fits(meaning: Meaning, column: Column) -> bool:
    """Whether the column is of this kind, but for gaps and perhaps some stray words."""
    if not column.texts:
        return True
    if len(column.texts) > _SAMPLE and column.numbers is None:  # spares a long parse of words
        sample = Column(texts=column.texts[:: len(column.texts) // 100])
        if np.isnan(meaning.parse(sample)[0]).all():
            return False
    values, stray = meaning.parse(column)
    good, words = column.counts[~np.isnan(values)], column.counts[stray]
    rows, distinct = good.sum(), len(good)
    if column.numbers is not None and meaning.kind == "number":
        numbers = column.numbers[column.has_number()]
        rows, distinct = rows + len(numbers), distinct + len(np.unique(numbers[:10_000]))
    if not rows:
        return all(fold(text) in GAPS for text in column.texts)
    if not len(words):
        return True
    if distinct + len(words) <= _FEW_LEVELS and words.sum() >= max(2, 0.02 * rows):
        return False
    rare = words.sum() <= max(1, 0.1 * rows) and words.sum() < rows
    return rare or (distinct > _FEW_LEVELS and distinct >= 4 * len(words))


def _is_code(column: Column) -> bool:
    """Whether the cells are digits of one length with leading zeros, as postcodes are.

    Months, angles, times such as 0830, amounts padded with many zeros, and counters are numbers.
    """
    if not any(text.lstrip().startswith("0") for text in column.texts[:10_000]):
        return False
    cells = list(islice((text.strip() for text in column.texts if not is_gap(text)), _SAMPLE))
    lengths = {len(cell) if cell.isdecimal() else 0 for cell in cells}
    if len(lengths) != 1 or min(lengths) < 4 or all(map(_CLOCK_TIME.fullmatch, cells)):
        return False
    is_counter = len(cells) > _FEW_LEVELS and cells == sorted(cells) and column.counts.max() == 1
    return not is_counter and sum(cell.startswith("00") for cell in cells) < len(cells) / 2


def _is_compact_dates(values: np.ndarray) -> bool:
    """Whether all the numbers, of which several differ, read as dates such as 20200131."""
    if (values[:_SAMPLE] < 19_000_000).any():
        return False
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) > 2 and not np.isnan(compact_days(distinct)).any()


def _are_mostly(cells: list[str], matches: Callable[[str], object]) -> bool:
    return sum(map(bool, map(matches, cells))) > max(_FEW_LEVELS, 0.6 * len(cells))


def _is_any_date(text: str) -> bool:
    return not np.isnan([parse_date(text), parse_date(text, day_first=True)]).all()


def _categories(column: Column, mark: str) -> Meaning:
    return Meaning("category", mark, keep_case=_case_matters(column))


def _case_matters(column: Column) -> bool:
    """Whether capitals are what tells categories apart, as in `AA Aa aa` or a set of letters."""
    if len(column.texts) > _SAMPLE:
        return False
    labels = {tidy(text) for text in column.texts if fold(text) not in GAPS}
    short = {label for label in labels if len(label) <= 2}
    merged = {label.casefold() for label in short}
    return len(short) - len(merged) >= 5 or (short == labels and len(merged) == 1 < len(short))
