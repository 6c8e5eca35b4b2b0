"""Training a network on standardised columns, with trials for how hard to hold it back.

That differs from table to table far more than any other setting. Penalty and dropout rise together
along a ladder, and short trials on held-out rows pick the rung.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from downslope.engine import cores, progress
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.objectives.supervised.objective import Supervised
from downslope.training.automatic.choices import DECAY, Choice, descend_automatically
from downslope.training.automatic.length import epoch_work
from downslope.training.fitting.problem import Problem
from downslope.training.fitting.tuning_plan import GAIN, USUAL_EPOCH, USUAL_WIDTH, Length, Plan
from downslope.training.request import Request
from downslope.training.run import Run
from downslope.training.saving.checkpoints import train


class Restraint(NamedTuple):
    penalty: float  # l2 times the rows: the same prior on the weights, however much data there is
    dropout: float


Fold = tuple[Supervised, Supervised]  # rows to train on, and rows to judge by

# Dropout shifts a network's outputs a little, which a class survives and a quantity does not.
FOR_QUANTITIES = [(0.1, 0), (0.4, 0.01), (1, 0.05), (3, 0.1), (10, 0.2), (30, 0.3)]
FOR_CLASSES = [(0.03, 0), (0.3, 0.05), (1, 0.25), (3, 0.5), (10, 0.4), (25, 0.4)]
UNTRIED_RUNG = 1
# A few held-out rows can mislead. So for each rung away from the usual one, their summed loss must
# be lower by this many nats; or for quantities, by this many times the loss of an average row.
DOUBT = 3.0
HELD_OUT, MOST_TRIAL_ROWS = 0.25, 50_000
FEWEST_ROWS, FEW_ROWS = 30, 1000  # for any trial; and for a single hold-out to be trusted
SHORTEST_TRIAL = 25  # steps
TRIAL, RESTRAINED, FREE = Length(30, 300), Length(60, 600), Length(160, 1500)


def train_network(problem: Problem, request: Request) -> tuple[Problem, Run]:
    """Train with all that the request and the options leave open chosen."""
    plan, options, rows = Plan(problem, request), problem.options, problem.training.evidence
    chosen = {}
    if options.l2 is None:
        restraint, why = _best_restraint(plan)
        changes = _changes(plan, restraint, rows)
        problem = problem.regularised(**changes)
        left_out = [name for name in changes if getattr(options, name) is None]
        chosen = {name: str(Choice(float(changes[name]), why)) for name in left_out}
    if request.start is None:
        request = replace(request, start=plan.start)
        if problem.target.classes:
            chosen["start"] = str(Choice(f"{GAIN} times the usual weights", "which suits dropout"))
    penalty = problem.objective.l2 * rows / plan.gauge
    length = FREE if penalty < (0.5 if problem.target.classes else 2) else RESTRAINED
    run = descend_automatically(problem.objective, request, plan.advice(length))
    return problem, replace(run, chosen={**run.chosen, **chosen})


def _best_restraint(plan: Plan) -> tuple[Restraint, str]:
    """Try the two middle rungs, and then the two beyond the better one."""
    problem, classes = plan.problem, len(plan.problem.target.classes)
    ladder = [Restraint(*rung) for rung in (FOR_CLASSES if classes else FOR_QUANTITIES)]
    if not (folds := _folds(plan)):
        return ladder[UNTRIED_RUNG], "a mild one, as the run is too small for trials"
    doubt = DOUBT / sum(held.n_rows for _, held in folds)
    usual = 3 if 0 < classes <= 3 else 2  # quantities, and more classes, need more room
    losses: dict[int, float] = {}

    def best_after(*rungs: int) -> int:
        trials = [(plan, ladder[rung], fold) for rung in rungs for fold in folds]
        found = cores.spread(lambda trial: _trial(*trial), trials, problem.objective.concurrent)
        losses.update(zip(rungs, np.reshape(found, (len(rungs), -1)).mean(axis=1), strict=True))
        unit = 1.0 if classes else min(losses.values()) - (folds[0][1].lowest or 0.0)
        return min(losses, key=lambda rung: losses[rung] + doubt * unit * abs(rung - usual))

    with progress.stage("trying penalties"):
        best = best_after(4, 5) if best_after(3, 2) == 3 else best_after(1, 0)
    return ladder[best], "the best in short trials on held-out rows"


def _folds(plan: Plan) -> list[Fold]:
    objective, seed = plan.problem.objective, plan.request.seed + 1
    if objective.n_rows < FEWEST_ROWS or _longest_trial(plan) < SHORTEST_TRIAL:
        return []
    try:
        if objective.n_rows > MOST_TRIAL_ROWS:
            objective = objective.split(MOST_TRIAL_ROWS / objective.n_rows, seed)[1]
        is_small = objective.n_rows < FEW_ROWS or epoch_work(objective) < USUAL_EPOCH / 2
        return [objective.split(HELD_OUT, seed + fold) for fold in range(2 if is_small else 1)]
    except InputError:  # no class can spare a row
        return []


def _trial(plan: Plan, restraint: Restraint, fold: Fold) -> float:
    """The held-out loss after a short run, at twice the rate to make up for that."""
    (training, held_out), problem, request = fold, plan.problem, plan.request
    rows = problem.training.evidence * training.n_rows / problem.objective.n_rows
    objective = training.replace(**_changes(plan, restraint, rows))
    steps = int(min(plan.steps(objective, TRIAL), _longest_trial(plan)))
    settings = Settings(plan.optimizer, 2 * plan.lr, steps, plan.batch_size, DECAY)
    settings = replace(settings, clip=request.clip, seed=request.seed, path_points=2)
    loss = held_out.value(train(objective, settings, start=plan.start).params)
    return loss if math.isfinite(loss) else math.inf


def _longest_trial(plan: Plan) -> float:
    """The four rungs are to cost no more than a run whose length was given."""
    request, epoch = plan.request, plan.problem.objective.steps_per_epoch(plan.batch_size)
    return (request.steps or (request.epochs or math.inf) * epoch) / 4


def _changes(plan: Plan, restraint: Restraint, rows: float) -> dict[str, float]:
    """A restraint as `l2` and `dropout`. A narrow layer has few units to spare."""
    options = plan.problem.options
    dropout = restraint.dropout * min(min(options.hidden) / USUAL_WIDTH, 1)
    return {
        "l2": plan.gauge * restraint.penalty / rows,
        "dropout": dropout if options.dropout is None else options.dropout,
    }
