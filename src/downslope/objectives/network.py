"""The shape of a linear model or a network, apart from any data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.kernels.activations import Activation, ReLU


@dataclass(frozen=True)
class Network:
    """Fully connected layers. With two sizes, inputs and outputs, it is a linear model.

    Parameters lie layer by layer: the weights (inputs x outputs, row-major), then the biases.
    """

    sizes: tuple[int, ...]
    activation: Activation = ReLU()  # noqa: RUF009 (it is frozen)
    intercept: bool = True
    dropout: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(self.sizes))
        object.__setattr__(self, "activation", Activation.get(self.activation))

    @cached_property
    def offsets(self) -> list[int]:
        """Where each layer's parameters begin, and where the last end."""
        return [0, *accumulate((n + self.intercept) * m for n, m in pairwise(self.sizes))]

    @property
    def size(self) -> int:
        return self.offsets[-1]

    @property
    def is_linear(self) -> bool:
        return len(self.sizes) == 2

    def layers(self, params: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's weights and biases. Without an intercept, the biases are zeros."""
        spans = zip(pairwise(self.offsets), pairwise(self.sizes), strict=True)
        blocks = [(params[a:b].reshape(-1, m), n) for (a, b), (n, m) in spans]
        return [
            (block[:n], block[n] if self.intercept else np.zeros(block.shape[1], block.dtype))
            for block, n in blocks
        ]

    def initial(self, seed: int, dtype: Any) -> Array:
        """Zeros for a linear model. A network's weights are drawn as by Glorot and Bengio (2010)."""
        params = np.zeros(self.size, dtype)
        if not self.is_linear:
            rng = np.random.default_rng(seed)
            for weights, _ in self.layers(params):
                reach = math.sqrt(6 / sum(weights.shape))
                weights[:] = (2 * rng.random(weights.shape, np.float32) - 1) * reach
        return params

    def predictor(self, params: Array) -> Callable[[Any], Array]:
        """A function from a matrix, dense or CSR, to raw scores with a column for each output."""
        from downslope.objectives.passes import Predictor

        return Predictor(self, params)
