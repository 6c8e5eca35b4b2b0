"""What `fit` and `minimize` print."""

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.text import Text

from downslope.tables.words import plural
from downslope.training.run import Run
from downslope.views.labels import number
from downslope.views.terminal.console import Line, Terminal, plain, prose, table
from downslope.views.terminal.curve import curve
from downslope.views.terminal.rule import assignments, rule
from downslope.views.terminal.training import show_training
from downslope.views.terminal.words import described

if TYPE_CHECKING:
    from downslope.instruments.diagnosis import Diagnosis
    from downslope.training.fitting.fit import Fit
    from downslope.training.fitting.problem import Problem

_TRIED = re.compile(r" With \w+=.*, (?=a trial|the validation loss)")  # leads to the fix's outcome
_SCORE_NAMES = {"rmse": "RMSE", "mae": "MAE", "r2": "R2"}
_VERDICT_STYLES = {"converged": "green", "improving": "green", "diverged": "red"}


def show_problem(terminal: Terminal, problem: "Problem") -> None:
    """What was read, and what was made of it."""
    source, features = problem.training.table, len(problem.encoder.feature_names)
    size = f"{plural(problem.training.table_rows, 'row')}, {plural(source.width, 'column')}"
    head = f"{source.source}: {size}; the model sees {plural(features, 'feature')}."
    terminal.note("Data", [head, *problem.notes])


def show_fit(terminal: Terminal, fit: "Fit", fix: str) -> None:
    run = fit.run
    terminal.say("Model", [_model_sentence(fit)])
    show_training(terminal, run, fit.scaled, {"l2": fit.l2, "dropout": fit.options.dropout})
    rows = plural(fit.training_rows, "training row")
    ending = [f"At the end, {number(fit.train_loss)} on the {rows}."] * (not fit.diverged)
    terminal.say("Loss", [*_curve(terminal, run, fit.losses), *ending])
    terminal.say("Scores", _scores(fit, terminal.width))
    if fit.model is not None:
        terminal.say("Rule", rule(fit.model, terminal.width))
    _show_diagnosis(terminal, fit.diagnosis, fix)
    if not fit.options.scale and any(f.kind == "unscaled_columns" for f in fit.diagnosis.findings):
        terminal.say("Scaling", ["Leave out --no-scale, and that is done for you."])


def show_minimum(terminal: Terminal, run: Run, fix: str) -> None:
    formula = run.objective
    start = ", ".join(f"{name} = {value:g}" for name, value in formula.named(formula.start).items())
    terminal.say("Formula", [f"{formula.text}, from {start}"])
    show_training(terminal, run, is_scaled=False)
    terminal.say("Value", _curve(terminal, run, run.losses))
    where: list[Line] = [*assignments(formula.named(run.params))]
    where.append(f"where the value is {number(run.loss, 7)}")
    terminal.say("Minimum" if run.diagnosis.verdict == "converged" else "Ended at", where)
    _show_diagnosis(terminal, run.diagnosis, fix)


def minimum_summary(run: Run) -> dict[str, Any]:
    """What `minimize --json` prints."""
    return {
        "formula": run.objective.text,
        "params": run.objective.named(run.params),
        "loss": run.loss,
        "optimizer": run.optimizer.name,
        "lr": run.lr,
        "schedule": run.schedule.name,
        "steps": run.steps,
        "verdict": run.diagnosis.verdict,
        "chosen": dict(run.chosen),
        "notes": list(run.notes),
    }


def verdict_text(verdict: str) -> Text:
    return plain(verdict, f"bold {_VERDICT_STYLES.get(verdict, 'yellow')}")


def _model_sentence(fit: "Fit") -> str:
    options, objective = fit.options, fit.run.objective
    shape = options.formula or "linear"
    if options.hidden:
        shape = f"{'-'.join(map(str, objective.network.sizes))} {options.activation} network"
    size = plural(objective.start.size, "parameter")
    return f"{shape}, {size}, {described(fit.problem.loss)} loss"


def _curve(terminal: Terminal, run: Run, losses: np.ndarray) -> list[Text]:
    return curve(losses, run.steps, terminal.width, terminal.has_unicode, bool(run.batch_size))


def _scores(fit: "Fit", room: int) -> list[Line]:
    if not fit.scores:
        return []
    rows = [[plural(fit.held_out_rows, "held-out row"), "model", "constant guess"]]
    for name in sorted(fit.scores, key=lambda name: name == "loss"):
        values = (_score(name, scores[name]) for scores in (fit.scores, fit.baseline))
        rows.append([_SCORE_NAMES.get(name, name.replace("_", " ")), *values])
    caveat = "Scored by a second fit without those rows. The saved model has seen them all."
    return [*table(rows, "<>>", room), *([prose(plain(caveat, "dim"))] if fit.twin else [])]


def _score(name: str, value: float) -> str:
    if name.endswith("accuracy") and math.isfinite(value):
        return f"{value:.1%}"
    return f"{value:z.3f}" if name == "r2" and value > -100 else number(value)


def _show_diagnosis(terminal: Terminal, diagnosis: "Diagnosis", fix: str) -> None:
    """Findings get a line each, and the fix is shown as options in the place of Python's words."""
    evidence, outcomes = diagnosis.explanation.partition(":")[2], []
    if fix:
        evidence, *outcomes = _TRIED.split(evidence)
    for finding in map(str, diagnosis.findings):
        evidence = evidence.replace(f" {finding}", f"\n{finding}")
    terminal.say("Verdict", [prose(verdict_text(diagnosis.verdict), f":{evidence}")])
    if fix:
        tried = [f"With that, {outcome}" for outcome in outcomes]
        terminal.say("Fix", [plain(fix, "bold cyan"), *tried])  # in one piece, to be pasted
    terminal.say("Advice", diagnosis.advice)
