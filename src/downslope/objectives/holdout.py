"""Choosing the rows to hold out."""

from collections.abc import Sequence

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError

_LOT = 2**14  # rows of a class whose fate is drawn at once


def split_rows(
    count: int, share: float, seed: int, classes: Array | None = None
) -> tuple[Array, Array]:
    """Rows to train on and rows to hold out, each in order.

    With classes, each gives up the same share: at least one row, but never its last.
    """
    classes = np.zeros(count, np.intp) if classes is None else classes
    is_held = Picker(np.bincount(classes).tolist(), share, seed).pick(classes)
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


class Picker:
    """Picks a share of each class from rows that come in order, however they are cut into chunks.

    >>> picker = Picker(sizes=[4, 2], share=0.5, seed=0)
    >>> picker.picked, picker.left
    ([2, 1], [2, 1])
    >>> int(picker.pick(np.array([0, 0, 1])).sum() + picker.pick(np.array([1, 0, 0])).sum())
    3
    """

    def __init__(self, sizes: Sequence[int], share: float, seed: int) -> None:
        self.picked = [min(max(round(share * size), 1), max(size - 1, 0)) for size in sizes]
        self.left = [size - picked for size, picked in zip(sizes, self.picked, strict=True)]
        if not any(self.picked):
            raise InputError(
                f"There are too few rows ({sum(sizes)}) to hold any out. "
                "Give validation data instead."
            )
        self._sizes, self._seed, self._seen = sizes, seed, [0] * len(sizes)

    def pick(self, classes: Array) -> Array:
        """For each of the next rows, given by its class number, whether it is picked."""
        is_picked, counts = np.empty(len(classes), bool), np.bincount(classes)
        order = np.argsort(classes.astype(np.min_scalar_type(len(counts))), kind="stable")
        for label, rows in enumerate(np.split(order, np.cumsum(counts)[:-1])):
            if len(rows):
                first, self._seen[label] = self._seen[label], self._seen[label] + len(rows)
                lots = range(first - first % _LOT, self._seen[label], _LOT)
                marks = np.concatenate([self._marks(label, start) for start in lots])
                is_picked[rows] = marks[first % _LOT :][: len(rows)]
        return is_picked

    def _marks(self, label: int, start: int) -> Array:
        size, picked = self._sizes[label], self.picked[label]
        end = min(start + _LOT, size)
        due = picked * end // size - picked * start // size
        return np.random.default_rng([self._seed, label, start]).permutation(end - start) < due
