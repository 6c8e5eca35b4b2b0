"""How the rate changes during a run. Any schedule fits any optimiser.

>>> Cosine(warmup=2).factors(np.arange(6), 6).round(2)
array([0.5 , 1.  , 1.  , 0.85, 0.5 , 0.15])
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from downslope.engine.named import Named
from downslope.engine.native.memory import Array


@dataclass(frozen=True)
class Schedule(Named):
    """A factor on the rate at each step.

    `warmup` raises the rate in a straight line first: over that many steps or, if below 1, over
    that share of the run. The schedule then spans the steps that are left.
    """

    kind = "schedule"
    known: ClassVar[dict[str, Any]] = {}
    warmup: float = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        self._check("warmup", least=0)

    def factors(self, steps: Array, total: int) -> Array:
        """The factor at each of these steps, counted from 0, in a run of `total` steps."""
        warm = round(self.warmup * total if self.warmup < 1 else self.warmup)
        after = self.shape(np.maximum(steps - warm, 0), max(total - warm, 1))
        return after * np.minimum((steps + 1) / warm, 1) if warm else after

    def shape(self, step: Array, total: int) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Constant(Schedule):
    """The rate stays as it is."""

    name = "constant"

    def shape(self, step: Array, total: int) -> Array:
        return np.ones(step.shape)


@dataclass(frozen=True)
class Step(Schedule):
    """Multiply by `gamma` after `every` steps, again and again. By default, after each third."""

    name = "step"
    every: float | None = None
    gamma: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("gamma", above=0, most=1)
        if self.every is not None:
            self._check("every", least=1)

    def shape(self, step: Array, total: int) -> Array:
        return self.gamma ** (step // (self.every or -(-total // 3)))


@dataclass(frozen=True)
class Exponential(Schedule):
    """Multiply by `gamma` at each step. By default, so as to end at a hundredth."""

    name = "exponential"
    gamma: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gamma is not None:
            self._check("gamma", above=0, most=1)

    def shape(self, step: Array, total: int) -> Array:
        return (self.gamma or 0.01 ** (1 / total)) ** step


@dataclass(frozen=True)
class Linear(Schedule):
    """Fall in a straight line to `end` times the rate."""

    name = "linear"
    end: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("end", least=0, most=1)

    def shape(self, step: Array, total: int) -> Array:
        return 1 + (self.end - 1) * step / total


@dataclass(frozen=True)
class Cosine(Linear):
    """Fall along half a cosine to `end` times the rate."""

    name = "cosine"

    def shape(self, step: Array, total: int) -> Array:
        return _glide(1, self.end, step / total)


@dataclass(frozen=True)
class OneCycle(Schedule):
    """Rise from a 25th of the rate to all of it at the share `peak`, then fall to almost nothing.

    The rates are those of PyTorch's OneCycleLR, which also cycles momentum; this does not.
    """

    name = "one_cycle"
    peak: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("peak", above=0, below=1)

    def shape(self, step: Array, total: int) -> Array:
        top = max(self.peak * total - 1, 1e-9)
        rising = _glide(1 / 25, 1, step / top)
        falling = _glide(1, 1 / 25e4, (step - top) / max(total - 1 - top, 1e-9))
        return np.where(step < top, rising, falling)


def _glide(start: float, end: float, share: Array) -> Array:
    return end + (start - end) * (1 + np.cos(np.pi * share)) / 2
