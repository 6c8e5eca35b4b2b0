"""Finding the components of a gradient that differ from how the loss really changes."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.errors import InputError

MOST_GROUPS = 256  # past this many components, they are tried in groups and wrong groups halved
MOST_NAMED = 5
STEPS = 10.0 ** -np.arange(1, 9)  # as shares of each parameter's size
Mistake = tuple[int, float, float]  # the component, its given slope and its measured one


def places_near(objective: Objective) -> Iterator[Array]:
    """The start, and a point beside it if the loss is defined there."""
    start = objective.start
    yield start
    shift = np.random.default_rng(0).uniform(0.05, 0.2, start.size) * _sizes(start)
    beside = objective.checked(start + shift)
    if np.isfinite(objective.value(beside)):
        yield beside


def mistakes(objective: Objective, point: Array) -> list[Mistake]:
    """The first few wrong components at a point."""
    check = _Check(objective, point)
    groups = np.array_split(np.arange(point.size), min(point.size, MOST_GROUPS))
    return list(islice((found for group in groups for found in check.within(group)), MOST_NAMED))


class _Check:
    def __init__(self, objective: Objective, point: Array) -> None:
        self.objective, self.point = objective, point
        self.loss, self.gradient = objective(point)
        if not np.isfinite(self.loss):
            raise InputError("The loss is not finite here. Check the gradient at another point.")
        spread = np.random.default_rng(0).uniform(0.5, 1, point.size)  # so that errors never cancel
        self.sizes = _sizes(point) * spread
        # The function may work in float32 whatever it is given, as JAX does. Its losses show that.
        losses = [self.loss, objective.value(point + 1e-3 * self.sizes)]
        with np.errstate(over="ignore"):
            is_single = all(float(np.float32(loss)) == loss for loss in losses)
        self.eps = float(np.finfo(np.float32 if is_single else point.dtype).eps)

    def within(self, group: Array) -> Iterator[Mistake]:
        measured = self._disagreement(group)
        if measured is not None and len(group) == 1:
            (index,) = group
            yield int(index), float(self.gradient[index]), measured / self.sizes[index]
        elif measured is not None:
            for half in np.array_split(group, 2):
                yield from self.within(half)

    def _disagreement(self, group: Array) -> float | None:
        """The slope as these components move together, if it is surely not the given one."""
        direction = np.zeros(self.point.size)
        direction[group] = self.sizes[group]
        given, last = float(self.gradient[group] @ direction[group]), np.inf
        best, least_doubt = 0.0, np.inf
        for step in STEPS[100 * self.eps < STEPS].tolist():
            ahead, behind = (
                self.objective.value(self.point + s * direction) for s in (step, -step)
            )
            slope, noise = (ahead - behind) / (2 * step), 4 * self.eps * abs(self.loss) / step
            if abs(slope - given) <= 1e-5 * abs(given):
                return None
            bend = abs(ahead + behind - 2 * self.loss) / (2 * step)  # at a kink, this stays large
            doubt = max(abs(slope - last) / 10, bend) + noise
            if doubt < least_doubt:
                best, least_doubt = slope, doubt
            last = slope
        is_fine = abs(best - given) <= 2 * least_doubt + 1e-4 * abs(given)
        return None if is_fine else best


def _sizes(point: Array) -> Array:
    return np.where(point == 0, 1.0, abs(point.astype(np.float64)))
