"""What is to be predicted: the task, the classes, and the numbers that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from downslope.errors import InputError, unknown
from downslope.tables import stored
from downslope.tables.frames import as_table
from downslope.tables.limits import MAX_CLASSES
from downslope.tables.meaning import Meaning
from downslope.tables.numerals import parse_number
from downslope.tables.rows import row_numbers, weighted_rows
from downslope.tables.schema import Schema
from downslope.tables.table import Key, Table
from downslope.tables.tally import Tally
from downslope.tables.words import listing, plural, quote

TASKS = ("regression", "classification")
FEW_CLASSES = 20  # more distinct whole numbers than this are a quantity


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
        survey = TargetSurvey(columns, task, classes)
        survey.add(as_table(table, vector=True), weights)
        return survey.target()

    @property
    def names(self) -> list[str]:
        return [self.schema.names[position] for position in self.schema.targets]

    def rows(self, table: Any) -> np.ndarray:
        """The rows that have a target."""
        return np.flatnonzero(self._read(as_table(table, vector=True))[1])

    def encode(self, table: Any, rows: Any = None) -> np.ndarray:
        """Each row's class as a position in `classes`, or its value (a column for each target)."""
        table = as_table(table, vector=True)
        values, present = self._read(table)
        rows = np.arange(table.rows) if rows is None else row_numbers(rows, table.rows)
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
            f"{table.locate(row, position)}: the label {quote(labels[codes[row]])} is not among the "
            f"model's classes ({listing(map(quote, self.classes))}). Correct it, or fit again."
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


class TargetSurvey:
    """One pass over the target: `add` each chunk, then ask for the `target`."""

    def __init__(
        self, columns: Key | Sequence[Key] | None, task: str | None = None, classes: Any = None
    ) -> None:
        if task not in (None, *TASKS):
            raise unknown("task", task, TASKS)
        self._columns = [columns] if isinstance(columns, str | int) else columns
        self._task = task if classes is None else "classification"
        self._declared = None if classes is None else as_table(classes, vector=True).column(0)
        self._schema: Schema | None = None
        self._rows = self._missing = 0

    def add(self, table: Table, weights: Any = None) -> None:
        """Take in the table's rows, but for those with weight 0."""
        if self._schema is None:
            self._schema = self._start(table)
        rows, _ = weighted_rows(table, None, weights)
        chosen = slice(None) if rows is None else rows
        targets, meaning = self._schema.targets, self._tally.meaning
        if meaning.kind == "number":
            values = np.array(
                [table.values(at, self._schema.meaning(at))[chosen] for at in targets]
            )
            table.refuse_infinity(values, targets, chosen)
            present = ~np.isnan(values).any(axis=0)
            if self._task is None and not _few_whole_numbers(values[0, present]):
                self._task = "regression"
            self._rows, self._missing = self._rows + len(present), self._missing + (~present).sum()
        if self._task != "regression":
            self._tally.add(table.column(targets[0]), rows, None)
        if self._task is None and len(self._tally.keys) > FEW_CLASSES:
            self._task = "regression"

    def _start(self, table: Table) -> Schema:
        keys = range(table.width) if self._columns is None else self._columns
        meanings = {position: table.meaning(position) for position in map(table.find, keys)}
        if not meanings:
            raise InputError("No target was given. Name the column to predict.")
        if len(meanings) > 1 and self._task == "classification":
            raise InputError(f"Classification takes one target column, not {len(meanings)}.")
        self._task = "regression" if len(meanings) > 1 else self._task
        for position, meaning in meanings.items():
            name = quote(table.names[position])
            if meaning.kind == "date" and self._task != "classification":
                raise InputError(f"The target {name} holds dates. Choose numbers or classes.")
            if meaning.kind == "category" and self._task == "regression":
                meanings[position] = Meaning("number", meaning.mark)  # its words will be refused
            elif meaning.kind == "category" or _is_boolean(table, position):
                self._task = self._task or "classification"
        self._tally = Tally(next(iter(meanings.values())))
        return Schema(table.width, table.header, list(meanings), meanings)

    def target(self) -> Target:
        """The target for the rows seen so far."""
        assert self._schema is not None, "add a table first"
        name = listing(quote(self._schema.names[position]) for position in self._schema.targets)
        if self._task == "classification":
            self._rows = sum(self._tally.weights.values()) + int(self._tally.overflow)
            self._missing = self._tally.weights[""]
        filled, distinct = self._rows - self._missing, len(self._tally.keys)
        if not filled:
            raise InputError(f"The target {name} has no values. Choose another column.")
        notes = [f"Dropped {plural(self._missing, 'row')} with no target."] * bool(self._missing)
        if self._task == "regression" or (self._task is None and distinct > max(1, 0.7 * filled)):
            return Target(self._schema, "regression", notes=notes)
        classes = self._classes(name, filled)
        merged = [" = ".join(map(quote, spellings[:3])) for spellings in self._tally.merged()]
        notes += [f"Taken as the same class: {listing(merged)}."] * bool(merged)
        return Target(self._schema, "classification", classes, self._task is None, notes)

    def _classes(self, name: str, rows: int) -> list:
        tally = self._tally
        if self._declared is not None:
            tally = Tally(tally.meaning)
            tally.add(self._declared, None, None)
        elif len(tally.keys) > max(FEW_CLASSES, 0.9 * rows):
            raise InputError(
                f"The target {name} has {len(tally.keys):,} different values in {rows:,} rows, too "
                "many to be classes. Choose another column, or a regression if they are continuous."
            )
        if len(tally.keys) > MAX_CLASSES:
            raise InputError(
                f"The target {name} has {len(tally.keys):,} classes; the limit is {MAX_CLASSES:,}. "
                "Merge some, or choose another column."
            )
        labels = [tally.label(key) for key in tally.keys]
        if len(labels) < 2:
            raise InputError(
                f"The target {name} has only one class, {listing(map(quote, labels))}, so there is "
                "nothing to learn. Add rows with another value, or choose another column."
            )
        return _in_order(labels, tally.meaning)


def _few_whole_numbers(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all()) and len(np.unique(values)) <= FEW_CLASSES


def _is_boolean(table: Table, position: int) -> bool:
    column = table.column(position)
    if column.numbers is not None:
        return column.numbers.dtype == bool
    return any(text.strip().lower() in ("true", "false") for text in column.texts[:5])


def _in_order(labels: list, meaning: Meaning) -> list:
    """Numbers by value, even those typed as text; other text as Python sorts it."""
    if not any(isinstance(label, str) for label in labels):
        return sorted(labels)
    texts = [label if isinstance(label, str) else meaning.key(label) for label in labels]
    if meaning.kind != "number":
        return sorted(texts)
    return sorted(
        texts, key=lambda text: parse_number(text.removesuffix(meaning.unit), meaning.mark)
    )
