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
_SLACK = 0.02  # of a constant guess's mistakes, that a giveaway may still make
_MOST_NOTES = 5


def giveaways(table: Table, encoder: Encoder, target: Target, rows: Any = None) -> list[str]:
    """A note for each column that, alone, tells the target in nearly every one of these rows.

    That is a copy of the target, a recoding of it, or a number that rises or falls in step with
    it. A table with a single input has none: there it is the rule to be learned.

    >>> from downslope.tables import as_table
    >>> table = as_table({"age": [3, 1, 2] * 8, "paid": [9, 0] * 12, "won": ["y", "n"] * 12})
    >>> target = Target.fit(table, "won")
    >>> giveaways(table, Encoder.fit(table, target=target), target)[0][:36]
    "Column 'paid' gives the target away:"
    """
    chosen = row_numbers(rows, table.rows)
    chosen = target.rows(table) if chosen is None else chosen
    if table.sparse or len(chosen) < _FEWEST_ROWS or np.ptp(encoder.sources) == 0:
        return []
    chosen = np.random.default_rng(0).choice(chosen, min(len(chosen), _MOST_ROWS), replace=False)
    features = encoder.raw(table, chosen)
    targets = target.encode(table, chosen).reshape(len(chosen), -1).T
    follows = _sorts_classes if target.classes else _moves_in_step
    columns = zip(encoder.numbers, features.T, strict=False)
    found = [position for position, x in columns if any(follows(x, y) for y in targets)]
    for each in encoder.expansions:
        if isinstance(each, Categories):
            one_hot = features[:, encoder.sources == each.position] == 1
            groups = one_hot @ np.arange(1, one_hot.shape[1] + 1)
            found += [each.position] * any(_groups_tell(groups, y) for y in targets)
    return [
        f"Column {quote(encoder.schema.name(position))} gives the target away: it alone predicts "
        "nearly every row. Drop it if it will not be known when you predict."
        for position in sorted(found)[:_MOST_NOTES]
    ]


def _moves_in_step(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether the ranks agree, or are each other's reverse."""
    ranks = [_ranks(x), _ranks(y)]
    return all(map(np.ptp, ranks)) and abs(np.corrcoef(ranks)[0, 1]) > 0.9995


def _ranks(values: np.ndarray) -> np.ndarray:
    """Twice each value's rank, with ties given their middle."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")


def _sorts_classes(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether cutting x into about as many ranges as there are classes tells them apart."""
    order = np.lexsort([y, x])
    x, y = x[order], y[order]
    cuts = np.array(sorted(set(x[1:][y[1:] != y[:-1]].tolist())))
    are_few = len(cuts) <= y.max() + _SLACK * len(y)
    return are_few and _groups_tell(np.searchsorted(cuts, x, "right"), y)


def _groups_tell(groups: np.ndarray, y: np.ndarray) -> bool:
    """Whether each group has one target value, where a constant guess would often be wrong."""
    values, labels = np.unique(y, return_inverse=True)
    counts = np.zeros((groups.max() + 1, len(values)), int)
    np.add.at(counts, (groups, labels), 1)
    wrong, wrong_by_guess = len(y) - counts.max(axis=1).sum(), len(y) - counts.sum(axis=0).max()
    return wrong < _SLACK * wrong_by_guess and wrong_by_guess >= 5 and len(counts) <= len(y) / 3
