"""Everything that decides a run, with nothing left to choose."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Constant, Schedule


@dataclass(frozen=True)
class Settings:
    """The same settings on the same objective give the same run, bit for bit."""

    optimizer: Optimizer
    lr: float
    steps: int  # of the whole run; the schedule spans them
    batch_size: int | None = None  # None: all rows, or the objective's own batches
    schedule: Schedule = Constant()  # noqa: RUF009 (it is frozen)
    clip: float | None = None  # the longest gradient that is used as it is
    seed: int = 0  # of the row order and of dropout
    shuffle: bool = True
    validate_every: int | None = None  # steps between validation checks; None: an epoch
    patience: int | None = None  # stop after this many checks without a new best
    keep_best: bool = False  # hand back the weights of the best check, not the last
    tolerance: float | None = None  # stop once a step's gradient is no longer than this
    ceiling: float | None = None  # stop once a step's loss is above this
    path_points: int | None = None  # how many points of the path to keep, at most

    def to_json(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return plain | {"optimizer": self.optimizer.to_json(), "schedule": self.schedule.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        optimizer, schedule = stored["optimizer"], stored["schedule"]
        objects: dict[str, Any] = {
            "optimizer": Optimizer.from_json(optimizer),
            "schedule": Schedule.from_json(schedule),
        }
        return cls(**stored | objects)

    @property
    def bounds(self) -> dict[str, float]:
        """The optional limits, as numbers that are never reached where they were left out."""
        return {
            "clip": self.clip or math.inf,
            "ceiling": math.inf if self.ceiling is None else self.ceiling,
            "tolerance": -1.0 if self.tolerance is None else self.tolerance,
        }
