"""Damped Gauss-Newton steps (Levenberg-Marquardt), which suit a curve better than slopes alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from downslope.engine.native.memory import Array

BOLD, CAUTIOUS, LEAST_DAMPING = 1e-3, 1e3, 1e-14
_FADING = 0.9  # a parameter that loses its effect stays damped awhile, or it would fly off


class Point(NamedTuple):
    """Parameters and the loss around them. Each field may have a leading axis, for many points."""

    params: Array
    loss: Array
    gradient: Array
    normal: Array  # the Gauss-Newton matrix, which unlike the Hessian is never indefinite

    @property
    def sizes(self) -> Array:
        """How strongly each parameter acts."""
        return np.sqrt(self.normal.diagonal(0, -2, -1))

    def step(self, sizes: Array, damping: Array | float) -> Array:
        sizes = sizes + 1e-150
        matrix = self.normal / sizes[..., None] / sizes[..., None, :]
        matrix += np.multiply.outer(damping, np.eye(sizes.shape[-1]))
        return np.linalg.solve(matrix, (self.gradient / -sizes)[..., None])[..., 0] / sizes


Measure = Callable[[Array], Point]


def walk(measure: Measure, start: Array, most_trials: int) -> list[Point]:
    """The points from the start to a clear minimum; none, if they do not reach one."""
    first = measure(start)
    return _walk(measure, first, BOLD, most_trials) or _walk(measure, first, CAUTIOUS, most_trials)


def _walk(measure: Measure, first: Point, damping: float, most_trials: int) -> list[Point]:
    path, sizes = [first], first.sizes
    for _ in range(most_trials):
        here = path[-1]
        step = here.step(sizes, damping)
        promise = -(here.gradient @ step) - step @ here.normal @ step / 2
        if not promise > 1e-15 * abs(here.loss) or (here.params + step == here.params).all():
            return path if _has_landed(here) else []
        trial = measure(here.params + step)
        if trial.loss < here.loss and np.isfinite(trial.normal).all():
            is_as_promised = here.loss - trial.loss > promise / 2
            damping = max(damping / (10 if is_as_promised else 1), LEAST_DAMPING)
            sizes = np.maximum(trial.sizes, _FADING * sizes)
            path.append(trial)
        else:
            damping *= 4
    return []


def walk_together(measure: Measure, starts: Array, trials: int) -> Point:
    """Where each of many starts has got to, after so many trials."""
    here, damping = measure(starts), np.full(len(starts), BOLD)
    sizes = here.sizes
    for _ in range(trials):
        trial = measure(here.params + here.step(sizes, damping))
        is_better = (trial.loss < here.loss) & np.isfinite(trial.normal).all(axis=(1, 2))
        for old, new in zip(here, trial, strict=True):
            old[is_better] = new[is_better]
        damping = np.where(is_better, np.maximum(damping / 10, LEAST_DAMPING), damping * 10)
        sizes = np.maximum(here.sizes, _FADING * sizes)
    return here


def _has_landed(point: Point) -> bool:
    """Whether the data decide every parameter, and an undamped step would change nothing."""
    sizes = point.sizes
    if not (np.isfinite(point.normal).all() and sizes.all()):
        return False
    step = point.step(sizes, LEAST_DAMPING)
    is_still = abs(step * sizes).max() <= 1e-10 * abs(point.params * sizes).max()
    is_level = -(point.gradient @ step) <= 1e-12 * abs(point.loss)
    weakest = np.linalg.eigvalsh(point.normal / sizes / sizes[:, None])[0]
    return bool((is_still or is_level) and weakest > 1e-12)
