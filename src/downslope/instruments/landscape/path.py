"""The path that a landscape is to show, and the point that it is centred on."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from downslope.engine import checks, cores
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.record import Record
from downslope.errors import InputError

PLANE_POINTS = 40  # each costs two whole evaluations, where a cell of a plane costs far less
RUNAWAY = 100  # a loss this many times the start's has left the part that is worth drawing


@dataclass(frozen=True)
class Trail:
    points: Array  # a row each, in float64
    steps: Array
    losses: Array
    held: int  # how many of them, from the first, the range is to hold
    center: Array

    @classmethod
    def of(cls, objective: Objective, run: Any, at: Any) -> Self:
        """From a run, from a matrix with a point in each row, or from nothing."""
        points, steps, end = _read(objective, run)
        if points.shape[1] > 2 and len(points) > PLANE_POINTS:
            kept = _spread_out(points)
            points, steps = points[kept], steps[kept]
        points = points.astype(np.float64)
        losses = losses_at(objective, points)
        held = before_runaway(losses)
        if held < len(points):
            end = points[np.argmin(np.nan_to_num(losses[:held], nan=np.inf))]
        center = end if at is None else point_of(objective, at)
        return cls(points, steps, losses, held, center.astype(np.float64))

    @property
    def offsets(self) -> Array:
        """From the centre to each point that is held."""
        return self.points[: self.held] - self.center


def record_of(thing: Any) -> Record | None:
    record = getattr(thing, "record", thing)
    return record if isinstance(record, Record) else None


def point_of(objective: Objective, thing: Any) -> Array:
    """Parameters, or those that a run ended on."""
    record = record_of(thing)
    point = objective.checked(record.params if record else thing)
    if not np.isfinite(point).all():
        raise InputError("These parameters are not all finite, so no landscape passes them.")
    return point


def losses_at(objective: Objective, points: Array) -> Array:
    return np.array(cores.spread(objective.value, list(points), objective.concurrent), np.float64)


def _read(objective: Objective, run: Any) -> tuple[Array, Array, Array]:
    """The finite points of a path, their steps, and where it ends."""
    size, record = objective.start.size, record_of(run)
    if run is None:
        return np.empty((0, size)), np.empty(0, int), objective.start
    points = record.path if record else np.atleast_2d(checks.floats("run", run))
    if points.shape[1:] != (size,):
        raise InputError(
            f"This path has the shape {points.shape}, but the objective has {size} parameters. "
            "Give a run of this objective, or a matrix with its parameters in each row."
        )
    steps = record.path_steps if record else np.arange(len(points))
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        raise InputError("This path has no finite point. Leave it out, or give another.")
    points, steps = points[finite], steps[finite]
    return points, steps, record.params if record and finite.all() else points[-1]


def _spread_out(points: Array) -> Array:
    """Which points to keep: evenly in time and in distance, since most of the moving is early."""
    with np.errstate(all="ignore"):
        strides = [np.linalg.norm(b - a) for a, b in pairwise(points)]
        capped = np.minimum(np.nan_to_num(strides), strides[0] or np.median(strides))
    distance = np.cumsum([0, *capped], dtype=np.float64)
    progress = np.linspace(0, 1, len(points)) + distance / (distance[-1] or 1)
    return np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], PLANE_POINTS)))


def before_runaway(losses: Array) -> int:
    """All the points or, if the path ends far above its start, those before it took off."""
    if len(losses) < 2 or not np.isfinite(losses[0]):
        return len(losses)
    first = float(losses[0])
    wild = ~np.isfinite(losses) | (losses > first + RUNAWAY * (abs(first) or 1.0))
    return int(np.argmax(wild)) if wild[-1] else len(losses)
