"""What every loss has: a formula, a description of its targets, and a compiled form."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.losses import scoring
from downslope.engine.named import Named
from downslope.engine.native.kernels import kernel
from downslope.engine.native.memory import Array, address
from downslope.engine.native.words import Lanes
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
        return scoring.pointwise_kernel(self.family)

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
        *arrays, result = [scoring.buffer(rows, outputs, dtype) for _ in range(4)]
        for array, values in zip(arrays, (given, wanted, np.ones_like(wanted)), strict=True):
            array[: values.size] = values.ravel()
        terms = rows * self.terms(outputs)
        scorer.held["kernel"](scorer.address, *map(address, [*arrays, result]), rows, 1 / terms)
        return result[: terms if each else given.size].reshape(rows, -1)

    def _as_rows(self, scores: ArrayLike) -> Array:
        return as_columns("scores", scores)

    def terms(self, outputs: int) -> int:
        """How many losses are averaged in a row."""
        return outputs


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
            f"sample_weight has the shape {np.shape(weights)}. Give one for each of {rows} rows."
        )
    checks.require_finite("sample_weight", column)
    checks.require("sample_weight", column, column >= 0, "Weights cannot be negative.")
    if not column.any():
        raise InputError("Every sample weight is zero. At least one row must count.")
    column /= column.max()
    return column[:, 0] / column.mean()


def column_means(values: Array, weights: Array | None) -> Array:
    return np.average(values.astype(np.float64), axis=0, weights=weights)


def finite_log(values: Array) -> Array:
    """The logarithm, kept finite at zero."""
    return np.log(np.maximum(values, np.finfo(values.dtype).tiny))
