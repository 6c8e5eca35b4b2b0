"""The one path from a table to a fitted model, for the command line, the estimators and the lab."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from downslope.engine import progress
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import Adam
from downslope.errors import InputError
from downslope.tables import Table
from downslope.training.automatic.choices import (
    Choice,
    descend_automatically,
    takes_lbfgs,
    usual_batch,
)
from downslope.training.fitting.model import Model
from downslope.training.fitting.options import Options
from downslope.training.fitting.penalty import train_linear
from downslope.training.fitting.problem import Problem, prepare, share_to_hold_out
from downslope.training.fitting.scores import Scores, score
from downslope.training.fitting.tuning import train_network
from downslope.training.run import Run, forwarded

if TYPE_CHECKING:
    from downslope.instruments.diagnosis import Diagnosis

FULL_BATCH_ROWS = 256  # a linear model or a formula takes so few rows all at once
TWIN_ROWS, TWIN_ROWS_PER_PARAMETER = 20_000, 200  # enough to score as well as all rows would


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A finished fit. `run` is on the standardised problem; the rest is in the user's units.

    A model that was fitted on every row is scored by its `twin`: the same fit on all rows but the
    held-out ones.
    """

    problem: Problem
    run: Run
    twin: "Fit | None" = None

    options = forwarded("problem.options", "The options, with the chosen l2 and dropout filled in.")
    chosen = forwarded("run.chosen", "Each setting that was left out: its value, and the reason.")
    lr = forwarded("run.lr", "The rate, on the columns as they were trained on.")
    scaled = forwarded("problem.scaled", "Whether the columns were standardised.")
    loss_unit = forwarded("problem.loss_unit", "What turns a loss of `run` into the user's units.")

    @cached_property
    def diverged(self) -> bool:
        if self.run.stop == "blew_up" or not np.isfinite(self.run.params).all():
            return True
        record = self.run.record
        ended = self.run.loss
        if self.run.steps and np.isfinite(ended) and ended <= record.losses[0]:
            return False
        return (
            not ended <= record.objective.value(record.start)
            and self.diagnosis.verdict == "diverged"
        )

    @cached_property
    def model(self) -> Model | None:
        """None if training diverged."""
        return None if self.diverged else self.problem.model(self.run.params)

    @cached_property
    def diagnosis(self) -> "Diagnosis":
        from downslope.instruments.diagnosis import diagnose

        return diagnose(self.run, loss_unit=self.loss_unit)

    @property
    def notes(self) -> list[str]:
        return [*self.problem.notes, *self.run.notes]

    @property
    def rows(self) -> int:
        """The table's rows that took part."""
        own, held = self.problem.training, self.problem.validation
        return len(own) + (len(held) if held and held.table is own.table else 0)

    @property
    def training_rows(self) -> int:
        return len(self.problem.training)

    @property
    def held_out_rows(self) -> int:
        return len((self.twin or self).problem.validation or ())

    @property
    def passes(self) -> int:
        return math.ceil(self.run.epochs)

    @property
    def l2(self) -> float:
        return self.options.l2 or 0.0

    @property
    def train_loss(self) -> float:
        """The loss over all training rows, with the penalty."""
        return self.run.loss * self.loss_unit

    @property
    def losses(self) -> Array:
        with np.errstate(over="ignore"):
            return self.run.losses * self.loss_unit

    @property
    def validation_losses(self) -> Array:
        scored = self.twin or self
        with np.errstate(over="ignore"):
            return scored.run.validation_losses * scored.loss_unit

    @property
    def validation_steps(self) -> Array:
        return (self.twin or self).run.validation_steps

    @property
    def scores(self) -> dict[str, float]:
        """The model's on held-out rows; empty if there are none."""
        return self._scores.model if self._scores else {}

    @property
    def baseline(self) -> dict[str, float]:
        """The same for the best guess that ignores the columns."""
        return self._scores.baseline if self._scores else {}

    @property
    def held_out(self) -> tuple[Array, Array] | None:
        """The truth and the predictions on held-out rows: values, or class numbers."""
        return (self._scores.truth, self._scores.predictions) if self._scores else None

    @cached_property
    def _scores(self) -> Scores | None:
        scored = self.twin or self
        if scored.problem.validation is None or scored.diverged:
            return None
        return score(scored.problem, scored.run.params)

    def summary(self) -> dict[str, Any]:
        """The result as plain JSON values. A number that is not finite is None."""
        run, model, target = self.run, self.model, self.problem.target
        facts = {
            "rows": self.rows,
            "training_rows": self.training_rows,
            "held_out_rows": self.held_out_rows,
            "task": target.task,
            "target": target.names,
            "classes": target.classes,
            "hidden": list(self.options.hidden),
            "formula": self.options.formula,
            "loss": self.problem.loss.name,
            "optimizer": run.optimizer.name,
            "lr": run.lr,
            "schedule": run.schedule.name,
            "batch_size": run.batch_size or "full",
            "steps": run.steps,
            "epochs": run.epochs,
            "l2": self.l2,
            "scaled": self.scaled,
            "verdict": self.diagnosis.verdict,
            "train_loss": self.train_loss,
            "coefficients": model and model.coefficients,
            "intercept": model and model.intercept,
            "scores": self.scores,
            "baseline": self.baseline,
            "chosen": dict(self.chosen),
            "notes": self.notes,
        }
        return _finite_or_none(facts)


