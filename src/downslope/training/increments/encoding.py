"""An encoding for rows that arrive in chunks: learned from the first few, and then held still."""

import pickle
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.tables import Encoder, Survey
from downslope.tables.moments import Moments
from downslope.training.fitting.examples import Examples
from downslope.training.fitting.model import Encoding, Scaling, count_outputs
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem_encoding import is_scaled, loss_for

SURVEYED_ROWS = 200  # of a frame, so that its categories have shown up
SURVEYED_NUMBERS = 50  # rows of a matrix
FAR = 10.0  # times larger or smaller than 1


@dataclass(frozen=True, eq=False)
class Census:
    """What is known of the columns and the target. Taking in a chunk makes a new one."""

    rows: int = 0
    columns: Survey = field(default_factory=Survey)
    targets: Moments | None = None
    unmoved: Array | None = None  # for each feature, whether it has always been zero

    def after(
        self, examples: Examples, options: Options, encoding: Encoding | None
    ) -> tuple[Self, Encoding]:
        """The census and the encoding with these rows taken in."""
        census = self
        if encoding is None or self._is_open(examples, encoding.encoder):
            census, encoding = self._surveyed(examples, options, encoding)
        return census._with_late_scales(examples, encoding)

    def _is_open(self, examples: Examples, encoder: Encoder) -> bool:
        table, schema = examples.table, encoder.schema
        enough = SURVEYED_ROWS if table.matrix is None else SURVEYED_NUMBERS
        is_early = self.rows < enough or not (self.targets is None or self.targets.varies.any())
        return is_early and (table.width, table.header) == (schema.width, schema.header)

    def _surveyed(
        self, examples: Examples, options: Options, earlier: Encoding | None
    ) -> tuple[Self, Encoding]:
        census = replace(self, rows=self.rows + len(examples))
        if earlier and examples.table.sparse:
            encoder = earlier.encoder
        else:
            census, encoder = census._with_columns(examples, options)
        loss = loss_for(options, examples.target)
        census, scaling = census._with_targets(examples, options, loss)
        return census, Encoding(examples.target, encoder, loss, scaling)

    def _with_columns(self, examples: Examples, options: Options) -> tuple[Self, Encoder]:
        table, columns = examples.table, pickle.loads(pickle.dumps(self.columns))  # a quick copy
        columns.add(table, examples.chosen_rows, examples.table_weights)
        encoder = columns.encoder(is_scaled(table, options), options.intercept, keep_constant=True)
        if not is_scaled(table, options):
            return replace(self, columns=columns), encoder
        if table.sparse:  # a few rows say little of each column, so all begin with a common scale
            sizes = np.abs(table.matrix.data, dtype=float)
            common = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1.0
            encoder = replace(encoder, scale=np.full_like(encoder.scale, common))
        unmoved = (encoder.scale == 1) | table.sparse
        unmoved[len(encoder.numbers) :] = False
        return replace(self, columns=columns, unmoved=unmoved if unmoved.any() else None), encoder

    def _with_targets(
        self, examples: Examples, options: Options, loss: Loss
    ) -> tuple[Self, Scaling]:
        outputs = count_outputs(examples.target, loss)
        if not (is_scaled(examples.table, options) and loss.degree):
            return self, Scaling(np.zeros(outputs), 1.0)
        targets = pickle.loads(pickle.dumps(self.targets)) or Moments(outputs)
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        targets.add(examples.y.reshape(len(examples), -1).T, weights)
        size = targets.spread if options.intercept else np.hypot(targets.mean, targets.spread)
        scaling = Scaling(targets.mean * options.intercept, float(size.max()) or 1.0)
        return replace(self, targets=targets), scaling

    def _with_late_scales(self, examples: Examples, encoding: Encoding) -> tuple[Self, Encoding]:
        """A feature that is far from 1 when it first moves gets its scale from that chunk.

        Up to then it was zero, so no prediction for an earlier row changes.
        """
        if self.unmoved is None:
            return self, encoding
        encoder = encoding.encoder
        moved, reach = _first_moves(
            encoder.transform(examples.table, examples.chosen_rows), self.unmoved
        )
        if not len(moved):
            return self, encoding
        if (is_far := (reach > FAR) | (reach < 1 / FAR)).any():
            scale = encoder.scale.copy()
            scale[moved[is_far]] *= reach[is_far]
            encoding = replace(Encoding(*encoding.parts), encoder=replace(encoder, scale=scale))
        unmoved = self.unmoved.copy()
        unmoved[moved] = False
        return replace(self, unmoved=unmoved if unmoved.any() else None), encoding


def _first_moves(X: Any, unmoved: Array) -> tuple[Array, Array]:
    """The features that leave zero for the first time in these rows, and how far each goes."""
    if isinstance(X, np.ndarray):
        reach = np.abs(X).max(axis=0) * unmoved
        return np.flatnonzero(reach), reach[reach > 0]
    is_first = unmoved[X.indices] & (X.data != 0)
    moved, places = np.unique(X.indices[is_first], return_inverse=True)
    reach = np.zeros(len(moved))
    np.maximum.at(reach, places, np.abs(X.data[is_first]))
    return moved, reach
