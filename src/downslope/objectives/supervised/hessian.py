"""Exact Hessian-vector products of a linear model or a network (Pearlmutter, 1994).

Each is the change of the backward pass as the weights move along the vector. No difference of two
gradients is taken, so a ReLU's kink adds nothing, as in PyTorch.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array

if TYPE_CHECKING:
    from downslope.objectives.supervised.objective import Supervised

KEPT_BYTES = 2**28  # the forward pass is kept between products if it is no larger than this
Layers = list[tuple[Array, Array]]

# How an activation's slope changes with its output. ReLU's does not.
_TURNS: dict[str, Callable[[Array], Any]] = {
    "tanh": lambda output: -2 * output,
    "sigmoid": lambda output: 1 - 2 * output,
}


def hessian(objective: "Supervised", params: Array) -> Callable[[Array], Array]:
    """A function that multiplies a vector by the Hessian, a few rows at a time.

    A linear model's is in float64, as its smallest eigenvalue may be a billionth of its largest.
    """
    network = objective.network
    point = (objective.precise() if network.is_linear else objective).checked(params)
    layers = network.layers(point)

    def visit() -> Iterator[_Rows]:
        return (_Rows(objective, layers, *chunk) for chunk in objective.chunks())

    # A hidden unit keeps its output, its slope and its pull; the rows may be copied.
    held = 3 * objective.n_rows * sum(network.sizes[1:]) * point.itemsize
    is_small = held + 2 * (objective.data_bytes or KEPT_BYTES) <= KEPT_BYTES
    kept = list(visit()) if is_small else None

    def times(vector: Array) -> Array:
        result = np.zeros(network.size)
        moves, sums = network.layers(np.asarray(vector, point.dtype)), network.layers(result)
        for rows in kept or visit():
            rows.add_product(moves, sums)
        for (total, _), (move, _) in zip(sums, moves, strict=True):
            total += objective.l2 * move
        return result

    return times


def layer_inputs(X: Any, layers: Layers, forward: Callable[[Array], Array]) -> list[Any]:
    """What enters each layer, and last the scores."""
    values = [X]
    for depth, (weights, biases) in enumerate(layers, 1):
        sums = values[-1] @ weights + biases
        values.append(forward(sums) if depth < len(layers) else sums)
    return values


class _Rows:
    """The forward and backward pass on some rows: all that does not depend on the vector."""

    def __init__(
        self, objective: "Supervised", layers: Layers, X: Any, targets: Array, weights: Array | None
    ) -> None:
        activation, loss, self.layers = objective.network.activation, objective.loss, layers
        self.real = real = layers[0][0].dtype
        *self.inputs, scores = layer_inputs(X.astype(real, copy=False), layers, activation.forward)
        scores, targets = scores.astype(np.float64), targets.astype(np.float64)
        shares = (1.0 if weights is None else weights[:, None]) / np.float64(objective.n_rows)
        self.bend = _bend(loss, scores, targets, shares / loss.terms(scores.shape[1]))
        self.hidden: list[tuple[Array, Any, Array]] = []  # slope, turn, pull; lowest layer first
        if len(layers) > 1:
            pull = (loss.gradient(scores, targets) * len(scores) * shares).astype(real)
            turning = _TURNS.get(activation.name)
            for output, (matrix, _) in zip(self.inputs[:0:-1], layers[:0:-1], strict=True):
                slope, back = activation.slope(output).astype(real, copy=False), pull @ matrix.T
                self.hidden.insert(0, (slope, back * turning(output) if turning else None, pull))
                pull = back * slope

    def add_product(self, moves: Layers, sums: Layers) -> None:
        change, changes = self.inputs[0] @ moves[0][0] + moves[0][1], []
        for depth, (slope, _, _) in enumerate(self.hidden, 1):
            changes.append(slope * change)
            (matrix, _), (move, shift) = self.layers[depth], moves[depth]
            change = changes[-1] @ matrix
            change += self.inputs[depth] @ move
            change += shift
        change = self.bend(change).astype(self.real, copy=False)
        for depth in range(len(self.hidden), -1, -1):
            matrix_sum, bias_sum = sums[depth]
            matrix_sum += self.inputs[depth].T @ change
            bias_sum += change.sum(axis=0)
            if depth:
                (slope, turn, pull), below = self.hidden[depth - 1], changes[depth - 1]
                matrix_sum += below.T @ pull
                change = change @ self.layers[depth][0].T
                change += pull @ moves[depth][0].T
                change *= slope
                if turn is not None:
                    change += turn * below


def _bend(loss: Loss, scores: Array, targets: Array, shares: Any) -> Callable[[Array], Array]:
    """How the loss's slopes by the scores change when the scores do."""
    if loss.activation == "softmax":
        chances = loss.predict(scores)
        weighted = shares * chances
        return lambda change: weighted * (change - (chances * change).sum(axis=1, keepdims=True))
    bends = shares * _second_derivative(loss, scores, targets)
    return lambda change: bends * change


def _second_derivative(loss: Any, scores: Array, targets: Array) -> Any:
    if not loss.smooth:
        return 0.0
    match loss.name if loss.is_built_in() else None:
        case "mse":
            return 2.0
        case "huber":
            return np.abs(scores - targets) <= loss.delta
        case "log_cosh":
            return 4 * _logistic_slope(2 * (scores - targets) / loss.delta)
        case "poisson":
            return np.exp(scores)
        case "binary_cross_entropy":
            return _logistic_slope(scores)
    # A loss of the user's own gives its slope only, so difference that, score by score.
    size = np.abs(scores).mean() or np.abs(targets).mean() or 1.0
    reach = 1e-6 * (np.abs(scores) + size)
    ahead, behind = (loss.gradient(scores + side * reach, targets) for side in (1, -1))
    return (ahead - behind) * scores.size / (2 * reach)


def _logistic_slope(scores: Array) -> Array:
    odds = np.exp(-np.abs(scores))
    return odds / (1 + odds) ** 2
