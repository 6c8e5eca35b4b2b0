"""Where a run began and ended. Each measurement is taken once, and only when it is asked for."""

import math
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS
from downslope.engine.record import Record
from downslope.instruments.attainable import FEW_PARAMETERS
from downslope.instruments.diagnosis.phrases import number
from downslope.instruments.facts import Facts
from downslope.instruments.trials import Bench, is_noisy

FADED = 0.02  # of the rate


class Ending:
    """A run at its last step. Keeping the best weights must not hide what happened after them."""

    def __init__(self, record: Record, unit: float = 1.0) -> None:
        self.kept, self.unit = record, unit  # losses are quoted times the unit
        self.settings = replace(record.settings, keep_best=False, patience=None)
        self.record = replace(record, settings=self.settings)
        self.objective, self.params = self.record.trained, self.record.params
        self.optimizer = self.settings.optimizer
        self.is_noisy = is_noisy(self.objective, self.settings)
        self.has_rate = not isinstance(self.optimizer, LBFGS)

    def say(self, loss: float) -> str:
        return number(loss * self.unit)

    @cached_property
    def facts(self) -> Facts:
        is_usable = self.record.stop != "blew_up" and math.isfinite(self.loss)
        return cast(Facts, self.objective.facts(self.params if is_usable else self.record.start))

    @cached_property
    def start_loss(self) -> float:
        return Bench(self.record.objective).value(self.record.start)

    @cached_property
    def loss(self) -> float:
        return Bench(self.objective).value(self.params)

    @cached_property
    def kept_loss(self) -> float:
        """The loss of the weights that the run hands back."""
        return Bench(self.kept.trained).value(self.kept.params) if self.went_back else self.loss

    @cached_property
    def gradient(self) -> Array:
        return self.objective.value_and_gradient(self.params)[1].astype(np.float64)

    @cached_property
    def bench(self) -> Bench:
        bench = Bench.of(self.record.objective)
        if self.loss < self.start_loss:
            return bench.anchored(self.objective, self.params, self.loss)
        return bench.anchored(self.record.objective, self.record.start, self.start_loss)

    @cached_property
    def level(self) -> float:
        """The usual loss near the end."""
        return self.bench.level(self.record, self.loss) if self.has_rate else self.loss

    @property
    def stops_early(self) -> bool:
        asked = self.kept.settings
        return self.kept.held_out is not None and bool(asked.keep_best or asked.patience)

    @property
    def went_back(self) -> bool:
        """Whether the weights that are handed back are those of an earlier validation check."""
        return self.kept.settings.keep_best and 0 < self.kept.validation.best_step < self.kept.steps

    @property
    def last_rate(self) -> float:
        return float(self.record.rates[-1]) if self.record.steps else self.settings.lr

    @property
    def has_annealed(self) -> bool:
        """Whether a schedule has brought the rate down to next to nothing."""
        return self.last_rate < FADED * self.settings.lr

    @property
    def fades_early(self) -> bool:
        """Whether it did so in the first half of the run."""
        return self.has_annealed and np.median(self.record.rates) < FADED * self.settings.lr

    @property
    def is_overclipped(self) -> bool:
        """Whether clipping cuts most steps to a small part of their length. Adam undoes that."""
        clip, norms = self.settings.clip, self.record.gradient_norms
        return bool(clip and not self.optimizer.adaptive and np.median(norms) > 20 * clip)

    @property
    def rounding(self) -> float:
        return float(np.finfo(self.params.dtype).eps)

    @cached_property
    def lowest(self) -> float | None:
        return self.facts.get("softmax_floor", self.objective.lowest)

    @cached_property
    def top(self) -> float:
        """The loss of knowing nothing: a start that was already good is no yardstick."""
        return max(self.start_loss, self.facts.get("constant_loss", -math.inf))

    @cached_property
    def is_network(self) -> bool:
        """Whether the model is so flexible that nobody trains it to its minimum."""
        objective = self.objective
        if objective.convex:
            return False
        is_large = objective.start.size > FEW_PARAMETERS
        return "units" in self.facts or (is_large and objective.filters() is not None)

    @property
    def idle_share(self) -> float:
        """The share of a network's units that are dead or saturated."""
        facts = self.facts
        idle = facts.get("dead_units", 0) + facts.get("saturated_units", 0)
        return idle / facts.get("units", 1)

    def height(self, loss: float) -> float:
        """How far a loss is above perfect; zero if nobody knows what perfect is."""
        return 0.0 if self.lowest is None else max(loss - self.lowest, 0.0)

    def gains_nothing(self, loss: float) -> bool:
        """Whether this loss is about that of a constant guess, or worse."""
        plain, size, chance = self.facts.get("constant_loss"), self.params.size, 0.0
        if self.objective.convex:  # each weight fits a row's worth of pure noise, give or take
            chance = min((size + 3 * size**0.5) / max(self.objective.n_rows, 1), 0.1)
        share = 1 - max(chance, 0.02)
        return plain is not None and 0 < self.height(plain) * share < self.height(loss)
