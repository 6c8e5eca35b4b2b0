"""The rows that a fit learns from: each has a target and a weight above zero."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from downslope.engine.losses import row_weights
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.holdout import split_rows
from downslope.tables import Table, Target
from downslope.training.fitting.options import Options


class Source(NamedTuple):
    """A table, with whatever came apart from it."""

    table: Table
    labels: Table | None = None  # None: the target is among the table's columns
    weights: Any = None
    classes: Any = None  # all the labels, where some may be yet to come


@dataclass(frozen=True, eq=False)
class Examples:
    """Some rows of a table. `y` has an entry for each; `table_weights` one for every table row."""

    table: Table
    target: Target
    rows: Array
    y: Array
    table_weights: Array | None
    has_own_target: bool  # whether the target is among the table's columns

    @classmethod
    def of(cls, source: Source | Table, options: Options, target: Target | None = None) -> Self:
        """The usable rows. Without a `target`, one is made from them."""
        table, labels, weights, classes = source if isinstance(source, Source) else Source(source)
        if labels is not None and labels.rows != table.rows:
            raise InputError(
                f"X has {table.rows:,} rows and y has {labels.rows:,}. Give a target for each row."
            )
        weights = _weights(table, weights, options, is_required=target is None)
        holder = table if labels is None else labels
        if target is None:
            columns = target_columns(table, options) if labels is None else None
            target = Target.fit(holder, columns, task_of(options), classes, weights)
        # In a file, a row with no target is left out. In a `y` of its own, it is an error.
        rows = target.rows(table) if labels is None else np.arange(table.rows)
        if weights is not None:
            rows = rows[weights[rows] > 0]
        if not len(rows):
            raise InputError(f"No row of {table.source} has both a target and a weight above zero.")
        return cls(table, target, rows, target.encode(holder, rows), weights, labels is None)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def table_rows(self) -> int:
        """How many rows the table has, usable or not."""
        return self.table.rows

    @property
    def weights(self) -> Array | None:
        return None if self.table_weights is None else self.table_weights[self.rows]

    @property
    def chosen_rows(self) -> Array | None:
        """`rows`, or None if they are all, which is quicker to read."""
        return None if len(self) == self.table.rows else self.rows

    @property
    def evidence(self) -> float:
        """How many rows these are worth. Whole multiples of the least weight count as repeats."""
        if self.weights is None:
            return len(self)
        with np.errstate(all="ignore"):
            repeats = self.weights / self.weights.min()
            are_counts = repeats.max() < 1e4 and np.abs(repeats - repeats.round()).max() < 1e-9
        return float(repeats.sum()) if are_counts else len(self)

    def take(self, places: Array) -> Self:
        return replace(self, rows=self.rows[places], y=self.y[places])

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Rows to train on, and this share to hold out; every class is in both where it can be."""
        kept, held = split_rows(len(self), share, seed, self.y if self.target.classes else None)
        return self.take(kept), self.take(held)

    def at_most(self, count: int, seed: int) -> Self:
        """A random sample of about this many, if there are more."""
        if len(self) <= count:
            return self
        if self.target.classes:
            return self.split(count / len(self), seed)[1]
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), count, False)))


def weight_column(table: Table, options: Options, is_required: bool = True) -> Array | None:
    """The column that the options name as the weights, if they name one."""
    if options.weight is None:
        return None
    try:
        position = table.find(options.weight)
    except InputError:
        if is_required:
            raise
        return None  # a validation file need not have weights
    weights = table.numbers(position)
    if not (weights >= 0).all():
        place = table.locate(int(np.argmin(weights >= 0)), position)
        raise InputError(f"{place}: a weight must be a number from 0 up. Correct the cell.")
    return weights


def _weights(table: Table, given: Any, options: Options, is_required: bool) -> Array | None:
    given = weight_column(table, options, is_required) if given is None else given
    if given is None:
        return None
    if np.ndim(np.asarray(given)) == 0:
        given = np.full(table.rows, given)
    row_weights(given, table.rows)  # for its checks; the encoder needs the weights as given
    return np.asarray(given, float).ravel()


def target_columns(table: Table, options: Options) -> Any:
    columns = table.default_target if options.target is None else options.target
    if columns is None:
        raise InputError(f"Say which column of {table.source} to predict, with --target.")
    return columns


def task_of(options: Options) -> str | None:
    if options.formula:
        return "regression"
    implied = "classification" if options.class_weight else None
    return options.task or getattr(options.loss, "task", implied)
