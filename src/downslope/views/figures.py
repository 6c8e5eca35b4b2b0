"""The pictures as Plotly figures, for a notebook or for `figure.write_html`.

>>> import downslope as ds
>>> run = ds.descend(ds.Formula("x^2 + 10y^2", start={"x": -4, "y": 1}), lr=0.05, steps=50)
>>> run.figure(theme="dark").layout.yaxis.type
'log'
"""

from typing import TYPE_CHECKING

from plotly.graph_objects import Figure

from downslope.views.histories import Spec, loss_curves, rate_curve
from downslope.views.terrain import Kind, animated, own_trail, terrain
from downslope.views.theme import template

if TYPE_CHECKING:
    from downslope.instruments.landscape.data import Landscape
    from downslope.instruments.rates import FoundRate
    from downslope.training.compare import Comparison
    from downslope.training.run import Run


def run_figure(run: "Run", *, theme: str = "light", loss_unit: float = 1.0) -> Figure:
    """Training and validation loss against the step. Losses are multiplied by `loss_unit`."""
    return _figure(loss_curves([run], loss_unit=loss_unit), theme)


def comparison_figure(
    runs: "Comparison", *, theme: str = "light", loss_unit: float = 1.0
) -> Figure:
    """Every run's loss on one chart. A run that explodes leaves by the top."""
    return _figure(loss_curves(runs, runs.labels, loss_unit), theme)


def rate_figure(found: "FoundRate", *, theme: str = "light") -> Figure:
    """The loss after a short trial against the rate, with the limit marked."""
    return _figure(rate_curve(found), theme)


def landscape_figure(plane: "Landscape", kind: Kind = "contour", *, theme: str = "light") -> Figure:
    """A contour map or a 3-D surface (a curve, in one dimension), with a path that plays."""
    trails = own_trail(plane)
    spec = animated(terrain(plane, trails, kind), trails)
    if trails:
        spec["layout"] |= _player([frame["name"] for frame in spec["frames"]])
    return _figure(spec, theme)


def _figure(spec: Spec, theme: str) -> Figure:
    return Figure(spec | {"layout": spec["layout"] | {"template": template(theme)}})


def _player(frames: list[str]) -> Spec:
    """Plotly's own play button and slider. Without a redraw, a frame wipes out the contours."""
    timing = {
        "frame": {"duration": 70, "redraw": True},
        "transition": {"duration": 0},
        "mode": "immediate",
    }

    def going_to(label: str, target: list[str | None] | None) -> Spec:
        return {"label": label, "method": "animate", "args": [target, timing]}

    below = {"y": 0, "yanchor": "top", "xanchor": "left", "pad": {"t": 50}}
    buttons = [going_to("Play", None), going_to("Pause", [None])]
    menu = {"type": "buttons", "buttons": buttons, "direction": "left", "showactive": False, "x": 0}
    slider = {
        "steps": [going_to(name, [name]) for name in frames],
        "active": len(frames) - 1,
        "currentvalue": {"visible": False},
        "x": 0.22,
        "len": 0.78,
    }
    return {"updatemenus": [menu | below], "sliders": [slider | below]}
