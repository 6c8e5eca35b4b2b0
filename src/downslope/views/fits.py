"""A model beside its data: a curve over points, a boundary, residuals, a confusion matrix."""

from collections.abc import Sequence

import numpy as np

from downslope.engine.native.memory import Array
from downslope.views.histories import Spec
from downslope.views.labels import plain, titled
from downslope.views.scales import drawable, finite, padded
from downslope.views.theme import AMBER, BLUE, GREY, faded, series_colour

MOST_DOTS = 2000
MOST_CLASSES = 40  # in a confusion matrix; the rarer ones share a row
_CLASS_COLOURS = (BLUE, AMBER)


def some_rows(count: int) -> Array:
    """The rows to draw as dots: all of them, or an even spread."""
    return np.linspace(0, count - 1, min(count, MOST_DOTS)).astype(int)


def fit_over_data(
    x: Array, y: Array, grid: Array, curves: Sequence[Array], names: tuple[str, str]
) -> Spec:
    """Points, and each model's predictions on a grid. The range is always the data's."""
    low, high = padded(finite(y).min(), finite(y).max(), 0.12)
    reach = 1e3 * (high - low)
    lines = [
        {
            "x": grid,
            "y": np.clip(drawable(curve), low - reach, high + reach),
            "mode": "lines",
            "line": {"color": series_colour(index), "width": 2.5},
            "hoverinfo": "x+y",
        }
        for index, curve in enumerate(curves)
    ]
    layout = {
        "xaxis": titled(names[0], range=[grid[0], grid[-1]]),
        "yaxis": titled(names[1], range=[low, high]),
        "showlegend": False,
    }
    return {"data": [_dots(x, y, GREY), *lines], "layout": layout}


def predicted_against_true(truth: Array, predictions: Array, name: str) -> Spec:
    """A perfect model's dots lie on the diagonal."""
    span = padded(finite(truth).min(), finite(truth).max())
    layout = {"xaxis": titled(f"true {name}"), "yaxis": titled("predicted"), "showlegend": False}
    return {"data": [_dots(truth, predictions), _guide(span, span)], "layout": layout}


def residuals(truth: Array, predictions: Array, name: str) -> Spec:
    """What is left over. A pattern in it is something that the model has missed."""
    known = np.append(finite(predictions), finite(truth).mean())
    zero = _guide(padded(known.min(), known.max()), [0, 0])
    layout = {
        "xaxis": titled(f"predicted {name}"),
        "yaxis": titled("true minus predicted"),
        "showlegend": False,
    }
    return {"data": [_dots(predictions, truth - drawable(predictions)), zero], "layout": layout}


def confusion(truth: Array, predictions: Array, classes: Sequence[object]) -> Spec:
    """Counts of true against predicted class numbers, shaded by the share of each true class."""
    names = [plain(name) for name in classes]
    slots = np.arange(len(names))
    if len(names) > MOST_CLASSES:
        kept = np.sort(np.argsort(-np.bincount(truth, minlength=len(names)))[: MOST_CLASSES - 1])
        slots[:] = len(kept)
        slots[kept] = np.arange(len(kept))
        names = [*(names[index] for index in kept), "all others"]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (slots[truth], slots[predictions]), 1)
    cells = {
        "type": "heatmap",
        "z": np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).round(3),
        "zmin": 0,
        "zmax": 1,
        "text": [[f"{count:,}" if count else "" for count in row] for row in counts],
        "texttemplate": "%{text}",
        "hovertext": [
            [
                f"{count:,} of {true}<br>called {said}"
                for said, count in zip(names, row, strict=True)
            ]
            for true, row in zip(names, counts, strict=True)
        ],
        "hoverinfo": "text",
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
    }
    ticks = {"tickvals": np.arange(len(names)), "ticktext": names, "showgrid": False}
    ticks |= {"constrain": "domain", "tickfont": {"size": 12 if len(names) <= 12 else 9}}
    layout = {
        "xaxis": titled("predicted", **ticks),
        "yaxis": titled("true", autorange="reversed", scaleanchor="x", **ticks),
    }
    return {"data": [cells], "layout": layout}


def boundary(
    points: Array, labels: Array, grid: tuple[Array, Array], beliefs: Array, names: Sequence[str]
) -> Spec:
    """Two classes of points, over the model's belief in the second (0 to 1) at each place."""
    first, second = _CLASS_COLOURS
    shades = [faded(first, 0.3), faded(first, 0.03), faded(second, 0.03), faded(second, 0.3)]
    field = {"x": grid[0], "y": grid[1], "z": drawable(beliefs).round(3), "hoverinfo": "skip"}
    wash = field | {
        "type": "heatmap",
        "zmin": 0,
        "zmax": 1,
        "zsmooth": "best",
        "colorscale": list(zip((0, 0.499, 0.501, 1), shades, strict=True)),
        "showscale": False,
    }
    edge = field | {
        "type": "contour",
        "contours": {"start": 0.5, "end": 0.5, "size": 1, "coloring": "none"},
        "line": {"color": GREY, "width": 1.5},
    }
    dots = [
        _dots(*points[labels == label].T)
        | {"marker": {"color": colour, "symbol": symbol, "size": 7, "line": {"width": 1}}}
        for label, (colour, symbol) in enumerate(
            zip(_CLASS_COLOURS, ("circle", "diamond"), strict=True)
        )
    ]
    across, up = (
        titled(n, range=g[[0, -1]], showgrid=False) for n, g in zip(names, grid, strict=True)
    )
    layout = {"xaxis": across, "yaxis": up, "showlegend": False}
    return {"data": [wash, edge, *dots], "layout": layout}


def _dots(x: Array, y: Array, colour: str = BLUE) -> Spec:
    rows = some_rows(len(x))
    size, opacity = (7, 0.7) if len(rows) < 300 else (4.5, 0.4)
    return {
        "x": drawable(x[rows]),
        "y": drawable(y[rows]),
        "mode": "markers",
        "marker": {"color": faded(colour, opacity), "size": size},
        "hoverinfo": "x+y",
    }


def _guide(x: Sequence[float], y: Sequence[float]) -> Spec:
    line = {"color": GREY, "width": 1.5, "dash": "dash"}
    return {"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"}
