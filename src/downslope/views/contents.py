"""What a report says about each kind of result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, NamedTuple

from downslope.errors import InputError
from downslope.instruments.diagnosis import Diagnosis, diagnose
from downslope.instruments.landscape_data import Landscape
from downslope.instruments.rates import FoundRate
from downslope.objectives.formula import NamedParameters
from downslope.training.compare import Comparison
from downslope.training.fitting import Fit
from downslope.training.problem import Problem
from downslope.training.run import Run
from downslope.views import survey
from downslope.views.histories import History, chart, loss_curves, rate_curve
from downslope.views.labels import describe, number, words
from downslope.views.predictions import Picture, errors_picture, model_picture, sample_of
from downslope.views.terrain import Trail, animated, own_trail, terrain, trail_on
from downslope.views.theme import series_colour

Rows = list[tuple[str, ...]]

MOST_PARAMETERS = 40  # that are listed
MOST_CURVES = 32  # of a comparison; the best are drawn, and all are ranked
_SETTINGS = {"optimizer": "Optimiser", "lr": "Rate", "l2": "L2 penalty"}
_SCORES = {
    "rmse": "RMSE",
    "r2": "R²",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
}


class Tile(NamedTuple):
    label: str
    value: str
    remark: str = ""


class Entry(NamedTuple):
    label: str
    colour: str
    steps: str
    loss: float
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str = ""
    diagnosis: Diagnosis | None = None
    lead: str = ""  # a sentence before the diagnosis
    tiles: Sequence[Tile] = ()
    ranking: Sequence[Entry] = ()
    pictures: Sequence[Picture] = ()
    tables: dict[str, Rows] = field(default_factory=dict)
    notes: Sequence[str] = ()


def page_about(thing: Any, loss_unit: float = 1.0, brief: bool = False) -> Page:
    """A brief page has only the main picture, and so measures nothing more."""
    match thing:
        case Run():
            return _run_page(thing, loss_unit, brief)
        case Fit():
            return _fit_page(thing, brief)
        case Comparison():
            return _comparison_page(thing, loss_unit * thing.loss_unit, brief)
        case Landscape():
            picture = _ground_picture(thing, own_trail(thing), thing.note, loss_unit)
            return Page("Loss landscape", pictures=[picture])
        case FoundRate():
            return Page("Learning rate", pictures=[_rate_picture(thing, None, loss_unit)])
    raise InputError(
        f"There is no report for a {type(thing).__name__}. Give a run, a comparison or a landscape."
    )


def _run_page(run: Run, unit: float, brief: bool) -> Page:
    curve = Picture("Loss", {"Loss": loss_curves([run], loss_unit=unit)}, _loss_caption(run))
    page = Page(describe(run.objective), _manner(run), pictures=[curve], notes=run.notes)
    try:
        diagnosis = _diagnosis(run, unit)
        page = replace(page, diagnosis=diagnosis, tiles=_tiles(run, diagnosis, unit))
    except InputError as error:  # the data is gone or has changed; the history is still true
        return replace(page, notes=[*run.notes, str(error)])
    if brief:
        return page
    pictures, notes = _measured([run], ["path"], unit)
    tables = {"Settings": _settings(run), "Parameters": _parameters(run)}
    pictures = [curve, *pictures[:1], *_models([run]), *pictures[1:]]
    return replace(page, pictures=pictures, tables=tables, notes=[*run.notes, *notes])


def _fit_page(fit: Fit, brief: bool) -> Page:
    run, problem, target = fit.run, fit.problem, fit.problem.target
    curves, caption = loss_curves([run], loss_unit=fit.loss_unit), _loss_caption(run)
    if fit.twin and len(fit.validation_losses):
        training = History("training", run.step_numbers, fit.losses)
        held_out = History("validation", fit.validation_steps, fit.validation_losses)
        curves = chart([training, held_out])
        caption += " The model took every row, so validation is of the same fit with some held out."
    curve = Picture("Loss", {"Loss": curves}, caption)
    measured, notes = ([], []) if brief else _measured([run], ["path"], fit.loss_unit)
    scaling = " on standardised columns" * fit.scaled
    return Page(
        f"Predicting {', '.join(target.names)} from {PurePath(problem.training.table.source).name}",
        f"{describe(run.objective)} · {fit.rows:,} rows · {_manner(run)}{scaling}",
        fit.diagnosis,
        tiles=[*_score_tiles(fit), *_tiles(run, fit.diagnosis, fit.loss_unit)[:2]],
        pictures=[curve, *measured[:1], *([] if brief else _fit_pictures(fit)), *measured[1:]],
        tables={"Settings": _settings(run), "Coefficients": _coefficients(fit)},
        notes=[*fit.notes, *notes],
    )


def _comparison_page(comparison: Comparison, unit: float, brief: bool) -> Page:
    label = dict(zip(comparison, comparison.labels, strict=True))
    best, leaders = comparison.best, set(comparison.ranked[:MOST_CURVES])
    drawn = [best, *(run for run in comparison if run in leaders and run is not best)]
    labels, colour = (
        [label[run] for run in drawn],
        {run: series_colour(i) for i, run in enumerate(drawn)},
    )
    ranking = [
        Entry(label[run], colour.get(run, "none"), f"{run.steps:,}", unit * run.loss, run.diagnosis)
        for run in comparison.ranked
    ]
    caption = f"The best {len(drawn)} runs." * (len(drawn) < len(comparison))
    curves = Picture("Loss", {"Loss": loss_curves(drawn, labels, unit)}, caption)
    measured, notes = ([], []) if brief else _measured(drawn, labels, unit)
    return Page(
        f"{len(comparison):,} runs compared",
        describe(best.objective),
        _diagnosis(best, unit),
        lead=f"The best run is {label[best]}.",
        ranking=ranking,
        pictures=[curves, *measured[:1], *([] if brief else _models(drawn)), *measured[1:]],
        notes=notes,
    )


def _diagnosis(run: Run, unit: float) -> Diagnosis:
    return run.diagnosis if unit == 1 else diagnose(run, loss_unit=unit)


def _measured(
    runs: Sequence[Run], labels: Sequence[str], unit: float
) -> tuple[list[Picture], list[str]]:
    """The landscape and the trials of rates around the first run; or, as a note, why not."""
    pictures, (first, *others) = [], runs
    try:
        first.record.require_unchanged()
        plane, note = survey.ground_of(first)
        trails = [trail._replace(label=labels[0]) for trail in own_trail(plane)]
        trails += [trail_on(plane, run, name) for run, name in zip(others, labels[1:], strict=True)]
        pictures.append(_ground_picture(plane, trails, note, unit))
        if found := survey.trials_of(first):
            pictures.append(_rate_picture(found, first.lr, unit))
    except InputError as error:
        return pictures, [f"A picture is left out. {error}"]
    return pictures, []


def _ground_picture(plane: Landscape, trails: Sequence[Trail], note: str, unit: float) -> Picture:
    views = {"Map": animated(terrain(plane, trails, "contour", unit), trails)}
    if plane.ys is not None:
        views["3-D"] = animated(terrain(plane, trails, "surface", unit), trails)
    return Picture("Landscape", views, note)


def _rate_picture(found: FoundRate, used: float | None, unit: float) -> Picture:
    caption = found.note or "Each dot is a short run of its own, from the same start."
    return Picture("Loss against rate", {"Rates": rate_curve(found, used, unit)}, caption)


def _models(runs: Sequence[Run], problem: Problem | None = None) -> list[Picture]:
    sample = sample_of(runs[0].objective, problem)
    if not sample or runs[0].diagnosis.verdict == "diverged":
        return []
    return [model_picture(sample, [run.params for run in runs])]


def _fit_pictures(fit: Fit) -> list[Picture]:
    if fit.diverged:
        return []
    sample, target = sample_of(fit.run.objective, fit.problem), fit.problem.target
    pictures = [model_picture(sample, [fit.run.params])] if sample else []
    if not fit.held_out:
        return pictures
    held_out = errors_picture(*fit.held_out, target.names[0], target.classes, "held-out")
    return [*(picture for picture in pictures if picture.title != held_out.title), held_out]


def _manner(run: Run) -> str:
    rate = "" if run.optimizer.stability is None else f" at a rate of {number(run.lr, 3)}"
    return f"{run.optimizer.name}{rate}"


def _loss_caption(run: Run) -> str:
    batch = f", on its batch of {run.batch_size:,} rows" if run.batch_size else ""
    return f"The loss before each step{batch}."


def _tiles(run: Run, diagnosis: Diagnosis, unit: float) -> list[Tile]:
    first = diagnosis.evidence.get("start_loss")
    began = "" if first is None else f"from {number(first)}"
    epochs = f"{number(run.epochs)} epochs" if run.objective.n_rows else ""
    tiles = [
        Tile("Training loss" if run.objective.n_rows else "Loss", number(unit * run.loss), began),
        Tile("Steps", f"{run.steps:,}", epochs),
        Tile("Parameters", f"{run.params.size:,}"),
    ]
    if len(run.validation_losses):
        checks = run.record.validation
        tiles.append(
            Tile(
                "Best validation loss",
                number(unit * checks.best_loss),
                f"at step {checks.best_step:,}",
            )
        )
    return tiles


def _score_tiles(fit: Fit) -> Iterator[Tile]:
    for name in (name for name in _SCORES if name in fit.scores):
        show = {"rmse": number, "r2": lambda r2: number(round(r2, 4))}.get(name, "{:.1%}".format)
        guess = f"a constant guess: {show(fit.baseline[name])}"
        yield Tile(f"{_SCORES[name]}, held out", show(fit.scores[name]), guess)


def _settings(run: Run) -> Rows:
    values = {
        "optimizer": repr(run.optimizer),
        "lr": number(run.lr),
        "schedule": run.schedule.name,
        "batch_size": f"{run.batch_size:,}" if run.batch_size else "all rows",
        "steps": f"{run.steps:,}",
        "seed": str(run.settings.seed),
    }
    if run.optimizer.stability is None:
        values = {name: values[name] for name in ("optimizer", "steps")}
    explained = values | dict(run.chosen)
    return [(_SETTINGS.get(name) or words(name), text) for name, text in explained.items()]


def _parameters(run: Run) -> Rows:
    objective, params = run.objective, run.params
    if params.size > MOST_PARAMETERS and not isinstance(objective, NamedParameters):
        return []
    return _listed({objective.name_of(index): value for index, value in enumerate(params)})


def _coefficients(fit: Fit) -> Rows:
    if not fit.model or not fit.model.coefficients:
        return []
    intercept = (
        [] if fit.model.intercept is None else [("(intercept)", number(fit.model.intercept, 7))]
    )
    return intercept + _listed(fit.model.coefficients)


def _listed(values: dict[str, float]) -> Rows:
    rows: Rows = [(name, number(value, 7)) for name, value in values.items()][:MOST_PARAMETERS]
    return rows + [(f"and {len(values) - len(rows):,} more", "")] * (len(values) > len(rows))
