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
from downslope.engine.native.memory import Array, Struct, aligned, view
from downslope.engine.native.words import (
    Doubles,
    Lanes,
    Reals,
    compiled,
    exp,
    first,
    lane_numbers,
    load,
    log1p,
    maximum,
    store,
    total,
    transpose,
    where,
    width,
    zeros,
)

GROUP = 16  # rows: the most that a register has lanes for


class Scorer(Struct):
    kernel: int
    settings: Doubles
    outputs: int  # scores in a row
    target_width: int  # targets in a row: as many, or one class number
    each: int


def buffer(rows: int, outputs: int, dtype: np.dtype) -> Array:
    """Zeros for any of a kernel's arrays, with the room that it may use past the last row."""
    return aligned((rows + GROUP) * outputs + GROUP * GROUP, dtype)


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
    """The loss is -sum(wanted * log(probability)), and its slope is probability - wanted.

    Each row gets a lane, so that sums over the classes are plain additions. The scores and the
    slopes serve as room for that, so both must extend to a whole group of rows.
    """
    classes, zero = scorer.outputs, zeros(scores)
    summed, lanes = zero, width(zero)
    for row in range(0, rows, lanes):
        count, at = min(lanes, rows - row), row * scorer.target_width
        ours, room, weight = scores + row * classes, slopes + row * classes, zero
        for i in range(count):
            weight = where(lane_numbers(zero) == i, weights[at + i * scorer.target_width], weight)
        _by_class(ours, room, classes)
        peak = zero - math.inf
        for k in range(classes):
            peak = maximum(peak, load(zero, room + k * lanes))
        for k in range(classes):  # shifted, so that no power overflows
            shifted = load(zero, room + k * lanes) - peak
            store(ours + k * lanes, where(lane_numbers(zero) < count, shifted, 0))
        if scorer.target_width > 1:
            _by_class(targets + at, room, classes)
        norm = value = zero
        for k in range(classes):
            shifted, wanted = load(zero, ours + k * lanes), _wanted(scorer, targets + at, room, k)
            value -= where(wanted > 0, wanted * shifted, 0)
            power = exp(shifted)
            norm += power
            store(ours + k * lanes, power)
        value += log1p(norm - 1)
        summed += where(weight > 0, weight * value, 0)
        if scorer.each:
            store(slopes + row, value, count)
            continue
        share = 1 / norm
        for k in range(classes):
            slope = share * load(zero, ours + k * lanes) - _wanted(scorer, targets + at, room, k)
            store(ours + k * lanes, where(weight > 0, weight * scale * slope, 0))
        for k in range(0, classes, lanes):
            transpose(ours + k * lanes, lanes, room + k, classes, count, classes - k)
    return total(summed)


@compiled
def _by_class(by_row: Reals, target: Reals, classes: int) -> None:
    lanes = width(zeros(target))
    for k in range(0, classes, lanes):
        transpose(by_row + k, classes, target + k * lanes, lanes, classes - k, lanes)


@compiled
def _wanted(scorer: Scorer, labels: Reals, probabilities: Reals, k: int) -> Lanes:
    """The right probability of class k, for each row."""
    zero, smoothing = zeros(labels), scorer.settings[0]
    if scorer.target_width == 1:
        given = where(load(zero, labels) == k, 1, zero)
    else:
        given = load(zero, probabilities + k * width(zero))
    return (1 - smoothing) * given + smoothing / scorer.outputs