def fit_table(table: Table, options: Options, validation: Table | None = None) -> Fit:
    """Fit a model to a table. Divergence is a result (`fit.diverged`), not an error.

    The same table, options and seed give the same model, on any number of cores.

    >>> from downslope.tables import read_table
    >>> fit = fit_table(read_table("sample:line"), Options())
    >>> round(fit.model.coefficients["x"], 2), round(fit.model.intercept, 2)
    (2.98, 2.0)
    >>> fit.scores["rmse"] < fit.baseline["rmse"] / 4
    True
    """
    return fit_problem(prepare(table, options, validation))


def fit_problem(problem: Problem, start: Array | None = None, client: Any = None) -> Fit:
    """Choose what the options leave open, train (on a Dask client, if given), and score."""
    train = _train if client is None else partial(_train_on, client)
    fit = Fit(*train(problem, start))
    options, examples = fit.options, problem.training
    share = share_to_hold_out(options, len(examples))
    if problem.validation is not None or not share or fit.diverged:
        return fit
    enough = max(TWIN_ROWS, TWIN_ROWS_PER_PARAMETER * problem.objective.start.size)
    try:
        training, held = examples.split(share, options.seed)
        with progress.stage("scoring on held-out rows"):
            twin = problem.posed_on(training.at_most(enough, options.seed), held)
            return replace(fit, twin=Fit(*train(twin, None)))
    except InputError:
        if problem.options.validation:
            raise
        return fit  # too little is left to learn from, and nobody asked for a score


def _train_on(client: Any, problem: Problem, start: Array | None) -> tuple[Problem, Run]:
    from downslope.training.clustering import at_home, clustered

    with clustered(problem.objective, client, problem.options.request) as objective:
        problem, run = _train(replace(problem, objective=objective), start)
    return replace(problem, objective=problem.objective.home), at_home(run)


def _train(problem: Problem, start: Array | None = None) -> tuple[Problem, Run]:
    options, objective = problem.options, problem.objective
    request = replace(options.request, validation=problem.held_out, start=start)
    suits_plan = isinstance(request.optimizer, Adam | None) and request.lr is None
    if options.hidden and problem.scaled and suits_plan:
        return train_network(problem, request)
    if options.hidden and request.optimizer is None:
        return problem, descend_automatically(objective, request)
    if not takes_lbfgs(objective, request):
        is_few = objective.n_rows <= FULL_BATCH_ROWS and not options.hidden
        batch = Choice(None if is_few else usual_batch(objective.n_rows), "for the number of rows")
        return problem, descend_automatically(objective, request, {"batch_size": batch})
    if options.l2 is None and not options.hidden and not options.formula:
        return train_linear(problem, request)
    return problem, descend_automatically(objective, request)


def _finite_or_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite_or_none(each) for name, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
