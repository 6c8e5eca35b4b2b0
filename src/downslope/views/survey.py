"""The measurements that a picture of a run needs, cut to fit a fraction of a second."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS
from downslope.errors import InputError
from downslope.instruments.landscape.data import Landscape
from downslope.instruments.landscape.measure import landscape
from downslope.instruments.rates import FoundRate, find_lr
from downslope.training.run import Run

LANDSCAPE_SECONDS = 0.5
SIDES = (101, 61, 41, 31, 21, 15)  # of the grid; the finest that fits is used
PATIENT_SIDE, PATIENT_SECONDS = 11, 5.0  # a coarse picture is worth a longer wait than a fine one
SAMPLE_ROWS = 1000
RATE_SECONDS = 0.5
RATE_STEPS = 2000  # about how many steps all of `find_lr`'s trials take


class Ground(NamedTuple):
    plane: Landscape
    note: str


def ground_of(
    run: Run, view: Any = None, side: int | None = None, seconds: float = LANDSCAPE_SECONDS
) -> Ground:
    """The landscape around a run. A slow objective is sampled; one that is too slow is refused."""
    objective, note = run.objective, ""
    if (
        _side(objective, run, seconds) < 41
        and objective.n_rows > SAMPLE_ROWS
        and hasattr(objective, "subset")
    ):
        rows = np.random.default_rng(0).choice(objective.n_rows, SAMPLE_ROWS, replace=False)
        note = f"Losses here are over {SAMPLE_ROWS:,} of the {objective.n_rows:,} rows."
        objective = objective.subset(np.sort(rows))
    if not (side := side or _side(objective, run, seconds)):
        raise InputError("This loss is too slow to map on the way. `ds.landscape` will draw it.")
    plane = landscape(objective, run, size=side if run.params.size > 1 else 4 * side + 1, view=view)
    columns = getattr(objective, "columns", None) or ()  # a line's weight has its column's name
    labels = tuple(f"weight of {name}" if name in columns else name for name in plane.labels)
    return Ground(replace(plane, labels=labels), " ".join(filter(None, [plane.note, note])))


def trials_of(run: Run) -> FoundRate | None:
    """Short trials of other rates from the run's start, unless it has no rate or they are slow."""
    settings, objective = run.settings, run.objective
    if isinstance(settings.optimizer, LBFGS):
        return None
    rows = np.arange(min(settings.batch_size, objective.n_rows)) if settings.batch_size else None
    if RATE_STEPS * 3 * _seconds(objective, run, rows) > RATE_SECONDS:
        return None
    same = {name: getattr(settings, name) for name in ("steps", "schedule", "seed", "clip")}
    return find_lr(
        objective, settings.optimizer, settings.batch_size, start=run.record.start, **same
    )


def _side(objective: Objective, run: Run, seconds: float) -> int:
    each = _seconds(objective, run)
    fitting = [side for side in SIDES if side**2 * each <= seconds]
    return max(fitting, default=PATIENT_SIDE * (PATIENT_SIDE**2 * each <= PATIENT_SECONDS))


def _seconds(objective: Objective, run: Run, rows: Any = None) -> float:
    """What one loss costs. The first call may include compiling, so the best of a few counts."""
    best = math.inf
    for attempt in range(3):
        began = time.perf_counter()
        objective.value(run.record.start, rows)
        best = min(best, time.perf_counter() - began)
        if attempt and best > 0.05:
            break
    return best
