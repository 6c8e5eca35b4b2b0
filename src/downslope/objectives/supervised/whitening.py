"""A preconditioner for linear models: undo the columns' offsets, scales and correlations.

For squared error this is the exact Hessian, so L-BFGS lands on the minimum in one step.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.supervised.matrices import is_sparse

if TYPE_CHECKING:
    from downslope.objectives.supervised.objective import Supervised

_MOST_COLUMNS, _MOST_PRODUCTS = 2048, 5e10  # past these, correlations are left as they are


class Moments(NamedTuple):
    """Of the columns, with each row weighted by the loss's curvature there."""

    weight: float
    mean: Array
    scatter: Array  # about the mean: a matrix, or just its diagonal

    def __add__(self, other: Any) -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        between = self.weight * share * _products(gap, self.scatter)
        return Moments(weight, self.mean + share * gap, self.scatter + other.scatter + between)


class _Operator(NamedTuple):
    """A matrix that is known by its products. SciPy's takes longer to import than a small fit."""

    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]

    def __matmul__(self, vector: Array) -> Array:
        return self.times(vector)

    @property
    def T(self) -> "_Operator":
        return _Operator(self.transposed_times, self.times)


def wants_correlations(rows: int, columns: int) -> bool:
    return columns <= _MOST_COLUMNS and rows * columns**2 <= _MOST_PRODUCTS


def moments(objective: "Supervised", params: Array, correlations: bool) -> Iterable[Moments]:
    """The moments of each chunk of rows."""
    predict = objective.network.predictor(params)
    for X, targets, weights in objective.chunks():
        bends = _bends(objective, predict(X), targets) * (1 if weights is None else weights)
        yield _weighted_moments(X, bends, correlations)


def whitening(parts: Iterable[Moments], model: Any, data: np.dtype) -> Any:
    """A model's preconditioner, from the moments of all its rows; None if they show nothing."""
    rows, network, l2 = model.n_rows, model.network, model.l2
    with np.errstate(all="ignore"):
        chunks = iter(parts)
        weight, mean, scatter = sum(chunks, next(chunks))
        if not network.intercept:
            scatter = scatter + weight * _products(mean, scatter)
        if not (weight > 1e-100 * rows and np.isfinite(scatter).all()):
            return None
    constant = (4 * np.finfo(np.float64).eps * mean) ** 2 * weight / rows
    root = _inverse_root(scatter / rows, constant, l2, np.finfo(data).eps)
    outputs, bias_root = network.sizes[-1], (rows / weight) ** 0.5

    def level(biases: Array) -> Array:
        """Softmax ignores a shift of all the biases, so rounding would carry them off along it."""
        return biases - biases.mean() if model.loss.activation == "softmax" else biases

    def stretch(vector: Array) -> Array:
        block = vector.reshape(-1, outputs)
        weights = _times(root, block[: len(mean)])
        biases = level(bias_root * block[-1] - mean @ weights)
        return np.vstack([weights, biases])[: len(block)].ravel()

    def transposed(vector: Array) -> Array:
        block = vector.reshape(-1, outputs)
        biases = level(block[-1])
        centred = block[:-1] - np.outer(mean, biases) if network.intercept else block
        return np.vstack([_times(root.T, centred), bias_root * biases])[: len(block)].ravel()

    return _Operator(stretch, transposed)


def _bends(objective: "Supervised", scores: Array, targets: Array) -> Array:
    """The loss's curvature by each row's scores, averaged over the outputs."""
    loss, (rows, outputs) = objective.loss, scores.shape
    if loss.name == "mse":
        return np.full(rows, 2 / outputs)
    if loss.activation in ("softmax", "sigmoid"):
        chances = loss.predict(scores.astype(np.float64))
        bends = np.einsum("ij,ij->i", chances, 1 - chances) / outputs
    elif loss.activation == "exp":
        bends = loss.predict(np.minimum(scores, 60.0)).mean(axis=1) + 1e-3 * targets.mean()
    elif loss.task == "regression":  # the parabola that touches it, as in reweighted least squares
        errors = np.abs(scores - targets)
        slopes = np.abs(loss.gradient(scores, targets)) * errors.size
        each = (slopes + 1e-3 * slopes.mean()) / (errors + 1e-3 * errors.mean() + 1e-300)
        bends = each.mean(axis=1)
    else:
        bends = np.ones(rows)
    return (bends + 1e-6 * bends.mean()) / loss.terms(outputs)  # no row is ever quite forgotten


def _weighted_moments(X: Any, weights: Array, correlations: bool) -> Moments:
    weight = float(weights.sum())
    if is_sparse(X):
        X = X.astype(np.float64)
        mean = X.T @ weights / (weight or 1)
        if correlations:
            raw = (X.T @ X.multiply(weights[:, None])).toarray()
        else:
            raw = X.multiply(X).T @ weights
        scatter = raw - weight * _products(mean, raw)
        return Moments(weight, mean, np.where(np.abs(scatter) > 1e-13 * np.abs(raw), scatter, 0))
    origin = X[np.argmax(weights)].astype(np.float64)  # so that a constant column is exactly zero
    centred = X - origin
    shift = weights @ centred / (weight or 1)
    centred -= shift
    centred *= np.sqrt(weights)[:, None]
    scatter = centred.T @ centred if correlations else np.einsum("ij,ij->j", centred, centred)
    return Moments(weight, origin + shift, scatter)


def _inverse_root(covariance: Array, constant: Array, l2: float, precision: float) -> Array:
    """R with R @ R.T the inverse of covariance + l2. Directions with no spread are left out."""
    variances = np.diag(covariance) if covariance.ndim == 2 else covariance
    varies = variances > constant
    scales = np.where(
        varies | (l2 > 0), 1 / np.sqrt(np.where(varies, variances, 0 if l2 else 1) + l2), 0
    )
    if covariance.ndim == 1 or not len(scales):
        return scales
    penalised = covariance * np.outer(varies, varies) + l2 * np.eye(len(scales))
    sizes, directions = np.linalg.eigh(penalised * scales * scales[:, None])
    real = sizes > max(1e-14, (4 * precision) ** 2) * sizes[-1]
    return scales[:, None] * directions * np.where(real, 1 / np.sqrt(np.where(real, sizes, 1)), 0)


def _products(vector: Array, like: Array) -> Array:
    """Of every pair of entries if `like` is a matrix; otherwise just the squares."""
    return np.outer(vector, vector) if like.ndim == 2 else vector * vector


def _times(root: Array, block: Array) -> Array:
    return root @ block if root.ndim == 2 else root[:, None] * block
