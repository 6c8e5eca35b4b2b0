"""Settings for a network on standardised columns: a fixed recipe, and trials for its restraint.

One thing differs from table to table far more than the rest: how hard the network must be held
back from fitting noise. Penalty and dropout rise together along a ladder, and short trials on
held-out rows pick the rung.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from downslope.engine import cores, progress
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import Adam
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.objectives.supervised import Supervised
from downslope.training.automatic import DECAY, Choice, descend_automatically
from downslope.training.automatic_length import pass_work
from downslope.training.checkpoints import train
from downslope.training.problem import Problem
from downslope.training.request import Request
from downslope.training.run import Run
from downslope.training.scores import best_guess, guessing_loss


class Restraint(NamedTuple):
    penalty: float  # l2 times the rows: the same prior on the weights, however much data there is
    dropout: float


# Dropout shifts a network's outputs a little, which a class survives and a quantity does not.
FOR_QUANTITIES = [(0.1, 0), (0.4, 0.01), (1, 0.05), (3, 0.1), (10, 0.2), (30, 0.3)]
FOR_CLASSES = [(0.03, 0), (0.3, 0.05), (1, 0.25), (3, 0.5), (10, 0.4), (25, 0.4)]
UNTRIED_RUNG = 1
DOUBT = 3.0  # nats that held-out classes must gain, for each rung away from the usual one
HELD_OUT, MOST_TRIAL_ROWS = 0.25, 50_000
FEWEST_ROWS, FEW_ROWS = 30, 1000  # for any trial; and for a single hold-out to be trusted
SHORTEST_WORTH_TRIALS = 100  # steps

RATE, USUAL_WIDTH = 0.01, 64
GAIN = 1.6  # on the starting weights, for classes; for quantities it slows short trials down
USUAL_PASS = 2e7  # multiply-adds; a heavier pass is made fewer times


class Length(NamedTuple):
    epochs: int
    fewest_steps: int


TRIAL, RESTRAINED, FREE = Length(30, 300), Length(60, 600), Length(160, 1500)


def train_network(problem: Problem, request: Request) -> tuple[Problem, Run]:
    """Train with all that the request and the options leave open chosen."""
    recipe, options = _Recipe(problem, request), problem.options
    chosen = {}
    if options.l2 is None:
        restraint, why = recipe.best_restraint()
        problem = problem.regularised(**recipe.changes(restraint, problem.training.evidence))
        names = ["l2"] + ["dropout"] * (options.dropout is None)
        chosen = {name: Choice(float(getattr(problem.options, name)), why) for name in names}
    objective = problem.objective
    if request.start is None:
        request = replace(request, start=recipe.start)
        if problem.target.classes:
            chosen["start"] = Choice(f"{GAIN} times the usual weights", "which suits dropout")
    penalty = objective.l2 * problem.training.evidence / recipe.gauge
    is_free = penalty < (0.5 if problem.target.classes else 2)  # then it gains from a longer run
    run = descend_automatically(objective, request, recipe.advice(FREE if is_free else RESTRAINED))
    return problem, replace(run, chosen={**run.chosen} | {n: str(c) for n, c in chosen.items()})


def network_batch(rows: int) -> int:
    return 32 if rows < 1500 else 64 if rows < 6000 else 128 if rows < 100_000 else 256


@dataclass(frozen=True)
class _Recipe:
    problem: Problem
    request: Request

    @cached_property
    def gauge(self) -> float:
        """The size of the loss, which the penalty must match: 1 for squared errors and classes."""
        objective = self.problem.objective
        if self.problem.target.classes:
            return 1.0
        return guessing_loss(objective) - (objective.lowest or 0.0) or 1.0

    @cached_property
    def start(self) -> Array:
        """A target that cannot be standardised, such as a count, starts at its best guess."""
        objective = self.problem.objective
        if self.problem.target.classes:
            return GAIN * objective.start
        start = objective.start.copy()
        if not objective.loss.degree:
            weights, biases = objective.network.layers(start)[-1]
            weights[:], biases[:] = 0, best_guess(objective)
        return start

    @property
    def _optimizer(self) -> Adam:
        return Adam(eps=Adam.eps * self.gauge) if self.gauge < 1e-3 else Adam()

    def advice(self, length: Length) -> dict[str, Choice]:
        objective, hidden = self.problem.objective, self.problem.options.hidden
        lr = RATE * min((USUAL_WIDTH / max(hidden)) ** 0.75, 2) * min(2 / len(hidden), 1)
        return {
            "optimizer": Choice(self._optimizer, "the usual one for networks"),
            "lr": Choice(lr, "for layers of this width and number"),
            "schedule": Choice(DECAY, "down to zero after a short warm-up"),
            "batch_size": Choice(self._batch, "for the number of rows"),
            "steps": Choice(
                self._steps(objective, length), "for the size of the model and the data"
            ),
        }

    def changes(self, restraint: Restraint, rows: float) -> dict[str, float]:
        """A restraint as `l2` and `dropout`. A narrow layer has few units to spare."""
        options = self.problem.options
        dropout = restraint.dropout * min(min(options.hidden) / USUAL_WIDTH, 1)
        given = options.dropout
        return {
            "l2": self.gauge * restraint.penalty / rows,
            "dropout": dropout if given is None else given,
        }

    def best_restraint(self) -> tuple[Restraint, str]:
        """Try the two middle rungs, and then the two beyond the better one."""
        has_classes = bool(self.problem.target.classes)
        ladder = [Restraint(*rung) for rung in (FOR_CLASSES if has_classes else FOR_QUANTITIES)]
        if not (folds := self._folds()):
            return ladder[UNTRIED_RUNG], "a mild one, as the run is too small for trials"
        doubt = DOUBT * has_classes / sum(held.n_rows for _, held in folds)
        usual = 3 if len(self.problem.target.classes) <= 3 else 2  # more classes need more room
        losses: dict[int, float] = {}

        def best_after(*rungs: int) -> int:
            trials = [(ladder[rung], *fold) for rung in rungs for fold in folds]
            found = cores.spread(
                lambda t: self._trial(*t), trials, self.problem.objective.concurrent
            )
            losses.update(zip(rungs, np.reshape(found, (len(rungs), -1)).mean(axis=1), strict=True))
            return min(losses, key=lambda rung: losses[rung] + doubt * abs(rung - usual))

        with progress.stage("trying penalties"):
            best = best_after(4, 5) if best_after(3, 2) == 3 else best_after(1, 0)
        return ladder[best], "the best in short trials on held-out rows"

    @property
    def _batch(self) -> int | None:
        if self.request.batch_size:
            return self.request.rows_per_step
        rows = self.problem.objective.n_rows
        return network_batch(rows) if rows > network_batch(rows) else None

    def _steps(self, objective: Supervised, length: Length) -> int:
        epoch = objective.steps_per_epoch(self._batch)
        share = min((USUAL_PASS / pass_work(objective)) ** 0.35, 1)
        return max(math.ceil(share * max(length.epochs, length.fewest_steps / epoch)), 2) * epoch

    @property
    def _longest_trial(self) -> float:
        """Trials are to cost no more than a run whose length was given."""
        request, objective = self.request, self.problem.objective
        if request.epochs:
            return request.epochs * objective.steps_per_epoch(self._batch) / 4
        return (request.steps or math.inf) / 4

    def _folds(self) -> list[tuple[Supervised, Supervised]]:
        objective, seed = self.problem.objective, self.request.seed
        if objective.n_rows < FEWEST_ROWS or 4 * self._longest_trial < SHORTEST_WORTH_TRIALS:
            return []
        try:
            if objective.n_rows > MOST_TRIAL_ROWS:
                objective = objective.split(MOST_TRIAL_ROWS / objective.n_rows, seed + 1)[1]
            is_cheap = pass_work(objective) < USUAL_PASS / 2
            count = 2 if is_cheap or objective.n_rows < FEW_ROWS else 1
            return [objective.split(HELD_OUT, seed + 1 + fold) for fold in range(count)]
        except InputError:  # no class can spare a row
            return []

    def _trial(self, restraint: Restraint, training: Supervised, held_out: Supervised) -> float:
        """The held-out loss after a short run, at twice the rate to make up for that."""
        problem, request = self.problem, self.request
        rows = problem.training.evidence * training.n_rows / problem.objective.n_rows
        objective = training.replace(**self.changes(restraint, rows))
        steps = int(min(self._steps(objective, TRIAL), self._longest_trial))
        lr = 2 * self.advice(TRIAL)["lr"].value
        settings = Settings(
            self._optimizer,
            lr,
            steps,
            self._batch,
            DECAY,
            request.clip,
            request.seed,
            path_points=2,
        )
        loss = held_out.value(train(objective, settings, start=self.start).params)
        return loss if math.isfinite(loss) else math.inf
