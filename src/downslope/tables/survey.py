"""One pass over the training rows, from which an encoder is made."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables.encoder import Encoder
from downslope.tables.features import (
    DATE_PARTS,
    WEEKDAYS,
    YEAR,
    Categories,
    Dates,
    number_reader,
)
from downslope.tables.limits import MAX_FEATURES
from downslope.tables.meaning import Meaning
from downslope.tables.moments import Moments
from downslope.tables.numerals import reads_two_ways
from downslope.tables.rows import row_blocks, weighted_rows
from downslope.tables.schema import Schema
from downslope.tables.sparse import sparse_part
from downslope.tables.table import Key, Table
from downslope.tables.tally import Tally
from downslope.tables.target import Target
from downslope.tables.words import listing, quote

MAX_LEVELS = 500
_RARE_ROWS, _RARE_SHARE = 5, 0.01  # a category with less than both is pooled
_ROWS_FOR_CALENDAR = 50  # with fewer, a dozen features for each date would be fitted to noise


class Survey:
    """Column statistics in bounded memory: `add` each chunk, then ask for the `encoder`.

    >>> from downslope.tables import as_table
    >>> survey = Survey()
    >>> for chunk in ([[1.0], [2.0]], [[6.0]]):
    ...     survey.add(as_table(chunk))
    >>> survey.encoder().shift
    array([3.])
    """

    def __init__(self, target: Target | Sequence[Key] | None = None, drop: Sequence[Key] = ()):
        self._targets = target.names if isinstance(target, Target) else list(target or ())
        self._drop = [drop] if isinstance(drop, str | int) else list(drop)
        self._started = False
        self._weight, self._lightest = 0.0, 1.0
        self._found: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, table: Table, rows: Any = None, weights: Any = None) -> None:
        """Take in these rows. `weights` has one for each row of the table; a row with 0 is skipped."""
        if not self._started:
            self._start(table)
        rows, weights = weighted_rows(table, rows, weights)
        if not len(weights):
            return
        self._weight += weights.sum()
        self._lightest = min(self._lightest, weights.min())
        self._settle_empty_columns(table)
        self._add_numbers(table, rows, weights)
        for position, moments in self._dates.items():
            read = Dates(position, DATE_PARTS).reader(table, position, self._meanings[position])
            for place, block_rows in row_blocks(rows, table.rows, len(DATE_PARTS)):
                moments.add(read(block_rows), weights[place])
        for position, tally in self._tallies.items():
            tally.add(table.column(position), rows, weights)

    def _start(self, table: Table) -> None:
        self._started, self._sparse = True, table.sparse
        self._meanings: dict[int, Meaning] = {}
        targets = [table.find(key) for key in self._targets]
        self._schema = Schema(table.width, table.header, targets, self._meanings)
        self._numbers = np.delete(np.arange(table.width), targets + [*map(table.find, self._drop)])
        self._moments = Moments(len(self._numbers))
        self._dates: dict[int, Moments] = {}
        self._tallies: dict[int, Tally] = {}
        if table.matrix is None:
            self._meanings.update({position: table.meaning(position) for position in targets})

    def _settle_empty_columns(self, table: Table) -> None:
        """Decide what each column means, in the first chunk where it has a value."""
        if table.matrix is not None:
            return
        is_number = np.ones(len(self._numbers), bool)
        for index in np.flatnonzero(self._moments.weight == 0):
            position = int(self._numbers[index])
            meaning = self._meanings[position] = table.meaning(position)
            self._note_spelling(table, position, meaning)
            is_number[index] = meaning.kind == "number"
            if meaning.kind == "date":
                self._dates[position] = Moments(len(DATE_PARTS))
            elif meaning.kind == "category":
                self._tallies[position] = Tally(meaning)
                self._tallies[position].weights[""] += self._moments.gaps[index]
        self._numbers = self._numbers[is_number]
        self._moments.keep(is_number)

    def _note_spelling(self, table: Table, position: int, meaning: Meaning) -> None:
        column, name = table.column(position), table.names[position]
        if meaning.day_first is not None:
            self._found[f"Read with the {'day' if meaning.day_first else 'month'} first"] += [name]
        elif meaning.kind == "number" and not column.mark:
            doubtful = (t for t in column.texts if "," in t or (meaning.mark == "," and "." in t))
            if text := next(filter(reads_two_ways, doubtful), None):
                mark = "point" if meaning.mark == "." else "comma"
                heading = f"Ambiguous numbers were read as having a decimal {mark}"
                self._found[heading] += [f"{name} ({quote(text)})"]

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
            raise InputError("There are no rows to learn from: all are empty or have zero weight.")
        found = defaultdict(list, {heading: [*names] for heading, names in self._found.items()})
        kept = self._moments.varies | keep_constant
        self._describe_numbers(kept, found)
        parts: list[Dates | Categories] = []
        statistics = [self._moments.standard(kept)]
        for position in sorted(self._dates | self._tallies):
            expand = self._date_features if position in self._dates else self._category_features
            if made := expand(position, keep_constant, found):
                parts.append(made[0])
                statistics.append(made[1])
        mean, spread = np.hstack(statistics)
        notes = [f"{heading}: {listing(names)}." for heading, names in found.items()]
        self._check_size(len(mean), len(mean) - kept.sum(), notes)
        schema, ones = self._schema, np.ones(len(mean))
        meanings = {at: each for at, each in schema.meanings.items() if each != Meaning()}
        return Encoder(
            Schema(schema.width, schema.header, schema.targets, meanings),
            self._numbers[kept],
            parts,
            fill=mean,
            shift=mean if scale and center and not self._sparse else 0 * ones,
            scale=spread if scale else ones,
            notes=notes,
        )

    def _check_size(self, features: int, expanded: int, notes: list[str]) -> None:
        if not features:
            few = " The table has only 1 sample." * (self._weight == self._lightest)
            why = " ".join(note for note in notes if note.startswith("Left out"))
            raise InputError(
                f"No column is left to predict from.{few} {why or 'Add one, or drop fewer.'}"
            )
        if expanded > MAX_FEATURES:
            raise InputError(
                f"The text and date columns would make {expanded:,} features; the limit is "
                f"{MAX_FEATURES:,}. Drop those with the most categories."
            )

    def _describe_numbers(self, kept: np.ndarray, found: dict[str, list[str]]) -> None:
        moments = self._moments
        empty = moments.weight == 0
        for heading, chosen in ("Left out as constant", ~empty), ("Left out as empty", empty):
            if len(positions := self._numbers[chosen & ~kept]):
                found[heading] += [self._schema.names[position] for position in positions]
        for index in np.flatnonzero(kept & (moments.gaps > 0)):
            name = self._schema.names[self._numbers[index]]
            found["Gaps filled with the mean"] += [f"{name} ({moments.gaps[index]:,})"]

    def _date_features(self, position: int, keep_constant: bool, found: dict) -> tuple | None:
        moments, name = self._dates[position], self._schema.names[position]
        span, kept = moments.high[0] - moments.low[0], moments.varies
        kept[1:] &= self._weight / self._lightest >= _ROWS_FOR_CALENDAR
        kept[1:3] &= span >= 0.9 * YEAR  # a cycle seen less than once cannot be told from a trend
        kept[-len(WEEKDAYS) :] &= span >= 14
        kept[0] |= keep_constant
        found["Turned into date features" if kept.any() else "Left out as constant"] += [name]
        parts = [part for part, keep in zip(DATE_PARTS, kept, strict=True) if keep]
        return (Dates(position, parts), moments.standard(kept)) if parts else None

    def _category_features(self, position: int, keep_constant: bool, found: dict) -> tuple | None:
        tally, name = self._tallies[position], self._schema.names[position]
        # Counted in rows, where weights below 1 are scaled until the lightest row is one.
        counts = {key: weight / self._lightest for key, weight in tally.weights.items() if weight}
        total = self._weight / self._lightest
        if _is_identifier(tally, counts, total):
            found["Left out as identifiers or free text"] += [name]
            return None
        common = [key for key in counts if counts[key] >= min(_RARE_ROWS, _RARE_SHARE * total)]
        common = sorted(sorted(common, key=lambda key: (-counts[key], key))[:MAX_LEVELS])
        rare = counts.keys() - {*common, ""}
        if len(common) + bool(rare) < 2 and not (keep_constant and common):
            found["Left out as constant"] += [name]
            return None
        sizes = [counts[key] for key in common]
        if rare:
            sizes.append(sum(counts[key] for key in sorted(rare)) + tally.overflow / self._lightest)
            found["Rare categories pooled"] += [f"{name} ({len(rare):,})"]
        found["Encoded as categories"] += [f"{name} ({len(sizes)})"]
        if "" in counts:
            found["Gaps made a category" if "" in common else "Gaps filled with the mean"] += [name]
        found_twice = [" = ".join(map(quote, spellings[:3])) for spellings in tally.merged()]
        for spellings in found_twice:
            found["Taken as the same category"] += [spellings]
        levels, shares = [str(tally.label(key)) for key in common], np.array(sizes) / sum(sizes)
        if len(sizes) == 2:
            return Categories(position, levels[1:], bool(rare), levels[0]), [shares[1:], [1.0]]
        return Categories(position, levels, bool(rare)), [shares, np.ones(len(shares))]


def _is_identifier(tally: Tally, counts: dict[str, float], total: float) -> bool:
    """Whether most cells are nearly one of a kind, so that a new row would seldom match one."""
    filled = total - counts.get("", 0)
    distinct = len(tally.keys)
    return (
        bool(tally.overflow)
        or (distinct > 0.5 * filled and distinct > 10)
        or distinct == filled > 4
    )
