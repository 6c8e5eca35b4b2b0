"""What Python hands to kernels: aligned arrays, and structs of numbers and pointers."""

import ctypes
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

LINE = 64  # bytes in a cache line, and in the widest vector register
SLACK = 4 * LINE  # kernels read whole registers, up to this far past an array's end


def aligned(size: int, dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line and have slack behind them."""
    dtype = np.dtype(dtype)
    raw = np.zeros(size * dtype.itemsize + LINE + SLACK, np.uint8)
    return np.ndarray(size, dtype, raw, -address(raw) % LINE)


def aligned_copy(values: Array, dtype: DTypeLike) -> Array:
    copy = aligned(values.size, dtype)
    copy[:] = values.reshape(-1)
    return copy


def whole_lines(size: int, dtype: np.dtype) -> int:
    """Round a count of numbers up to fill its last cache line."""
    return size + -size % (LINE // dtype.itemsize)


def address(array: Array) -> int:
    try:  # three times quicker than the general way, which small runs notice
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # read-only or empty
        return array.ctypes.data


def view(at: int, size: int, dtype: np.dtype) -> Array:
    """The array that a kernel's pointer stands for."""
    memory: Any = (ctypes.c_char * (size * dtype.itemsize)).from_address(at)
    return np.frombuffer(memory, dtype)


class Struct:
    """Fields of eight bytes, shared by Python and kernels and declared by annotation.

    A field is an int, a float, a pointer or another struct. From Python a pointer is set with an
    array, which the struct keeps alive.
    """

    fields: ClassVar[dict[str, Any]]
    _layout: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.__annotations__)
        for name in cls.fields:
            setattr(cls, name, property(attrgetter(f"raw.{name}")))
        layout = [(name, c_type(kind)) for name, kind in cls.fields.items()]
        cls._layout = type(cls.__name__, (ctypes.Structure,), {"_fields_": layout, "__slots__": ()})

    if TYPE_CHECKING:  # in a kernel, the struct that lies this many further on

        def __add__(self, count: int) -> Self: ...

    def __init__(self, **values: Any) -> None:
        self.raw = self._layout()
        self.address = ctypes.addressof(self.raw)
        self.held: dict[str, Any] = {}
        self.set(**values)

    def set(self, **values: Any) -> None:
        self.held.update(values)
        raw = self.raw
        for name, value in values.items():
            if type(value) is np.ndarray:
                value = address(value)
            setattr(raw, name, getattr(value, "address", value))


def c_type(annotation: Any) -> Any:
    """Floats travel as doubles; counts, flags and addresses as 64-bit integers."""
    return ctypes.c_double if annotation is float else ctypes.c_int64
