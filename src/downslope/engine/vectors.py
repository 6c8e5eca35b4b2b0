"""Arithmetic on whole vectors that holds at any scale."""

import numpy as np

from downslope.engine.native.memory import Array


def length(vector: Array) -> float:
    """The Euclidean length, also where the squares would overflow or vanish."""
    longest = float(np.abs(vector).max(initial=0))
    if not 0 < longest < np.inf:
        return longest
    return longest * float(np.linalg.norm(vector / longest))
