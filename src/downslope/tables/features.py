"""The features that columns turn into: numbers as they are, parts of dates, one-hot categories.

A reader gives the features of some rows as a float64 block, a line for each feature, NaN for gaps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from downslope.tables.column import Rows
from downslope.tables.meaning import Meaning
from downslope.tables.table import Table

Reader = Callable[[Rows], np.ndarray]

YEAR = 365.2425
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
DATE_PARTS = ["days", "season sin", "season cos", "hour sin", "hour cos", "day of month", *WEEKDAYS]


@dataclass(frozen=True)
class Dates:
    """A date column: days since 1970, place in the year and in the day, and day of the week."""

    position: int
    parts: list[str]

    def names(self, column: str) -> list[str]:
        return [f"{column} ({part})" for part in self.parts]

    def reader(self, table: Table, position: int, meaning: Meaning) -> Reader:
        days, kept = table.values(position, meaning), [DATE_PARTS.index(p) for p in self.parts]
        return lambda rows: _date_parts(days[rows].astype(float))[kept]


def _date_parts(days: np.ndarray) -> np.ndarray:
    # Rounded to the second, so that the same time on two days is the same number.
    season, hour = 2 * np.pi * days / YEAR, 2 * np.pi * np.round(days % 1 * 86400) / 86400
    weekday = (np.floor(days) + 3) % 7 == np.arange(7)[:, None]  # 1970 began on a Thursday
    waves = np.round([np.sin(season), np.cos(season), np.sin(hour), np.cos(hour)], 12)
    dates = np.floor(np.nan_to_num(days).clip(-1e9, 1e9)).astype("datetime64[D]")
    in_month = (dates - dates.astype("datetime64[M]")).astype(float) + 1
    return np.vstack([days, waves, np.where(np.isnan(days), np.nan, [in_month, *weekday])])


@dataclass(frozen=True)
class Categories:
    """A text column: a 0/1 feature for each of `levels`, and one for all others if `pooled`.

    The level "" is the gap. Of just two levels, the first is the `baseline` and has no feature.
    With no pool, an unseen category is a gap in every feature, and so is filled with the average.
    """

    position: int
    levels: list[str]
    pooled: bool = False
    baseline: str | None = None

    def names(self, column: str) -> list[str]:
        levels = [level or "(missing)" for level in self.levels] + ["(other)"] * self.pooled
        return [f"{column}={level}" for level in levels]

    def reader(self, table: Table, position: int, meaning: Meaning) -> Reader:
        width = len(self.levels) + self.pooled
        known = {meaning.key(level): slot for slot, level in enumerate(self.levels)}
        if self.baseline is not None:
            known[meaning.key(self.baseline)] = width
        other = len(self.levels) if self.pooled else -1
        codes, labels = meaning.labels(table.column(position))
        keys = [*map(meaning.key, labels), ""]
        slots = np.array([known.get(key, other if key else -1) for key in keys], np.int32)[codes]
        return lambda rows: np.where(slots[rows] < 0, np.nan, slots[rows] == np.c_[:width])


def number_reader(table: Table, positions: np.ndarray, meaning: Callable[[int], Meaning]) -> Reader:
    """A reader of number columns; `meaning(i)` is that of the i-th of them."""
    if table.matrix is None:
        columns = [table.values(position, meaning(i)) for i, position in enumerate(positions)]
        return lambda rows: np.array([column[rows] for column in columns], float)
    if is_every(positions, table.width):
        return lambda rows: np.asarray(table.matrix[rows], float).T
    return lambda rows: np.asarray(table.matrix[rows].take(positions, axis=1), float).T


def is_every(positions: Sequence[int] | np.ndarray, width: int) -> bool:
    """Whether these are all the positions, in order."""
    return len(positions) == width and bool((np.diff(positions) == 1).all())
