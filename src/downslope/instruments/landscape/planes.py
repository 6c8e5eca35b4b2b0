"""Which line or plane a landscape shows, and how much of it."""

from typing import Any, NamedTuple

import numpy as np

from downslope.engine import checks, progress
from downslope.engine.driver import train
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.instruments.landscape.data import coordinates_of, length_of
from downslope.instruments.landscape.path import Trail, losses_at

MARGIN = 1.2  # the range, as a multiple of what it has to hold
WALL = 10  # a loss this many times the path's highest is not worth room of its own


class Frame(NamedTuple):
    kind: str
    labels: tuple[str, ...]
    origin: Array
    directions: Array  # a row for each axis
    middle: Array  # of each axis
    reach: Array  # from there to either end


def whole_space(objective: Objective, trail: Trail, has_view: bool) -> Frame:
    """One or two parameters are their own axes."""
    size, view = objective.start.size, getattr(objective, "view", None)
    if view or has_view:
        corners = np.transpose(view or [(0, 1)] * size)
        points = np.vstack([trail.points[: trail.held], trail.center])
        low, high = points.min(axis=0), points.max(axis=0)
        spare = (MARGIN - 1) / 2 * (high - low)
        low = np.where(low < corners[0], low - spare, corners[0])
        high = np.where(high > corners[1], high + spare, corners[1])
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
    else:
        middle = trail.center
        far = abs(np.vstack([trail.offsets, _bottom(objective, middle) - middle])).max(axis=0)
        is_still = far <= 1e-3 * np.maximum(abs(middle), 1e-6 * far.max())
        reach = np.where(is_still, np.where(abs(middle) > far, abs(middle), far.max() or 1), far)
    labels = tuple(objective.name_of(index) for index in range(size))
    kind = "surface" if size == 2 else "curve"
    margin = 1 if view else MARGIN
    return Frame(kind, labels, np.zeros(size), np.eye(size), middle, margin * reach)


def line(center: Array, end: Array) -> Frame:
    """From one solution at 0 to another at 1, and half as far again at each side."""
    if (center == end).all():
        raise InputError("Both ends of the line are the same point. Give another as `to`.")
    label = "from the first solution (0) to the second (1)"
    return Frame("line", (label,), center, (end - center)[None], np.array([0.5]), np.ones(1))


def random_plane(objective: Objective, trail: Trail, seed: int) -> Frame:
    """Each unit's part of a direction is as long as its weights (Li et al. 2018)."""
    center, filters = trail.center, objective.filters()
    draws = np.random.default_rng(seed).standard_normal((2, center.size))
    directions = None if filters is None else _filter_normalised(draws, center, filters)
    if directions is None or not _span_a_plane(directions):  # as when all weights are still 0
        directions = _square(draws) * (length_of(center) or 1.0)
    return _around(trail, "random", ("random direction 1", "random direction 2"), directions, 1.0)


def pca_plane(objective: Objective, trail: Trail, seed: int) -> Frame:
    """The plane through the centre that holds most of the path."""
    if not len(trail.points):
        raise InputError("directions='pca' follows a path. Give a run, or use 'random'.")
    offsets = trail.offsets / (abs(trail.offsets).max() or 1.0)
    strengths, mixes = np.linalg.eigh(offsets @ offsets.T)
    leading = [mixes[:, i] for i in np.argsort(-strengths)[:2] if strengths[i] > 1e-12]
    found = [np.copysign(1, -mix[0]) * mix @ offsets for mix in leading]  # so it starts on the left
    spare = np.random.default_rng(seed).standard_normal((2 - len(found), trail.center.size))
    labels = ("the path's main direction", "its second direction")
    has_moved = np.ptp(trail.losses[: trail.held]) > 1e-6 * abs(trail.losses[0])
    least = 0.0 if has_moved else length_of(trail.center) / 4
    frame = _around(trail, "pca", labels, _square(np.vstack([*found, spare])), least)
    return frame._replace(reach=_short_of_walls(objective, trail, frame))


