"""Passes over many rows: cut into parts that are spread over the cores and let Ctrl-C in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from downslope.engine import checks, cores
from downslope.engine.native.memory import Array, address, aligned, aligned_copy
from downslope.errors import InputError
from downslope.objectives.supervised.kernels.job import GRADIENT, SCORES
from downslope.objectives.supervised.matrices import as_matrix, filled, is_sparse, pointers
from downslope.objectives.supervised.network import Network
from downslope.objectives.supervised.workspace import Workspace

LONGEST_PART = 2**16
_IN_ORDER = aligned_copy(np.arange(LONGEST_PART), np.int32)
_WAVE = 16  # parts whose gradients are held at once


def row_seconds(network: Network, X: Any) -> float:
    """A rough cost of one row's gradient. It decides how work is cut, so it is never timed."""
    first, later = filled(X) * network.sizes[1], network.size - network.offsets[1]
    reading = filled(X) * (2 if is_sparse(X) else 0.15)
    return 1e-9 * (10 + reading + 0.02 * first + 0.03 * later + 2 * network.sizes[-1])


class Passes:
    """Runs a model's kernel on rows of a table, from any number of threads."""

    def __init__(self, new_workspace: Callable[[], Workspace]) -> None:
        self.new_workspace = new_workspace
        self.idle: list[Workspace] = []

    def borrow(self) -> Workspace:
        """A workspace of one's own, to be put back in `idle`."""
        try:
            return self.idle.pop()
        except IndexError:
            return self.new_workspace()

    def run(
        self,
        params: Array,
        rows: Array | int,
        seconds: float,
        goal: int,
        job: dict[str, Any],
        step: dict[str, Any] | None = None,
        out: Array | None = None,
    ) -> tuple[float, Array]:
        """The loss and gradient on some row numbers, or on a count of rows. Both arrays need slack.

        `job` and `step` are fields for those structs; `seconds` is the cost of a row.
        """
        count = rows if isinstance(rows, int) else len(rows)
        size = int(min(max(count * seconds / _WAVE, 1e-3), 1e-2) / seconds)
        size = min(max(size // 256, 1) * 256, LONGEST_PART)

        def part(first: int) -> tuple[float, Array]:
            space = self.borrow()
            gradient = aligned(params.size, params.dtype) if goal == GRADIENT else params
            space.step.set(
                params=params, gradient=gradient, count=min(size, count - first), **step or {}
            )
            space.job.set(**job)
            fields, in_order = space.job.raw, isinstance(rows, int)
            space.step.raw.rows = address(_IN_ORDER if isinstance(rows, int) else rows[first:])
            fields.first_row, fields.first_place = first if in_order else 0, first
            fields.goal, fields.batch_size = goal, count
            if first:
                fields.l2 = 0  # the first part carries the penalty
            if out is not None:
                fields.out = address(out[first:])
            loss = space.kernel(space.model.address, space.step.address)
            for name in job:  # an idle workspace must not keep someone's table alive
                del space.job.held[name]
            self.idle.append(space)
            return loss, gradient

        if count <= size:
            return part(0)
        total, summed = 0.0, np.zeros(params.size if goal == GRADIENT else 0)
        for wave in range(0, count, _WAVE * size):
            for loss, gradient in cores.spread(
                part, range(wave, min(wave + _WAVE * size, count), size)
            ):
                total += loss
                with np.errstate(all="ignore"):
                    summed += gradient[: summed.size]
        with np.errstate(over="ignore"):
            return total, summed.astype(params.dtype)


class Predictor:
    """A model with its weights: a function from a matrix to raw scores."""

    def __init__(self, network: Network, params: Array) -> None:
        params = checks.floats("params", params)
        if params.shape != (network.size,):
            raise InputError(f"params has the shape {params.shape}. This model has {network.size}.")
        self.network, self.params = network, aligned_copy(params, params.dtype)
        self._passes: dict[tuple[np.dtype, bool], Passes] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.network, self.params)

    def __call__(self, X: Any) -> Array:
        X, network, real = as_matrix(X), self.network, self.params.dtype
        if X.shape[1] != network.sizes[0]:
            raise InputError(f"X has {X.shape[1]} columns. This model takes {network.sizes[0]}.")
        kind = X.dtype, is_sparse(X)
        if kind not in self._passes:
            self._passes[kind] = Passes(lambda: Workspace(network, real, *kind))
        scores = np.empty((X.shape[0], network.sizes[-1]), real)
        if len(scores):
            self._passes[kind].run(
                self.params, len(scores), row_seconds(network, X), SCORES, pointers(X), out=scores
            )
        return scores
