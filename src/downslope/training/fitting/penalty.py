"""A linear model gets a penalty only where its data leaves the weights without a sensible best."""

from dataclasses import replace

import numpy as np

from downslope.engine import progress
from downslope.engine.losses import MSE
from downslope.training.automatic.choices import descend_automatically
from downslope.training.fitting.problem import Problem
from downslope.training.fitting.scores import guessing_loss
from downslope.training.request import Request
from downslope.training.run import Run

# Classes nearly separate when the summed loss, which counts the doubtful rows, is below this many
# for each parameter.
DOUBTS_PER_PARAMETER = 3


class _Separated(Exception):
    """The loss has fallen so low that the classes all but separate."""


def train_linear(problem: Problem, request: Request) -> tuple[Problem, Run]:
    """Train to the optimum: with no penalty if that is sound, and otherwise with a mild one."""
    rows, features = problem.training.evidence, len(problem.encoder.scale)
    if features > 1 and rows <= features + problem.options.intercept:
        return _penalised(problem, request, "as there are no more rows than parameters")
    if not problem.target.classes:
        return problem, descend_automatically(problem.objective, request)
    enough = _separating_loss(problem)

    def stop_once_separated(now: progress.Progress) -> None:
        if now.loss is not None and now.loss < enough:
            raise _Separated

    try:
        with progress.watching(stop_once_separated):
            run = descend_automatically(problem.objective, request)
        stop_once_separated(progress.Progress("", 0, 0, run.loss))
    except _Separated:
        return _penalised(problem, request, "as the classes are separable, or nearly so")
    if problem.loss.smooth and _has_run_away(run):
        return _penalised(problem, request, "as some rows are separable from all other classes")
    return problem, run


def _separating_loss(problem: Problem) -> float:
    objective = problem.objective
    outputs, floor = objective.network.sizes[-1], objective.lowest or 0.0
    guessing = guessing_loss(objective)
    terms = problem.training.evidence * objective.loss.terms(outputs)
    spare = objective.loss.activation == "softmax"  # one of its scores is redundant
    free = objective.start.size * (outputs - spare) / outputs
    return floor + min(DOUBTS_PER_PARAMETER * free / terms, (guessing - floor) / 2)


def _has_run_away(run: Run) -> bool:
    """Whether weights went on growing after the loss had all but stopped falling."""
    if not run.steps:
        return False
    flat_from = run.step_numbers[np.argmax(run.losses <= run.losses[-1] * (1 + 1e-7))]
    then = run.path[np.searchsorted(run.path_steps, flat_from)]
    return bool((np.abs(run.params) > 1.1 * np.abs(then) + 0.5).any())


def _penalised(problem: Problem, request: Request, why: str) -> tuple[Problem, Run]:
    """Weights on standardised columns are expected to be about 1, as in scikit-learn's defaults."""
    objective = problem.objective
    terms = problem.training.evidence * objective.loss.terms(objective.network.sizes[-1])
    problem = problem.regularised(l2=(2 if objective.loss == MSE() else 1) / terms)
    run = descend_automatically(problem.objective, request)
    return problem, replace(run, chosen={**run.chosen, "l2": f"{problem.options.l2:.3g}, {why}"})
