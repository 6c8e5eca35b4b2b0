"""How long a run lasts when nobody says. Work is counted, never timed, so runs repeat exactly."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from downslope.engine.objective import Objective
from downslope.engine.record import Record
from downslope.engine.settings import Settings

WORK = 1e11  # multiply-adds, summed over the steps: a few seconds of one core
EPOCHS, FEWEST_EPOCHS = 100, 3
FIRST_ROUND = 100  # steps


def planned_steps(objective: Objective, batch_size: int | None, is_open_ended: bool) -> int:
    """The steps for a first-order run; if it stops by itself, the most that it may take."""
    epoch = objective.steps_per_epoch(batch_size)
    # An objective that is worth running on several threads takes its steps in compiled code.
    fewest, most = (5_000, 200_000) if objective.concurrent else (1_000, 20_000)
    wanted = most if is_open_ended else min(max(EPOCHS * epoch, fewest), most)
    affordable = max(WORK * epoch / epoch_work(objective, epoch), 2 * FIRST_ROUND)
    return max(int(min(wanted, affordable)) // epoch, FEWEST_EPOCHS) * epoch


def most_iterations(objective: Objective) -> int:
    """The limit for L-BFGS, which nearly always settles long before it."""
    return int(np.clip(WORK / epoch_work(objective), 500, 5_000))


def epoch_work(objective: Objective, steps: int = 1) -> float:
    """Multiply-adds to score every row once, and to update every parameter this many times."""
    return max(objective.n_rows, 1) * objective.row_work + 2 * steps * objective.start.size


def until_flat(train: Callable[..., Record], settings: Settings, record: Record | None) -> Record:
    """Train at a constant rate, in rounds of doubling length, until one gains next to nothing."""
    if record is None:
        record = train(settings, until=FIRST_ROUND)
    objective = record.objective
    epoch = objective.steps_per_epoch(settings.batch_size)
    slack = 1e-3 if objective.noisy or epoch > 1 else 1e-7
    first, loss = objective.value(record.start), _loss_now(record)
    while record.stop == "finished" and record.steps < settings.steps:
        record = train(
            settings, record, until=-(-max(2 * record.steps, FIRST_ROUND) // epoch) * epoch
        )
        before, loss = loss, _loss_now(record)
        fall = first - loss
        height = fall if objective.lowest is None else min(fall, loss - objective.lowest)
        if record.stop == "finished" and not before - loss > max(slack * height, 1e-20 * fall, 0):
            has_fallen = fall > 0
            record = replace(record, stop="settled" if has_fallen else "finished")
            break
    is_cut_short = record.stop in ("settled", "finished")
    return (
        replace(record, settings=replace(settings, steps=record.steps)) if is_cut_short else record
    )


def _loss_now(record: Record) -> float:
    return record.objective.with_buffers(record.state.buffers).value(record.state.params)


def stood_still(record: Record) -> Record:
    """An L-BFGS run that settled early, carried on to its full length by steps that do not move."""
    objective, settings = record.objective, record.settings
    state, checks = record.state.copy(), record.validation.copy()
    trace = record.trace.continued(state.step, objective, settings)
    entry = record.losses[-1], settings.lr, record.gradient_norms[-1]
    while state.step < settings.steps:
        trace.add(state.step, state.params, *entry)
        state.step += 1
        if checks.losses:
            checks.add(checks.losses[-1], state)
    return replace(record, state=state, trace=trace, validation=checks)
