"""Exact products with the Hessian of a PyTorch model, by differentiating its gradient."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from downslope.engine.native.memory import Array

if TYPE_CHECKING:
    from downslope.objectives.pytorch.objective import TorchModel

KEPT_BYTES = 2**28  # of activations: up to this much, the gradient's graph serves every product
Slopes = tuple[float, Sequence[Tensor | None]]  # a batch's weight, and its gradient with a graph


class NoSecondDerivative(Exception):
    """Some operation of the model cannot be differentiated twice."""


def hessian(original: "TorchModel", params: Array) -> Callable[[Array], Array]:
    objective = copy(original)  # with a network of its own, which nothing else will load
    network = objective.network = original.network.copy()
    network.load(params, objective.start_buffers)
    rows = objective.data.all_rows
    kept = list(_slopes(objective)) if rows * objective.traits.row_bytes <= KEPT_BYTES else None

    @torch.inference_mode(False)
    def times(vector: Array) -> Array:
        parts, summed, weights = network.shaped(vector), np.zeros(params.size), 0.0
        for weight, slopes in kept or _slopes(objective):
            live = [
                i for i, slope in enumerate(slopes) if slope is not None and slope.requires_grad
            ]
            if live:
                product = _differentiate(
                    [slopes[i] for i in live],
                    network.parameters,
                    [parts[i] for i in live],
                    retain_graph=kept is not None,
                )
                summed += weight * network.flat(product).astype(np.float64)
            weights += weight
        return objective.criterion.whole(summed, weights)

    return times


def _differentiate(
    of: Any, by: list[Tensor], along: Any = None, **options: Any
) -> Sequence[Tensor | None]:
    try:
        return torch.autograd.grad(of, by, along, allow_unused=True, **options)
    except RuntimeError as error:
        raise NoSecondDerivative from error


def _slopes(objective: "TorchModel") -> Iterator[Slopes]:
    network = objective.network
    for piece in objective.pieces():
        # Only the plain kernels of attention and recurrent layers can be differentiated twice.
        with network.running(gradients=True), sdpa_kernel(SDPBackend.MATH):
            loss, weight = objective.weighed_loss(piece)
            slopes = _differentiate(loss, network.parameters, create_graph=True)
        if weight:
            yield weight, slopes
