"""Which stretch of a landscape a scene is drawn on."""

from typing import Any

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.instruments.landscape.measure import landscape
from downslope.lab.bench import Bench
from downslope.lab.scene import Scene
from downslope.training.run import Run
from downslope.views import survey

MOST_WIDENING = 2.5  # of a map's range, to make a unit as long on both axes


def ground_under(bench: Bench, scene: Scene) -> survey.Ground:
    posed, run = bench.posed(scene), bench.run(scene)
    if not posed.is_live:
        if not (plane := posed.given and posed.given.landscape):
            raise InputError("No landscape was saved with this run.")
        return survey.Ground(plane, plane.note)
    if run.params.size > 2:
        key = ["plane", scene.problem, scene.start, scene.runs[0], scene.grid]
        return bench.remembered(key, lambda: survey.ground_of(run, side=scene.grid, seconds=0.15))
    window = scene.window or _window_around(run, is_dragged=scene.start is not None)
    window = _squared(np.array(window, float), scene.aspect if scene.view == "contour" else None)
    key = ["map", scene.problem, window.tolist(), scene.grid]
    return bench.remembered(key, lambda: survey.ground_of(run, window, scene.grid, seconds=0.1))


def _window_around(run: Run, is_dragged: bool) -> Any:
    """A named surface's own range, until the start is moved; otherwise one that holds the path."""
    if (view := getattr(run.objective, "view", None)) and not is_dragged:
        return view
    rough = landscape(run.objective, run, size=3)
    return [grid[[0, -1]] for grid in (rough.xs, rough.ys) if grid is not None]


def _squared(window: Array, aspect: float | None) -> Array:
    """Widened until a unit is as long across as up, so that gradients cross contours squarely."""
    if not aspect or window.shape != (2, 2):
        return window
    width, height = spans = window[:, 1] - window[:, 0]
    wanted = np.array([max(width, height * aspect), max(height, width / aspect)])
    if not (spans > 0).all() or (wanted / spans).max() > MOST_WIDENING:
        return window
    return window.mean(axis=1, keepdims=True) + np.outer(wanted, [-0.5, 0.5])
