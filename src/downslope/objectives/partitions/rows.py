"""Taking rows out of a `Supervised` or a `Curve`, and giving it others."""

import copy
from typing import Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.supervised.objective import Supervised


class Rows(NamedTuple):
    """Arrays, or spools. The weights have a mean of 1 over the whole table, not over these rows."""

    X: Any
    targets: Any
    weights: Any = None

    def take(self, rows: slice | Array) -> "Rows":
        return Rows(*(None if each is None else each[rows] for each in self))


def rows_of(objective: Any, rows: Array) -> Rows:
    """A copy of some of the objective's rows."""
    if isinstance(objective, Supervised):
        chosen = rows if objective.ids is None else objective.ids[rows]
        return Rows(objective.X, objective.targets, objective.weights).take(chosen)
    X = np.array([column[rows] for column in objective.columns.values()]).reshape(-1, len(rows)).T
    return Rows(None, objective.targets, objective.weights).take(rows)._replace(X=X)


def holding(objective: Any, rows: Rows) -> Any:
    """The same model and penalty on rows that are known to be sound. They are taken as they are."""
    other, real = copy.copy(objective), objective.start.dtype
    other.n_rows, other.targets = len(rows.targets), np.ascontiguousarray(rows.targets, real)
    other.weights = None if rows.weights is None else np.ascontiguousarray(rows.weights, real)
    if isinstance(objective, Supervised):
        other.X, other.ids = rows.X, None
    else:
        other.columns = dict(zip(objective.columns, np.ascontiguousarray(rows.X.T), strict=True))
    return other
