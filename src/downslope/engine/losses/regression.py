"""Losses for quantities."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.losses.base import Loss, ValueAndSlope, column_means, finite_log
from downslope.engine.native.memory import Array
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
        return column_means(targets, weights)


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
        return finite_log(column_means(targets, weights))

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> float:
        return float(column_means(targets - targets * finite_log(targets), weights).mean())

    def _read(self, targets: Array, outputs: int | None) -> tuple[Array, int]:
        remedy = "The poisson loss needs counts, from 0 up; use mse for other numbers."
        checks.require("The target", targets, targets >= 0, remedy)
        return targets, targets.shape[1]
