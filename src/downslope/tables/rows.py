"""Choosing rows, and going through them a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables.column import Rows
from downslope.tables.table import Table
from downslope.tables.words import plural


def row_blocks(rows: np.ndarray | None, total: int, width: int) -> Iterator[tuple[slice, Rows]]:
    """Each block's place among the chosen rows, and its rows. A block fits in the cache."""
    step = max(2**16 // (width + 1), min(512, 2**22 // (width + 1)), 1)
    for start in range(0, total if rows is None else len(rows), step):
        place = slice(start, start + step)
        yield place, place if rows is None else rows[place]


def row_numbers(rows: object, total: int) -> np.ndarray | None:
    """Rows given as a slice, a mask or positions, as positions. None stands for all."""
    if rows is None:
        return None
    if isinstance(rows, slice):
        return np.arange(*rows.indices(total))
    chosen = np.asarray(rows)
    return np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp, copy=False)


def weighted_rows(table: Table, rows: Any, weights: Any) -> tuple[np.ndarray | None, np.ndarray]:
    """The chosen rows that have weight (None: all), and their weights."""
    rows = row_numbers(rows, table.rows)
    if weights is None:
        return rows, np.ones(table.rows if rows is None else len(rows))
    weights = np.asarray(weights, float)
    if weights.shape != (table.rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            f"Sample weights must be {plural(table.rows, 'finite number')}, one for each row, "
            "and none negative."
        )
    rows = np.flatnonzero(weights) if rows is None else rows[weights[rows] > 0]
    return rows, weights[rows]
