"""Counting the categories of a column, chunk by chunk, across their spellings."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from downslope.tables.column import Column
from downslope.tables.limits import MAX_CLASSES
from downslope.tables.meaning import Meaning
from downslope.tables.words import quote, tidy

_MOST_KEYS = 200_000  # bounds memory on a column of identifiers; far above any number kept


class Tally:
    """The weight of each category, by its key. The key of the gap is ""."""

    def __init__(self, meaning: Meaning, gaps: int = 0) -> None:
        self.meaning = meaning
        self.weights: Counter[str] = Counter({"": gaps})
        self.overflow = 0.0  # the weight of categories that came too late to be counted
        self._spellings: defaultdict[str, Counter] = defaultdict(Counter)

    def add(self, column: Column, rows: np.ndarray | None, weights: np.ndarray | None) -> None:
        codes, labels = self.meaning.labels(column)
        totals = np.bincount((codes if rows is None else codes[rows]) + 1, weights, len(labels) + 1)
        used = np.flatnonzero(totals)
        if self.overflow or len(used) > _MOST_KEYS:  # all that is left to find is "too many"
            used, rest = np.split(used[np.argsort(-totals[used], kind="stable")], [2 * MAX_CLASSES])
            self.overflow += totals[rest].sum()
        for code in used.tolist():
            self._count(labels[code - 1] if code else "", totals[code].item())

    def _count(self, label: Any, weight: Any) -> None:
        key = self.meaning.key(label)
        if key and key not in self.weights and len(self.weights) >= _MOST_KEYS:
            self.overflow += weight
            return
        self.weights[key] += weight
        self._spellings[key][tidy(label) if isinstance(label, str) else label] += weight

    @property
    def keys(self) -> list[str]:
        """The categories, without the gap."""
        return [key for key in self.weights if key]

    def label(self, key: str) -> Any:
        """A category's most common spelling."""
        spellings = self._spellings[key]
        return max(spellings, key=lambda s: (spellings[s], -len(str(s)), str(s))) if key else ""

    def merged(self) -> list[str]:
        """The spellings of each category that has several, as `'Yes' = 'yes'`."""
        several = (each for key, each in self._spellings.items() if key and len(each) > 1)
        return [" = ".join(map(quote, list(spellings)[:3])) for spellings in several]
