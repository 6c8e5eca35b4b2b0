"""A landscape as a curve, a contour map or a 3-D surface, with paths that can be played."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import unknown
from downslope.views.histories import MOST_POINTS, Spec, in_units
from downslope.views.labels import number, plain, titled
from downslope.views.scales import WIDE, LossAxis, Relief, drawable, finite, padded
from downslope.views.theme import BLUE, faded, series_colour

if TYPE_CHECKING:
    from downslope.instruments.landscape.data import Landscape
    from downslope.training.run import Run

Kind = Literal["contour", "surface"]

CONTOURS = 18
FRAMES = 60
LAST_LEAPS = 2  # that are drawn of a path on its way off the map
LIFT = 0.012  # of the surface's height: keeps a path from sinking between the grid's points


class Trail(NamedTuple):
    """A path in a landscape's coordinates, with its true losses."""

    label: str
    points: Array
    steps: Array
    losses: Array


def own_trail(plane: "Landscape") -> list[Trail]:
    """The path that a landscape was drawn around, if any."""
    trail = Trail("path", plane.path, plane.path_steps, plane.path_losses)
    return [trail] if len(plane.path) else []


def trail_on(plane: "Landscape", run: "Run", label: str) -> Trail:
    """Another run's path on a landscape. Its losses are those that the run recorded."""
    shown = np.unique(np.linspace(0, len(run.path) - 1, MOST_POINTS).astype(int))
    return Trail(
        label, plane.project(run.path[shown]), run.path_steps[shown], path_losses(run)[shown]
    )


def path_losses(run: "Run") -> Array:
    """The loss that a run recorded at each point of its path, and over all rows at the last."""
    last = run.losses[-1] if run.settings.keep_best else run.loss  # the best is not the last
    return np.append(run.losses, last)[np.searchsorted(run.step_numbers, run.path_steps)]


def terrain(
    plane: "Landscape", trails: Sequence[Trail] = (), kind: Kind = "contour", loss_unit: float = 1.0
) -> Spec:
    """The ground, then a line for each trail, then a ball at the end of each."""
    if kind not in ("contour", "surface"):
        raise unknown("kind of picture", kind, ["contour", "surface"])
    values = in_units(plane.values, loss_unit)
    ground = _Curve if plane.ys is None else _Contour if kind == "contour" else _Surface
    drawn = ground(plane, values)
    lines, balls = [], []
    for index, trail in enumerate(trails):
        losses = in_units(trail.losses, loss_unit)
        place, colour = drawn.place(trail.points, losses), series_colour(index)
        lines.append(drawn.marks | place | _line(trail, losses, colour, drawn.pen))
        balls.append(
            drawn.marks | {axis: at[-1:] for axis, at in place.items()} | _ball(colour, drawn.pen)
        )
    layout = drawn.layout() | {"showlegend": len(trails) > 1}
    return {"data": [drawn.trace(), *lines, *balls], "layout": layout}


def animated(figure: Spec, trails: Sequence[Trail]) -> Spec:
    """Add frames, each named by its step, that roll the balls along the lines."""
    if not trails:
        return figure
    count, steps = len(trails), max((trail.steps for trail in trails), key=lambda steps: steps[-1])
    # Most of the way is covered early, so early steps get more of the frames.
    shown = np.unique(
        steps[np.round(np.linspace(0, 1, FRAMES) ** 2 * (len(steps) - 1)).astype(int)]
    )

    def ball(line: Spec, trail: Trail, step: int) -> Spec:
        at = np.searchsorted(trail.steps, step, "right") - 1
        return {"type": line["type"]} | {a: line[a][at : at + 1] for a in "xyz" if a in line}

    pairs = list(zip(figure["data"][1:], trails, strict=False))
    balls = list(range(1 + count, 1 + 2 * count))
    frames = [
        {"name": str(step), "traces": balls, "data": [ball(*pair, step) for pair in pairs]}
        for step in shown
    ]
    return figure | {"frames": frames}


def _line(trail: Trail, losses: Array, colour: str, pen: float) -> Spec:
    steps = zip(trail.steps, losses, strict=True)
    return {
        "name": plain(trail.label),
        "mode": "lines+markers",
        "line": {"color": colour, "width": 1.8 * pen},
        "marker": {"color": colour, "size": 4.5 / pen},
        "text": [f"step {step:,}<br>true loss {number(loss)}" for step, loss in steps],
        "hoverinfo": "text",
    }


def _ball(colour: str, pen: float) -> Spec:
    marker = {"color": colour, "size": 14 / pen, "line": {"width": 2}}
    return {"mode": "markers", "marker": marker, "hoverinfo": "skip", "showlegend": False}


def _near(values: Array, grid: Array, reach: float) -> Array:
    """Coordinates with a gap wherever they are more than this many ranges off the grid."""
    inside = np.abs(drawable(values) - grid.mean()) <= (0.5 + reach) * np.ptp(grid)
    return np.where(inside, values, np.nan)


