"""What a linear model or a network can tell a diagnosis. `instruments.facts` describes the keys."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.objectives.supervised.hessian import layer_inputs
from downslope.objectives.supervised.matrices import is_sparse

if TYPE_CHECKING:
    from downslope.objectives.supervised.objective import Supervised

SAMPLE_ROWS = 1024
SAMPLE_VALUES = 2**21
FLAT_OUTPUT = 0.99  # tanh's slope is 2% of its peak here
FLAT_SHARE = 0.9  # of the rows


def facts(objective: "Supervised", params: Array) -> dict[str, Any]:
    used = np.arange(objective.n_rows, dtype=np.int32) if objective.ids is None else objective.ids
    if objective.weights is not None:
        used = used[objective.weights[used] > 0]
    network, targets = objective.network, objective.targets[used]
    weights = None if objective.weights is None else objective.weights[used]
    room = int(np.clip(SAMPLE_VALUES // sum(network.sizes), 256, SAMPLE_ROWS))
    sample = (
        np.random.default_rng(0).choice(used, room, replace=False) if len(used) > room else used
    )
    X = objective.X[sample]
    found = column_facts(X, objective.columns)
    found["constant_loss"] = constant_loss(objective.loss, targets, weights, network.sizes[-1])
    if objective.l2:
        found["l2"] = objective.l2
    if objective.loss.degree:
        found["target_size"] = float(np.abs(objective.targets[sample]).mean(dtype=np.float64))
    with np.errstate(all="ignore"):
        layers = network.layers(objective.checked(params))
        _, *hidden, scores = layer_inputs(X, layers, network.activation.forward)
    if hidden:
        dead, saturated = count_units(np.hstack(hidden), network.activation.name)
        found |= {
            "units": sum(network.sizes[1:-1]),
            "dead_units": dead,
            "saturated_units": saturated,
        }
    if objective.loss.task == "classification" and not objective.l2:
        is_promising = _all_right(objective.loss, scores, objective.targets[sample], None)
        found["separable"] = is_promising and _separates(objective, params)
    return found


def column_facts(X: Any, names: Sequence[str] | None) -> dict[str, Any]:
    """The names, means and spreads of a matrix's columns. A sparse one stays sparse."""
    X, width = X.astype(np.float64), X.shape[1]
    with np.errstate(all="ignore"):
        means = np.asarray(X.mean(axis=0)).ravel()
        usual = 0 if is_sparse(X) else np.median(X, axis=0)
        if is_sparse(X):
            squares = np.asarray(X.multiply(X).mean(axis=0)).ravel()
            spreads = np.sqrt(np.maximum(squares - means**2, 0))
        else:
            spreads = (X - X[0]).std(axis=0)  # so that a constant column's is exactly zero
    unnamed = ["x"] if width == 1 else [f"x{index}" for index in range(width)]
    return {
        "columns": list(names or unnamed),
        "column_means": means,
        "column_spreads": spreads,
        "column_varied": np.asarray((usual != X).mean(axis=0)).ravel(),
    }


def count_units(outputs: Array, kind: str) -> tuple[int, int]:
    """How many units are dead, and how many saturated, given a column of outputs for each."""
    if kind == "relu":
        return int((outputs <= 0).all(axis=0).sum()), 0
    swing = np.abs(2 * outputs - 1 if kind == "sigmoid" else outputs)
    is_flat = (swing > FLAT_OUTPUT).mean(axis=0) >= FLAT_SHARE
    return int((~outputs.any(axis=0) & ~is_flat).sum()), int(is_flat.sum())


def constant_loss(loss: Loss, targets: Array, weights: Array | None, outputs: int) -> float:
    """The loss of the best guess that ignores the inputs."""
    guess, total = loss.best_constant(targets, weights, outputs), 0.0
    size = SAMPLE_VALUES // 128 // outputs + 1
    for first in range(0, len(targets), size):
        block = targets[first : first + size]
        losses = loss.each(np.broadcast_to(guess, (len(block), outputs)), block)
        shares = 1.0 if weights is None else weights[first : first + size]
        total += float(np.sum(losses * shares, dtype=np.float64))
    return total / (len(targets) if weights is None else float(weights.sum(dtype=np.float64)))


def _separates(objective: "Supervised", params: Array) -> bool:
    predict = objective.network.predictor(objective.checked(params))
    chunks = objective.chunks()
    return all(_all_right(objective.loss, predict(X), y, weights) for X, y, weights in chunks)


def _all_right(loss: Loss, scores: Array, targets: Array, weights: Array | None) -> bool:
    """Whether every row that counts has a definite class, and gets it."""
    if loss.activation != "softmax":
        right = np.where(scores > 0, targets == 1, (scores < 0) & (targets == 0)).all(axis=1)
    else:
        is_top = scores == scores.max(axis=1, keepdims=True)
        wanted = targets if targets.shape[1] > 1 else targets == np.arange(scores.shape[1])
        right = (is_top == wanted).all(axis=1) & (not loss.settings.get("label_smoothing"))
    return bool((right if weights is None else right[weights > 0]).all())
