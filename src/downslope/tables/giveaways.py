"""Finding a column that gives the target away, and so would flatter every score."""

from typing import Any

import numpy as np

from downslope.tables.encoder import Encoder
from downslope.tables.features import Categories
from downslope.tables.rows import row_numbers
from downslope.tables.table import Table
from downslope.tables.target import Target
from downslope.tables.words import quote

_FEWEST_ROWS, _MOST_ROWS = 20, 1000  # fewer could match by chance; more would add only time
_SLACK = 0.01  # the share of rows that may break the rule


def giveaways(table: Table, encoder: Encoder, target: Target, rows: Any = None) -> list[str]:
    """A note for each column that, alone, tells the target in nearly every one of these rows.

    That is a copy of the target, a recoding of it, or a number that rises or falls with it in
    perfect step. A table with a single input has none: there it is the rule to be learned.

    >>> from downslope.tables import as_table
    >>> table = as_table({"age": [3, 1, 2] * 8, "paid": [9, 0] * 12, "won": ["y", "n"] * 12})
    >>> target = Target.fit(table, "won")
    >>> giveaways(table, Encoder.fit(table, target=target), target)[0][:36]
    "Column 'paid' gives the target away:"
    """
    rows = target.rows(table) if rows is None else row_numbers(rows, table.rows)
    if table.sparse or len(rows) < _FEWEST_ROWS or len(set(encoder.sources)) < 2:
        return []
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    features, y = encoder.raw(table, rows), target.encode(table, rows).reshape(len(rows), -1)
    columns = dict(zip(encoder.numbers.tolist(), features.T, strict=False))
    groups = {
        each.position: np.unique(
            features[:, encoder.sources == each.position], axis=0, return_inverse=True
        )[1].ravel()
        for each in encoder.expansions
        if isinstance(each, Categories)
    }
    follows = _sorts_classes if target.classes else _moves_in_step
    found = [at for at, x in columns.items() if any(follows(x, one) for one in y.T)]
    found += [at for at, x in groups.items() if any(_groups_tell(x, one) for one in y.T)]
    return [
        f"Column {quote(encoder.schema.names[position])} gives the target away: it alone predicts "
        "nearly every row. Drop it if it will not be known when you predict."
        for position in sorted(found)[:5]
    ]


def _moves_in_step(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether the ranks agree, or are each other's reverse."""
    ranks = [
        np.searchsorted(np.sort(values), values) + np.searchsorted(np.sort(values), values, "right")
        for values in (x, y)
    ]
    return all(np.ptp(each) for each in ranks) and abs(np.corrcoef(ranks)[0, 1]) > 0.9999


def _sorts_classes(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether sorting by x puts each class in one run, with no tie across two runs."""
    order = np.argsort(x)
    x, y = x[order], y[order]
    run_starts = np.searchsorted(x, x[1:][y[1:] != y[:-1]])
    few_runs = len(np.unique(run_starts)) < len(np.unique(y)) + 2 * _SLACK * len(y)
    return few_runs and _groups_tell(np.searchsorted(np.unique(x[run_starts]), x, "right"), y)


def _groups_tell(groups: np.ndarray, y: np.ndarray) -> bool:
    """Whether each group has one target value, where a constant guess would often be wrong."""
    values, labels = np.unique(y, return_inverse=True)
    counts = np.zeros((groups.max() + 1, len(values)), int)
    np.add.at(counts, (groups, labels), 1)
    wrong, wrong_by_guess = len(y) - counts.max(axis=1).sum(), len(y) - counts.sum(axis=0).max()
    return wrong < 2 * _SLACK * wrong_by_guess and wrong_by_guess >= 5 and len(counts) <= len(y) / 3
