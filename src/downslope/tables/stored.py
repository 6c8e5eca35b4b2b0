"""Checks on saved JSON, which may be damaged or not ours at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables.meaning import KINDS, Meaning


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into one clear error."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The saved description of {what} is damaged ({error}). Fit the model again."
        ) from None


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def typed(value: Any, kind: Any) -> Any:
    """The value, which must be of this type."""
    require(isinstance(value, kind), f"unexpected {type(value).__name__}")
    return value


def list_of(values: Any, kind: Any) -> list:
    """The list, whose items must all be of this type."""
    return [typed(value, kind) for value in typed(values, list)]


def floats(values: Any, length: int) -> np.ndarray:
    """The list as an array, which must be of this length and finite."""
    array = np.array(list_of(values, int | float), float)
    require(len(array) == length and np.isfinite(array).all(), "wrong numbers")
    return array


def positions(values: Any, width: int) -> np.ndarray:
    """The list as an array of rising positions in a table of this width."""
    array = np.array(list_of(values, int), np.intp)
    require((np.diff(array, prepend=-1, append=width) > 0).all(), "wrong column positions")
    return array


def meaning_from(fields: Any) -> Meaning:
    meaning = Meaning(**fields)
    require(meaning.kind in KINDS and meaning.mark in (".", ","), "unknown kind of column")
    typed(meaning.unit, str)
    typed(meaning.day_first, bool | None)
    typed(meaning.keep_case, bool)
    return meaning
