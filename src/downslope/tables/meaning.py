"""What a column means: numbers, dates or categories. Stored, so that `predict` reads alike."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from downslope.tables.column import Column
from downslope.tables.dates import (
    compact_days,
    day_comes_first,
    parse_date,
    serial_days,
    two_way_dates,
)
from downslope.tables.numerals import CURRENCY_SIGN, number_text, parse_number, without_unit
from downslope.tables.words import GAPS, fold, is_gap, tidy

KINDS = ("number", "date", "category")
_SERIAL = re.compile(r"\s*\d{5}([.,]\d+)?\s*")
_PLAIN_NUMBER = re.compile(r"[-+]?\d{0,15}([.,]\d*)?(e[-+]?\d\d?)?|true|false")


@dataclass(frozen=True)
class Meaning:
    """How to read a column's text. `mark` and `day_first` settle cells that read two ways."""

    kind: str = "number"
    mark: str = "."
    unit: str = ""
    day_first: bool | None = None
    keep_case: bool = False

    def adapted(self, column: Column, mark: str | None = None) -> "Meaning":
        """The same meaning, in the spelling that this column, or else its file's `mark`, proves."""
        if self.kind != "date":
            return replace(self, mark=column.mark or mark or self.mark)
        dates = two_way_dates(column.texts)
        is_proved = any(max(date.first, date.second) > 12 for date in dates)
        if is_proved or (self.day_first is None and any("." in date.text for date in dates)):
            return replace(self, day_first=day_comes_first(dates))
        return self

    def parse(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """For each distinct text: its value or NaN, and whether it is a stray word."""
        if self not in column.cache:
            values = np.array([self.value(text) for text in column.texts], float)
            stray = np.isnan(values)
            stray[stray] = [
                not is_gap(column.texts[code]) for code in np.flatnonzero(stray).tolist()
            ]
            if self.kind == "number":
                stray |= _in_another_unit(column.texts, values)
            column.cache[self] = np.where(stray, np.nan, values), stray
        return column.cache[self]

    def value(self, text: str) -> float:
        """The number or date in one cell, or NaN."""
        if self.kind != "date":
            return parse_number(without_unit(text, self.unit), self.mark)
        if _SERIAL.fullmatch(text):
            return float(serial_days(np.array(parse_number(text, "," if "," in text else "."))))
        return parse_date(text, bool(self.day_first))

    def values(self, column: Column) -> np.ndarray:
        """A number for each row, with NaN for gaps and stray words."""
        numbers = self._numbers(column)
        if column.codes is None and numbers is not None:
            return numbers
        parsed = column.spread(self.parse(column)[0], np.nan)
        return parsed if numbers is None else np.where(np.isnan(parsed), numbers, parsed)

    def strays(self, column: Column) -> np.ndarray:
        """For each row, whether the cell is neither of this kind nor a gap."""
        stray = column.spread(self.parse(column)[1], False) if column.texts else np.zeros(1, bool)
        if (numbers := self._numbers(column)) is column.numbers or numbers is None:
            return stray
        return stray | (column.has_number() & np.isnan(numbers))

    def _numbers(self, column: Column) -> np.ndarray | None:
        """The cells that arrived as numbers or dates, as values of this kind."""
        numbers = column.numbers
        if numbers is None or (column.declared == "date") == (self.kind == "date"):
            return numbers
        if self.kind == "date":
            return np.fmin(serial_days(numbers), compact_days(numbers))
        return np.full(len(numbers), np.nan)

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


def _in_another_unit(texts: Sequence[str], values: np.ndarray) -> np.ndarray:
    """Where `15%` and `0.15`, or `$5` and `€5`, share a column: the cells of the rarer kind."""
    joined = "".join(texts)
    if len(signs := Counter(CURRENCY_SIGN.findall(joined))) > 1:
        rarer = signs.keys() - {max(signs, key=signs.__getitem__)}
        return np.array([not rarer.isdisjoint(text) for text in texts])
    if "%" not in joined:
        return np.zeros(len(texts), bool)
    percent = np.array(["%" in text for text in texts]) & ~np.isnan(values)
    bare = ~percent & (np.abs(values) > 0)
    is_mixed = (np.abs(values[bare]) <= 1).all() and (np.abs(values[percent]) > 1).any()
    return min(bare, percent, key=np.sum) & is_mixed
