"""How sharply a loss bends with each row's score. A loss itself gives only its slope."""

import numpy as np

from downslope.engine.losses import MSE, Loss
from downslope.engine.native.memory import Array


def bend(loss: Loss, scores: Array, targets: Array) -> Array:
    """The loss's second derivative with respect to the score."""
    if not loss.smooth:
        return np.zeros_like(scores)
    near = np.ones_like(scores) if loss.activation == "exp" else abs(scores - targets)
    reach = 1e-5 * near + 1e-9 * abs(scores) + 1e-100
    ahead, behind = scores + reach, scores - reach
    rise = loss.formula(ahead, targets)[1] - loss.formula(behind, targets)[1]
    return rise / (ahead - behind)


def pull(loss: Loss, scores: Array, targets: Array) -> Array | float:
    """The curvature of a parabola that stands in for each row's loss, as in reweighted fits."""
    if type(loss) is MSE:
        return 2.0
    if loss.activation == "exp":
        return bend(loss, scores, targets)
    errors = abs(scores - targets)
    errors = np.maximum(errors, 0.1 * errors.mean(axis=-1, keepdims=True) + 1e-100)
    return abs(loss.formula(targets + errors, targets)[1]) / errors
