"""exp, log and their relatives on whole registers, to within a few units in the last place."""

import math
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import overload

from downslope.engine.native import words
from downslope.engine.native.lowering import constant
from downslope.engine.native.numba_types import LanesType, define
from downslope.engine.native.words import Lanes, expm1, maximum, minimum, where

# ln 2 in two parts. The first has so few digits that its multiples are exact in float32.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4
LOG2_E, ROOT_2 = 1 / math.log(2), math.sqrt(2)

_implement = partial(overload, jit_options={"forceinline": True}, strict=False)
_shifted_up, _shifted_down, _exp_series, _atanh_series, _exp_parts = (
    words.primitive() for _ in range(5)
)


def _shift(direction: Any, lanes: LanesType) -> Any:
    """Move the bits of each float by the length of its mantissa."""

    def emit(_: Any, builder: Any, value: Any) -> Any:
        bits = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.count)
        by = constant(bits, np.finfo(lanes.dtype.name).nmant)
        moved = direction(builder, builder.bitcast(value, bits), by)
        if direction is ir.IRBuilder.shl:
            return builder.bitcast(moved, value.type)
        return builder.sitofp(
            builder.trunc(moved, ir.VectorType(ir.IntType(32), bits.count)), value.type
        )

    return lanes, emit


def _series(term: Any, lengths: dict[int, int], lanes: LanesType) -> Any:
    """A power series, summed in pairs so that few operations wait on each other."""

    def emit(_: Any, builder: Any, power: Any) -> Any:
        add, times = (partial(f, flags=["contract"]) for f in (builder.fadd, builder.fmul))
        sums = [constant(power.type, term(k)) for k in range(lengths[lanes.dtype.bitwidth])]
        while len(sums) > 1:
            pairs = [add(a, times(b, power)) for a, b in zip(sums[::2], sums[1::2], strict=False)]
            sums, power = pairs + sums[2 * len(pairs) :], times(power, power)
        return sums[0]

    return lanes, emit


define(_shifted_up)(partial(_shift, ir.IRBuilder.shl))  # the low bits become the exponent
define(_shifted_down)(partial(_shift, ir.IRBuilder.lshr))  # the biased exponent, as a number
define(_exp_series)(partial(_series, lambda k: 1 / math.factorial(k + 1), {32: 7, 64: 13}))
define(_atanh_series)(partial(_series, lambda k: 2 / (2 * k + 1), {32: 5, 64: 11}))


def _format(lanes: LanesType) -> tuple[int, float]:
    """The exponent's bias, and a number whose addition leaves a biased integer in the low bits."""
    info = np.finfo(lanes.dtype.name)
    return info.maxexp - 1, 1.5 * 2.0**info.nmant + info.maxexp - 1


@_implement(_exp_parts)
def _(x: LanesType) -> Any:
    bias, rounder = _format(x)
    lowest, highest = -bias / LOG2_E, (bias + 1) / LOG2_E  # where the power is 0, and infinite

    def parts(x: Lanes) -> tuple[Lanes, Lanes]:
        """A power of two and a rest, with exp(x) = power * (1 + rest)."""
        x = minimum(maximum(x, lowest), highest)
        rounded = x * LOG2_E + rounder
        whole = rounded - rounder
        small = x - whole * LN2_HIGH - whole * LN2_LOW
        return _shifted_up(rounded), small * _exp_series(small)

    return parts


@_implement(words.exp)
def _(x: LanesType) -> Any:
    def exp(x: Lanes) -> Lanes:
        power, rest = _exp_parts(x)
        return power * (1 + rest)

    return exp


@_implement(words.expm1)
def _(x: LanesType) -> Any:
    def expm1(x: Lanes) -> Lanes:
        power, rest = _exp_parts(minimum(x, 80))  # only ever asked of negative numbers
        return power * rest + (power - 1)

    return expm1


@_implement(words.log1p)
def _(x: LanesType) -> Any:
    bias, rounder = _format(x)

    def log1p(x: Lanes) -> Lanes:
        exponent = _shifted_down((1 + x) * ROOT_2) - bias
        rest = where(exponent == 0, x, (1 + x) * _shifted_up(rounder - exponent) - 1)
        ratio = rest / (2 + rest)  # log(1 + rest) = 2 atanh(ratio)
        return exponent * math.log(2) + ratio * _atanh_series(ratio * ratio)

    return log1p


@_implement(words.tanh)
def _(x: LanesType) -> Any:
    def tanh(x: Lanes) -> Lanes:
        drop = expm1(-2 * abs(x))
        return where(x < 0, drop, -drop) / (2 + drop)

    return tanh


@_implement(words.sign)
def _(x: LanesType) -> Any:
    return lambda x: where(x > 0, 1, where(x < 0, -1, x))
