"""From files to a problem whose rows are on disk. It is trained as any other problem is."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.partitions.rows import Rows
from downslope.objectives.partitions.spool import Spool
from downslope.objectives.partitions.streamed import SCORED_ROWS, Streamed
from downslope.tables import TableFiles
from downslope.training.fitting.examples import Examples
from downslope.training.fitting.model import Encoding
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem import Problem, pose, share_to_hold_out
from downslope.training.fitting.problem_encoding import encoding_for, scaling_for
from downslope.training.fitting.problem_size import precisions
from downslope.training.streaming.census import Census
from downslope.training.streaming.reading import read_within
from downslope.training.streaming.stock import Packer, Stock

_OF_EACH_CLASS = 10  # rows that a sample is expected to have


@dataclass(frozen=True, eq=False)
class Stretch(Examples):
    """A stretch of shuffled rows on disk.

    `table` and `rows` are only a sample of the table. `y` and `weights` are of the first rows,
    which are all of them up to `SCORED_ROWS`.
    """

    stock: Stock
    span: range
    census: Census

    @classmethod
    def of_stock(cls, stock: Stock, span: range, census: Census, rows: Array) -> Self:
        first = slice(span.start, min(span.stop, span.start + SCORED_ROWS))
        _, y, weights = stock.rows._replace(X=None).take(first)
        return cls(census.sample, census.target, rows, y, weights, True, stock, span, census)

    def __len__(self) -> int:
        return len(self.span)

    @property
    def table_rows(self) -> int:
        return self.census.table_rows

    @property
    def weights(self) -> Array | None:
        return self.table_weights

    @property
    def first(self) -> Examples:
        """The first rows, for their targets and weights."""
        rows = np.arange(len(self.y))
        return Examples(self.table, self.target, rows, self.y, self.table_weights, True)

    @property
    def evidence(self) -> float:
        return self.first.evidence * len(self) / len(self.y)

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """The split that the rows were shuffled for: that of the options."""
        kept = self.stock.kept
        return self._within(self.span[:kept]), self._within(self.span[kept:])

    def at_most(self, count: int, seed: int) -> Self:
        """More, if a class is so rare that they might miss it."""
        sizes = self.census.sizes
        return self._within(self.span[: max(count, _OF_EACH_CLASS * sum(sizes) // min(sizes))])

    def _within(self, span: range) -> Self:
        return self.of_stock(self.stock, span, self.census, self.rows)


@dataclass(frozen=True, eq=False, repr=False)
class StreamedProblem(Problem):
    """A problem whose objectives are `Streamed`."""

    whole: Streamed  # on every row of the training table
    streams = True

    def posed_on(self, training: Any, validation: Any) -> Self:
        """Statistics take one pass, so these rows share the encoding of the whole."""
        objective, held_out = (self.whole.weighed(each.span) for each in (training, validation))
        parts: dict[str, Any] = {"objective": objective, "held_out": held_out.unpenalised()}
        return replace(self, training=training, validation=validation, **parts)

    @property
    def notes(self) -> list[str]:
        held = len(self.validation or ()) or len(self.training) - self.training.stock.kept  # type: ignore[attr-defined]
        scored = f"Scores are from {SCORED_ROWS:,} of the held-out rows, picked at random."
        return super().notes + [scored] * (held > SCORED_ROWS)


def prepare_streamed(
    files: TableFiles, options: Options, validation: TableFiles | None, memory: int
) -> StreamedProblem:
    """As `prepare`, in two passes over the files and a few megabytes, whatever their size."""
    for each in filter(None, (files, validation)):
        read_within(each, memory)
    census = Census.of(files, options)
    sample, count = Examples.of(census.sample, options, census.target), sum(census.sizes)
    encoding = encoding_for(options, sample, census.encoder)
    storage = np.float64 if options.formula else _storage(options, sample, encoding, count)
    packer = Packer(census, encoding.encoder, options, storage, memory)
    stock = packer.pack(files, 0 if validation else share_to_hold_out(options, count))

    examples = Stretch.of_stock(stock, range(count), census, sample.rows)
    encoding = replace(encoding, scaling=scaling_for(options, examples.first, encoding.loss))
    like = pose(_with_class_sizes(options, census), sample, None, encoding).objective
    whole = _objective(like, stock, encoding)
    problem = StreamedProblem(*encoding.parts, options, examples, None, whole, None, whole)
    if validation:
        other = packer.pack_other(validation)
        elsewhere = replace(census, sample=replace(census.sample, source=validation.source))
        held = Stretch.of_stock(other, range(other.kept), elsewhere, sample.rows)
        held_out = _objective(like, other, encoding).unpenalised()
        return replace(problem, validation=held, held_out=held_out)
    if options.is_watched and stock.kept < count:
        return problem.posed_on(*examples.split(0, options.seed))
    return problem


def _storage(options: Options, sample: Examples, encoding: Encoding, count: int) -> Any:
    """The dtype that a fit in memory would keep so many rows in."""
    as_many = replace(sample, rows=np.broadcast_to(0, count))
    return precisions(options, as_many, encoding.encoder)[0]


def _with_class_sizes(options: Options, census: Census) -> Options:
    """A sample may lack a class, so "balanced" is spelled out from the whole table."""
    if options.class_weight != "balanced" or not census.target.classes:
        return options
    pairs = zip(census.target.classes, census.sizes, strict=True)
    return replace(options, class_weight={label: 1 / max(size, 1) for label, size in pairs})


def _objective(like: Any, stock: Stock, encoding: Encoding) -> Streamed:
    """Standardise the targets and add the class weights, which could not be known before."""
    (X, y, given), (shift, unit) = stock.rows, encoding.scaling
    by_class = getattr(like, "class_weights", None)
    targets = Spool((len(y), *like.targets.shape[1:]), like.targets.dtype)
    weights = given if by_class is None else Spool((len(y),), np.float64)
    for first in range(0, len(y), SCORED_ROWS):
        span = slice(first, first + SCORED_ROWS)
        values = y[span] if encoding.target.classes else (y[span] - shift) / unit
        targets[span] = like.loss.targets(values, len(shift))[0]
        if by_class is not None:
            weights[span] = by_class[values] * (1 if given is None else given[span])
    return Streamed(like, Rows(X, targets, weights), stock.label)
