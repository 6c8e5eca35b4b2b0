"""Checks of users' numbers, with errors that name the thing and the way out."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError, unknown

T = TypeVar("T")


def number(
    name: str,
    value: Any,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
    most: float = math.inf,
) -> float:
    """A finite float within the bounds."""
    is_real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if is_real and above < value < below and least <= value <= most:
        return float(value)
    bounds = {"above": above, "at least": least, "below": below, "at most": most}
    wanted = " and".join(f" {words} {at:g}" for words, at in bounds.items() if math.isfinite(at))
    raise InputError(f"{name} must be a finite number{wanted}, not {value!r}.")


def whole(name: str, value: Any, least: int = 1) -> int:
    """An integer, from `least` up. A float such as 1e4 will do."""
    is_whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    if (is_whole or (isinstance(value, Integral) and not isinstance(value, bool))) and (
        least <= int(value) < 2**63
    ):
        return int(value)
    raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")


def named(kind: str, value: Any, known: Mapping[str, type[T]], base: type[T]) -> T:
    """An object of this kind: the one given, or the one named, with its default settings."""
    if isinstance(value, base):
        return value
    if isinstance(value, type) and issubclass(value, base):
        return value()
    name = str(value).strip().lower().replace("-", "_")
    if name not in known:
        raise unknown(kind, value, known)
    return known[name]()


def floats(name: str, values: Any) -> Array:
    """An array of float32 if it is that already, and of float64 otherwise."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it has the type {array.dtype}")
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers only, but {error}.") from None


def require(name: str, values: Array, fine: Array, remedy: str) -> None:
    """Name the first value that is not fine, by row and column."""
    if not fine.all():
        place = np.unravel_index(np.argmin(fine), fine.shape)
        column = f", column {place[1]}" if values.ndim > 1 and values.shape[1] > 1 else ""
        raise bad_value(name, values[place], f"row {place[0]}{column}", remedy)


def require_finite(name: str, values: Array) -> None:
    require(name, values, np.isfinite(values), FILL_OR_DROP)


FILL_OR_DROP = "Fill it in or drop the row."


def bad_value(name: str, value: float, place: str, remedy: str) -> InputError:
    shown = "NaN" if math.isnan(value) else "infinity" if math.isinf(value) else f"{value:g}"
    return InputError(f"{name} has {shown} at {place} (counting from 0). {remedy}")
