"""What a hidden unit does to its sum, and the kernel that applies that, with dropout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from downslope.engine.named import Named
from downslope.engine.native.words import (
    Lanes,
    Reals,
    compiled,
    exp,
    load,
    maximum,
    store,
    tanh,
    uniform,
    where,
    width,
    zeros,
)


@dataclass(frozen=True)
class Activation(Named):
    """`slope` is the derivative, in terms of the output. Both work on NumPy arrays too."""

    kind = "activation"
    known: ClassVar[dict[str, Any]] = {}
    forward: ClassVar[Any]
    slope: ClassVar[Any]


class ReLU(Activation):
    name = "relu"

    @staticmethod
    @compiled
    def forward(x: Lanes) -> Lanes:
        return maximum(x, 0)

    @staticmethod
    @compiled
    def slope(output: Lanes) -> Lanes:
        return where(output > 0, 1, output)


class Tanh(Activation):
    name = "tanh"

    @staticmethod
    @compiled
    def forward(x: Lanes) -> Lanes:
        return tanh(x)

    @staticmethod
    @compiled
    def slope(output: Lanes) -> Lanes:
        return 1 - output * output


class Sigmoid(Activation):
    name = "sigmoid"

    @staticmethod
    @compiled
    def forward(x: Lanes) -> Lanes:
        return 1 / (1 + exp(-maximum(x, -80)))

    @staticmethod
    @compiled
    def slope(output: Lanes) -> Lanes:
        return output * (1 - output)


@cache
def activation_kernel(activation: Any) -> Callable[..., float]:
    forward, slope = activation.forward, activation.slope

    def activate(
        values: Reals,
        slopes: Reals,
        down: int,
        rows: int,
        units: int,
        backward: int,
        dropout: float,
        key: int,
    ) -> float:
        """Turn sums into outputs; or, `backward`, slopes by the outputs into slopes by the sums."""
        zero, keep = zeros(values), 1 - dropout
        for i in range(rows):
            for j in range(0, units, width(zero)):
                at, value = i * down + j, load(zero, values + (i * down + j))
                result = (
                    load(zero, slopes + at) * slope(keep * value) if backward else forward(value)
                )
                if dropout:  # the same key drops the same units on the way back
                    result = where(
                        uniform(zero, key + i * units + j) < dropout, 0, 1 / keep * result
                    )
                store((slopes if backward else values) + at, result, units - j)
        return 0.0

    return activate
