"""The tour's experiments that are not a descent."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from downslope.engine.losses import MAE, MSE, CrossEntropy, Huber
from downslope.instruments.landscape.measure import landscape
from downslope.lab import limits
from downslope.lab.scene import Message, Pair
from downslope.objectives.function import Function
from downslope.objectives.supervised.objective import Supervised
from downslope.training.descend import descend
from downslope.views.fits import fit_over_data
from downslope.views.labels import titled
from downslope.views.terrain import terrain
from downslope.views.theme import BLUE, GREEN, GREY, faded, series_colour

Json = dict[str, Any]

ROBUSTNESS = (MSE(), MAE(), Huber())
DIGITS, RIGHT_DIGIT = 10, 7
_LIKENESS = np.array(
    [1, 9, 4, 2, 1, 1, 0.5, 0, 1, 5]
)  # how the doubt is shared: a 7 can look like a 1 or 9


class Scatter(Message):
    points: Annotated[tuple[Pair, ...], Field(min_length=2, max_length=limits.MAX_POINTS)]
    frame: tuple[Pair, Pair]
    ends: Pair = (0, 0)  # a line's heights at the two sides of the frame

    def objective(self, loss: Any) -> Supervised:
        x, y = np.array(self.points).T
        return Supervised(x[:, None], y, loss)

    def figure(self, lines: list[Any]) -> Json:
        (x, y), sides = np.array(self.points).T, np.array(self.frame[0])
        figure = fit_over_data(x, y, sides, [w * sides + b for w, b in lines], ("x", "y"))
        figure["layout"]["yaxis"]["range"] = self.frame[1]
        return figure


class Belief(Message):
    probability: float = Field(gt=0, le=1)


class Move(Message):
    weight: float = Field(ge=-1e6, le=1e6)
    gradient: float = Field(ge=-1e6, le=1e6)
    rate: float = Field(gt=0, le=1e6)


class Batching(Message):
    rows: int = Field(ge=1, le=10**12)
    batch_size: int = Field(ge=1, le=10**12)
    epochs: int = Field(ge=1, le=10**6)


def line(scatter: Scatter) -> Json:
    """The mistakes of a line that was placed by hand, and the least loss that any line has."""
    objective, (left, right) = scatter.objective(MSE()), scatter.frame[0]
    weight = (scatter.ends[1] - scatter.ends[0]) / ((right - left) or 1.0)
    params = [weight, scatter.ends[0] - weight * left]
    predictions, best = objective.predict(params), descend(objective, optimizer="lbfgs")
    return {
        "params": params,
        "predictions": predictions,
        "each": objective.loss.each(predictions, objective.targets),
        "loss": objective.value(params),
        "best": {"loss": best.loss, "ends": objective.predict(best.params, [[left], [right]])},
        "figure": scatter.figure([]),
    }


def outlier(scatter: Scatter) -> Json:
    """The best line under each of three losses."""
    lines = [descend(scatter.objective(loss), optimizer="lbfgs").params for loss in ROBUSTNESS]
    errors = np.linspace(-4, 4, 161)
    costs = [
        {"x": errors, "y": loss.each(errors, 0 * errors), "line": {"color": series_colour(index)}}
        for index, loss in enumerate(ROBUSTNESS)
    ]
    layout = {
        "xaxis": titled("mistake"),
        "yaxis": titled("its cost", range=[0, 8]),
        "showlegend": False,
    }
    return {
        "lines": lines,
        "figure": scatter.figure(lines),
        "costs": {"data": costs, "layout": layout},
    }


def confidence(belief: Belief) -> Json:
    """Cross-entropy when the right digit is given this probability."""
    shares = _shared(np.array([belief.probability]))[0]
    loss = CrossEntropy().from_probabilities([shares], [RIGHT_DIGIT])
    given = np.geomspace(1e-3, 0.9999, 120)
    curve = CrossEntropy().each(np.log(_shared(given)), np.full(len(given), RIGHT_DIGIT))
    colours = [GREEN if digit == RIGHT_DIGIT else faded(GREY, 0.6) for digit in range(DIGITS)]
    bars = {"type": "bar", "x": np.arange(DIGITS), "y": shares, "marker": {"color": colours}}
    return {
        "loss": loss,
        "digits": {
            "data": [bars],
            "layout": {
                "xaxis": titled("digit", dtick=1),
                "yaxis": titled("probability", range=[0, 1]),
            },
        },
        "curve": {
            "data": [{"x": given, "y": curve, "line": {"color": BLUE, "width": 2.5}}],
            "layout": {
                "xaxis": titled(f"probability given to the {RIGHT_DIGIT}", range=[-0.03, 1.03]),
                "yaxis": titled("loss", range=[-0.3, 7.3]),
            },
        },
    }


def one_step(move: Move) -> Json:
    """A step of plain descent, on the parabola that has this gradient at this weight."""
    bottom = move.weight - move.gradient
    parabola = Function(lambda w: ((w[0] - bottom) ** 2 / 2, w - bottom), [move.weight])
    run = descend(parabola, lr=move.rate, steps=1)
    reach = max(5.5, 1.3 * np.abs(run.path - bottom).max())
    plane = landscape(parabola, size=101, view=(bottom - reach, bottom + reach))
    figure = terrain(plane)
    figure["layout"]["xaxis"] |= titled("weight")
    before, along = np.array([move.weight, run.losses[0]]), np.array([1, move.gradient]) * reach / 3
    return {
        "before": before,
        "after": [run.params[0], run.loss],
        "gradient": move.gradient,
        "next_gradient": parabola(run.params)[1][0],
        "tangent": [before - along, before + along],
        "figure": figure,
    }


def batches(batching: Batching) -> Json:
    """The short last batch of an epoch counts as a step, as it does in a run."""
    whole, rest = divmod(batching.rows, batching.batch_size)
    per_epoch = whole + bool(rest)
    return {"per_epoch": per_epoch, "steps": per_epoch * batching.epochs, "short_batch": rest}


def _shared(right: Any) -> Any:
    return np.outer(1 - right, _LIKENESS / _LIKENESS.sum()) + np.outer(
        right, np.eye(DIGITS)[RIGHT_DIGIT]
    )
