"""The ground around a run: how it bends, and how low it goes."""

import math
from functools import cached_property

from downslope.engine.vectors import length
from downslope.instruments import attainable
from downslope.instruments.attainable import Bottom
from downslope.instruments.curvature import Curvature, is_parabola, measure_curvature
from downslope.instruments.diagnosis.ending import Ending
from downslope.instruments.trials import is_proportional, pass_work
from downslope.objectives.gradient_check import Mistake, mistakes

SMALL = 5e6  # the work of a pass, where a few dozen of them are next to nothing
SEARCHABLE = 5e7  # the most work in a pass, for a search on a loss that may not be convex
CREASED = 8  # the most parameters for a search that uses no gradient
CHECKABLE = 100  # parameters, for a check of the gradient


class Ground(Ending):
    """Adds the measurements that take some passes over the rows."""

    @property
    def is_small(self) -> bool:
        return pass_work(self.objective) <= SMALL and not self.is_network

    @cached_property
    def shape(self) -> Curvature:
        if self.is_small:
            return measure_curvature(self.objective, self.params, (0.01, 1e-4), most=60)
        return measure_curvature(self.objective, self.params, (0.1, 0.01), most=12)

    @cached_property
    def start_shape(self) -> Curvature:
        objective, start = self.record.objective, self.record.start
        return measure_curvature(objective, start, (math.inf, 0.01), most=20)

    @property
    def follows_curvature(self) -> bool:
        """Whether each step is a fixed multiple of the whole gradient."""
        return is_proportional(self.objective, self.settings) and not self.is_noisy

    @cached_property
    def start_limit(self) -> float | None:
        """The stable rate at the start."""
        is_bound = is_proportional(self.objective, self.settings)
        return self.start_shape.stable_rate(self.optimizer) if is_bound else None

    @cached_property
    def exact_limit(self) -> float | None:
        """The stable rate, where it is a true limit."""
        if not self.follows_curvature or self.is_network:
            return None
        objective, start = self.record.objective, self.record.start
        rise = 100 * (max(abs(self.top), self.height(self.top)) or 1.0)
        return self.start_limit if is_parabola(objective, start, self.start_shape, rise) else None

    @cached_property
    def bottom(self) -> Bottom | None:
        """The minimum below the run's end. None for a network, where there is no telling."""
        if self._downhill is None or self.way_out is None:
            return self._downhill
        return attainable.search_below(self.objective, self.way_out.params, self.way_out.loss)

    @cached_property
    def has_a_minimum(self) -> bool:
        """Whether there is a bottom, and more to reaching it than making the weights larger."""
        bottom = self.bottom
        if bottom is None or self.facts.get("separable"):
            return False
        if "separable" in self.facts and self.height(bottom.loss) < 0.01 * self.height(self.top):
            return not self.objective.facts(bottom.params).get("separable")
        return self.objective.convex or bottom.is_settled or not self.objective.n_rows

    @cached_property
    def way_out(self) -> Bottom | None:
        """A lower point nearby, where the gradient leads no further but this may be no minimum."""
        found, size = self._downhill, max(self.top - self.loss, self.height(self.loss))
        if found is None or self.objective.convex or self._is_perfect:
            return None
        is_creased = self._is_creased_at(found)
        if lower := is_creased and attainable.past_the_kink(self.objective, found, 1e-4 * size):
            return lower
        is_bowl = self.shape.smallest > 1e-9 * self.shape.largest > 0
        if self.loss - found.loss > 1e-3 * size or (is_bowl and not self.gains_nothing(self.loss)):
            return None
        return attainable.scout(self.objective, found, self.shape.flattest, 1e-4 * size)

    @cached_property
    def gradient_mistakes(self) -> list[Mistake]:
        """Where the gradient at the start differs from how the loss really changes."""
        objective = self.record.objective
        is_checkable = not objective.n_rows and objective.start.size <= CHECKABLE
        return mistakes(objective, self.record.start) if is_checkable else []

    @cached_property
    def _downhill(self) -> Bottom | None:
        """Where the gradient leads."""
        objective, params, loss = self.objective, self.params, self.loss
        if self.is_network or not (objective.convex or pass_work(objective) <= SEARCHABLE):
            return None
        is_solved = objective.convex and self.record.stop == "settled" and not self.has_rate
        if is_solved or self._is_perfect:
            return Bottom(loss, params, True)
        if self.is_small:
            travelled = length(params - self.record.start) or length(params)
            near = attainable.nearby_minimum(params, loss, self.gradient, self.shape, travelled)
            if near and loss - near.loss <= 1e-6 * (self.top - loss):
                return near
        if objective.convex and loss > self.start_loss:  # the same minimum, and a shorter way
            return attainable.search_below(objective, self.record.start, self.start_loss)
        return attainable.search_below(objective, params, loss)

    def _is_creased_at(self, found: Bottom) -> bool:
        """A search that can go no further, though the slope is still steep, has met a kink."""
        if not (found.is_settled and self.is_small and self.params.size <= CREASED):
            return False
        slope = length(self.objective.value_and_gradient(found.params)[1])
        return slope > 1e-3 * self.record.gradient_norms.max(initial=0) > 0

    @property
    def _is_perfect(self) -> bool:
        return self.lowest is not None and self.height(self.loss) <= 1e-12 * self.height(self.top)
