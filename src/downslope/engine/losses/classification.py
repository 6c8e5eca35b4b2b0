"""Losses for classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.losses import scoring
from downslope.engine.losses.base import Loss, ValueAndSlope, as_columns, column_means, finite_log
from downslope.engine.native.memory import Array
from downslope.engine.native.words import Lanes, compiled, exp, log1p, maximum, where

MAX_CLASSES = 100_000


@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """-ln(probability of the right answer), for yes or no. A target is 0, 1 or a probability.

    >>> BinaryCrossEntropy().each(np.float32([200, 200]), [1, 0])
    array([  0., 200.], dtype=float32)
    """

    name = "binary_cross_entropy"
    task = "classification"
    activation = "sigmoid"

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        odds = exp(-abs(score))  # of the less likely answer: this cannot overflow
        doubt = odds / (1 + odds)
        value = where(score > 0, 1 - target, -target) * score + log1p(odds)
        return value, where(score > 0, (1 - target) - doubt, doubt - target)

    def predict(self, scores: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-super().predict(scores)))

    def from_probabilities(self, probabilities: ArrayLike, targets: ArrayLike) -> float:
        """The loss of plain probabilities of "yes", in the place of raw scores."""
        yes, wanted = as_columns("probabilities", probabilities), self.targets(targets)[0]
        yes, wanted = (np.column_stack([1 - a.ravel(), a.ravel()]) for a in (yes, wanted))
        return CrossEntropy().from_probabilities(yes, wanted)

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        share = column_means(targets, weights)
        return finite_log(share) - finite_log(1 - share)

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float:
        entropy = -targets * finite_log(targets) - (1 - targets) * finite_log(1 - targets)
        return float(column_means(entropy, weights).mean())

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        remedy = f"{self.name} needs targets from 0 to 1; use cross_entropy for more classes."
        checks.require("The target", targets, (targets >= 0) & (targets <= 1), remedy)
        return targets, targets.shape[1]


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """-ln(softmax probability of the right class). A target is a class number, or probabilities.

    `label_smoothing` spreads that share of each target evenly over the classes.

    >>> round(CrossEntropy().from_probabilities([[0.7, 0.2, 0.1]], [0]), 4)
    0.3567
    """

    name = "cross_entropy"
    task = "classification"
    activation = "softmax"
    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        self._check("label_smoothing", least=0, most=1)

    def predict(self, scores: ArrayLike) -> Array:
        given = super().predict(scores)
        powers = np.exp(given - given.max(axis=-1, keepdims=True))
        return np.divide(powers, np.einsum("...i->...", powers)[..., None], out=powers)

    def from_probabilities(self, probabilities: ArrayLike, targets: ArrayLike) -> float:
        """The loss of plain probabilities, in the place of raw scores."""
        with np.errstate(divide="ignore"):
            return self(
                np.log(_distributions("probabilities", self._as_rows(probabilities))), targets
            )

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        if targets.shape[1] > 1:
            return finite_log(self._smoothed(column_means(targets, weights)))
        counts = np.bincount(targets[:, 0].astype(np.intp), weights, minlength=outputs)
        return finite_log(self._smoothed(counts / counts.sum()))

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float:
        if targets.shape[1] == 1:  # every row has the same entropy
            targets, weights = np.eye(1, outputs), None
        wanted = self._smoothed(targets)
        return float(column_means(-wanted * finite_log(wanted), weights).sum())

    def terms(self, outputs: int) -> int:
        return 1

    def _smoothed(self, shares: Array) -> Array:
        return (1 - self.label_smoothing) * shares + self.label_smoothing / shares.shape[-1]

    def _kernel(self) -> Any:
        return scoring.softmax_cross_entropy

    def _as_rows(self, scores: ArrayLike) -> Array:
        return as_columns("scores", np.atleast_2d(checks.floats("scores", scores)))

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        if targets.shape[1] > 1:
            return _distributions("The target", targets), targets.shape[1]
        return targets, _count_classes(self.name, targets, outputs)


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 - margin), as in a support vector machine.

    Targets are 0 and 1, or -1 and 1. With more class numbers, each class is told from the rest.
    """

    name = "hinge"
    task = "classification"
    smooth = False

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        side = 2 * target - 1
        shortfall = 1 - side * score
        return maximum(shortfall, 0), where(shortfall > 0, -side, 0)

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        return np.sign(2 * column_means(targets, weights) - 1)

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        if targets.shape[1] == 1 and (outputs > 1 if outputs else targets.max(initial=0) > 1):
            classes = _count_classes(self.name, targets, outputs)
            return (targets == np.arange(classes)).astype(targets.dtype), classes
        no = -1 if targets.min(initial=0) < 0 else 0
        remedy = "hinge needs the labels 0 and 1, or -1 and 1."
        checks.require("The target", targets, (targets == 1) | (targets == no), remedy)
        return (targets > 0).astype(targets.dtype), targets.shape[1]


def _count_classes(loss: str, labels: Array, outputs: int | None) -> int:
    limit = outputs or MAX_CLASSES
    remedy = f"{loss} needs class numbers from 0 to {limit - 1}; use mse for quantities."
    fine = (labels >= 0) & (labels < limit) & (labels == np.floor(labels))
    checks.require("The target", labels, fine, remedy)
    return outputs or max(int(labels.max(initial=0)) + 1, 2)


def _distributions(name: str, rows: Array) -> Array:
    checks.require(name, rows, (rows >= 0) & (rows <= 1), "A probability lies from 0 to 1.")
    sums = rows.sum(axis=1, keepdims=True)
    checks.require(f"{name}, summed,", sums, abs(sums - 1) < 1e-3, "Each row must add up to 1.")
    return rows / sums
