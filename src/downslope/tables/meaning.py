"""What a column means: numbers, dates or categories. Decided once, and stored for `predict`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from downslope.tables.column import Column
from downslope.tables.dates import day_comes_first, parse_date, two_way_dates
from downslope.tables.numerals import common_unit, number_text, parse_number
from downslope.tables.words import GAPS, fold, is_gap, tidy

KINDS = ("number", "date", "category")
_FEW_LEVELS = 12  # up to here, `1 2 3 4+` is a set of answers, not numbers with a fault
_PLAIN_NUMBER = re.compile(r"[-+]?\d{0,15}([.,]\d*)?(e[-+]?\d\d?)?|true|false")


@dataclass(frozen=True)
class Meaning:
    """How to read a column's text. `mark` and `day_first` settle cells that read two ways."""

    kind: str = "number"
    mark: str = "."
    unit: str = ""
    day_first: bool | None = None
    keep_case: bool = False

    def adapted(self, column: Column) -> "Meaning":
        """The same meaning, in the spelling that this column proves it uses."""
        if self.kind != "date":
            return replace(self, mark=column.mark or self.mark)
        dates = [date for date in two_way_dates(column.texts) if max(date[:2]) > 12]
        return replace(self, day_first=day_comes_first(dates)) if dates else self

    def parse(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """For each distinct text: its value or NaN, and whether it is a stray word."""
        if self not in column.cache:
            values = np.array([self.value(text) for text in column.texts], float)
            stray = np.isnan(values)
            stray[stray] = [not is_gap(column.texts[code]) for code in np.flatnonzero(stray)]
            if self.kind == "number" and "%" in "".join(column.texts):
                stray |= _on_another_scale(column.texts, values)
            column.cache[self] = np.where(stray, np.nan, values), stray
        return column.cache[self]

    def value(self, text: str) -> float:
        """The number or date in one cell, or NaN."""
        if self.kind == "date":
            return parse_date(text, bool(self.day_first))
        return parse_number(text.strip().removesuffix(self.unit) if self.unit else text, self.mark)

    def values(self, column: Column) -> np.ndarray:
        """A number for each row, with NaN for gaps and stray words."""
        if column.codes is None and column.numbers is not None:
            return column.numbers
        parsed = column.spread(self.parse(column)[0], np.nan)
        if column.numbers is None:
            return parsed
        return np.where(np.isnan(parsed), column.numbers, parsed)

    def key(self, label: object) -> str:
        """What the spellings of a category share: `Yes` and `yes.`, `1` and `1.0`. A gap has ""."""
        if isinstance(label, int | float):
            return number_text(label)
        text, folded = str(label), fold(str(label))
        if folded in GAPS or (self.kind != "category" and is_gap(text)):
            return ""
        if self.kind == "number" or _PLAIN_NUMBER.fullmatch(folded):
            value = self.value(folded if self.kind == "category" else text)
            if abs(value) < 2**53:
                return number_text(value)
        key = tidy(text) if self.keep_case else folded
        return key.removesuffix(".") if key[-2:-1].isalpha() else key

    def labels(self, column: Column) -> tuple[np.ndarray, list]:
        """The distinct cells, text or number, and each row's position among them (-1: empty)."""
        codes, labels = column.spread(np.arange(len(column.texts)), -1), list(column.texts)
        if column.numbers is not None:
            present = column.has_number()
            distinct = np.unique(column.numbers[present])
            codes[present] = np.searchsorted(distinct, column.numbers[present]) + len(labels)
            if distinct.dtype == np.float32:  # so that 0.1 is the label 0.1
                distinct = distinct.astype(str).astype(float)
            labels += distinct.tolist()
        return codes, labels


def _on_another_scale(texts: Sequence[str], values: np.ndarray) -> np.ndarray:
    """Where `15%` and `0.15` share a column, the cells of the rarer kind."""
    percent = np.array(["%" in text for text in texts]) & ~np.isnan(values)
    bare = ~percent & (np.abs(values) > 0)
    is_mixed = (np.abs(values[bare]) <= 1).all() and (np.abs(values[percent]) > 1).any()
    return min(bare, percent, key=np.sum) & is_mixed


def decide(column: Column, mark: str) -> Meaning:
    """The meaning of a column, in a table whose usual decimal mark is `mark`."""
    if column.declared == "date" or not (column.texts or column.declared):
        return Meaning(column.declared or "number", mark)
    number = Meaning("number", column.mark or mark, common_unit(column.texts))
    if not column.declared:
        if _fits(number, column):
            return number
        date = Meaning("date", day_first=day_comes_first(two_way_dates(column.texts)))
        if _fits(date, column):
            return date
    return Meaning("category", number.mark, keep_case=_case_matters(column))


def _fits(meaning: Meaning, column: Column) -> bool:
    """Whether the column is of this kind, but for gaps and perhaps some stray words."""
    if len(column.texts) > 300 and column.numbers is None:  # spares a long parse of plain words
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


def _case_matters(column: Column) -> bool:
    """Whether capitals are what tells categories apart, as in `AA Aa aa` or a set of letters."""
    if len(column.texts) > 300:
        return False
    labels = {tidy(text) for text in column.texts if fold(text) not in GAPS}
    short = {label for label in labels if len(label) <= 2}
    merged = {label.casefold() for label in short}
    return len(short) - len(merged) >= 5 or (short == labels and len(merged) == 1 < len(short))
