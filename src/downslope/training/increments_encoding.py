"""An encoding for rows that arrive in chunks: learned from the first few, and then held still."""

import pickle
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from downslope.engine.native.memory import Array
from downslope.tables import Survey
from downslope.tables.moments import Moments
from downslope.training.examples import Examples
from downslope.training.model import Encoding, Scaling, count_outputs
from downslope.training.options import Options
from downslope.training.problem_encoding import is_scaled, loss_for

SURVEYED_ROWS = 200  # of a frame, so that its categories have shown up
SURVEYED_NUMBERS = 50  # rows of a matrix


@dataclass(frozen=True, eq=False)
class Census:
    """What is known of the columns and the target. Taking in a chunk makes a new one."""

    rows: int = 0
    columns: Survey = field(default_factory=Survey)
    targets: Moments | None = None
    unscaled: Array = field(default_factory=lambda: np.empty(0, int))  # features yet to vary

    def after(
        self, examples: Examples, options: Options, encoding: Encoding | None
    ) -> tuple[Self, Encoding]:
        """The census and the encoding with these rows taken in."""
        if encoding is None:
            return self._surveyed(examples, options)
        table, schema = examples.table, encoding.encoder.schema
        is_flat = self.targets is not None and not self.targets.varies.any()
        is_alike = (table.width, table.header) == (schema.width, schema.header)
        enough = SURVEYED_ROWS if table.matrix is None else SURVEYED_NUMBERS
        if is_alike and (self.rows < enough or is_flat):
            return self._surveyed(examples, options)
        return (
            self._with_late_scales(examples, encoding) if len(self.unscaled) else (self, encoding)
        )

    def _surveyed(self, examples: Examples, options: Options) -> tuple[Self, Encoding]:
        columns, targets = pickle.loads(pickle.dumps((self.columns, self.targets)))  # a quick copy
        target, scaled = examples.target, is_scaled(examples.table, options)
        columns.add(examples.table, examples.chosen_rows, examples.table_weights)
        encoder = columns.encoder(scaled, options.intercept, keep_constant=True)
        loss = loss_for(options, target)
        scaling = Scaling(np.zeros(count_outputs(target, loss)), 1.0)
        if scaled and loss.degree:
            targets = targets or Moments(len(scaling.shift))
            weights = np.ones(len(examples)) if examples.weights is None else examples.weights
            targets.add(examples.y.reshape(len(examples), -1).T, weights)
            size = targets.spread if options.intercept else np.hypot(targets.mean, targets.spread)
            scaling = Scaling(targets.mean * options.intercept, float(size.max()) or 1.0)
        unscaled = np.flatnonzero(scaled & (encoder.scale[: len(encoder.numbers)] == 1))
        census = type(self)(self.rows + len(examples), columns, targets, unscaled)
        return census, Encoding(target, encoder, loss, scaling)

    def _with_late_scales(self, examples: Examples, encoding: Encoding) -> tuple[Self, Encoding]:
        """A column that has been constant gets its scale from the chunk in which it first moves.

        Up to then its feature was zero, so no prediction for an earlier row changes.
        """
        encoder = encoding.encoder
        features = encoder.transform(examples.table, examples.chosen_rows)[:, self.unscaled]
        reach = np.abs(features).max(axis=0)
        reach = reach.toarray().ravel() if examples.table.sparse else reach
        if not reach.any():
            return self, encoding
        scale = encoder.scale.copy()
        scale[self.unscaled] = np.where(reach > 0, reach, 1)
        wider = Encoding(
            encoding.target, replace(encoder, scale=scale), encoding.loss, encoding.scaling
        )
        return replace(self, unscaled=self.unscaled[reach == 0]), wider
