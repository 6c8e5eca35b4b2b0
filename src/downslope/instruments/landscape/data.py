"""A landscape as plain arrays, which can be drawn and stored without its objective."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.display import display
from downslope.engine.native.memory import Array


@dataclass(frozen=True, eq=False, repr=False)
class Landscape:
    """The loss over a line or a plane of parameters, with a run's path projected onto it.

    `values[j, i]` is the loss at `params_at(xs[i], ys[j])`, and NaN where that is not finite.
    With one axis, `ys` is None and `values[i]` goes with `xs[i]`.
    """

    kind: str  # "curve" or "line" with one axis; "surface", "random", "pca", "curvature" or "given"
    labels: tuple[str, ...]  # of the axes
    xs: Array
    ys: Array | None
    values: Array
    origin: Array  # the parameters where every coordinate is 0
    directions: Array  # a row for each axis: how the parameters change for each unit of it
    path: Array  # a row of coordinates for each point
    path_steps: Array
    path_losses: Array  # at the points themselves, which may lie off the plane
    plane_losses: Array  # at their projections
    share: float  # of the path's squared distance from the centre, how much lies in the plane

    @property
    def masked(self) -> int:
        """How many cells have no finite loss."""
        return int(np.isnan(self.values).sum())

    @property
    def note(self) -> str:
        """What a reader should know about the picture; empty if it is the whole truth."""
        notes = []
        if len(self.path) > 1 and self.kind not in ("curve", "surface"):
            notes.append(
                f"This plane holds {self.share:.1%} of the path. The path's true losses are those "
                "of the run, not the heights beneath it."
            )
        if self.masked:
            notes.append(f"{self.masked} of {self.values.size} cells have no finite loss.")
        return " ".join(notes)

    def params_at(self, *coordinates: float) -> Array:
        """The parameters at a place in the picture."""
        return self.origin + np.array(coordinates, np.float64) @ self.directions

    def project(self, params: ArrayLike) -> Array:
        """The coordinates nearest to these parameters, or to each row of them."""
        return coordinates_of(np.asarray(params, np.float64) - self.origin, self.directions)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """JSON values and named arrays."""
        arrays = {name: held for name, held in vars(self).items() if isinstance(held, np.ndarray)}
        return {"kind": self.kind, "labels": list(self.labels), "share": self.share}, arrays

    @classmethod
    def from_stored(cls, facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """The reverse of `to_stored`. Misfit parts raise KeyError, TypeError or ValueError."""
        labels, share = tuple(map(str, facts["labels"])), float(facts["share"])
        parts: dict[str, Any] = {"ys": None, **arrays}
        plane = cls(kind=str(facts["kind"]), labels=labels, share=share, **parts)
        grid = tuple(axis.size for axis in (plane.ys, plane.xs) if axis is not None)
        axes, points = len(grid), plane.path_steps.size
        shapes = plane.values.shape, plane.directions.shape, plane.path.shape, len(labels)
        fits = shapes == (grid, (axes, plane.origin.size), (points, axes), axes)
        if not (fits and plane.path_losses.shape == plane.plane_losses.shape == (points,)):
            raise ValueError("the arrays of its landscape do not fit together")
        return plane

    def to_json(self) -> dict[str, Any]:
        """What a page needs to draw it, as strict JSON: None stands for what is not finite."""
        facts, arrays = self.to_stored()
        del arrays["origin"], arrays["directions"]
        lists = {name: np.where(np.isfinite(a), a, None).tolist() for name, a in arrays.items()}  # type: ignore[call-overload]
        return facts | {"ys": None, "masked": self.masked, "note": self.note} | lists

    def __repr__(self) -> str:
        cells = " x ".join(map(str, self.values.shape))
        return f"<Landscape: {self.kind}, {cells} cells, {len(self.path)} points of a path>"

    def figure(self, **options: Any) -> Any:
        """The picture, as a Plotly figure."""
        return display("views.figures", "landscape_figure")(self, **options)

    def report(self, path: str | PathLike[str] = "report.html") -> Path:
        """Write the picture as one self-contained HTML page."""
        return display("views.report", "write_report")(self, path)

    def _repr_html_(self) -> str:
        return display("views.report", "notebook_html")(self)


def coordinates_of(offsets: Array, directions: Array) -> Array:
    """Least-squares coordinates along directions that need be neither square nor of unit length."""
    lengths = np.array([length_of(direction) for direction in directions])
    axes = directions / lengths[:, None]
    with np.errstate(all="ignore"):
        return offsets @ axes.T @ np.linalg.pinv(axes @ axes.T) / lengths


def length_of(vector: Array) -> float:
    """It stays finite where the squares would not, as after a run that blew up."""
    longest = float(abs(vector).max()) or 1.0
    return min(longest * float(np.linalg.norm(vector / longest)), float(np.finfo(np.float64).max))
