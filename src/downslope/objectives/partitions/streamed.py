"""An objective whose rows stay on disk, and pass through memory a few megabytes at a time."""

import copy
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import progress
from downslope.engine.cores import read_ahead
from downslope.engine.native.memory import Array
from downslope.engine.objective import digest
from downslope.engine.record import State, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import Stepper
from downslope.errors import InputError
from downslope.objectives.holdout import Picker
from downslope.objectives.partitions import streamed_steps
from downslope.objectives.partitions.base import SAMPLE_ROWS, Partitioned
from downslope.objectives.partitions.rows import Rows, holding

PART_BYTES = 2**20
PART_ROWS = 1024, 2**15  # the fewest and the most
SCORED_ROWS = 2**16
_LONG_SECONDS = 1.0  # a shorter pass would only break into the progress of training


class Streamed(Partitioned):
    """The model of `like`, on rows that were shuffled into spools.

    The size of a part depends on the table's width alone, so no result depends on the memory that
    was free. `mark` is a digest of the rows.
    """

    data_bytes = 4 * PART_BYTES  # a run's path is kept in proportion to what is in memory

    def __init__(self, like: Any, rows: Rows, mark: str) -> None:
        self._take_after(like, len(rows.targets))
        self.rows, self.mark, self.first = rows, mark, 0
        self.heft = 1.0  # what the stored weights are multiplied by
        row_bytes = rows.X.dtype.itemsize * (rows.X.shape[1] + 2)
        self.part_rows = int(np.clip(PART_BYTES // row_bytes, *PART_ROWS))
        self._weigh()

    def __getstate__(self) -> dict[str, Any]:
        """A copy works out for itself all that is cached."""
        cached = ("lowest", "known_fingerprint", "_scored", "_last_rows")
        return {name: value for name, value in vars(self).items() if name not in cached}

    # The rows

    def read(self, rows: slice | Array) -> Rows:
        """Some of the rows, in memory."""
        if isinstance(rows, slice):
            found = self.rows.take(self._placed(rows))
        else:
            found = self.rows.take(rows + self.first)
        return found._replace(weights=None if found.weights is None else found.weights * self.heft)

    def part(self, rows: slice | Array) -> Any:
        """The model on some of the rows, in memory."""
        return holding(self.like, self.read(rows))

    def spans(self, size: int | None = None) -> Iterator[slice]:
        size = size or self.part_rows
        return (slice(first, first + size) for first in range(0, self.n_rows, size))

    def each(self, work: Callable[[Any], Any]) -> Iterator[tuple[float, Any]]:
        done, began = 0, time.monotonic()
        for part in read_ahead(map(self.part, self.spans())):
            yield part.n_rows / self.n_rows, work(part)
            done += part.n_rows
            if time.monotonic() - began > _LONG_SECONDS:
                progress.report("a pass over the rows", done, self.n_rows, rows=done)

    def chunks(self) -> Iterator[tuple[Any, Array, Array | None]]:
        return (chunk for span in self.spans() for chunk in self.part(span).chunks())

    def on_rows(self, method: str, params: ArrayLike, rows: Array) -> Any:
        """Trials ask for the same rows again and again, so the last are kept."""
        rows = self._checked_rows(rows)
        known, part = vars(self).get("_last_rows", (None, None))
        if not np.array_equal(known, rows):
            part = self.part(rows)
            self._last_rows = rows.copy(), part
        return getattr(part, method)(params)

    def sample(self, count: int = SAMPLE_ROWS) -> Any:
        return self.part(slice(0, min(count, self.part_rows)))

    def stepper(self, settings: Settings, state: State, trace: Trace) -> Stepper:
        return streamed_steps.stepper(self, settings, state, trace)

    # Variations, which share the spools

    def stretch(self, rows: slice) -> Self:
        """These rows alone, with the weights that they have here."""
        other, span = copy.copy(self), self._placed(rows)
        other.first, other.n_rows = span.start, span.stop - span.start
        return other

    def weighed(self, rows: range) -> Self:
        """These rows as a table of their own, whose weights have a mean of 1."""
        return self.stretch(slice(rows.start, rows.stop))._weigh()

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        """The rows are in random order already, so the last are held out."""
        (kept,) = Picker([self.n_rows], share, seed).left
        return self.weighed(range(kept)), self.weighed(range(kept, self.n_rows)).unpenalised()

    def subset(self, rows: ArrayLike) -> Any:
        """The same model on some of the rows, in memory."""
        part = self.part(self._checked_rows(rows))
        return part.subset(np.arange(part.n_rows))

    def replace(self, **changes: Any) -> Self:
        return self._as(self.like.replace(**changes))

    def unpenalised(self) -> Self:
        return self.replace(l2=0.0) if getattr(self, "l2", 0) else self

    def precise(self) -> Self:
        return self._as(self.like.precise())

    def with_data(self, data: Any) -> Any:
        return self.like.with_data(data)

    def _as(self, like: Any) -> Self:
        other = copy.copy(self)
        other._take_after(like, self.n_rows)
        return other

    # What a fit's scores ask: of the first rows, which are all of them up to SCORED_ROWS

    @cached_property
    def _scored(self) -> Rows:
        found = self.rows._replace(X=None).take(self._placed(slice(0, SCORED_ROWS)))
        return found._replace(targets=found.targets.astype(self.start.dtype))

    @property
    def targets(self) -> Array:
        return self._scored.targets

    @property
    def weights(self) -> Array | None:
        return self._scored.weights

    def scores(self, params: ArrayLike) -> Array:
        return self._on_scored(lambda part: part.scores(params))

    def predict(self, params: ArrayLike) -> Array:
        return self._on_scored(lambda part: part.predict(params))

    def _on_scored(self, work: Callable[[Any], Array]) -> Array:
        return np.concatenate(
            [found for _, found in self.stretch(slice(0, SCORED_ROWS)).each(work)]
        )

    # What instruments ask

    @cached_property
    def lowest(self) -> float | None:
        found = list(self._by_weight(lambda part: part.lowest))
        if any(lowest is None for _, lowest in found):
            return None
        return sum(share * lowest for share, lowest in found)

    def facts(self, params: Array) -> dict[str, Any]:
        """Those of the first part, but for the two that every row has a say in."""
        found: dict[str, Any] = {}
        constant, is_separable = 0.0, True
        for share, facts in self._by_weight(lambda part: part.facts(params)):
            found, constant = found or facts, constant + share * facts["constant_loss"]
            is_separable &= facts.get("separable", False)
        return found | {"constant_loss": constant, "separable": is_separable}

    def fingerprint(self) -> str:
        return digest(self.mark, self.first, self.n_rows, self.like.fingerprint())

    def _by_weight(self, work: Callable[[Any], Any]) -> Iterator[tuple[float, Any]]:
        """As `each`, for a measure that is a mean by the part's own weights."""

        def weighed(part: Any) -> tuple[float, Any]:
            mean = 1.0 if part.weights is None else float(part.weights.mean(dtype=np.float64))
            return mean, work(part) if mean else None

        return ((share * mean, found) for share, (mean, found) in self.each(weighed) if mean)

    def _weigh(self) -> Self:
        """Scale the weights to a mean of 1."""
        if (weights := self.rows.weights) is not None:
            total = sum(weights[self._placed(span)].sum() for span in self.spans(SCORED_ROWS))
            if not total > 0:
                raise InputError("All weights are zero, so no row counts. Raise at least one.")
            self.heft = self.n_rows / total
        return self

    def _placed(self, rows: slice) -> slice:
        first, end, _ = rows.indices(self.n_rows)
        return slice(self.first + first, self.first + end)

    def _checked_rows(self, rows: ArrayLike) -> Array:
        given = np.asarray(rows)
        is_list = given.ndim == 1 and given.dtype.kind in "iu" and len(given)
        if not (is_list and 0 <= given.min() <= given.max() < self.n_rows):
            raise InputError(f"rows must be one or more row numbers from 0 to {self.n_rows - 1}.")
        return given
