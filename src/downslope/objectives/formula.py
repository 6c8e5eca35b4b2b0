"""An objective typed as text."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.native.kernels import Callback
from downslope.engine.native.memory import Array, address
from downslope.engine.objective import Objective, digest
from downslope.engine.record import State, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import CompiledStepper, Stepper
from downslope.errors import InputError, unknown
from downslope.objectives.creases import along_creases
from downslope.objectives.surfaces import SURFACES, Surface
from downslope.objectives.text.expression import calculus, parse
from downslope.objectives.text.parser import Scope

Start = Mapping[str, float] | Sequence[float] | Array | None
CELLS_AT_ONCE = 4096  # each part of a formula holds an array of this length while it is worked out
WORTH_COMPILING = 5000  # steps


class NamedParameters(Objective):
    """An objective whose parameters have names."""

    names: tuple[str, ...]

    def name_of(self, index: int) -> str:
        return self.names[index]

    def named(self, params: ArrayLike) -> dict[str, float]:
        """Each parameter's value, by name."""
        return dict(zip(self.names, self.checked(params).tolist(), strict=True))

    def checked(self, params: ArrayLike | Mapping[str, float]) -> Array:
        """Parameters as a flat vector. They may be given by name."""
        if isinstance(params, Mapping):
            return starting_point(self.names, params)
        return super().checked(params)


class Formula(NamedParameters):
    """A formula to minimise, as you would type it, or the name of a well-known surface.

    Parameters are in the order of `start`. Without one, a surface has its usual start; other
    variables are in alphabetical order and start at 1. Derivatives are exact. The text is never
    run as code, and where it is undefined or overflows its value is NaN or infinite.

    >>> valley = Formula("x² + 10y^2", start={"x": -4, "y": 1})
    >>> valley(valley.start)
    (26.0, array([-8., 20.]))
    >>> Formula("rosenbrock").start
    array([-1.2,  1. ])
    """

    def __init__(self, text: str, start: Start = None) -> None:
        self.surface = _surface(text, start)
        self.text = self.surface.text if self.surface else text
        if self.surface and (start is None or isinstance(start, Mapping)):
            start = _over(self.surface.start, start or {})
        if isinstance(start, Mapping):
            self.names = tuple(map(str, start))
            remedy = f"Give it a start, or use {', '.join(self.names[:20]) or 'numbers'} alone."
            used = parse(self.text, Scope(self.names, remedy)).variables
        else:
            self.names = used = parse(self.text, Scope()).variables
        if not used:
            raise InputError(f"{text!r} has no variable to minimise over. Try x^2 + y^2.")
        self.start = starting_point(self.names, start)
        self._calculus = calculus(self.text, self.names)
        if self.surface:
            ranges = dict(zip(self.surface.start, self.surface.view, strict=True))
            self.view = tuple(ranges[name] for name in self.names)

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        value, *slopes = self._calculus.value_and_slopes.at(self.checked(params).tolist())
        return value, np.array(slopes)

    def value(self, params: ArrayLike, rows: Array | None = None) -> float:
        return self._calculus.value.at(self.checked(params).tolist())[0]

    @property
    def lowest(self) -> float | None:
        return self.surface.lowest if self.surface else None

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return not self._calculus.is_faceted

    def stepper(self, settings: Settings, state: State, trace: Trace) -> Stepper:
        """The engine's loop, on machine code if the run is long, and otherwise on plain floats."""
        if settings.steps - state.step >= WORTH_COMPILING:
            places = np.zeros(2, np.int64)
            stepper = CompiledStepper(self, settings, state, trace, self._calculus.kernel, places)
            places[:] = address(state.params), address(stepper.step.held["gradient"])
            return stepper

        def gradient(_: int, __: int) -> float:
            outputs = evaluate(point())
            slopes[:] = outputs[1:]
            return outputs[0]

        evaluate, point = self._calculus.value_and_slopes.at, state.params.tolist
        stepper = CompiledStepper(self, settings, state, trace, Callback(gradient))
        slopes = stepper.step.held["gradient"]
        return stepper

    def shortcut(self, params: Array) -> list[tuple[Array, float, Array]]:
        return along_creases(self, params) if self._calculus.has_kinks else []

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        point, times = self.checked(params).tolist(), self._calculus.hessian_times.at
        return lambda vector: np.array(times(point + vector.tolist()))

    def plane(self, center: Array, across: Array, up: Array, xs: Array, ys: Array) -> Array:
        values, lines = np.empty((len(ys), len(xs))), max(CELLS_AT_ONCE // len(xs), 1)
        for j in range(0, len(ys), lines):
            heights = ys[j : j + lines, None]
            inputs = [c + xs * a + heights * u for c, a, u in zip(center, across, up, strict=True)]
            values[j : j + lines] = self._calculus.value.over(inputs)[0]
        return values

    def fingerprint(self) -> str:
        return digest(self.text, self.names)

    def to_json(self) -> dict[str, Any]:
        text = self.surface.name if self.surface else self.text
        return {"text": text, "names": list(self.names), "start": self.start.tolist()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["text"], dict(zip(stored["names"], stored["start"], strict=True)))

    def __repr__(self) -> str:
        return f"Formula({self.text!r}, start={self.named(self.start)})"


def starting_point(names: tuple[str, ...], start: Start) -> Array:
    """Checked values for these names. With none given, each is 1: at 0, many slopes vanish."""
    if start is None:
        return np.ones(len(names))
    given = list(start) if isinstance(start, Mapping) else None
    if isinstance(start, Mapping):
        start = [start[name] for name in names] if set(start) == set(names) else []
    values = checks.floats("start", start).ravel().tolist()
    if len(values) != len(names):
        wrong = f", not for {', '.join(map(str, given))}" if given else ""
        raise InputError(f"Give one number for each of {', '.join(names)}{wrong}.")
    pairs = zip(names, values, strict=True)
    return np.array([checks.number(f"The start of {name}", value) for name, value in pairs])


def _surface(text: object, start: Start) -> Surface | None:
    """The surface of that name. Mere words are no formula worth minimising, so they must be one."""
    if not isinstance(text, str) or (isinstance(start, Mapping) and text.strip() in start):
        return None
    name = re.sub(r"[\s-]", "_", text.strip().lower())
    if name not in SURFACES and re.fullmatch(r"[a-z]{4,}(_[a-z]{4,})*", name) and "-" not in text:
        raise unknown("surface", text[:50], SURFACES)
    return SURFACES.get(name)


def _over(usual: Mapping[str, float], given: Mapping[str, float]) -> dict[str, float]:
    """A surface's start, with what the user gave in its place."""
    for name in given.keys() - usual.keys():
        raise unknown("variable", name, usual)
    return dict(given) if len(given) == len(usual) else {**usual, **given}
