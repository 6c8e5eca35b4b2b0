"""Loss functions. Each takes raw scores, and describes its own targets and output.

>>> MSE()([1.0, 2.0, 5.0], [1.0, 2.0, 3.0])
1.3333333333333333
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks, scoring
from downslope.engine.named import Named
from downslope.engine.native.kernels import kernel
from downslope.engine.native.memory import Array, address, aligned, aligned_copy
from downslope.engine.native.words import (
    Lanes,
    compiled,
    exp,
    expm1,
    log1p,
    maximum,
    minimum,
    sign,
    tanh,
    where,
)
from downslope.errors import InputError

ValueAndSlope = tuple[Lanes, Lanes]


@dataclass(frozen=True)
class Loss(Named):
    """The cost of a score, given its target. Calling it gives the mean over rows and outputs.

    A subclass of your own needs a `name` and a `formula` that works on NumPy arrays.
    """

    kind = "loss"
    known: ClassVar[dict[str, Any]] = {}
    task: ClassVar[str] = "regression"
    activation: ClassVar[str] = "identity"  # what turns a score into a prediction
    smooth: ClassVar[bool] = True  # whether the slope is continuous
    convex: ClassVar[bool] = True
    # Targets and scores k times as large make the loss k**degree times as large (see `rescaled`),
    # and shifting both changes nothing. None: the target may be neither scaled nor shifted.
    degree: ClassVar[int | None] = None

    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        """The loss, and its derivative with respect to the score."""
        raise NotImplementedError

    def __call__(
        self, scores: ArrayLike, targets: ArrayLike, weights: ArrayLike | None = None
    ) -> float:
        losses = self.each(scores, targets)
        shares = np.ones(len(losses)) if weights is None else row_weights(weights, len(losses))
        return float(np.average(losses[shares > 0], weights=shares[shares > 0]))

    def each(self, scores: ArrayLike, targets: ArrayLike) -> Array:
        """The loss of each row."""
        return self._apply(scores, targets, each=True).mean(axis=1)

    def gradient(self, scores: ArrayLike, targets: ArrayLike) -> Array:
        """The derivative of the mean loss with respect to each score."""
        return self._apply(scores, targets, each=False).reshape(np.shape(scores))

    def predict(self, scores: ArrayLike) -> Array:
        """Apply the output activation."""
        return checks.floats("scores", scores)

    def targets(self, values: ArrayLike, outputs: int | None = None) -> tuple[Array, int]:
        """Check targets. Gives them as a matrix, with the number of scores that a row needs."""
        matrix = as_columns("The target", values)
        checks.require_finite("The target", matrix)
        return self._read(matrix, outputs)

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        """The scores that do best without looking at any input, for checked targets."""
        from scipy.optimize import minimize_scalar

        def best(column: Array) -> float:
            low, span = column.min(), np.ptp(column)
            found = minimize_scalar(
                lambda share: self(np.full(len(column), low + share * span), column, weights),
                bounds=(0, 1),
                options={"xatol": 1e-12},
            )
            return low + found.x * span

        return np.array([best(column) for column in targets.T.astype(np.float64)])

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float | None:
        """The loss of perfect predictions, if that is known."""
        return 0.0

    def rescaled(self, unit: float) -> Self:
        """The same loss for targets that were divided by `unit`."""
        return self

    def scorer(
        self, dtype: np.dtype, outputs: int, target_width: int, each: bool = False
    ) -> scoring.Scorer:
        """The compiled form, for kernels."""
        if self.is_built_in():
            parts = {"kernel": kernel(self._kernel(), dtype), "settings": self.packed()}
        else:
            parts = {"kernel": scoring.python_kernel(self.formula, dtype, outputs, each)}
        return scoring.Scorer(**parts, outputs=outputs, target_width=target_width, each=each)

    def _kernel(self) -> Any:
        return scoring.pointwise_kernel(type(self))

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        return targets, targets.shape[1]

    def _apply(self, scores: ArrayLike, targets: ArrayLike, each: bool) -> Array:
        given = self._as_rows(scores)
        (rows, outputs), dtype = given.shape, given.dtype
        wanted, needed = self.targets(targets, outputs)
        if given.shape != (len(wanted), needed) or not rows:
            raise InputError(
                f"Scores of shape {np.shape(scores)} do not match targets of shape "
                f"{np.shape(targets)}. Give one row of scores for each target."
            )
        scorer = self.scorer(dtype, outputs, wanted.shape[1], each)
        arrays = [aligned_copy(a, dtype) for a in (given, wanted, np.ones_like(wanted))]
        result, terms = aligned(given.size, dtype), rows * self.terms(outputs)
        scorer.held["kernel"](scorer.address, *map(address, [*arrays, result]), rows, 1 / terms)
        return result[: terms if each else None].reshape(rows, -1)

    def _as_rows(self, scores: ArrayLike) -> Array:
        return as_columns("scores", scores)

    def terms(self, outputs: int) -> int:
        """How many losses are averaged in a row."""
        return outputs


@dataclass(frozen=True)
class MSE(Loss):
    """The squared error, not halved. Its best guess is the mean."""

    name = "mse"
    degree = 2

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        error = score - target
        return error * error, 2 * error

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        return _mean(targets, weights)


@dataclass(frozen=True)
class MAE(Loss):
    """The absolute error. Its best guess is the median, so outliers move it little."""

    name = "mae"
    smooth = False
    degree = 1

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        return abs(score - target), sign(score - target)

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        return Quantile(0.5).best_constant(targets, weights, outputs)


@dataclass(frozen=True)
class Huber(Loss):
    """Half the squared error up to `delta`, and a straight line beyond."""

    name = "huber"
    degree = 2
    delta: float = 1.0

    def __post_init__(self) -> None:
        self._check("delta", above=0)

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        error = score - target
        clipped = minimum(maximum(error, -self.delta), self.delta)
        return clipped * (error - 0.5 * clipped), clipped

    def rescaled(self, unit: float) -> Self:
        return replace(self, delta=self.delta / unit)


@dataclass(frozen=True)
class LogCosh(Huber):
    """log(cosh(error)): a smooth Huber loss, which bends where the error is about `delta`."""

    name = "log_cosh"

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        error = (score - target) / self.delta
        size = abs(error)
        drop = expm1(-minimum(size, 1))  # cosh - 1 = drop**2 / (2 + 2 drop), with no cancelling
        near = log1p(drop * drop / (2 + 2 * drop))
        far = size + log1p(exp(-2 * size)) - math.log(2)
        return where(size < 1, near, far) * self.delta * self.delta, self.delta * tanh(error)


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss. Its best guess has the share `quantile` of the targets below it."""

    name = "quantile"
    smooth = False
    degree = 1
    quantile: float = 0.5

    def __post_init__(self) -> None:
        self._check("quantile", above=0, below=1)

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        slope = 0.5 * sign(score - target) + (0.5 - self.quantile)
        return slope * (score - target), slope

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        return np.quantile(targets, self.quantile, axis=0, weights=weights, method="inverted_cdf")


