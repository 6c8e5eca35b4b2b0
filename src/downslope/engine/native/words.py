"""The vocabulary of compiled kernels.

Kernels are plain Python over pointers and `Lanes`, the numbers in one vector register. The
arithmetic words also work on NumPy arrays, so one formula serves both. The other words exist only
in compiled code, and `lowering` gives them their meaning. Nothing here imports Numba: a process
that finds its kernels in the cache never loads it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np

Lanes: TypeAlias = Any
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Mark a function that kernels may call. From Python it stays an ordinary function."""
    function.is_compiled = True  # type: ignore[attr-defined]
    return function


class Pointer:
    """An address of numbers, with indexing and arithmetic as in C."""

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Any: ...
        def __setitem__(self, index: int, value: Any) -> None: ...
        def __add__(self, count: int) -> Self: ...


class Reals(Pointer):
    """Numbers in the kernel's working precision."""


class Data(Pointer):
    """Numbers in the precision that the user's table has."""


class Doubles(Pointer):
    """64-bit floats."""


class Ints(Pointer):
    """32-bit integers."""


class Longs(Pointer):
    """64-bit integers."""


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Lanes]:
    """A word of our own for a NumPy function, so that Numba's idea of NumPy is left alone."""
    return lambda *values: function(*values)


def primitive() -> Callable[..., Any]:
    """A new word that only compiled code can say."""

    def word(*_: Any) -> Any:
        raise TypeError("This function exists only in compiled kernels.")

    return word


exp = _arithmetic(np.exp)
expm1 = _arithmetic(np.expm1)
log1p = _arithmetic(np.log1p)  # of numbers from 0 up
sqrt = _arithmetic(np.sqrt)
tanh = _arithmetic(np.tanh)
sign = _arithmetic(np.sign)
maximum = _arithmetic(np.maximum)  # a NaN in the first argument is kept
minimum = _arithmetic(np.minimum)
where = _arithmetic(np.where)

zeros = primitive()  # (pointer): one register of the pointer's type
doubled = primitive()  # (like): zeros, twice as many
width = primitive()  # (like): how many lanes
lane_numbers = primitive()  # (like): 0, 1, 2, ...
smallest_normal = primitive()  # (like): the least full-precision number of that type
uniform = primitive()  # (like, key): random numbers in [0, 1), lane i from key + i
load = primitive()  # (like, pointer[, count]): lanes past the count are zero
store = primitive()  # (pointer, lanes[, count]): lanes past the count are not written
total = primitive()  # (lanes): their sum
first = primitive()  # (lanes): lane 0
load_tile = primitive()  # (like, pointer, stride): a tile is a tuple of lanes, one for each row
store_tile = primitive()  # (pointer, stride, tile, count)
add_outer = primitive()  # (tile, pointer, stride, lanes): row i gains pointer[i * stride] * lanes
transpose = primitive()  # (source, stride, target, stride, rows, columns): of one square
prefetch = primitive()  # (pointer): start to bring that line into the cache
call = primitive()  # (address, *arguments): run another kernel
atomic_read = primitive()  # (pointer)
atomic_add = primitive()  # (pointer, amount): gives the old value
atomic_max = primitive()  # (pointer, value): gives the old value
