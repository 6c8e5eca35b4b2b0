"""Loss against step, for one run or several, and loss against rate."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.views.labels import number, plain, titled
from downslope.views.scales import WIDE, LossAxis, finite, log_ticks, padded
from downslope.views.theme import BLUE, GREEN, GREY, ORANGE, SERIES, faded, series_colour

if TYPE_CHECKING:
    from downslope.instruments.rates import FoundRate
    from downslope.training.run import Run

Spec = dict[str, Any]  # a Plotly figure, or a part of one, as plain values and arrays

MOST_POINTS = 1200  # of one curve: about one to a pixel
HEADROOM = 30  # times the highest healthy loss is shown of a run that leaves the chart
_DASHES = ("solid", "dash", "dot", "dashdot")


class History(NamedTuple):
    label: str
    times: Array  # steps or epochs
    losses: Array


def loss_curves(runs: Sequence["Run"], labels: Sequence[str] = (), loss_unit: float = 1.0) -> Spec:
    """A curve for each labelled run; or, of one run, the training and the validation loss."""
    if len(runs) > 1:
        named = zip(labels, runs, strict=True)
        return chart([History(n, r.step_numbers, in_units(r.losses, loss_unit)) for n, r in named])
    [run] = runs
    training = History("training", run.step_numbers, in_units(run.losses, loss_unit))
    held_out = in_units(run.validation_losses, loss_unit)
    if not len(held_out):
        return chart([training])
    figure = chart([training, History("validation", run.validation_steps, held_out)])
    if run.settings.keep_best:
        figure["layout"] |= _rule(run.record.validation.best_step, "weights kept", GREY)
    return figure


def chart(histories: Sequence[History], clock: str = "step") -> Spec:
    """A curve that explodes beside healthy ones leaves by the top, so that they stay readable."""
    axis = _axis_for([history.losses for history in histories])
    traces: list[Spec] = []
    for index, (label, times, losses) in enumerate(histories):
        line = {"color": series_colour(index), "dash": _DASHES[index // len(SERIES) % 4]}
        if len(losses) and abs(losses[-1]) > max(-axis.low, axis.high):
            label += f" (reaches {number(losses[-1], 2)})"
        traces += _curve(label, times, losses, axis, line)
    end = max(history.times.max(initial=1) for history in histories)
    few = {"range": padded(0, end, 0.03), "dtick": 1} if end < 8 else {}
    layout = {
        "xaxis": titled(clock, range=[0, end], showgrid=False) | few,
        "yaxis": titled("loss", **axis.layout()),
        "showlegend": len(histories) > 1,
        "hovermode": "x unified",
    }
    return {"data": traces, "layout": layout}


def rate_curve(found: "FoundRate", used: float | None = None, loss_unit: float = 1.0) -> Spec:
    """The loss after a short trial at each rate, with the limit and the rate that was found."""
    losses, first = in_units(found.losses, loss_unit), found.start_loss * loss_unit
    top = first + (abs(first) or 1.0)
    is_sound = np.isfinite(losses) & (losses <= top)
    axis = LossAxis.holding(np.append(losses[is_sound], top), first)
    heights = axis.place(np.where(is_sound, np.maximum(losses, axis.low), top))

    def trials(chosen: Array, **look: Any) -> Spec:
        texts = [number(loss) for loss in losses[chosen]]
        hover = "rate %{x:.3g}<br>loss %{text}<extra></extra>"
        return {
            "x": found.rates[chosen],
            "y": heights[chosen],
            "text": texts,
            "hovertemplate": hover,
            **look,
        }

    def mark(name: str, rate: float, symbol: str, size: int, colour: str) -> Spec:
        among = is_sound if is_sound.any() and rate < found.limit else slice(None)
        height = np.interp(math.log(rate), np.log(found.rates[among]), heights[among])
        marker = {"size": size, "symbol": symbol, "color": colour, "line": {"width": 1}}
        label = f"{name} {number(rate, 3)}"
        return {
            "x": [rate],
            "y": [height],
            "name": label,
            "mode": "markers",
            "marker": marker,
            "hoverinfo": "name",
        }

    traces = [
        trials(is_sound, mode="lines+markers", line={"color": BLUE}, showlegend=False),
        trials(
            ~is_sound,
            mode="markers",
            showlegend=False,
            marker={"symbol": "x", "size": 8, "color": GREY},
        ),
        mark("suggested", found.lr, "circle", 16, GREEN),
        *([mark("this run", used, "diamond", 10, ORANGE)] if used else []),
    ]
    span = np.log10(np.quantile([*found.rates, used or found.lr], [0, 1]))
    layout = {
        "xaxis": titled(
            "learning rate", type="log", range=padded(*span), **log_ticks(np.ptp(span))
        ),
        "yaxis": titled(f"loss after {found.steps:,} steps", **axis.layout()),
        "showlegend": True,
    }
    if 0 < found.limit < math.inf:
        layout |= _rule(found.limit, f"limit {number(found.limit, 3)}", ORANGE)
    return {"data": traces, "layout": layout}


def in_units(losses: Array, loss_unit: float) -> Array:
    """Losses in the user's units."""
    with np.errstate(over="ignore"):
        return np.asarray(losses, np.float64) * loss_unit


def _axis_for(runs: list[Array]) -> LossAxis:
    curves = [values for run in runs if len(values := finite(run))] or [np.zeros(1)]
    first = max((values[0] for values in curves), key=abs)
    calm = [values for values in curves if np.abs(values).max() <= WIDE * abs(first)]
    if 0 < len(calm) < len(curves):
        top = max(values.max() for values in calm)
        curves = [*calm, np.array([top * HEADROOM if top > 0 else top])]
    return LossAxis.holding(np.concatenate(curves), first)


def _curve(label: str, steps: Array, losses: Array, axis: LossAxis, line: Spec) -> list[Spec]:
    """A line. A long history is averaged, over a band from its lowest to its highest loss."""
    band = []
    if len(losses) > MOST_POINTS:
        starts = _bin_starts(len(losses))
        steps, counts = steps[starts], np.diff(starts, append=len(losses))
        low, high = (extreme.reduceat(losses, starts) for extreme in (np.minimum, np.maximum))
        losses = np.add.reduceat(losses / np.repeat(counts, counts), starts)
        band = [_band(steps, axis.place(low), axis.place(high), line["color"])]
    trace = {
        "x": steps,
        "y": axis.place(losses),
        "name": plain(label),
        "mode": "lines" if len(losses) > 30 else "lines+markers",
        "line": {"width": 2, **line},
        "hovertemplate": "%{y:.5~g}",
    }
    if axis.kind == "signed":
        trace |= {"text": [number(loss, 5) for loss in losses], "hovertemplate": "%{text}"}
    return [*band, trace]


def _bin_starts(count: int) -> Array:
    """The first and last steps keep bins of their own, so the curve starts and ends truly."""
    return np.append(0, np.linspace(1, count - 1, MOST_POINTS // 3).astype(int))


def _band(steps: Array, low: Array, high: Array, colour: str) -> Spec:
    return {
        "x": np.append(steps, steps[::-1]),
        "y": np.append(low, high[::-1]),
        "mode": "none",
        "fill": "toself",
        "fillcolor": faded(colour, 0.16),
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _rule(x: float, name: str, colour: str) -> Spec:
    """A dashed upright line. It is named in the legend, where no curve can cross the words."""
    line = {"color": colour, "dash": "dot", "width": 1.5}
    place = {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    return {"shapes": [{"type": "line", "line": line, "name": name, "showlegend": True, **place}]}
