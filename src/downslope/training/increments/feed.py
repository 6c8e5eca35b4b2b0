"""The engine, kept ready from one chunk to the next: setting it up costs more than a pass."""

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.record import State, Trace
from downslope.engine.settings import Settings
from downslope.objectives.supervised.objective import Supervised
from downslope.training.fitting.problem import Data, Problem

HISTORY, PATH_POINTS = 1024, 2  # so that a late call costs no more than an early one
RUNAWAY = 100  # times the loss of an untrained model


class Feed:
    """Scratch space for chunks of one size. What a pass starts from is handed in, never kept."""

    def __init__(self, problem: Problem, settings: Settings, step: int) -> None:
        """`step` is how many were taken before the first chunk that this will see."""
        self.problem, self.settings = problem, settings
        self.objective: Supervised = problem.objective
        self._state, self._trace = self.standing_start(self.objective.start)
        self._state.epoch_origin = step
        self._stepper = self.objective.stepper(settings, self._state, self._trace)

    def standing_start(self, params: Array) -> tuple[State, Trace]:
        points = np.zeros((PATH_POINTS, params.size), params.dtype)
        return State.at(params, self.objective, self.settings), Trace(
            np.zeros((HISTORY, 3)), points
        )

    def load(self, data: Data) -> None:
        """Put these rows in the place of the last."""
        objective = self.objective
        if data.X is not objective.X:
            objective.X[:] = data.X
            objective.targets[:] = objective.loss.targets(data.y, objective.network.sizes[-1])[0]
        if objective.weights is not None:
            objective.weights[:] = data.weights

    def run(self, state: State, trace: Trace) -> tuple[State, Trace, bool]:
        """Where one pass leads from here, and whether it blew up."""
        own, history, stepper = self._state, self._trace, self._stepper
        own.params[:], own.memories[:], own.step = state.params, state.memories, state.step
        history.sums[:], history.points[:] = trace.sums, trace.points
        history.bin_steps, history.stride = trace.bin_steps, trace.stride
        end, stop = state.step + self.settings.steps, None
        while own.step < end and not stop:
            count = min(end, history.make_room(own.step)) - own.step
            stop = stepper.advance(min(count, stepper.stint or 1))
        after = Trace(history.sums.copy(), history.points.copy(), history.bin_steps, history.stride)
        return own.copy(), after, bool(stop) or self._has_run_away(state.params)

    def _has_run_away(self, before: Array) -> bool:
        """A finite blow-up: the pass made the loss worse, and far worse than knowing nothing."""
        value, params = self.objective.value, self._state.params
        if self.settings.optimizer.adaptive and self.settings.lr < 1:  # its steps are bounded
            return not np.isfinite(params).all()
        loss = value(params)
        return not (
            loss <= RUNAWAY
            or loss <= value(before)
            or loss <= RUNAWAY * abs(value(self.objective.start))
        )
