"""What losses, optimisers and schedules share: a name, and a few numbers as settings."""

from collections import namedtuple
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from downslope.engine import checks
from downslope.engine.native.memory import Array

PACKED = 4  # a kernel receives this many settings


@dataclass(frozen=True)
class Named:
    """A frozen choice. Giving a subclass a `name` enrols it wherever names are accepted."""

    kind: ClassVar[str]
    name: ClassVar[str]
    known: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and cls.is_built_in():
            cls.known[cls.name] = cls

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith(
            ("downslope.engine.", "downslope.objectives.supervised.kernels.")
        )

    @classmethod
    def get(cls, choice: "str | Self") -> Self:
        """The object itself, or the one with that name and default settings."""
        return checks.named(cls.kind, choice, cls.known, cls)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return type(cls.get(stored["name"]))(**stored["settings"])

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "settings": self.settings}

    @property
    def family(self) -> Any:
        """The class. Kernels are compiled once for it, whatever the settings."""
        return type(self)

    @property
    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def packed(self) -> Array:
        """The settings as a kernel receives them."""
        return np.array([*self.settings.values(), *[0.0] * PACKED][:PACKED], np.float64)

    @classmethod
    def compiled_self(cls) -> Any:
        """The type that stands for `self` in a compiled formula, built from packed settings."""
        names = [field.name for field in fields(cls)] + [f"unused{i}" for i in range(PACKED)]
        return namedtuple(cls.__name__, names[:PACKED])

    def _check(self, setting: str, **bounds: float) -> None:
        value = checks.number(
            f"{type(self).__name__}'s {setting}", getattr(self, setting), **bounds
        )
        object.__setattr__(self, setting, value)
