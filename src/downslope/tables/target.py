"""What is to be predicted: the task, the classes, and the numbers that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables import stored
from downslope.tables.frames import as_table
from downslope.tables.meaning import Meaning
from downslope.tables.rows import row_numbers
from downslope.tables.schema import Schema
from downslope.tables.table import Key, Table
from downslope.tables.words import listing, quote

TASKS = ("regression", "classification")


@dataclass(frozen=True, eq=False)
class Target:
    """The target columns of a table. `ambiguous` says that whole numbers were taken as classes.

    >>> table = as_table({"x": [1, 2, 3, 4], "y": ["+1", "-1", "", "1.0"]})
    >>> target = Target.fit(table, "y", task="classification")
    >>> rows = target.rows(table)
    >>> rows, target.encode(table, rows), target.classes
    (array([0, 1, 3]), array([1, 0, 1]), ['-1', '+1'])
    """

    schema: Schema = field(repr=False)
    task: str
    classes: list = field(default_factory=list)
    ambiguous: bool = False
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def fit(
        table: Any,
        columns: Key | Sequence[Key] | None = None,
        task: str | None = None,
        classes: Any = None,
        weights: Any = None,
    ) -> "Target":
        """The target in these columns (None: all). Without a `task`, its values decide.

        Text is classes, and so are a few whole numbers that repeat; other numbers are a regression.
        `classes` declares the labels beforehand, in any order.
        """
        from downslope.tables.target_survey import TargetSurvey  # which imports this module

        survey = TargetSurvey(columns, task, classes)
        survey.add(as_table(table, vector=True), weights)
        return survey.target()

    @property
    def names(self) -> list[str]:
        return list(map(self.schema.name, self.schema.targets))

    def rows(self, table: Any) -> np.ndarray:
        """The rows that have a target."""
        return np.flatnonzero(self._read(as_table(table, vector=True))[1])

    def encode(self, table: Any, rows: Any = None) -> np.ndarray:
        """Each row's class as a position in `classes`, or its value (a column for each target)."""
        table = as_table(table, vector=True)
        values, present = self._read(table)
        rows = row_numbers(rows, table.rows)
        rows = np.arange(table.rows) if rows is None else rows
        values, positions = values[rows], self._positions(table)
        if not present[rows].all():
            place = table.locate(rows[present[rows].argmin()], positions[0])
            raise InputError(f"{place}: the target is missing (NaN). Leave that row out.")
        if self.task == "regression":
            table.refuse_infinity(values.T, positions, rows)
            return values[:, 0] if len(positions) == 1 else values
        if (values < 0).any():
            raise self._unseen_error(table, rows[values.argmin()], positions[0])
        return values

    def decode(self, indices: Any) -> np.ndarray:
        """The labels of these classes, as they were typed."""
        return self._labels[indices]

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self.classes)

    def _positions(self, table: Table) -> np.ndarray:
        targets = np.array(self.schema.targets)
        if table.width == len(targets) == self.schema.width:  # a `y` on its own, under any name
            return targets
        return self.schema.match(table, targets)

    def _read(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Every row's class (-1 if unknown) or values, and whether it has a target at all."""
        meanings = map(self.schema.meaning, self.schema.targets)
        columns = list(zip(self._positions(table), meanings, strict=True))
        if self.task == "regression":
            values = np.array([table.values(*column) for column in columns], float).T
            return values, ~np.isnan(values).any(axis=1)
        position, meaning = columns[0]
        known = {meaning.key(label): index for index, label in enumerate(self.classes)}
        codes, labels = meaning.labels(table.column(position))
        keys = [*map(meaning.key, labels), ""]
        indices = np.array([known.get(key, -1) for key in keys], np.int64)
        return indices[codes], np.array([bool(key) for key in keys])[codes]

    def _unseen_error(self, table: Table, row: int, position: int) -> InputError:
        codes, labels = Meaning().labels(table.column(position))
        return InputError(
            f"{table.locate(row, position)}: the label {quote(labels[codes[row]])} is not among "
            f"the model's classes ({listing(map(quote, self.classes))}). Correct it, or fit again."
        )

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dicts, from which `from_json` makes the same target."""
        plain = {name: getattr(self, name) for name in ("task", "classes", "ambiguous", "notes")}
        return dict(plain, schema=self.schema.to_json())

    @classmethod
    def from_json(cls, saved: Any) -> "Target":
        """The saved target. Anything that is not one raises `InputError`."""
        with stored.loading("the target"):
            schema, task = Schema.from_json(saved["schema"]), saved["task"]
            classes = stored.list_of(saved["classes"], str | int | float)
            stored.require(task in TASKS and schema.targets, "unknown task")
            stored.require((len(classes) > 1) == (task == "classification"), "wrong classes")
            ambiguous, notes = stored.typed(saved["ambiguous"], bool), saved["notes"]
            return cls(schema, task, classes, ambiguous, stored.list_of(notes, str))
