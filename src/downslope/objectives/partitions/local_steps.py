"""Training a network on a cluster: local steps, with periodic averaging.

A step's batch is shared out among the parts, so steps, epochs and schedules mean what they do in
one process. But each part takes a whole round of steps on a copy of its own, and only then are the
weights and the optimiser's memories averaged.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from downslope.engine import interrupts
from downslope.engine.native.memory import Array
from downslope.engine.record import State, Stop, Trace
from downslope.engine.settings import Settings

if TYPE_CHECKING:
    from downslope.objectives.partitions.clustered import Clustered

ROUND_WORK = 3e9  # multiply-adds: about a fifth of a second, beside which a round trip is short
FEWEST_ROUNDS = 200  # in a run: copies that are left alone for longer drift apart
FEWEST_STEPS = 16  # in a round
FEWEST_BATCH_ROWS = 64  # for each part: with fewer, its steps are noisier and hardly quicker


def most_parts(batch_size: int) -> int:
    """Among how many workers such a batch is worth sharing."""
    return max(batch_size // FEWEST_BATCH_ROWS, 2)


class _Outcome(NamedTuple):
    state: State
    sums: Array  # of the trace's bins that the round touched
    stop: Stop | None


class LocalSteps:
    """One round for each call. Where rounds end follows from the settings, never from the clock."""

    stint: int | None

    def __init__(
        self, objective: "Clustered", settings: Settings, state: State, trace: Trace
    ) -> None:
        assert settings.batch_size
        self.objective, self.state, self.trace = objective, state, trace
        batch = -(-settings.batch_size // len(objective.parts))
        self.settings = replace(settings, batch_size=batch)
        affordable = int(ROUND_WORK / (batch * objective.row_work))
        self.stint = max(min(affordable, settings.steps // FEWEST_ROUNDS), FEWEST_STEPS)

    def advance(self, count: int) -> Stop | None:
        state, trace = self.state, self.trace
        work = partial(_take_steps, self.settings, state, trace.bin_steps, count)
        outcomes = list(interrupts.abandonable(self.objective.each, work))
        if stopped := [outcome for _, outcome in outcomes if outcome.stop]:
            outcomes = [(1.0, min(stopped, key=lambda outcome: outcome.state.step))]

        def mean(of: Any) -> Any:
            with np.errstate(all="ignore"):
                return sum(share * of(outcome) for share, outcome in outcomes)

        params, sums = mean(lambda each: each.state.params), mean(lambda each: each.sums)
        reached, stop = outcomes[0][1].state.step, outcomes[0][1].stop
        trace.sums[state.step // trace.bin_steps :][: len(sums)] += sums
        self._note_path(params, reached)
        state.params[:], state.memories[:] = params, mean(lambda each: each.state.memories)
        state.step = reached
        return stop

    def _note_path(self, params: Array, reached: int) -> None:
        """There is one model only between rounds, so the path runs straight through each."""
        state, stride = self.state, self.trace.stride
        for step in range(-(-state.step // stride) * stride, reached, stride):
            with np.errstate(all="ignore"):
                move = (step - state.step) / (reached - state.step) * (params - state.params)
            self.trace.points[step // stride] = state.params + np.nan_to_num(move)


def _take_steps(
    settings: Settings, state: State, bin_steps: int, count: int, part: Any
) -> _Outcome:
    """What a worker does in a round."""
    state, first = state.copy(), state.step // bin_steps
    sums = np.zeros((-(-(state.step + count) // bin_steps), 3))
    trace = Trace(sums, state.params[None].copy(), bin_steps, stride=2**62)
    stop = part.stepper(settings, state, trace).advance(count)
    return _Outcome(state, sums[first : -(-state.step // bin_steps)], stop)
