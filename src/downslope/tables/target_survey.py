"""Telling from a target's values what the task is, and which classes there are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from downslope.errors import InputError, unknown
from downslope.tables.frames import as_table
from downslope.tables.kinds import is_truth
from downslope.tables.limits import MAX_CLASSES
from downslope.tables.meaning import Meaning
from downslope.tables.rows import weighted_rows
from downslope.tables.schema import Schema
from downslope.tables.table import Key, Table, as_keys
from downslope.tables.tally import Tally
from downslope.tables.target import TASKS, Target
from downslope.tables.words import listing, plural, quote

FEW_CLASSES = 20  # more distinct whole numbers than this are a quantity
_MOSTLY_DISTINCT = 0.7  # and so are fewer, if there are this many for each row


class TargetSurvey:
    """One pass over the target: `add` each chunk, then ask for the `target`.

    >>> survey = TargetSurvey("y")
    >>> for chunk in ({"y": ["oak", "oak"]}, {"y": ["elm"]}):
    ...     survey.add(as_table(chunk))
    >>> survey.target().classes
    ['elm', 'oak']
    """

    def __init__(
        self, columns: Key | Sequence[Key] | None, task: str | None = None, classes: Any = None
    ) -> None:
        if task not in (None, *TASKS):
            raise unknown("task", task, TASKS)
        self._columns = columns
        self._task = task if classes is None else "classification"  # None: not known yet
        self._declared = None if classes is None else as_table(classes, vector=True)
        self._started = False
        self._rows = self._missing = 0

    def add(self, table: Table, weights: Any = None) -> None:
        """Take in the table's rows, but for those with weight 0."""
        if not self._started:
            self._start(table)
        rows, weights = weighted_rows(table, None, weights)
        self._rows += len(weights)
        if self._tally.meaning.kind == "number":
            self._add_numbers(table, slice(None) if rows is None else rows)
        if self._task != "regression":
            self._tally.add(table.column(self._schema.targets[0]), rows, None)
            self._missing = self._tally.weights[""]
        if self._task is None and len(self._tally.keys) > FEW_CLASSES:
            self._task = "regression"

    def rows(self, table: Table) -> np.ndarray:
        """The rows that have a target, in a chunk that was added."""
        return Target(self._schema, self._task or "classification").rows(table)

    def sizes(self, target: Target) -> list[int]:
        """How many rows each class of the target has."""
        return [int(self._tally.weights[self._tally.meaning.key(each)]) for each in target.classes]

    def _add_numbers(self, table: Table, rows: np.ndarray | slice) -> None:
        targets = self._schema.targets
        values = np.array(
            [table.values(at, self._schema.meaning(at))[rows] for at in targets], float
        )
        table.refuse_infinity(values, targets, rows)
        known = values[0, ~np.isnan(values).any(axis=0)]
        self._missing += values.shape[1] - len(known)
        if self._task is None and ((known % 1).any() or len(np.unique(known)) > FEW_CLASSES):
            self._task = "regression"

    def _start(self, table: Table) -> None:
        keys = range(table.width) if self._columns is None else as_keys(self._columns)
        positions = list(dict.fromkeys(map(table.find, keys)))
        if not positions:
            raise InputError("No target was given. Name the column to predict.")
        if len(positions) > 1:
            if self._task == "classification":
                raise InputError(f"Classification takes one target column, not {len(positions)}.")
            self._task = "regression"
        meanings = {position: self._meaning(table, position) for position in positions}
        first = meanings[positions[0]]
        has_labels = first.kind == "category" or is_truth(table.column(positions[0]))
        if self._task is None and has_labels:
            self._task = "classification"
        self._started, self._tally = True, Tally(first)
        self._schema = Schema(table.width, table.header, positions, meanings)

    def _meaning(self, table: Table, position: int) -> Meaning:
        """The column's own meaning, unless the task calls for another."""
        meaning = table.meaning(position)
        if self._task == "classification":
            has_words = meaning.kind != "number" or meaning.parse(table.column(position))[1].any()
            return replace(meaning, kind="category", unit="") if has_words else meaning
        if meaning.kind == "date":
            name = quote(table.names[position])
            raise InputError(
                f"The target {name} holds dates. Choose a column of numbers or classes."
            )
        return replace(meaning, kind="number") if self._task == "regression" else meaning

    def target(self) -> Target:
        """The target for the rows seen so far."""
        if not self._rows:
            raise InputError("There are no rows to learn from: none has a weight above zero.")
        filled, distinct = self._rows - self._missing, len(self._tally.keys)
        if not filled:
            raise self._refusal("has no values. Choose another column")
        notes = [f"Dropped {plural(self._missing, 'row')} with no target."] * bool(self._missing)
        is_quantity = self._task is None and distinct > max(1, _MOSTLY_DISTINCT * filled)
        if self._task == "regression" or is_quantity:
            return Target(self._schema, "regression", notes=notes)
        if merged := self._tally.merged():
            notes.append(f"Taken as the same class: {listing(merged)}.")
        return Target(self._schema, "classification", self._classes(filled), not self._task, notes)

    def _classes(self, rows: int) -> list:
        tally = self._tally
        if self._declared is not None:
            tally = self._declared_tally(self._declared)
        elif len(tally.keys) > max(FEW_CLASSES, 0.9 * rows):
            raise self._refusal(
                f"has {len(tally.keys):,} different values in {rows:,} rows, too many to be "
                "classes. Choose another column, or a regression if they are continuous"
            )
        labels = [tally.label(key) for key in tally.keys]
        if len(labels) > MAX_CLASSES:
            raise self._refusal(
                f"has {len(labels):,} classes; the limit is {MAX_CLASSES:,}. Merge some, or choose "
                "a regression if the values are continuous"
            )
        if len(labels) < 2:
            raise self._refusal(
                f"has only one class, {listing(map(quote, labels))}, so there is nothing to "
                "learn. Add rows with another value, or choose another column"
            )
        return _in_order(labels, tally.meaning)

    def _declared_tally(self, classes: Table) -> Tally:
        """The declared classes, which also say how labels are to be read from now on."""
        meaning = self._schema.meanings[self._schema.targets[0]] = self._meaning(classes, 0)
        tally = Tally(meaning)
        tally.add(classes.column(0), None, None)
        return tally

    def _refusal(self, cause: str) -> InputError:
        names = listing(quote(self._schema.name(at)) for at in self._schema.targets)
        is_bare = self._schema.header is None and self._columns is None
        return InputError(f"The target {'y' if is_bare else names} {cause}.")


def _in_order(labels: list, meaning: Meaning) -> list:
    """Numbers by value, even those typed as text; other text as Python sorts it."""
    if not any(isinstance(label, str) for label in labels):
        return sorted(labels)
    texts = [label if isinstance(label, str) else meaning.key(label) for label in labels]
    return sorted(texts, key=lambda text: meaning.value(text) if meaning.kind == "number" else text)
