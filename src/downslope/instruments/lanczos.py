"""The two extreme eigenvalues of a symmetric matrix that is known only by its products."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from downslope.engine import progress
from downslope.engine.native.memory import Array
from downslope.engine.vectors import length

BASIS_BYTES = 2**27
BASIS_SIZES = (12, 96)  # fewest and most vectors that are held at once ...
WHOLE = 512  # ... unless the whole space is no larger than this
FEWEST_PRODUCTS = 8  # sooner, a lone extreme eigenvalue may not have shown itself
ROUNDING = 1e-14  # of the largest eigenvalue: nothing smaller can be told from zero


class Extremes(NamedTuple):
    values: Array  # the smallest and the largest
    vectors: Array  # a row for each
    errors: Array  # each value is at most this far from a true eigenvalue


def extremes(
    times: Callable[[Array], Array],
    size: int,
    wanted: tuple[float, float],
    most: int,
    seed: int = 0,
) -> Extremes:
    """Lanczos's method, until the two relative errors are as `wanted` or after `most` products.

    One walk gives both ends. When the basis is full, the best guesses at each end are kept and the
    rest dropped (a thick restart), so memory is bounded. A product that is not finite gives NaN.
    """
    room = size if size <= WHOLE else int(np.clip(BASIS_BYTES // (8 * size), *BASIS_SIZES))
    room = min(room, most)
    basis, small = np.empty((room, size)), np.zeros((room, room))
    fresh, held = np.random.default_rng(seed).standard_normal(size), 0
    for done in range(1, most + 1):
        basis[held] = fresh / length(fresh)
        fresh, held = np.array(times(basis[held]), np.float64), held + 1
        if not np.isfinite(fresh).all():
            return Extremes(np.full(2, np.nan), basis[[0, 0]], np.full(2, np.nan))
        small[held - 1, :held] = _orthogonalise(fresh, basis[:held])
        progress.report("curvature", done, most)
        rest = length(fresh)
        is_last = done == most or held == size or rest <= ROUNDING * np.abs(small).max()
        if not (is_last or held == room) and held % (1 + held // 24):
            continue  # the small problem has grown too dear to solve after each product
        values, mixes = np.linalg.eigh(small[:held, :held])
        errors, ends = rest * np.abs(mixes[-1, [0, -1]]), values[[0, -1]]
        allowed = np.multiply(wanted, np.abs(ends)) + ROUNDING * np.abs(ends).max()
        if is_last or (done >= FEWEST_PRODUCTS and (errors <= allowed).all()):
            break
        if held == room:
            kept = np.r_[: room // 4, room - room // 4 : room]
            held = len(kept)
            basis[:held], small[:held, :held] = mixes[:, kept].T @ basis, np.diag(values[kept])
    return Extremes(ends, mixes[:, [0, -1]].T @ basis[:held], errors)


def _orthogonalise(vector: Array, basis: Array) -> Array:
    """Take the basis out of the vector, and give how much of each row there was."""
    amounts = np.zeros(len(basis))
    for _ in range(2):  # the second pass removes the first one's rounding
        found = basis @ vector
        vector -= found @ basis
        amounts += found
    return amounts
