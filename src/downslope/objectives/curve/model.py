"""The formula of a curve, apart from any data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.formula import CELLS_AT_ONCE, Start, starting_point
from downslope.objectives.text.expression import Calculus, calculus, parse
from downslope.objectives.text.parser import Scope


@dataclass(frozen=True)
class CurveModel:
    """Formula text, with its names sorted into the columns it reads and the parameters to fit.

    >>> model = CurveModel.read("y = a*exp(-b*time)", ["time", "site", "y"])
    >>> model.inputs, model.names, model.predict([2, 0], {"time": [0, 5]})
    (('time',), ('a', 'b'), array([2., 2.]))
    """

    text: str
    inputs: tuple[str, ...]
    names: tuple[str, ...]

    @classmethod
    def read(cls, text: str, columns: Iterable[object], start: Start = None) -> Self:
        """The parameters are the keys of `start` or, without any, the names that are no column."""
        headers = tuple(map(str, columns))
        listed = ", ".join(map(repr, headers[:20]))
        if isinstance(start, Mapping):
            names = tuple(map(str, start))
            remedy = f"Give it a start, or use one of the columns: {listed}."
            used = parse(text, Scope(names + headers, remedy)).variables
        else:
            used = parse(text, Scope(headers)).variables
            names = tuple(name for name in used if name not in headers)
            _require_no_slip(names, headers)
        if unused := [name for name in names if name not in used]:
            raise InputError(f"{unused[0]!r} has a start but is not in the formula. Leave it out.")
        if not names:
            raise InputError(
                "This formula has no parameter to fit. Name one, as in a*x, and give it a start "
                "if a column has the same name."
            )
        inputs = tuple(name for name in used if name not in names)
        if not inputs and headers and not isinstance(start, Mapping):
            raise InputError(f"This formula uses no column. The columns are: {listed}.")
        return cls(text, inputs, names)

    @property
    def subject(self) -> str | None:
        """The name left of "=", if there is one."""
        return parse(self.text, Scope(self.names + self.inputs, remedy="")).subject

    def calculus(self, outer: str = "u") -> Calculus:
        return calculus(self.text, self.names, self.inputs, outer)

    def predict(self, params: Start, columns: Any) -> Array:
        """The formula on each row of these columns. Where it is undefined, NaN."""
        values, found = starting_point(self.names, params), self.select(columns)
        rows = len(next(iter(found.values()))) if found else _count_rows(columns)
        predictions, formula = np.empty(rows), self.calculus().value
        for block in blocks(rows):
            inputs = [column[block] for column in found.values()]
            predictions[block] = formula.over([*values, *inputs])[0]
        return predictions

    def select(self, columns: Any) -> dict[str, Array]:
        """The columns that the formula reads, as float64 vectors of one length."""
        by_name = {str(header): header for header in headers_of(columns)}
        if missing := [name for name in self.inputs if name not in by_name]:
            raise InputError(f"The formula needs the column {missing[0]!r}, which is not here.")
        found = {name: vector(f"Column {name!r}", columns[by_name[name]]) for name in self.inputs}
        if len({len(column) for column in found.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(column)}" for name, column in found.items())
            raise InputError(f"The columns differ in length: {lengths}. Give a value for each row.")
        return found

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "inputs": list(self.inputs), "names": list(self.names)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls.read(stored["text"], stored["inputs"], dict.fromkeys(stored["names"], 1.0))


def headers_of(columns: Any) -> list[Any]:
    """The column names of a dict or a data frame."""
    if isinstance(columns, Mapping) or hasattr(columns, "columns"):
        return list(getattr(columns, "columns", columns))
    raise InputError(
        f"A curve reads columns by name, which a {type(columns).__name__} does not have. "
        "Give a dict such as {'x': x}, or a data frame."
    )


def vector(name: str, values: ArrayLike) -> Array:
    """One float64 for each row. A one-column matrix will do."""
    array = checks.floats(name, values)
    if array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} has the shape {array.shape}. Give one number for each row.")
    return array.astype(np.float64, copy=False).reshape(-1)


def blocks(rows: int) -> Iterator[slice]:
    return (slice(begin, begin + CELLS_AT_ONCE) for begin in range(0, rows, CELLS_AT_ONCE))


def _count_rows(columns: Any) -> int:
    return next((len(columns[header]) for header in headers_of(columns)), 1)


def _require_no_slip(names: Iterable[str], headers: tuple[str, ...]) -> None:
    """With no `start` to go by, a mistyped column would quietly become a parameter."""
    by_case = {header.casefold(): header for header in headers}
    for name in names:
        product = f"{name[0]}*{name[1:]}" if name[1:] in headers else None
        if meant := by_case.get(name.casefold(), product):
            raise InputError(
                f"{name!r} is not a column. Did you mean {meant!r}? If it is a parameter, give "
                "each parameter a start."
            )
