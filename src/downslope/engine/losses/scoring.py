"""The kernels that apply a loss to a batch.

Each takes scores, targets and weights, with a weight beside every target. It returns the weighted
sum of the losses, and writes `scale` times that sum's slope with respect to each score. Asked for
`each`, it writes the losses themselves in the slopes' place.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from downslope.engine.native.kernels import Callback
from downslope.engine.native.memory import Struct, view
from downslope.engine.native.words import (
    Doubles,
    Lanes,
    Reals,
    compiled,
    exp,
    first,
    lane_numbers,
    largest,
    load,
    log1p,
    maximum,
    store,
    total,
    where,
    width,
    zeros,
)


class Scorer(Struct):
    kernel: int
    settings: Doubles
    outputs: int  # scores in a row
    target_width: int  # targets in a row: as many, or one class number
    each: int


@cache
def pointwise_kernel(loss: Any) -> Callable[..., float]:
    """The kernel for a loss whose formula takes one score and one target."""
    formula, settings_type = loss.formula, loss.compiled_self()

    def pointwise(
        scorer: Scorer,
        scores: Reals,
        targets: Reals,
        weights: Reals,
        slopes: Reals,
        rows: int,
        scale: float,
    ) -> float:
        packed, count, zero = scorer.settings, rows * scorer.outputs, zeros(scores)
        settings = settings_type(packed[0], packed[1], packed[2], packed[3])
        if count == 1 and not scorer.each:  # a register cannot be loaded from a number just stored
            value, slope = formula(settings, zero + scores[0], zero + targets[0])
            counts = weights[0] > 0
            slopes[0] = first(weights[0] * scale * slope) if counts else 0
            return first(weights[0] * value) if counts else 0.0
        summed = zero
        for i in range(0, count, width(zero)):
            left = count - i
            weight = load(zero, weights + i, left)
            value, slope = formula(
                settings, load(zero, scores + i, left), load(zero, targets + i, left)
            )
            summed += where(weight > 0, weight * value, 0)  # a weightless row may have overflowed
            slope = where(weight > 0, weight * scale * slope, 0)
            store(slopes + i, value if scorer.each else slope, left)
        return total(summed)

    return pointwise


def python_kernel(
    formula: Callable[..., Any], dtype: np.dtype, outputs: int, each: bool
) -> Callback:
    """The same for a formula from outside the engine, which is run on NumPy arrays."""

    def pointwise(
        _: int, scores: int, targets: int, weights: int, slopes: int, rows: int, scale: float
    ) -> float:
        given, wanted, weight, result = (
            view(at, rows * outputs, dtype) for at in (scores, targets, weights, slopes)
        )
        with np.errstate(all="ignore"):
            value, slope = formula(given, wanted)
            result[:] = value if each else np.where(weight > 0, weight * scale * slope, 0)
            return float(np.sum(weight * value, where=weight > 0, dtype=np.float64))

    return Callback(pointwise)


def softmax_cross_entropy(
    scorer: Scorer,
    scores: Reals,
    targets: Reals,
    weights: Reals,
    slopes: Reals,
    rows: int,
    scale: float,
) -> float:
    """The loss is -sum(wanted * log(probability)), and its slope is probability - wanted."""
    classes, zero, smoothing = scorer.outputs, zeros(scores), scorer.settings[0]
    summed = 0.0
    for row in range(rows):
        given, target = scores + row * classes, targets + row * scorer.target_width
        weight = weights[row * scorer.target_width]
        top = zero - math.inf
        for i in range(0, classes, width(zero)):
            top = maximum(top, _scores(given, i, classes))
        peak, powers, shortfall = largest(top), zero, zero
        for i in range(0, classes, width(zero)):
            shifted = _scores(given, i, classes) - peak  # so that no power overflows
            wanted = _wanted(target, i, classes, scorer.target_width, smoothing)
            powers += exp(shifted)
            shortfall -= where(wanted > 0, wanted * shifted, 0)
        norm = total(powers)
        value = first(log1p(zero + norm - 1)) + total(shortfall)
        summed += weight * value if weight > 0 else 0.0
        if scorer.each:
            slopes[row] = value
            continue
        for i in range(0, classes, width(zero)):
            probability = exp(_scores(given, i, classes) - peak) * (1 / norm)
            slope = probability - _wanted(target, i, classes, scorer.target_width, smoothing)
            store(
                slopes + row * classes + i,
                weight * scale * slope if weight > 0 else zero,
                classes - i,
            )
    return summed


@compiled
def _scores(row: Reals, i: int, classes: int) -> Lanes:
    zero = zeros(row)
    return where(lane_numbers(zero) < classes - i, load(zero, row + i), -math.inf)


@compiled
def _wanted(target: Reals, i: int, classes: int, target_width: int, smoothing: float) -> Lanes:
    """The probabilities that are right for classes i onward."""
    zero = zeros(target)
    numbers = lane_numbers(zero) + i
    given = where(numbers == target[0], 1, zero) if target_width == 1 else load(zero, target + i)
    return where(numbers < classes, (1 - smoothing) * given + smoothing / classes, 0)
