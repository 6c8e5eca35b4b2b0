"""`landscape`: the loss around a point or a path."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.errors import InputError, unknown
from downslope.instruments.landscape import planes
from downslope.instruments.landscape.data import Landscape, coordinates_of
from downslope.instruments.landscape.path import (
    Trail,
    before_runaway,
    losses_at,
    point_of,
    record_of,
)

MAX_SIZE = 2001


@np.errstate(all="ignore")
def landscape(
    objective: Objective,
    run: Any = None,
    *,
    size: int = 41,
    directions: str | ArrayLike | None = None,
    seed: int = 0,
    at: Any = None,
    to: Any = None,
    view: ArrayLike | None = None,
    client: Any = None,
) -> Landscape:
    """The loss on a grid around where a run ended, or `at`, or the objective's start.

    One or two parameters give the true curve or surface. More give a plane, along `directions`:

    - "pca", the default with a run: the plane that holds most of its path.
    - "random", the default without: each unit's part is as long as its weights (Li et al. 2018).
    - "curvature": the sharpest and the flattest direction.
    - two vectors of your own.

    `to`, a run or parameters, gives the line from here to there instead. The range holds the path,
    unless `view` gives the ends of each axis. A matrix of points will do in the place of `run`.
    Unlike most tools, this keeps the path's true losses apart from the heights beneath it.
    Given a Dask `client`, its workers compute the cells.

    >>> import downslope as ds
    >>> path = [[4, 0, 0], [0, 2, 0], [0, 0, 1], [0, 0, 0]]
    >>> plane = landscape(ds.Formula("a^2 + b^2 + c^2"), path)
    >>> plane.path_losses, plane.plane_losses, round(plane.share, 3)
    (array([16.,  4.,  1.,  0.]), array([16.,  4.,  0.,  0.]), 0.952)
    """
    size, seed = checks.whole("size", size, least=2), checks.whole("seed", seed, least=0)
    if size > MAX_SIZE:
        raise InputError(f"size is {size}, and the limit is {MAX_SIZE}. Ask for fewer cells.")
    objective = _as_trained(objective, run if at is None else at)
    if to is not None:  # a line joins two ends, and shows no path
        run, at = None, run if at is None else at
    trail = Trail.of(objective, run, at)
    frame = _frame(objective, trail, directions, seed, to, view is not None)
    dtype = objective.start.dtype
    origin, axes = frame.origin.astype(dtype), frame.directions.astype(dtype)
    xs, *rest = _ticks(frame, size, view)
    ys = rest[0] if rest else None
    measure = cells if client is None else partial(_cells_on, client)
    values = measure(objective, origin, axes, xs, np.zeros(1) if ys is None else ys)
    values[~np.isfinite(values)] = np.nan
    return Landscape(
        frame.kind,
        frame.labels,
        xs,
        ys,
        values[0] if ys is None else values,
        origin,
        axes,
        **_projected(objective, trail, frame),
    )


def cells(objective: Objective, origin: Array, axes: Array, xs: Array, ys: Array) -> Array:
    """The grid's losses. No value depends on which other rows of cells are asked for with it."""
    up = axes[1] if len(axes) > 1 else np.zeros_like(origin)
    with np.errstate(all="ignore"):
        return objective.plane(origin, axes[0], up, xs, ys)


def _cells_on(
    client: Any, objective: Objective, origin: Array, axes: Array, xs: Array, ys: Array
) -> Array:
    """The same from a cluster's workers: by rows of the grid or, for a line, by stretches of it."""
    from downslope.engine.cluster import Cluster
    from downslope.objectives.partitions.sending import send

    cluster, is_line = Cluster(client), len(ys) == 1
    kept, ticks = send(cluster, objective), xs if is_line else ys
    tasks = 3 * len(cluster.places)  # several each, so that a slow or lost worker holds up little
    pieces = np.array_split(ticks, min(tasks, len(ticks)))
    grids = [(piece, ys) if is_line else (xs, piece) for piece in pieces]
    works = [partial(cells, origin=origin, axes=axes, xs=x, ys=y) for x, y in grids]
    return np.concatenate(cluster.spread("landscape", works, kept), axis=int(is_line))


def _as_trained(objective: Objective, run: Any) -> Objective:
    """The objective with the buffers that a run ended on, unless it ran away with them."""
    if not isinstance(objective, Objective):
        raise InputError(
            f"landscape needs an objective first, not a {type(objective).__name__}. "
            "For a run, write landscape(run.objective, run)."
        )
    record = record_of(run)
    if record and record.state.buffers.shape == objective.start_buffers.shape != (0,):
        trained = objective.with_buffers(record.trained.start_buffers)
        ends = np.array([objective.value(record.start), trained.value(record.params)])
        is_sound = record.stop != "blew_up" and np.isfinite(trained.start_buffers).all()
        return trained if is_sound and before_runaway(ends) == 2 else objective
    return objective


def _frame(
    objective: Objective, trail: Trail, directions: Any, seed: int, to: Any, has_view: bool
) -> planes.Frame:
    if directions is None:
        directions = "pca" if len(trail.points) > 1 else "random"
    if isinstance(directions, str) and directions not in planes.PLANES:
        raise unknown("directions", directions, planes.PLANES)
    if to is not None:
        return planes.line(trail.center, point_of(objective, to))
    if not isinstance(directions, str):
        return planes.given_plane(objective, trail, directions)
    if objective.start.size <= 2:
        return planes.whole_space(objective, trail, has_view)
    return planes.PLANES[directions](objective, trail, seed)


def _ticks(frame: planes.Frame, size: int, view: ArrayLike | None) -> Array:
    """Where the cells lie on each axis. With an odd size, one is exactly in the middle."""
    if view is None:
        shares = (2 * np.arange(size) - (size - 1)) / (size - 1)
        return np.nan_to_num(frame.middle[:, None] + np.nan_to_num(frame.reach)[:, None] * shares)
    ends = np.atleast_2d(checks.floats("view", view).astype(np.float64))
    axes = len(frame.labels)
    if ends.shape != (axes, 2) or not (np.isfinite(ends).all() and (ends[:, 0] < ends[:, 1]).all()):
        example = "((-1, 1), (0, 5))" if axes == 2 else "(-1, 1)"
        raise InputError(f"view needs a low and a high end for each axis, such as {example}.")
    return np.linspace(ends[:, 0], ends[:, 1], size).T.copy()


def _projected(objective: Objective, trail: Trail, frame: planes.Frame) -> dict[str, Any]:
    """What a landscape says of the path."""
    path = coordinates_of(trail.points - frame.origin, frame.directions)
    plane_losses, share = trail.losses, 1.0
    if len(frame.directions) < frame.origin.size:
        moves, unit = path @ frame.directions, abs(trail.offsets).max(initial=0)
        plane_losses = losses_at(objective, frame.origin + moves)
        if unit:
            share = np.sum((moves[: trail.held] / unit) ** 2) / np.sum((trail.offsets / unit) ** 2)
    return {
        "path": path,
        "path_steps": trail.steps,
        "path_losses": trail.losses,
        "plane_losses": plane_losses,
        "share": min(float(share), 1.0),
    }
