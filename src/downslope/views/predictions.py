"""Which picture shows a model best, given its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.objectives.curve.objective import Curve
from downslope.objectives.partitions.base import Partitioned
from downslope.objectives.supervised.objective import Supervised
from downslope.views import fits
from downslope.views.histories import Spec
from downslope.views.scales import padded

if TYPE_CHECKING:
    from downslope.training.fitting.problem import Problem

CURVE_POINTS = 160
BOUNDARY_POINTS = 50  # along each side


class Picture(NamedTuple):
    title: str
    views: dict[str, Spec]  # the first is shown, and the others are a click away
    caption: str = ""


@dataclass(frozen=True)
class Sample:
    """Some of an objective's rows, and its predictions for any parameters and inputs."""

    inputs: Any  # as the objective takes them, a column each
    names: Sequence[str]
    truth: Array  # values in the user's units, or class numbers
    predict: Callable[[Array, Any], Array]  # the same, from parameters and inputs
    target: str = "y"
    classes: Sequence[object] = ()
    belief: Callable[[Array, Any], Array] | None = None  # in the second of two classes, 0 to 1
    shift: Any = 0.0  # an input is `shift + scale * input` in the user's units
    scale: Any = 1.0


def sample_of(objective: Objective, problem: "Problem | None" = None) -> Sample | None:
    """None for an objective that has no rows that we can read. `problem` knows names and units."""
    if isinstance(objective, Partitioned):
        objective = objective.sample()
    if isinstance(objective, Curve):
        sample = _of_curve(objective)
    elif isinstance(objective, Supervised):
        sample = _of_supervised(objective)
    else:
        return None
    return _in_users_terms(sample, problem) if sample and problem else sample


def model_picture(sample: Sample, models: Sequence[Array], frame: Any = None) -> Picture:
    """Curves over the points if there is one input; else the first model's hits and misses."""
    width, count = sample.inputs.shape[1], len(sample.truth)
    said = f"This shows {count:,} training rows."
    if width == 1 and not sample.classes:
        return Picture("The fit", {"Fit": _over_data(sample, models, frame)}, said)
    if width == 2 and sample.belief:
        return Picture("Decision boundary", {"Boundary": _boundary(sample, models[0])}, said)
    predictions = sample.predict(models[0], sample.inputs)
    return errors_picture(sample.truth, predictions, sample.target, sample.classes, "training")


def errors_picture(
    truth: Array, predictions: Array, target: str, classes: Sequence[object], rows: str
) -> Picture:
    """A confusion matrix, or the first target's predictions and residuals, on such `rows`."""
    if classes:
        share, counts = np.mean(truth == predictions), fits.confusion(truth, predictions, classes)
        right = f"{share:.1%} of {len(truth):,} {rows} rows are in the right class."
        return Picture("Confusion matrix", {"Counts": counts}, right)
    pair = _first(truth), _first(predictions), target
    views = {"Predicted": fits.predicted_against_true(*pair), "Residuals": fits.residuals(*pair)}
    return Picture(
        "Predictions", views, f"This shows {len(fits.some_rows(len(truth))):,} {rows} rows."
    )


def _over_data(sample: Sample, models: Sequence[Array], frame: Any) -> Spec:
    x = _raw(sample)[:, 0]
    left, right = frame[0] if frame else padded(x.min(), x.max(), 0.03)
    grid = np.linspace(left, right, CURVE_POINTS)
    curves = [sample.predict(params, _as_inputs(sample, grid[:, None])) for params in models]
    figure = fits.fit_over_data(x, sample.truth, grid, curves, (sample.names[0], sample.target))
    if frame:
        figure["layout"]["yaxis"]["range"] = frame[1]
    return figure


def _boundary(sample: Sample, params: Array) -> Spec:
    assert sample.belief
    points = _raw(sample)
    xs, ys = (np.linspace(*padded(c.min(), c.max(), 0.08), BOUNDARY_POINTS) for c in points.T)
    places = np.column_stack([np.tile(xs, len(ys)), np.repeat(ys, len(xs))])
    beliefs = sample.belief(params, _as_inputs(sample, places)).reshape(len(ys), len(xs))
    return fits.boundary(points, sample.truth, (xs, ys), beliefs, sample.names)


def _raw(sample: Sample) -> Array:
    inputs = sample.inputs if isinstance(sample.inputs, np.ndarray) else sample.inputs.toarray()
    return sample.shift + sample.scale * inputs.astype(np.float64)


def _as_inputs(sample: Sample, raw: Array) -> Array:
    return (raw - sample.shift) / sample.scale


def _first(values: Array) -> Array:
    return values.reshape(len(values), -1)[:, 0]


def _of_curve(curve: Curve) -> Sample | None:
    def predict(params: Array, inputs: Array) -> Array:
        return curve.predict(params, dict(zip(curve.columns, inputs.T, strict=True)))

    if not curve.columns:
        return None
    rows = fits.some_rows(curve.n_rows)
    inputs = np.column_stack([column[rows] for column in curve.columns.values()])
    return Sample(inputs, list(curve.columns), curve.targets[rows], predict)


def _of_supervised(model: Supervised) -> Sample | None:
    rows = fits.some_rows(model.n_rows)
    rows = rows if model.ids is None else model.ids[rows]
    inputs, targets, outputs = model.X[rows], model.targets[rows], model.network.sizes[-1]
    width = inputs.shape[1]
    names = model.columns or (["x"] if width == 1 else [f"x{i + 1}" for i in range(min(width, 2))])
    if model.loss.task == "regression":
        return Sample(inputs, names, targets[:, 0], lambda *given: _first(model.predict(*given)))
    if outputs > 1 and model.loss.activation == "sigmoid":
        return None  # several labels to a row

    def belief(params: Array, inputs: Any) -> Array:
        scores = model.scores(params, inputs)
        return (1 + np.tanh((np.diff(scores) if outputs > 1 else scores)[:, 0] / 2)) / 2

    def predict(params: Array, inputs: Any) -> Array:
        if outputs > 1:
            return model.scores(params, inputs).argmax(axis=1)
        return (belief(params, inputs) > 0.5).astype(int)

    truth = targets.argmax(axis=1) if targets.shape[1] > 1 else np.rint(targets[:, 0]).astype(int)
    classes = range(max(outputs, 2))
    return Sample(inputs, names, truth, predict, "class", classes, belief if outputs <= 2 else None)


def _in_users_terms(sample: Sample, problem: "Problem") -> Sample:
    target, encoder, (shift, unit) = problem.target, problem.encoder, problem.scaling
    named = replace(sample, target=target.names[0], classes=target.classes or sample.classes)
    if problem.options.formula:
        return named
    named = replace(named, shift=encoder.shift, scale=encoder.scale)
    if sample.classes:
        return named
    return replace(
        named,
        truth=shift[0] + unit * sample.truth.astype(np.float64),
        predict=lambda *given: shift[0] + unit * sample.predict(*given).astype(np.float64),
    )
