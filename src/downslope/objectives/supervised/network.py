"""The shape of a linear model or a network, apart from any data."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.supervised.kernels.activations import Activation, ReLU

MAX_PARAMETERS = 500_000_000
MAX_LAYERS = 1000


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

    @classmethod
    def of(
        cls,
        inputs: int,
        hidden: Any,
        outputs: int,
        activation: Any,
        intercept: bool,
        dropout: float,
    ) -> Self:
        """Check a user's description of a model."""
        widths = [checks.whole("A hidden layer's size", units) for units in _layer_sizes(hidden)]
        dropout = checks.number("dropout", dropout, least=0, below=1)
        network = cls((inputs, *widths, outputs), activation, bool(intercept), dropout)
        if not network.offsets[1]:
            raise InputError("With no columns and no intercept there is nothing to train.")
        if network.size > MAX_PARAMETERS or len(widths) > MAX_LAYERS:
            raise InputError(
                f"This model has {network.size:,} parameters and {len(widths):,} hidden layers. "
                f"The limits are {MAX_PARAMETERS:,} and {MAX_LAYERS:,}: use fewer or smaller ones."
            )
        return network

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

    def name_of(self, index: int, columns: Sequence[str] | None = None) -> str:
        """What to call one parameter."""
        layer = bisect_right(self.offsets, index) - 1
        inputs, outputs = self.sizes[layer : layer + 2]
        source, unit = divmod(index - self.offsets[layer], outputs)
        name = "bias" if source == inputs else f"w{source}" if inputs > 1 else "w"
        if columns and layer == 0 and source < inputs:
            name = columns[source]
        name += f" > {unit}" if outputs > 1 else ""
        return name if self.is_linear else f"layer {layer + 1}: {name}"

    def units(self) -> Array:
        """For each weight, the number of the unit that it feeds; -1 for a bias."""
        numbers, taken = np.full(self.size, -1), 0
        for weights, _ in self.layers(numbers):
            weights[:] = taken + np.arange(weights.shape[1])
            taken += weights.shape[1]
        return numbers

    def initial(self, seed: int, dtype: Any) -> Array:
        """Zeros for a linear model; a network's are drawn as by Glorot and Bengio (2010)."""
        params = np.zeros(self.size, dtype)
        if not self.is_linear:
            rng = np.random.default_rng(seed)
            for weights, _ in self.layers(params):
                reach = math.sqrt(6 / sum(weights.shape))
                weights[:] = (2 * rng.random(weights.shape, np.float32) - 1) * reach
        return params

    def predictor(self, params: Array) -> Callable[[Any], Array]:
        """A function from a matrix, dense or CSR, to raw scores with a column for each output."""
        from downslope.objectives.supervised.passes import Predictor

        return Predictor(self, params)


def _layer_sizes(hidden: Any) -> list[Any]:
    if hidden is None or isinstance(hidden, Integral):
        return [] if hidden is None else [hidden]
    if isinstance(hidden, str) or not np.iterable(hidden):
        raise InputError(
            f"hidden must be a sequence of layer sizes, such as (64, 64), not {hidden!r}."
        )
    return list(hidden)
