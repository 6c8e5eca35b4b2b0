"""The first pass over the files: the target, the column statistics, and a sample of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.tables import Encoder, Survey, Table, TableFiles, Target, TargetSurvey
from downslope.tables.joining import join_tables
from downslope.tables.table import as_keys
from downslope.tables.words import plural
from downslope.training.fitting import problem_formula
from downslope.training.fitting.examples import target_columns, task_of, weight_column
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem_encoding import is_scaled
from downslope.training.streaming.reading import chunks_of

SAMPLE_CELLS, SAMPLE_ROWS = 2**18, range(100, 2**13 + 1)


@dataclass(frozen=True)
class Census:
    """What a fit must know of a table before it encodes any row."""

    target: Target
    encoder: Encoder
    sample: Table  # random rows among those that can be learned from
    sizes: list[int]  # how many such rows each class has; for a regression, the one total
    table_rows: int
    inputs: list[str]  # of a formula

    @staticmethod
    def of(files: TableFiles, options: Options) -> "Census":
        counter = None
        for chunk in chunks_of(files, "reading"):
            counter = counter or _Counter(chunk, options)
            counter.add(chunk)
        assert counter is not None
        return counter.finish(files)


def weighty(rows: Array, weights: Array | None) -> Array:
    return rows if weights is None else rows[weights[rows] > 0]


def complete(chunk: Table, rows: Array, inputs: Sequence[str]) -> Array:
    """The rows with no gap in a formula's inputs; all of them, if there is no formula."""
    return rows[~problem_formula.has_gaps(chunk, inputs, rows)] if inputs else rows


class _Counter:
    def __init__(self, first: Table, options: Options) -> None:
        self.options, self.is_scaled = options, is_scaled(first, options)
        keys = target_columns(first, options)
        names = [first.names[first.find(key)] for key in as_keys(keys)]
        self.inputs, unused = [], [*options.drop, *as_keys(options.weight)]
        if options.formula:
            self.inputs = list(problem_formula.inputs_of(options, first, names))
            unused = [name for name in first.names if name not in (*self.inputs, *names)]
        self.targets, self.columns = TargetSurvey(keys, task_of(options)), Survey(keys, unused)
        self.sample = _Reservoir(first.width, options.seed)
        self.rows = self.used = self.with_gaps = 0

    def add(self, chunk: Table) -> None:
        weights = weight_column(chunk, self.options)
        self.targets.add(chunk, weights)
        known = weighty(self.targets.rows(chunk), weights)
        rows = complete(chunk, known, self.inputs)
        self.columns.add(chunk, None if len(rows) == chunk.rows else rows, weights)
        self.sample.add(chunk, rows)
        self.rows, self.used = self.rows + chunk.rows, self.used + len(rows)
        self.with_gaps += len(known) - len(rows)

    def finish(self, files: TableFiles) -> Census:
        options, target = self.options, self.targets.target()
        if not self.used:
            raise InputError(f"Every row of {files.source} has a gap in the formula's columns.")
        if self.with_gaps:
            target = problem_formula.noting_gaps(target, self.with_gaps)
        encoder = self.columns.encoder(self.is_scaled, options.intercept, bool(options.formula))
        problem_formula.require_numbers(self.inputs, encoder)
        several = f" from {plural(len(files.paths), 'file')}" * (len(files.paths) > 1)
        note = f"Streamed{several}, as a fit in memory would take more than --memory allows."
        sample = replace(self.sample.table(), source=files.source, notes=[note, *files.notes])
        sizes = self.targets.sizes(target) or [self.used]
        return Census(target, encoder, sample, sizes, self.rows, self.inputs)


class _Reservoir:
    """Every row draws a number, and those with the lowest are kept."""

    def __init__(self, width: int, seed: int) -> None:
        self.size = int(np.clip(SAMPLE_CELLS // width, SAMPLE_ROWS[0], SAMPLE_ROWS[-1]))
        self.rng, self.bar = np.random.default_rng(seed), 1.0
        self.pieces: list[Table] = []
        self.draws = np.empty(0)

    def add(self, chunk: Table, rows: Array) -> None:
        draws = self.rng.random(len(rows))
        if (is_low := draws < self.bar).any():
            self.pieces.append(chunk.take(rows[is_low]))
            self.draws = np.append(self.draws, draws[is_low])
        if len(self.draws) > 2 * self.size or len(self.pieces) > 32:
            self.table()

    def table(self) -> Table:
        kept = np.sort(np.argsort(self.draws)[: self.size])
        self.pieces, self.draws = [join_tables(self.pieces).take(kept)], self.draws[kept]
        self.bar = self.draws.max() if len(kept) == self.size else 1.0
        return self.pieces[0]
