"""What a page asks about: a problem, and the runs to make on it. Its address holds the same."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from downslope.engine.named import Named
from downslope.engine.optimizers import LBFGS, Optimizer
from downslope.engine.schedules import Schedule
from downslope.engine.settings import Settings
from downslope.errors import InputError, unknown
from downslope.lab import limits
from downslope.views.labels import number, words

Pair = tuple[float, float]
Points = Annotated[tuple[Pair, ...], Field(max_length=limits.MAX_POINTS)]
Length = Annotated[int, Field(ge=1, le=limits.MAX_STEPS)]
Units = Annotated[int, Field(ge=1, le=limits.MAX_UNITS)]
Numbers = dict[str, float | None]

_TITLES = {
    "sgd": "Plain descent",
    "adagrad": "AdaGrad",
    "rmsprop": "RMSProp",
    "adamw": "AdamW",
    "lbfgs": "L-BFGS",
    "mse": "Squared error (MSE)",
    "mae": "Absolute error (MAE)",
    "binary_cross_entropy": "Binary cross-entropy",
    "cross_entropy": "Cross-entropy",
    "relu": "ReLU",
    "xor": "XOR",
}


def title_of(name: str) -> str:
    """What a menu calls an optimiser, a loss or the like."""
    return _TITLES.get(name) or words(name)


class Message(BaseModel):
    """Something that a page sends, checked against the limits."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, text: bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            names = [part for part in fault["loc"] if isinstance(part, str)] or ["The request"]
            reason = fault["msg"].removeprefix("Input ").removeprefix("Tuple ")
            raise InputError(f"{names[-1]}: {reason.replace(' after validation', '')}.") from None


class Subject(Message):
    """Which problem. Each kind reads only the fields that it needs."""

    kind: Literal["formula", "points", "pattern", "table", "given"]
    text: str = ""  # a formula or surface, a curve's model, a pattern, or a table's key
    points: Points = ()
    target: str | None = None
    task: Literal["regression", "classification"] | None = None
    loss: str | None = None
    loss_settings: Numbers = {}
    hidden: Annotated[tuple[Units, ...], Field(max_length=limits.MAX_LAYERS)] = ()
    activation: str = "tanh"
    seed: int = Field(0, ge=0, lt=2**32)


class Recipe(Message):
    """How to descend."""

    optimizer: str = "sgd"
    settings: Numbers = {}
    lr: float = 0.01
    schedule: str = "constant"
    schedule_settings: Numbers = {}
    batch_size: int | None = Field(default=None, ge=1)
    steps: Length = 200
    clip: float | None = None
    keep_best: bool = False
    original: bool = False  # the run that the lab was opened with, as it is

    @classmethod
    def of(cls, settings: Settings) -> Self:
        plain = {
            name: getattr(settings, name) for name in ("lr", "batch_size", "clip", "keep_best")
        }
        parts = {"optimizer": settings.optimizer, "schedule": settings.schedule}
        return cls().changed(plain | parts | {"steps": settings.steps})

    def arguments(self) -> dict[str, Any]:
        """For `descend`."""
        optimizer = with_settings(Optimizer.get(self.optimizer), self.settings)
        schedule = with_settings(Schedule.get(self.schedule), self.schedule_settings)
        pace = {
            "lr": self.lr,
            "schedule": schedule,
            "batch_size": self.batch_size,
            "clip": self.clip,
        }
        always = {"steps": self.steps, "keep_best": self.keep_best or None}
        given = {"optimizer": optimizer} | ({} if isinstance(optimizer, LBFGS) else pace) | always
        return {name: value for name, value in given.items() if value is not None}

    def changed(self, arguments: dict[str, Any]) -> Self:
        """With these arguments of `descend` in the place of its own."""
        new = {name: value for name, value in arguments.items() if name in type(self).model_fields}
        for family, name, field in (
            (Optimizer, "optimizer", "settings"),
            (Schedule, "schedule", "schedule_settings"),
        ):
            if choice := new.pop(name, None):
                new |= {name: family.get(choice).name, field: family.get(choice).settings}
        if new.get("batch_size") == "full":
            new["batch_size"] = None
        new["lr"] = new.get("lr") or self.lr
        new["steps"] = min(new.get("steps") or self.steps, limits.MAX_STEPS)
        new["keep_best"] = bool(
            new.get("keep_best", self.keep_best) or arguments.get("early_stopping")
        )
        return self.model_copy(update=new | {"original": False})

    @property
    def label(self) -> str:
        if self.optimizer == LBFGS.name:
            return title_of(self.optimizer)
        usual = Optimizer.get(self.optimizer).settings
        parts = [title_of(self.optimizer), f"rate {number(self.lr, 3)}"]
        parts += [
            f"{name} {value}" for name, value in self.settings.items() if value != usual.get(name)
        ]
        parts += [self.schedule.replace("_", " ")] * (self.schedule != "constant")
        return ", ".join(parts + [f"batch {self.batch_size}"] * bool(self.batch_size))


class Scene(Message):
    """The first run is the one under the controls; the others are pinned beside it."""

    problem: Subject
    runs: tuple[Recipe, ...] = Field((Recipe(),), min_length=1, max_length=limits.MAX_RUNS)
    start: tuple[float, ...] | None = Field(None, max_length=limits.MAX_START)
    clock: Literal["step", "epoch"] = "step"
    time: float = Field(0, ge=0)  # on that clock: the moment to look at
    window: tuple[Pair, ...] | None = None  # of the landscape
    aspect: float | None = Field(None, gt=0)  # its width on the page, over its height
    frame: tuple[Pair, Pair] | None = None  # the ranges of x and y over which to draw a model
    view: Literal["contour", "surface"] = "contour"
    grid: int | None = Field(None, ge=5, le=limits.MAX_GRID)


def with_settings(choice: Any, settings: Numbers) -> Named:
    """An optimiser, schedule or loss like this one, with some settings changed."""
    for name in settings.keys() - choice.settings.keys():
        raise unknown(f"setting of {choice.name}", name, choice.settings)
    return type(choice)(**settings) if settings else choice
