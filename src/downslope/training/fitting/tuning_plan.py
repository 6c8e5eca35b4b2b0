"""The settings of a network on standardised columns that follow from its size alone."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.optimizers import Adam, Optimizer
from downslope.training.automatic.choices import DECAY, Choice
from downslope.training.automatic.length import epoch_work
from downslope.training.fitting.problem import Problem
from downslope.training.fitting.scores import best_guess, guessing_loss
from downslope.training.request import Request

RATE, USUAL_WIDTH = 0.01, 64
GAIN = 1.6  # on the starting weights, for classes; for quantities it slows short trials down
USUAL_EPOCH = 2e7  # multiply-adds; a heavier one is run fewer times


class Length(NamedTuple):
    epochs: int
    fewest_steps: int


@dataclass(frozen=True)
class Plan:
    problem: Problem
    request: Request

    def advice(self, length: Length) -> dict[str, Choice]:
        steps = self.steps(self.problem.objective, length)
        return {
            "optimizer": Choice(self.optimizer, "the usual one for networks"),
            "lr": Choice(self.lr, "for layers of this width and number"),
            "schedule": Choice(DECAY, "down to zero after a short warm-up"),
            "batch_size": Choice(self.batch_size, "for the number of rows"),
            "steps": Choice(steps, "for the size of the model and the data"),
        }

    @cached_property
    def gauge(self) -> float:
        """The size of the loss, which the penalty must match: 1 for squared errors and classes."""
        objective = self.problem.objective
        if self.problem.target.classes:
            return 1.0
        return max(guessing_loss(objective) - (objective.lowest or 0.0), 0.0) or 1.0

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
    def optimizer(self) -> Optimizer:
        """The slopes of a tiny loss would be lost beside Adam's usual eps."""
        usual = Adam(eps=Adam.eps * self.gauge) if self.gauge < 1e-3 else Adam()
        return self.request.optimizer or usual

    @property
    def lr(self) -> float:
        hidden = self.problem.options.hidden
        exact = RATE * min((USUAL_WIDTH / max(hidden)) ** 0.75, 2) * min(2 / len(hidden), 1)
        return float(f"{exact:.2g}")

    @property
    def batch_size(self) -> int | None:
        if self.request.batch_size:
            return self.request.rows_per_step
        rows = self.problem.objective.n_rows
        size = 32 if rows < 1500 else 64 if rows < 6000 else 128 if rows < 100_000 else 256
        return size if size < rows else None

    def steps(self, objective: Objective, length: Length) -> int:
        """Whole epochs of this objective: the problem's, or one on some of its rows."""
        epoch = objective.steps_per_epoch(self.batch_size)
        share = min((USUAL_EPOCH / epoch_work(objective, epoch)) ** 0.35, 1)
        return max(math.ceil(share * max(length.epochs, length.fewest_steps / epoch)), 2) * epoch
