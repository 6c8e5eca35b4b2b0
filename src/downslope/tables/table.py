"""A table: named columns, where they came from, and what was done to read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from downslope.errors import InputError, unknown
from downslope.tables.column import Column, Rows
from downslope.tables.dates import day_comes_first, two_way_dates
from downslope.tables.kinds import decide
from downslope.tables.meaning import Meaning
from downslope.tables.words import fold_name, position_name, quote

Key = str | int  # a column's name or position


@dataclass(eq=False, repr=False)
class Table:
    """Rows and columns, from `read_table` or `as_table`.

    A numeric array or sparse matrix is held as it is, in `matrix`; anything else is in `columns`.

    >>> table = Table([Column.of_text(["1,5", "NA", "2"])], header=["Price"])
    >>> table.rows, table.find("price "), table.numbers(-1)
    (3, 0, array([1.5, nan, 2. ]))
    """

    columns: Sequence[Column] = ()
    matrix: Any = None
    header: list[str] | None = None
    source: str = "the data"
    paths: tuple[Path, ...] = ()
    notes: list[str] = field(default_factory=list)
    default_target: str | None = None
    leave_unscaled: bool = False
    mark: str | None = None  # the file's decimal mark, for a column that proves none
    first_row: int = 0  # of a chunk, in the whole
    lines: np.ndarray | None = None  # each row's line in the file, or 0 if it is not known
    files: dict[int, str] = field(default_factory=dict)  # by the row at which each starts

    def __repr__(self) -> str:
        return f"<Table of {self.rows:,} rows and {self.width:,} columns from {self.source}>"

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.matrix is None else self.matrix.shape[0]

    @property
    def width(self) -> int:
        return len(self.columns) if self.matrix is None else self.matrix.shape[1]

    @property
    def named(self) -> bool:
        """Whether the names are the user's own, and not `column0`, `column1` and so on."""
        return self.header is not None

    @property
    def sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix, np.ndarray)

    @cached_property
    def names(self) -> list[str]:
        return self.header or list(map(position_name, range(self.width)))

    def find(self, key: Key) -> int:
        """The position of the column with this name (in any case) or position (-1: the last)."""
        return find_column(self.names, key)

    def column(self, position: int) -> Column:
        if self.matrix is None:
            return self.columns[position]
        cells = self.matrix[:, [position]].toarray() if self.sparse else self.matrix[:, position]
        return Column(cells.reshape(-1))

    def meaning(self, position: int) -> Meaning:
        """What the column's cells say that it is. Others may settle the order of its dates."""
        column = self.column(position)
        if "meaning" not in column.cache:
            meaning = decide(column, self.mark or ".")
            if meaning.kind == "date" and meaning.day_first is None and two_way_dates(column.texts):
                every = (text for each in self.columns for text in each.texts[:10_000])
                meaning = replace(meaning, day_first=day_comes_first(two_way_dates(every)))
            column.cache["meaning"] = meaning
        return column.cache["meaning"]

    def numbers(self, key: Key, rows: Rows | None = None) -> np.ndarray:
        """A column in the file's own units, as float64 with NaN for gaps."""
        position = self.find(key)
        meaning = self.meaning(position)
        values = self.values(position, Meaning() if meaning.kind == "category" else meaning)
        picked = slice(None) if rows is None else rows
        values = values[picked].astype(float)
        self.refuse_infinity(values[None], [position], picked)
        return values

    def values(self, position: int, meaning: Meaning) -> np.ndarray:
        """A column read as numbers or dates. A cell that is neither that nor a gap is refused."""
        column = self.column(position)
        meaning = meaning.adapted(column, self.mark)
        if (stray := meaning.strays(column)).any():
            raise self._stray_error(position, np.flatnonzero(stray), meaning)
        if meaning.kind == "date" and meaning.day_first is None:
            self._refuse_two_way_dates(position)
        values = meaning.values(column)
        if meaning.unit == "%" and "%" not in "".join(column.texts):
            self._refuse_fractions(position, values)
        return values

    def _stray_error(self, position: int, rows: np.ndarray, meaning: Meaning) -> InputError:
        text = self.column(position).text(rows[0]).strip()
        unlike = "" if np.isnan(meaning.value(text)) else " in the unit of the others"
        more = f" (nor are {len(rows) - 1:,} more cells)" * (len(rows) > 1)
        return InputError(
            f"{self.locate(rows[0], position)}: {quote(text) if text else 'the value'} is not a "
            f"{meaning.kind}{unlike}{more}. Correct or empty the cell, or drop the column."
        )

    def _refuse_two_way_dates(self, position: int) -> None:
        for date in two_way_dates(self.column(position).texts):
            if date.first != date.second:
                raise InputError(
                    f"The dates in column {quote(self.names[position])} of {self.source} are "
                    f"ambiguous: {date.text} may have the day or the month first. Write them with "
                    "the full year first, as in 2020-01-31, or drop the column."
                )

    def _refuse_fractions(self, position: int, values: np.ndarray) -> None:
        """A spreadsheet stores `15%` as 0.15, which would here be read as 0.15%."""
        sizes = np.abs(values)
        if not (sizes > 1).any() and (fractions := (sizes > 0) & (sizes < 1)).any():
            row = int(fractions.argmax())
            raise InputError(
                f"{self.locate(row, position)}: {values[row]:g} may mean {values[row]:g}% or "
                f"{100 * values[row]:g}%. Write it as text with its % sign, as in training."
            )

    def refuse_infinity(self, block: np.ndarray, positions: Any, rows: Rows) -> None:
        """Name the first infinity in a block that has a line for each of these columns."""
        if np.isinf(block).any():
            row, line = np.argwhere(np.isinf(block.T))[0]
            raise self.infinity_error(np.arange(self.rows)[rows][row], positions[line])

    def infinity_error(self, row: int, position: int) -> InputError:
        return InputError(
            f"{self.locate(row, position)}: the value is infinite (inf). "
            "Correct it, or leave a gap to be filled."
        )

    def locate(self, row: int, position: int | None = None) -> str:
        """Where a row or cell is, for a message. Rows count from 1, below the header."""
        start = max((start for start in self.files if start <= row), default=0)
        place = f"row {self.first_row + row - start + 1}"
        if self.lines is not None and self.lines[row]:
            place += f" (line {self.lines[row]})"
        elif self.source == Table.source:
            place += f" (index {row})"
        if position is None:
            return place
        file = self.files.get(start, self.source)
        return f"In {file}, {place}, column {quote(self.names[position])}"

    def follows_empty_row(self, row: int) -> bool:
        """Whether the file has an empty row just above this one."""
        if self.lines is None or not row or not self.lines[row - 1]:
            return False
        breaks = sum(column.text(row - 1).count("\n") for column in self.columns)
        return bool(self.lines[row] > self.lines[row - 1] + 1 + breaks)

    def take(self, rows: Rows) -> "Table":
        """The table of these rows alone."""
        return replace(
            self,
            columns=[column.take(rows) for column in self.columns],
            matrix=None if self.matrix is None else self.matrix[rows],
            lines=None if self.lines is None else self.lines[rows],
        )


def as_keys(keys: Key | Sequence[Key] | None) -> list[Key]:
    """No column, one or several, as a list."""
    return [] if keys is None else [keys] if isinstance(keys, str | int) else list(keys)


def find_column(names: Sequence[str], key: Key) -> int:
    """The position that a name or position stands for. A name that looks like a number wins."""
    if isinstance(key, str):
        if key in names:
            return names.index(key)
        folded = [fold_name(name) for name in names]
        if fold_name(key) in folded:
            return folded.index(fold_name(key))
        if not (key.strip().removeprefix("-").isdecimal() and len(key) < 12):
            raise unknown("column", key, names)
    if not -len(names) <= int(key) < len(names):
        raise InputError(
            f"There is no column {key}. Positions run from 0 to {len(names) - 1}; -1 is the last."
        )
    return int(key) % len(names)
