"""Two classes of points in a square, which no straight line divides."""

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import unknown

ROWS = 200


def pattern(name: str) -> tuple[Array, Array]:
    """Points with two coordinates each, and their classes.

    >>> X, y = pattern("moons")
    >>> X.shape, int(y.sum())
    ((200, 2), 100)
    """
    if name not in PATTERNS:
        raise unknown("pattern", name, PATTERNS)
    rng = np.random.default_rng(0)
    labels = np.arange(ROWS) % 2
    places = PATTERNS[name](2.0 * labels - 1, rng.uniform(0, 1, ROWS), rng)
    return np.column_stack([places.real, places.imag]), labels


def _scatter(rng: np.random.Generator, spread: float) -> Array:
    return rng.normal(0, spread, ROWS) + 1j * rng.normal(0, spread, ROWS)


# Each takes a row's side (-1 or 1) and how far along its shape it lies; places are complex numbers.
def _moons(side: Array, along: Array, rng: np.random.Generator) -> Array:
    return 1.2 * side * (np.exp(1j * np.pi * along) - (0.5 + 0.25j)) + _scatter(rng, 0.13)


def _circles(side: Array, along: Array, rng: np.random.Generator) -> Array:
    return (1.15 + 0.5 * side) * np.exp(2j * np.pi * along) + _scatter(rng, 0.14)


def _spiral(side: Array, along: Array, rng: np.random.Generator) -> Array:
    reach = np.sqrt(0.02 + along)
    return 1.9 * side * reach * np.exp(2.7j * np.pi * reach) + _scatter(rng, 0.06)


def _xor(side: Array, along: Array, rng: np.random.Generator) -> Array:
    across, up = rng.uniform(0.12, 1.9, (2, ROWS))
    return np.sign(along - 0.5) * (across + 1j * side * up)


PATTERNS = {"moons": _moons, "circles": _circles, "spiral": _spiral, "xor": _xor}
