"""One step as kernels see it, and the kernel that applies an update rule.

A gradient kernel is `kernel(model, step) -> loss`. It fills in `step.gradient`, and the loop then
updates the parameters. Where `step.may_update` is set it may instead call `update` itself, piece
by piece while each piece is still in the cache, and say so with `step.updated`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from downslope.engine.native.memory import Struct
from downslope.engine.native.words import (
    Doubles,
    Ints,
    Lanes,
    Reals,
    call,
    compiled,
    load,
    smallest_normal,
    store,
    total,
    where,
    width,
    zeros,
)

LOOK_AHEAD = 32  # this many rows past a batch's end are valid, and are the ones that come next


class Step(Struct):
    params: Reals
    gradient: Reals
    size: int
    rows: Ints
    count: int
    number: int  # steps taken before this one
    seed: int
    rate: float
    update_kernel: int
    settings: Doubles  # the optimiser's
    apart: int  # from the parameters to the first memory, and from that to the second
    padded_size: int  # the size in whole registers; past the true size all is zero
    may_update: int
    updated: int
    squares: float  # the gradient's squared length, from a kernel that has updated
    shrink: float  # a factor that is still to be applied ...
    shrunk: int  # ... to this many leading parameters, so that a penalty need not touch them all


@compiled
def update(step: Step, gradient: Reals, start: int, count: int) -> float:
    """Update `count` parameters from `start` on. Gives the sum of their squared gradients."""
    return call(step.update_kernel, step, gradient, start, count)


@compiled
def sum_of_squares(values: Reals, count: int) -> float:
    squares = zeros(values)
    for i in range(0, count, width(squares)):
        lanes = load(squares, values + i, count - i)
        squares += lanes * lanes
    return total(squares)


@cache
def update_kernel(optimizer: Any) -> Callable[..., float]:
    rule, settings_type, kept = optimizer.rule, optimizer.compiled_self(), len(optimizer.memories)

    @compiled
    def update_lanes(
        settings: Any,
        weights: Reals,
        gradient: Reals,
        apart: int,
        count: int,
        rate: float,
        number: float,
    ) -> Lanes:
        zero = zeros(weights)
        slope = load(zero, gradient, count)
        first = load(zero, weights + apart, count) if kept > 0 else zero
        second = load(zero, weights + 2 * apart, count) if kept > 1 else zero
        weight, first, second = rule(
            settings, load(zero, weights, count), slope, first, second, rate, number
        )
        store(weights, weight, count)
        if kept > 0:
            store(weights + apart, _flushed(first), count)
        if kept > 1:
            store(weights + 2 * apart, _flushed(second), count)
        return slope * slope

    def update_range(step: Step, gradient: Reals, start: int, count: int) -> float:
        packed, rate, number, apart = step.settings, step.rate, step.number + 1.0, step.apart
        settings = settings_type(packed[0], packed[1], packed[2], packed[3])
        weights, squares = step.params + start, zeros(gradient)
        lanes = width(squares)
        whole = count & -lanes
        for i in range(0, whole, lanes):
            squares += update_lanes(settings, weights + i, gradient + i, apart, lanes, rate, number)
        if whole < count:
            weights, gradient, left = weights + whole, gradient + whole, count - whole
            squares += update_lanes(settings, weights, gradient, apart, left, rate, number)
        return total(squares)

    return update_range


@compiled
def _flushed(memory: Lanes) -> Lanes:
    """A fading memory goes to zero before it is denormal, which would slow every later step."""
    return where(abs(memory) < 1024 * smallest_normal(memory), 0, memory)
