"""What the user asked of a run: checked, with None for all that is left to choose."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS, SGD, Optimizer
from downslope.engine.schedules import Constant, Schedule
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.training.run import count_steps

PATIENCE = 10  # validation checks, when early stopping is asked for without a number


@dataclass(frozen=True)
class Request:
    """The arguments of `descend`."""

    optimizer: Optimizer | None = None
    lr: float | None = None
    schedule: Schedule | None = None
    batch_size: int | Literal["full"] | None = None
    steps: int | None = None
    epochs: int | None = None
    clip: float | None = None
    seed: int = 0
    shuffle: bool = True
    start: ArrayLike | None = None
    validation: Any = None
    patience: int | None = None
    keep_best: bool | None = None
    path_points: int | None = None

    @classmethod
    def of(cls, *, early_stopping: bool = False, **given: Any) -> Self:
        """Check the arguments, and turn names into objects."""
        given = {name: value for name, value in given.items() if value is not None}
        if early_stopping:
            given.setdefault("patience", PATIENCE)
        for name in given.keys() & _READERS.keys():
            given[name] = _READERS[name](name, given[name])
        if "lr" in given:
            given.setdefault("optimizer", SGD())
            given.setdefault("schedule", Constant())
        if "patience" in given:
            given.setdefault("keep_best", True)
        request = cls(**given)
        if isinstance(request.optimizer, LBFGS):
            request._require_fit_for_lbfgs()
        return request

    @property
    def is_complete(self) -> bool:
        """Whether `descend` has nothing to choose."""
        return (self.lr is not None) and (self.steps is not None or self.epochs is not None)

    @property
    def rows_per_step(self) -> int | None:
        return None if self.batch_size == "full" else self.batch_size

    def parts(self, objective: Objective) -> tuple[Objective, Objective | None]:
        """The objective to train on, and the one to validate on, if any."""
        wanted = self.validation
        if wanted is None and (self.keep_best or self.patience):
            wanted = 0.1
        if wanted is None or isinstance(wanted, Objective):
            return objective, wanted
        if isinstance(wanted, Real):
            return objective.split(checks.number("validation", wanted, above=0, below=1), self.seed)
        return objective, objective.with_data(wanted)

    def settings(self, objective: Objective, **chosen: Any) -> Settings:
        """The settings that were given, with those `chosen` for the rest. Given ones win."""
        given = {name: value for name in _PLAIN if (value := getattr(self, name)) is not None}
        if self.batch_size is not None:
            has_own = objective.steps_per_epoch(None) > 1  # such as a DataLoader's
            given["batch_size"] = self.rows_per_step or (objective.n_rows if has_own else None)
        values = chosen | given
        if values.get("batch_size") and not objective.n_rows:
            raise InputError(
                f"A {type(objective).__name__} has no rows to batch. Leave batch_size out."
            )
        if steps := count_steps(objective, values.get("batch_size"), self.steps, self.epochs):
            values["steps"] = steps
        return Settings(**values)

    def _require_fit_for_lbfgs(self) -> None:
        unfit = {
            "lr": self.lr not in (None, 1.0),
            "batch_size": self.rows_per_step is not None,
            "schedule": self.schedule not in (None, Constant()),
            "clip": self.clip is not None,
        }
        if names := [name for name, is_unfit in unfit.items() if is_unfit]:
            raise InputError(
                f"lbfgs uses all rows and finds its own step, so it takes no {' or '.join(names)}. "
                "Leave that out, or choose another optimizer."
            )


_PLAIN = (
    "optimizer",
    "lr",
    "schedule",
    "clip",
    "seed",
    "shuffle",
    "patience",
    "keep_best",
    "path_points",
)
_READERS: dict[str, Any] = {
    "optimizer": lambda _, value: Optimizer.get(value),
    "schedule": lambda _, value: Schedule.get(value),
    "batch_size": lambda name, value: value if value == "full" else checks.whole(name, value),
    "seed": lambda name, value: checks.whole(name, value, least=0),
    "shuffle": lambda _, value: bool(value),
    **dict.fromkeys(["lr", "clip"], lambda name, value: checks.number(name, value, above=0)),
    **dict.fromkeys(["steps", "epochs", "patience", "path_points"], checks.whole),
}
