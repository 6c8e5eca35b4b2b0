"""Weighted means and spreads of many columns, gathered a block of rows at a time."""

from typing import Any

import numpy as np


class Moments:
    """Each column's weight, mean, standard deviation and range, with gaps (NaN) left out.

    Nothing is squared before it is centred and brought near 1, so values from 1e-300 to 1e300 are
    safe, and so is a small spread on a huge offset.
    """

    def __init__(self, width: int) -> None:
        self.weight, self.mean, self.spread = np.zeros((3, width))
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.gaps = np.zeros(width, int)

    def add(self, block: np.ndarray, weights: np.ndarray) -> None:
        """Take in a float64 block that has a line for each column."""
        if len(block) < 16:  # NumPy is slow to reduce across short rows
            block = np.ascontiguousarray(block)
        low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        unit = _unit(low, high)
        near_one = block / unit[:, None]
        weight, total = np.full(len(block), weights.sum()), near_one @ weights
        gaps = np.isnan(near_one) if np.isnan(total).any() else None
        if gaps is not None:
            near_one[gaps] = 0
            weight, total = ~gaps @ weights, near_one @ weights
            self.gaps += gaps.sum(axis=1)
        mean = _ratio(total, weight)
        near_one -= mean[:, None]
        if gaps is not None:
            near_one[gaps] = 0
        missed = _ratio(near_one @ weights, weight)  # by rounding, in the first sum
        variance = _ratio(np.square(near_one, out=near_one) @ weights, weight) - missed**2
        self._merge(weight, (mean + missed) * unit, np.sqrt(np.abs(variance)) * unit, low, high)

    def add_sparse(self, matrix: Any, weights: np.ndarray) -> None:
        """Take in the rows of a CSR matrix, whose absent cells are zeros."""
        width = matrix.shape[1]
        at, values = matrix.indices, matrix.data.astype(float)
        each = np.repeat(weights, np.diff(matrix.indptr))
        has_zeros = np.bincount(at, minlength=width) < matrix.shape[0]
        zeros = has_zeros * np.abs(weights.sum() - np.bincount(at, each, width))
        known = ~np.isnan(values)
        self.gaps += np.bincount(at[~known], minlength=width)
        at, values, each = at[known], values[known], each[known]
        low, high = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
        np.minimum.at(low, at, values)
        np.maximum.at(high, at, values)
        unit = _unit(low, high)
        values /= unit[at]
        weight = zeros + np.bincount(at, each, width)
        mean = _ratio(np.bincount(at, each * values, width), weight)
        squares = np.bincount(at, each * (values - mean[at]) ** 2, width) + zeros * mean**2
        self._merge(weight, mean * unit, np.sqrt(_ratio(squares, weight)) * unit, low, high)

    def _merge(self, weight: Any, mean: Any, spread: Any, low: Any, high: Any) -> None:
        total = self.weight + weight
        old, new = _ratio(self.weight, total), _ratio(weight, total)
        within = np.hypot(np.sqrt(old) * self.spread, np.sqrt(new) * spread)
        half_step = mean / 2 - self.mean / 2
        self.spread = np.hypot(within, 2 * np.sqrt(old * new) * half_step)
        self.mean = self.mean + new * half_step + new * half_step
        self.weight = total
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)

    @property
    def varies(self) -> np.ndarray:
        """For each column, whether its values differ by more than rounding in the last digit."""
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        return (self.high / 2 - self.low / 2 > np.finfo(float).eps * size) & (self.spread > 0)

    def standard(self, kept: np.ndarray) -> np.ndarray:
        """The kept columns' means, above their divisors: the spread, or 1 if there is none."""
        return np.array([self.mean, np.where(self.varies, self.spread, 1.0)])[:, kept]

    def keep(self, kept: np.ndarray) -> None:
        """Forget the other columns."""
        vars(self).update({name: values[kept] for name, values in vars(self).items()})


def _unit(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A power of two near each column's largest value: dividing by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(np.fmax(np.abs(low), np.abs(high)))[1] - 1)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
