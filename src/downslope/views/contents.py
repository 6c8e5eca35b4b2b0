"""What a report says about each kind of result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, NamedTuple

from downslope.errors import InputError
from downslope.instruments.diagnosis import Diagnosis, diagnose
from downslope.instruments.landscape.data import Landscape
from downslope.instruments.rates import FoundRate
from downslope.training.compare import Comparison
from downslope.training.fitting.fit import Fit
from downslope.training.fitting.problem import Problem
from downslope.training.run import Run
from downslope.views import summaries, survey
from downslope.views.histories import History, chart, loss_curves, rate_curve
from downslope.views.labels import describe, number
from downslope.views.predictions import Picture, errors_picture, model_picture, sample_of
from downslope.views.summaries import Rows, Tile
from downslope.views.terrain import Trail, animated, own_trail, terrain, trail_on
from downslope.views.theme import series_colour

MOST_CURVES = 32  # of a comparison; the best are drawn, and all are ranked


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
        page = replace(page, diagnosis=diagnosis, tiles=summaries.tiles(run, diagnosis, unit))
    except InputError as error:  # the data is gone or has changed; the history is still true
        return replace(page, notes=[*run.notes, str(error)])
    if brief:
        return page
    pictures, notes = _measured([run], ["path"], unit)
    tables = {"Settings": summaries.settings(run), "Parameters": summaries.parameters(run)}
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
        tiles=[
            *summaries.score_tiles(fit),
            *summaries.tiles(run, fit.diagnosis, fit.loss_unit)[:2],
        ],
        pictures=[curve, *measured[:1], *([] if brief else _fit_pictures(fit)), *measured[1:]],
        tables={"Settings": summaries.settings(run), "Coefficients": summaries.coefficients(fit)},
        notes=[*fit.notes, *notes],
    )


def _comparison_page(comparison: Comparison, unit: float, brief: bool) -> Page:
    label = dict(zip(comparison, comparison.labels, strict=True))
    best, leaders = comparison.best, set(comparison.ranked[:MOST_CURVES])
    drawn = [best, *(run for run in comparison if run in leaders and run is not best)]
    labels = [label[run] for run in drawn]
    colour = {run: series_colour(index) for index, run in enumerate(drawn)}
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