class _Ground:
    pen = 1.0  # in 3-D, lines come out thinner and markers larger

    def __init__(self, plane: "Landscape", values: Array) -> None:
        self.plane, self.values = plane, drawable(values)
        self.grids = [plane.xs] if plane.ys is None else [plane.xs, plane.ys]
        self.marks: Spec = {"type": "scatter"}

    def axes(self) -> Spec:
        named = zip(("xaxis", "yaxis"), self.plane.labels, self.grids, strict=False)
        return {axis: titled(label, range=[grid[0], grid[-1]]) for axis, label, grid in named}

    def coordinates(self, points: Array, reach: float = WIDE) -> Spec:
        """A path that has left for good is not drawn as it flies back and forth overhead."""
        columns = list(zip(points.T, self.grids, strict=True))
        is_on_map = np.all([np.isfinite(_near(*column, reach=0.01)) for column in columns], axis=0)
        is_gone = np.arange(len(points)) > np.flatnonzero(is_on_map).max(initial=0) + LAST_LEAPS
        near = (np.where(is_gone, np.nan, _near(*column, reach)) for column in columns)
        return dict(zip("xy", near, strict=False))


class _Curve(_Ground):
    def __init__(self, plane: "Landscape", values: Array) -> None:
        super().__init__(plane, values)
        known = finite(values) if len(finite(values)) else np.zeros(1)
        middle = np.median(known)
        is_steep = known.min() >= 0 and known.max() - middle > WIDE * (middle - known.min())
        linear = LossAxis("linear", known.min(), known.max())
        self.axis = LossAxis.holding(known, middle) if is_steep else linear

    def trace(self) -> Spec:
        return {
            "x": self.plane.xs,
            "y": self.axis.place(self.values),
            "customdata": self.values,
            "mode": "lines",
            "line": {"color": faded(BLUE, 0.8), "width": 2.5},
            "showlegend": False,
            "hovertemplate": "at %{x:.4~g}<br>loss %{customdata:.5~g}<extra></extra>",
        }

    def place(self, points: Array, losses: Array) -> Spec:
        return self.coordinates(points) | {"y": self.axis.place(losses)}

    def layout(self) -> Spec:
        return self.axes() | {"yaxis": titled("loss", **self.axis.layout())}


class _Contour(_Ground):
    def trace(self) -> Spec:
        relief = Relief.of(self.values)
        bar = {"title": {"text": "loss"}, "thickness": 8, "outlinewidth": 0, "xpad": 4, "len": 0.8}
        return {
            "type": "contour",
            "x": self.plane.xs,
            "y": self.plane.ys,
            "z": relief.height(self.values).round(5),
            "customdata": self.values,
            "contours": {"start": 1 / CONTOURS, "end": 1 - 0.5 / CONTOURS, "size": 1 / CONTOURS},
            "colorbar": bar | relief.ticks(),
            "hoverongaps": False,
            "hovertemplate": "(%{x:.3~g}, %{y:.3~g})<br>loss %{customdata:.5~g}<extra></extra>",
        }

    def place(self, points: Array, losses: Array) -> Spec:
        return self.coordinates(points)

    def layout(self) -> Spec:
        return {name: axis | {"showgrid": False} for name, axis in self.axes().items()}


class _Surface(_Ground):
    pen = 2.4

    def __init__(self, plane: "Landscape", values: Array) -> None:
        super().__init__(plane, values)
        self.marks = {"type": "scatter3d"}
        self.relief = Relief.of(values, floor_share=0.7)  # gentler: a bowl should look like one

    def trace(self) -> Spec:
        rings = {"show": True, "start": 0, "end": 1, "size": 1 / CONTOURS, "highlight": False}
        return {
            "type": "surface",
            "x": self.plane.xs,
            "y": self.plane.ys,
            "z": self.relief.height(self.values).round(5),
            "surfacecolor": 0.8 * Relief.of(self.values).height(self.values).round(3),
            "cmin": 0,
            "cmax": 1,
            "showscale": False,
            "opacity": 0.92,
            "contours": {"x": {"highlight": False}, "y": {"highlight": False}, "z": rings},
            "lighting": {"ambient": 0.85, "diffuse": 0.35, "specular": 0.05},
            "hoverinfo": "skip",
        }

    def place(self, points: Array, losses: Array) -> Spec:
        heights = self.relief.height(losses) + LIFT
        return self.coordinates(points, reach=1e-9) | {"z": heights}

    def layout(self) -> Spec:
        scene = self.axes() | {
            "zaxis": titled("loss", range=padded(0, 1.03), **self.relief.ticks()),
            "aspectratio": {"x": 1, "y": 1, "z": 0.55},
            "camera": {"eye": {"x": 0.85, "y": -1.35, "z": 0.95}, "center": {"z": -0.14}},
        }
        return {"scene": scene, "margin": dict.fromkeys("lrtb", 0), "uirevision": "camera"}
