"""One pass over the training rows, from which an encoder is made."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables.choices import (
    CONSTANT,
    FILLED,
    Choice,
    Findings,
    choose_categories,
    choose_dates,
)
from downslope.tables.encoder import Encoder
from downslope.tables.features import DATE_PARTS, Dates, number_reader
from downslope.tables.limits import check_features
from downslope.tables.meaning import Meaning
from downslope.tables.moments import Moments
from downslope.tables.numerals import reads_two_ways
from downslope.tables.rows import row_blocks, weighted_rows
from downslope.tables.schema import Schema
from downslope.tables.sparse import sparse_part
from downslope.tables.table import Key, Table, as_keys
from downslope.tables.tally import Tally
from downslope.tables.target import Target
from downslope.tables.words import position_name, quote

_SERIALS = 36_526, 49_310  # a spreadsheet's numbers for the days of 2000 to 2034


class Survey:
    """Column statistics in bounded memory: `add` each chunk, then ask for the `encoder`.

    >>> from downslope.tables import as_table
    >>> survey = Survey()
    >>> for chunk in ([[1.0], [2.0]], [[6.0]]):
    ...     survey.add(as_table(chunk))
    >>> survey.encoder().shift
    array([3.])
    """

    def __init__(
        self, target: Target | Key | Sequence[Key] | None = None, drop: Key | Sequence[Key] = ()
    ) -> None:
        self._targets = as_keys(target.names if isinstance(target, Target) else target)
        self._drop = as_keys(drop)
        self._started = False
        self._weight = 0.0
        self._row_weight = 1.0  # what counts as one row: 1, or the lightest if that is less
        self._dates: dict[int, Moments] = {}
        self._tallies: dict[int, Tally] = {}
        self._spellings = Findings()

    def add(self, table: Table, rows: Any = None, weights: Any = None) -> None:
        """Take in these rows. `weights` has one for each row of the table; 0 leaves it out."""
        if not self._started:
            self._start(table)
        rows, weights = weighted_rows(table, rows, weights)
        if not len(weights):
            return
        self._weight += float(weights.sum())
        self._row_weight = min(self._row_weight, float(weights.min()))
        if table.matrix is None:
            self._settle_columns(table)
        self._add_numbers(table, rows, weights)
        for position, moments in self._dates.items():
            read = Dates(position, DATE_PARTS).reader(
                table, position, self._schema.meaning(position)
            )
            for place, block_rows in row_blocks(rows, table.rows, len(DATE_PARTS)):
                moments.add(read(block_rows), weights[place])
        for position, tally in self._tallies.items():
            tally.add(table.column(position), rows, weights)

    def _start(self, table: Table) -> None:
        self._started, self._sparse = True, table.sparse
        targets = [table.find(key) for key in self._targets]
        self._schema = Schema(table.width, table.header, targets, {})
        unused = [*targets, *map(table.find, self._drop)]
        if 0 not in unused and table.width > len(set(unused)) + 1 and _has_row_numbers(table):
            self._spellings["Left out as row numbers with no name"].append(table.names[0])
            unused.append(0)
        self._numbers = np.delete(np.arange(table.width), unused)
        self._moments = Moments(len(self._numbers))

    def _settle_columns(self, table: Table) -> None:
        """Decide what each column means, in the first chunk where it has a value."""
        is_number = np.ones(len(self._numbers), bool)
        for index in np.flatnonzero(self._moments.weight == 0):
            position = int(self._numbers[index])
            meaning = self._schema.meanings[position] = table.meaning(position)
            self._note_spelling(table, position, meaning)
            is_number[index] = meaning.kind == "number"
            if meaning.kind == "date":
                self._dates[position] = Moments(len(DATE_PARTS))
            elif meaning.kind == "category":
                self._tallies[position] = Tally(meaning, gaps=int(self._moments.gaps[index]))
        self._numbers = self._numbers[is_number]
        self._moments.keep(is_number)

    def _note_spelling(self, table: Table, position: int, meaning: Meaning) -> None:
        column, name, found = table.column(position), table.names[position], self._spellings
        if meaning.day_first is not None:
            found[f"Read with the {'day' if meaning.day_first else 'month'} first"].append(name)
        elif meaning.kind == "number" and _may_be_serial_dates(table, position, meaning):
            found["Read as numbers, though they may be dates that lost their format"].append(name)
        elif meaning.kind == "number" and not column.mark:
            doubtful = (t for t in column.texts if "," in t or (meaning.mark == "," and "." in t))
            if text := next(filter(reads_two_ways, doubtful), None):
                mark = "point" if meaning.mark == "." else "comma"
                found[f"Ambiguous, and read with a decimal {mark}"].append(
                    f"{name} ({quote(text)})"
                )

    def _add_numbers(self, table: Table, rows: np.ndarray | None, weights: np.ndarray) -> None:
        positions = self._numbers
        if table.sparse:
            self._moments.add_sparse(sparse_part(table, rows, positions), weights)
        elif len(positions):
            read = number_reader(table, positions, lambda i: self._schema.meaning(positions[i]))
            for place, block_rows in row_blocks(rows, table.rows, len(positions)):
                block = read(block_rows)
                table.refuse_infinity(block, positions, block_rows)
                self._moments.add(block, weights[place])

    def encoder(
        self, scale: bool = True, center: bool = True, keep_constant: bool = False
    ) -> Encoder:
        """The encoder for the rows seen so far. See `Encoder.fit` for the options."""
        if not self._weight:
            raise InputError("There are no rows to learn from: none has a weight above zero.")
        found = Findings()
        keep_constant = keep_constant or not center  # with no intercept, a constant is one
        choices = self._choices(keep_constant, found)
        kept = self._kept_numbers(keep_constant, bool(choices), found)
        mean, spread = np.hstack([self._moments.standard(kept), *(c.statistics for c in choices)])
        if not len(mean):
            why = " ".join(found.notes()) or "Add one, or drop fewer."
            raise InputError(f"No column is left to predict from. {why}")
        check_features(len(mean) - kept.sum())
        meanings = {at: each for at, each in self._schema.meanings.items() if each != Meaning()}
        return Encoder(
            replace(self._schema, meanings=meanings),
            self._numbers[kept],
            [choice.features for choice in choices],
            fill=mean,
            shift=mean if scale and center and not self._sparse else np.zeros(len(mean)),
            scale=spread if scale else np.ones(len(mean)),
            notes=self._spellings.notes() + found.notes(),
        )

    def _choices(self, keep_constant: bool, found: Findings) -> list[Choice]:
        rows, choices = self._weight / self._row_weight, []
        for at, moments in self._dates.items():
            name = self._schema.name(at)
            choices.append(choose_dates(at, name, moments, rows, keep_constant, found))
        for at, tally in self._tallies.items():
            name = self._schema.name(at)
            choices.append(
                choose_categories(at, name, tally, self._row_weight, keep_constant, found)
            )
        return sorted(filter(None, choices), key=lambda choice: choice.features.position)

    def _kept_numbers(self, keep_constant: bool, has_others: bool, found: Findings) -> np.ndarray:
        moments = self._moments
        kept, empty = moments.varies | keep_constant, moments.weight == 0
        if not (has_others or kept.any()):
            kept = ~empty  # a model needs an input, even if it can only learn the average
        for heading, left_out in (CONSTANT, ~kept & ~empty), ("Left out as empty", ~kept & empty):
            found[heading] += map(self._schema.name, self._numbers[left_out].tolist())
        for index in np.flatnonzero(kept & (moments.gaps > 0)):
            found[FILLED].append(
                f"{self._schema.name(self._numbers[index])} ({moments.gaps[index]:,})"
            )
        return kept


def _has_row_numbers(table: Table) -> bool:
    """Whether the first column is the index that pandas or R wrote, which new rows will lack."""
    if not table.header or table.header[0] not in (position_name(0), "Unnamed: 0"):
        return False
    if table.header[1] == position_name(1) or table.sparse:
        return False
    values = Meaning().values(table.column(0))
    are_years = values.min() > 1000 and values.max() < 2200
    return (
        not are_years
        and (np.floor(values) == values).all()
        and len(np.unique(values)) == len(values)
    )


def _may_be_serial_dates(table: Table, position: int, meaning: Meaning) -> bool:
    values = meaning.values(table.column(position))[:1000]
    values = np.unique(values[~np.isnan(values)])
    return len(values) > 10 and _SERIALS[0] <= values[0] and values[-1] < _SERIALS[1]
