"""Reading a validation curve: has it turned upward for good, and where was the time to stop?"""

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.record import Record

FEWEST_CHECKS = 4
RISE = 0.1  # of the best validation loss's height above perfect
USUAL_PATIENCE = 10


def is_overfitting(record: Record, learnable: float) -> bool:
    """Whether validation loss has risen, by more than it wobbles, while training loss fell.

    A loss near zero doubles on a single row, so the rise must also show beside what was
    `learnable`.
    """
    losses = np.array(record.validation.losses)
    if record.held_out is None or len(losses) < FEWEST_CHECKS or not np.isfinite(losses).all():
        return False
    window = max(len(losses) // 10, 1)
    turn = int(np.argmin(_running_mean(losses, max(window // 4, 1)))) + window // 8
    best = losses[max(turn - window // 8, 0) : turn + window // 8 + 1].mean()
    late = losses[-max(window, 2) :]
    wobble = np.median(np.abs(np.diff(losses[len(losses) // 2 :], 2))) if len(losses) > 5 else 0.0
    lowest = record.held_out.lowest
    least = max(
        RISE * (abs(best) if lowest is None else best - lowest), 3 * wobble, learnable / 100
    )
    has_risen = min(np.median(late), losses[-1]) - best > least
    return bool(has_risen) and _kept_falling(record, record.validation.steps[turn])


def patience_for(record: Record) -> int:
    """The usual patience, or more if early stopping would give up before the best check."""
    losses = np.array(record.validation.losses)
    bests = np.flatnonzero(np.diff(np.minimum.accumulate(losses), prepend=np.inf) < 0)
    return max(USUAL_PATIENCE, int(np.diff(bests).max(initial=0)) + 1)


def _kept_falling(record: Record, step: int) -> bool:
    then = record.path[np.searchsorted(record.path_steps, step, "right") - 1]
    return record.trained.value(record.params) < record.trained.value(then)


def _running_mean(values: Array, window: int) -> Array:
    return np.convolve(values, np.full(window, 1 / window), "valid")