@dataclass(frozen=True)
class Poisson(Loss):
    """For counts, with the score as the logarithm of the mean.

    As in PyTorch, terms without the score are left out, so the loss can be negative.
    """

    name = "poisson"
    activation = "exp"

    @compiled
    def formula(self, score: Lanes, target: Lanes) -> ValueAndSlope:
        mean = exp(score)
        return mean - target * score, mean - target

    def predict(self, scores: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(super().predict(scores))

    def best_constant(self, targets: Array, weights: Array | None, outputs: int) -> Array:
        return _log(_mean(targets, weights))

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float:
        return float(_mean(targets - targets * _log(targets), weights).mean())

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        remedy = "The poisson loss needs counts, from 0 up; use mse for other numbers."
        checks.require("The target", targets, targets >= 0, remedy)
        return targets, targets.shape[1]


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
        share = _mean(targets, weights)
        return _log(share) - _log(1 - share)

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float:
        entropy = -targets * _log(targets) - (1 - targets) * _log(1 - targets)
        return float(_mean(entropy, weights).mean())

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
            return _log(self._smoothed(_mean(targets, weights)))
        counts = np.bincount(targets[:, 0].astype(np.intp), weights, minlength=outputs)
        return _log(self._smoothed(counts / counts.sum()))

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float:
        if targets.shape[1] == 1:  # every row has the same entropy
            targets, weights = np.eye(1, outputs), None
        wanted = self._smoothed(targets)
        return float(_mean(-wanted * _log(wanted), weights).sum())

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
        return np.sign(2 * _mean(targets, weights) - 1)

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        if targets.shape[1] == 1 and (outputs > 1 if outputs else targets.max(initial=0) > 1):
            classes = _count_classes(self.name, targets, outputs)
            return (targets == np.arange(classes)).astype(targets.dtype), classes
        no = -1 if targets.min(initial=0) < 0 else 0
        remedy = "hinge needs the labels 0 and 1, or -1 and 1."
        checks.require("The target", targets, (targets == 1) | (targets == no), remedy)
        return (targets > 0).astype(targets.dtype), targets.shape[1]


MAX_CLASSES = 100_000


def as_columns(name: str, values: ArrayLike) -> Array:
    """A vector becomes a column, so that it is never broadcast against one."""
    array = checks.floats(name, values)
    if array.ndim > 2:
        raise InputError(f"{name} has the shape {array.shape}. Give a vector or a matrix.")
    return array if array.ndim == 2 else array.reshape(-1, 1)


def row_weights(weights: ArrayLike, rows: int) -> Array:
    """Check weights, and scale them to a mean of 1."""
    column = as_columns("sample_weight", weights).astype(np.float64)
    if column.shape != (rows, 1):
        raise InputError(
            f"sample_weight has the shape {np.shape(weights)}. Give one for each of the {rows} rows."
        )
    checks.require_finite("sample_weight", column)
    checks.require("sample_weight", column, column >= 0, "Weights cannot be negative.")
    if not column.any():
        raise InputError("Every sample weight is zero. At least one row must count.")
    column /= column.max()
    return column[:, 0] / column.mean()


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


def _mean(values: Array, weights: Array | None) -> Array:
    return np.average(values.astype(np.float64), axis=0, weights=weights)


def _log(values: Array) -> Array:
    """The logarithm, kept finite at zero."""
    return np.log(np.maximum(values, np.finfo(values.dtype).tiny))
