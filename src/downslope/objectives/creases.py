"""Descent along the creases that abs and max make, where L-BFGS stalls.

Its line search waits for the slope to flatten, which at a kink it never does. Full BFGS, with a
search that only asks the slope to rise, learns the crease and follows it.
"""

from collections.abc import Iterator

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective

MOST_PARAMETERS, MOST_STEPS, MOST_ROUNDS = 200, 2000, 8
Point = tuple[Array, float, Array]  # parameters, loss and gradient


@np.errstate(all="ignore")
def along_creases(objective: Objective, start: Array) -> list[Point]:
    """Ever lower points, to a minimum; none, if there is no end to them."""
    if start.size > MOST_PARAMETERS:
        return []
    path, rng, steps = [(start, *objective(start))], np.random.default_rng(0), 0
    for _ in range(MOST_ROUNDS):
        params, before, _ = path[-1]
        # Right on a crease, the gradient may point no way down. Beside it, it does.
        beside = params + 1e-9 * (abs(params) + (params == 0)) * rng.normal(size=start.size)
        for point in _round(objective, (beside, *objective(beside))):
            steps += 1
            if steps > MOST_STEPS or abs(point[0]).max() > 1e15 * max(abs(start).max(), 1):
                return []
            path += [point] if point[1] < path[-1][1] else []
        if before - path[-1][1] <= 1e-12 * max(abs(before), 1e-3 * (path[0][1] - before)):
            return path[1:]
    return []


def _round(objective: Objective, here: Point) -> Iterator[Point]:
    stretch, eye = objective.preconditioner(here[0]), np.eye(here[0].size)
    reach = 0.1 * (np.linalg.norm(here[0]) or 10.0) / np.linalg.norm(here[2])
    inverse = reach * eye if stretch is None else stretch @ stretch.T
    first = here[1]
    while there := _search(objective, here, -inverse @ here[2]):
        yield there
        move, turn = there[0] - here[0], there[2] - here[2]
        if not move @ turn > 0 or here[1] - there[1] <= 1e-16 * (first - there[1]):
            return
        mix = eye - np.outer(move, turn) / (move @ turn)
        inverse, here = mix @ inverse @ mix.T + np.outer(move, move) / (move @ turn), there


def _search(objective: Objective, here: Point, direction: Array) -> Point | None:
    """A lower point at which the slope has risen (the weak Wolfe conditions), or any lower one."""
    (params, loss, gradient), lower = here, None
    slope, short, length, long = gradient @ direction, 0.0, 1.0, np.inf
    for _ in range(60 if slope < 0 else 0):
        place = params + length * direction
        if (place == params).all():
            break
        value, slopes = objective(place)
        if not (value < loss + 1e-4 * length * slope and np.isfinite(slopes).all()):
            long = length
        elif slopes @ direction < 0.9 * slope:
            short, lower = length, (place, value, slopes)
        else:
            return place, value, slopes
        length = min(2 * length, (short + long) / 2)
    return lower