def curvature_plane(objective: Objective, trail: Trail, seed: int) -> Frame:
    """Both axes have one scale, so that the picture shows how much sharper the first is."""
    from downslope.instruments.curvature import curvature

    shape = curvature(objective, at=trail.center, seed=seed)
    spare = np.random.default_rng(seed).standard_normal(trail.center.size)
    directions = np.vstack([shape.sharpest, shape.flattest])
    if not _span_a_plane(directions):  # equally curved everywhere, so any will do
        directions[1] = spare
    labels = ("sharpest direction", "flattest direction")
    frame = _around(trail, "curvature", labels, _square(directions))
    return frame._replace(reach=np.full(2, frame.reach.max()))


def given_plane(objective: Objective, trail: Trail, pair: Any) -> Frame:
    directions = checks.floats("directions", pair).astype(np.float64)
    if directions.shape != (2, objective.start.size) or not _span_a_plane(directions):
        raise InputError(
            f"directions must be a name, or two vectors of {objective.start.size} finite numbers "
            "that are not parallel."
        )
    return _around(trail, "given", ("direction 1", "direction 2"), directions, 1.0)


PLANES = {"random": random_plane, "pca": pca_plane, "curvature": curvature_plane}


def _around(
    trail: Trail, kind: str, labels: tuple[str, ...], directions: Array, least: float = 0.0
) -> Frame:
    """A frame around the centre that holds the path, and reaches at least so far."""
    far = MARGIN * abs(coordinates_of(trail.offsets, directions)).max(axis=0, initial=0)
    least = least or far.max() / 4 or length_of(trail.center) / 4 or 1.0
    return Frame(kind, labels, trail.center, directions, np.zeros(2), np.maximum(far, least))


def _short_of_walls(objective: Objective, trail: Trail, frame: Frame) -> Array:
    """The reach, less any room beside the path in which the loss is out of all proportion."""
    losses, reach = trail.losses[: trail.held], frame.reach.copy()
    ceiling = losses.max() + WALL * max(abs(losses.max()), np.ptp(losses))
    needed = MARGIN * abs(coordinates_of(trail.offsets, frame.directions)).max(axis=0)
    for axis, direction in enumerate(frame.directions):
        least = max(needed[axis], 1e-9 * reach[axis])
        while ceiling and reach[axis] > least:
            ends = frame.origin + np.outer([-reach[axis], reach[axis]], direction)
            if not (losses_at(objective, ends) > ceiling).any():
                break
            reach[axis] = max(reach[axis] / 3, least)
    return reach


def _bottom(objective: Objective, start: Array) -> Array:
    """The nearest minimum, if one is soon found: a picture that leaves it out says little."""
    if not np.isfinite(objective.value(start)):
        return start
    settings = Settings(LBFGS(), lr=1.0, steps=40, ceiling=np.inf)
    with progress.stage("choosing the range"):
        search = train(objective, settings, start=start)
    is_near = abs(search.params - start).max() < 1e6 * max(abs(start).max(), 1)
    return search.params if search.stop == "settled" and is_near else start


def _filter_normalised(draws: Array, center: Array, filters: Array) -> Array:
    groups = filters + 1  # 0 holds the biases and the like, which stay where they are
    unit = abs(center).max() or 1.0
    wanted = unit * np.sqrt(np.bincount(groups, (center / unit) ** 2))
    wanted[0] = 0
    drawn = [np.sqrt(np.bincount(groups, draw**2))[groups] for draw in draws]
    return draws / drawn * wanted[groups]


def _square(pair: Array) -> Array:
    """Two directions, made of unit length and at right angles."""
    first = pair[0] / np.linalg.norm(pair[0])
    second = pair[1] - (pair[1] @ first) * first
    return np.vstack([first, second / np.linalg.norm(second)])


def _span_a_plane(pair: Array) -> bool:
    first, second = (direction / length_of(direction) for direction in pair)
    return bool(abs(first @ second) < 1 - 1e-9)
