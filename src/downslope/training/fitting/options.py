"""What the user asked of a fit to a table. None leaves a setting to be chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, Self

from downslope.engine import checks
from downslope.engine.named import Named
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.errors import InputError, unknown
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.supervised.kernels.activations import Activation
from downslope.tables import stored
from downslope.tables.table import Key
from downslope.tables.target import TASKS
from downslope.training.request import Request

_TRAINING = "optimizer lr schedule batch_size epochs steps clip early_stopping patience seed"


@dataclass(frozen=True)
class Options:
    """The options of `fit`, of the estimators and of the lab. A bad one is refused at once.

    >>> Options(target="price", hidden=32, loss="huber").hidden
    (32,)
    """

    target: Key | Sequence[Key] | None = None
    drop: Sequence[Key] = ()
    task: str | None = None
    weight: Key | None = None  # the column that holds each row's weight
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    scale: bool = True
    validation: float | None = None  # the share of the rows to hold out

    hidden: Sequence[int] = ()
    activation: str = "relu"
    intercept: bool = True
    dropout: float | None = None
    l2: float | None = None
    formula: str | None = None
    start: Mapping[str, float] | None = None
    loss: Any = None  # given as a name, a formula or a Loss; kept as a Loss

    optimizer: str | Optimizer | None = None
    lr: float | None = None
    schedule: str | Schedule | None = None
    batch_size: int | Literal["full"] | None = None
    epochs: int | None = None
    steps: int | None = None
    clip: float | None = None
    early_stopping: bool = False
    patience: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.hidden is None:
            object.__setattr__(self, "hidden", ())
        for name, read in _READERS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, read(value))
        _ = self.request  # for its checks
        for is_wrong, complaint in self._clashes():
            if is_wrong:
                raise InputError(complaint)

    @cached_property
    def request(self) -> Request:
        """The part that `descend` takes."""
        return Request.of(**{name: getattr(self, name) for name in _TRAINING.split()})

    @property
    def stops_early(self) -> bool:
        return bool(self.early_stopping or self.patience)

    @property
    def is_watched(self) -> bool:
        """Whether the run itself needs held-out rows: to stop by, or to tell if it overfits.

        A network that is left to us is kept from overfitting by trials, and then takes every row.
        """
        given = self.validation, self.optimizer, self.lr, self.epochs, self.steps, self.l2
        is_steered = any(each is not None for each in given) or not self.scale
        return self.stops_early or (bool(self.hidden) and is_steered)

    def _clashes(self) -> list[tuple[Any, str]]:
        has_extras = self.hidden or self.l2 or self.dropout or not self.intercept
        is_classes = "classification" in (self.task, getattr(self.loss, "task", None))
        wants_values = self.loss is not None and self.loss.task == "regression"
        return [
            (self.steps and self.epochs, "Both steps and epochs were given. Give one."),
            (
                self.dropout and not self.hidden,
                "dropout needs hidden layers. Add some, or leave it out.",
            ),
            (
                self.start and not self.formula,
                "start sets a formula's parameters. Give a formula too.",
            ),
            (
                self.formula and has_extras,
                "A formula is the whole model. Leave out hidden, l2, dropout and intercept.",
            ),
            (
                self.formula and is_classes,
                "A formula predicts numbers, not classes. Choose a regression task and loss.",
            ),
            (
                self.task == "classification" and wants_values,
                f"The {getattr(self.loss, 'name', '')} loss is for regression. "
                "For classes, choose cross_entropy, binary_cross_entropy or hinge.",
            ),
        ]

    def to_json(self) -> dict[str, Any]:
        """Plain values, from which `from_json` makes the same options."""
        plain = {field.name: _plain(getattr(self, field.name)) for field in fields(self)}
        if isinstance(self.class_weight, Mapping):  # as pairs, since a label need not be text
            plain["class_weight"] = [list(pair) for pair in self.class_weight.items()]
        return plain

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """The saved options. Anything else raises `InputError`."""
        with stored.loading("the options"):
            values = dict(saved)
            for name, kind in ("optimizer", Optimizer), ("schedule", Schedule):
                if isinstance(values[name], dict):
                    values[name] = kind.from_json(values[name])
            if isinstance(values["class_weight"], list):
                values["class_weight"] = dict(values["class_weight"])
            return cls(**values)


def _plain(value: Any) -> Any:
    if isinstance(value, Named):
        return value.to_json()
    return list(value) if isinstance(value, tuple) else value


def _several(value: Any) -> tuple:
    return tuple(value) if hasattr(value, "__iter__") and not isinstance(value, str) else (value,)


def _task(name: str) -> str:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return name


def _class_weight(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {label: checks.number("A class weight", w, least=0) for label, w in value.items()}
    if not (isinstance(value, str) and value == "balanced"):
        raise InputError(
            f"class_weight must be 'balanced' or a weight for each label, not {value!r}."
        )
    return value


_READERS: dict[str, Any] = {
    "target": lambda keys: keys if isinstance(keys, str | Integral) else _several(keys),
    "drop": _several,
    "task": _task,
    "class_weight": _class_weight,
    "validation": lambda share: checks.number("validation", share, least=0, below=1),
    "hidden": lambda sizes: tuple(
        checks.whole("A hidden layer's size", n) for n in _several(sizes)
    ),
    "dropout": lambda share: checks.number("dropout", share, least=0, below=1),
    "l2": lambda size: checks.number("l2", size, least=0),
    "loss": read_loss,
    "activation": lambda name: Activation.get(name).name,
}
