"""Choosing the rows to hold out."""

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError


def split_rows(
    count: int, share: float, seed: int, classes: Array | None = None
) -> tuple[Array, Array]:
    """Rows to train on and rows to hold out, each in order.

    With classes, each gives up the same share: at least one row, but never its last.
    """
    order = np.random.default_rng(seed).permutation(count)
    groups = [order]
    if classes is not None:
        order = order[np.argsort(classes[order], kind="stable")]
        groups = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
    is_held = np.zeros(count, bool)
    for group in groups:
        is_held[group[: min(max(round(share * len(group)), 1), len(group) - 1)]] = True
    if not is_held.any():
        raise InputError(
            f"There are too few rows ({count}) to hold any out. Give validation data instead."
        )
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)
