"""One pass over an array, at memory speed, to notice later changes, NaNs and infinities."""

import numpy as np

from downslope.engine.native.kernels import kernel
from downslope.engine.native.memory import Array, address
from downslope.engine.native.words import Ints, Longs


def scan(values: Array) -> tuple[int, bool]:
    """A checksum of contiguous 4- or 8-byte numbers, and whether, as floats, all are finite."""
    result, is_double = np.zeros(1, np.int64), values.itemsize == 8
    exponent = 0x7FF00000 if is_double else 0x7F800000
    scanner = kernel(_scan, np.dtype(np.float64))
    flawed = scanner(address(values), values.nbytes // 4, exponent, is_double, address(result))
    return int(result[0]), not flawed


def _scan(words: Ints, count: int, exponent: int, odd: int, result: Longs) -> float:
    """A double keeps its exponent in its `odd` word."""
    summed, flawed = np.uint64(0), False
    for i in range(count):
        word, place = np.uint32(words[i]), np.uint32(i)
        left = np.uint32(word + place * np.uint32(0x9E3779B1))
        right = np.uint32(word ^ (place * np.uint32(0x85EBCA6B)))
        summed += np.uint64(left) * np.uint64(right)
        flawed |= (word & exponent == exponent) & (place & odd == odd)
    result[0] = np.int64(summed)
    return flawed
