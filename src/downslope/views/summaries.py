"""A report's figures in words: its tiles and its tables."""

from collections.abc import Iterator
from typing import NamedTuple

from downslope.instruments.diagnosis import Diagnosis
from downslope.objectives.formula import NamedParameters
from downslope.training.fitting.fit import Fit
from downslope.training.run import Run
from downslope.views.labels import number, words

Rows = list[tuple[str, str]]

MOST_PARAMETERS = 40  # that are listed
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


def tiles(run: Run, diagnosis: Diagnosis, unit: float) -> list[Tile]:
    first = diagnosis.evidence.get("start_loss")
    began = "" if first is None else f"from {number(first)}"
    epochs = f"{number(run.epochs)} epochs" if run.objective.n_rows else ""
    shown = [
        Tile("Training loss" if run.objective.n_rows else "Loss", number(unit * run.loss), began),
        Tile("Steps", f"{run.steps:,}", epochs),
        Tile("Parameters", f"{run.params.size:,}"),
    ]
    if len(run.validation_losses):
        checks = run.record.validation
        shown.append(
            Tile(
                "Best validation loss",
                number(unit * checks.best_loss),
                f"at step {checks.best_step:,}",
            )
        )
    return shown


def score_tiles(fit: Fit) -> Iterator[Tile]:
    for name in (name for name in _SCORES if name in fit.scores):
        show = {"rmse": number, "r2": lambda r2: number(round(r2, 4))}.get(name, "{:.1%}".format)
        guess = f"a constant guess: {show(fit.baseline[name])}"
        yield Tile(f"{_SCORES[name]}, held out", show(fit.scores[name]), guess)


def settings(run: Run) -> Rows:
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


def parameters(run: Run) -> Rows:
    objective, params = run.objective, run.params
    if params.size > MOST_PARAMETERS and not isinstance(objective, NamedParameters):
        return []
    return _listed({objective.name_of(index): value for index, value in enumerate(params)})


def coefficients(fit: Fit) -> Rows:
    if not fit.model or not fit.model.coefficients:
        return []
    intercept = (
        [] if fit.model.intercept is None else [("(intercept)", number(fit.model.intercept, 7))]
    )
    return intercept + _listed(fit.model.coefficients)


def _listed(values: dict[str, float]) -> Rows:
    rows: Rows = [(name, number(values[name], 7)) for name in list(values)[:MOST_PARAMETERS]]
    return rows + [(f"and {len(values) - len(rows):,} more", "")] * (len(values) > len(rows))
