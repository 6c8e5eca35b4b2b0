"""A column's cells as they arrived, before anyone has said what they mean."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from downslope.tables.numerals import decimal_mark

Rows = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class Column:
    """Each cell is one of `numbers`, or the one of `texts` that its code names, or empty.

    Elsewhere `numbers` has NaN and `codes` has -1; either is None if no cell needs it. Each
    distinct text is held once, so whatever is done to text is done once.
    """

    numbers: np.ndarray | None = None
    codes: np.ndarray | None = None
    texts: Sequence[str] = ()
    declared: str | None = None  # "date" (numbers are days since 1970) or "category"
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_text(cls, cells: Sequence[str]) -> "Column":
        """The column with these cells."""
        index: defaultdict[str, int] = defaultdict(count().__next__, {"": -1})
        codes = np.fromiter(map(index.__getitem__, cells), np.int32, len(cells))
        return cls(codes=codes, texts=list(index)[1:])

    def __len__(self) -> int:
        return next(len(part) for part in (self.numbers, self.codes) if part is not None)

    def take(self, rows: Rows) -> "Column":
        """The column of these rows alone."""
        numbers = None if self.numbers is None else self.numbers[rows]
        if self.codes is None:
            return replace(self, numbers=numbers)
        used, codes = np.unique(np.append(self.codes[rows], -1), return_inverse=True)
        texts = [self.texts[code] for code in used[1:]]
        return Column(numbers, codes[:-1].astype(np.int32) - 1, texts, self.declared)

    def text(self, row: int) -> str:
        """The text in a row, or nothing where the cell is a number or empty."""
        code = -1 if self.codes is None else self.codes[row]
        return "" if code < 0 else self.texts[code]

    def lone_text(self, row: int) -> str:
        """The text in a row, if no other row has it."""
        code = -1 if self.codes is None else self.codes[row]
        return self.texts[code] if code >= 0 and self.counts[code] == 1 else ""

    def is_blank(self, row: int) -> bool:
        has_number = self.numbers is not None and not np.isnan(self.numbers[row])
        return not has_number and not self.text(row).strip()

    def spread(self, by_text: Any, elsewhere: Any) -> np.ndarray:
        """A value for each row, from one for each distinct text and one for all other cells."""
        if self.codes is None:
            return np.full(len(self), elsewhere)
        return np.append(np.asarray(by_text, type(elsewhere)), elsewhere)[self.codes]

    def has_number(self) -> np.ndarray:
        """For each row, whether it arrived as a number."""
        return np.zeros(len(self), bool) if self.numbers is None else ~np.isnan(self.numbers)

    def filled(self) -> np.ndarray:
        """For each row, whether the cell holds more than spaces."""
        return self.has_number() | self.spread([not text.isspace() for text in self.texts], False)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows have each text."""
        if self.codes is None:
            return np.zeros(0, int)
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that the column's own text proves."""
        return decimal_mark(self.texts)

    def compact(self) -> "Column":
        """In float32, if that moves no value by more than 1e-5 of its distance from the others."""
        wide = self.numbers
        if wide is None or wide.dtype != np.float64 or self.declared:
            return self
        every = np.sort(wide[:: len(wide) // 64 + 1])
        sample = every[~np.isnan(every)].tolist() or [0.0]
        low, middle, high = (sample[quarter * len(sample) // 4] for quarter in (1, 2, 3))
        with np.errstate(all="ignore"):
            narrow = wide.astype(np.float32)
            if max(1e-30, abs(middle) / 100) < high - low and not np.isinf(narrow).any():
                return replace(self, numbers=narrow)  # near zero for its spread, as most are
            is_harmed = np.abs(narrow - wide) > 1e-5 * (np.abs(wide - middle) + (high - low))
        return self if is_harmed.any() else replace(self, numbers=narrow)
