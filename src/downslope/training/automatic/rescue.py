"""When a rate that we chose blows a run up: roll back, lower it, go on, and say so."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.record import Record, State
from downslope.engine.settings import Settings

MOST_ROLLBACKS = 12
STRETCHES = 16  # the history is judged by the mean loss in each


def with_rollbacks(
    record: Record, go: Callable[[Settings, Record | None], Record], settings: Settings
) -> tuple[Record, list[str]]:
    """The record of a run that did not blow up, and a note for each rollback that this took."""
    notes: list[str] = []
    start_loss = record.objective.value(record.start)
    while len(notes) < MOST_ROLLBACKS and _has_blown_up(record, start_loss):
        # The cut deepens each time, so that a rate that is far too large is soon left behind.
        lower = replace(settings, lr=settings.lr / 2 ** (len(notes) + 2))
        step = _last_safe_step(record, start_loss)
        notes.append(
            f"The run blew up at the rate {settings.lr:.3g}. It was rolled back to step {step:,} "
            f"and went on at {lower.lr:.3g}."
        )
        record, settings = go(lower, _rolled_back(record, step) if step else None), lower
    return record, notes


def _has_blown_up(record: Record, start_loss: float) -> bool:
    """Whether it ended above its start, or gave back most of what it had gained."""
    if record.stop == "blew_up":
        return True
    loss = record.objective.with_buffers(record.state.buffers).value(record.state.params)
    if not loss <= start_loss + 1e-6 * abs(start_loss):
        return True
    levels, floor = _levels(record), record.objective.lowest
    best = levels.min()
    relapse = min(levels[-1], loss) - best
    return relapse > max((start_loss - best) / 2, abs(best - (floor or 0.0)))


def _levels(record: Record) -> Array:
    stretches = np.array_split(record.losses, min(STRETCHES, len(record.losses)))
    with np.errstate(over="ignore", invalid="ignore"):
        return np.nan_to_num([stretch.mean() for stretch in stretches], nan=np.inf)


def _last_safe_step(record: Record, start_loss: float) -> int:
    """A step that the path has kept, a whole stretch before the loss was at its lowest."""
    levels = _levels(record) if record.steps else np.array([np.inf])
    if not levels.min() < start_loss:
        return 0
    step = max(int(levels.argmin()) - 1, 0) * record.steps // len(levels)
    return step - step % max(record.trace.stride, record.trace.bin_steps)


def _rolled_back(record: Record, step: int) -> Record:
    """The run as it stood at that step, with the optimiser's memory wiped."""
    params = record.trace.points[step // record.trace.stride]
    state = replace(State.at(params, record.objective, record.settings), step=step)
    checks = record.validation.copy()
    kept = bisect_right(checks.steps, step)
    del checks.steps[kept:], checks.losses[kept:]
    return replace(record, state=state, validation=checks, stop="finished")
