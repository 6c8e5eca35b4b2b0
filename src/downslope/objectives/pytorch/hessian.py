"""Exact products with the Hessian of a PyTorch model, by differentiating its gradient."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from downslope.engine.native.memory import Array

if TYPE_CHECKING:
    from downslope.objectives.torch_model import TorchModel

KEPT_BYTES = 2**28  # of activations: up to this much, the gradient's graph serves every product
Slopes = tuple[float, tuple[Tensor | None, ...]]  # a batch's weight, and its gradient with a graph


def hessian(original: "TorchModel", params: Array) -> Callable[[Array], Array]:
    objective = copy(original)  # with a network of its own, which nothing else will load
    network = objective.network = original.network.copy()
    network.load(params, objective.start_buffers)
    rows = objective.data.all_rows
    kept = list(_slopes(objective)) if rows * objective.traits.row_bytes <= KEPT_BYTES else None

    def times(vector: Array) -> Array:
        parts, summed, weights = network.shaped(vector), np.zeros(params.size), 0.0
        for weight, slopes in kept or _slopes(objective):
            live = [
                i for i, slope in enumerate(slopes) if slope is not None and slope.requires_grad
            ]
            if live:
                product = torch.autograd.grad(
                    [slopes[i] for i in live],  # type: ignore[misc]
                    network.parameters,
                    [parts[i] for i in live],
                    retain_graph=kept is not None,
                    allow_unused=True,
                )
                summed += weight * network.flat(product).astype(np.float64)
            weights += weight
        return objective.criterion.whole(summed, weights)

    return times


def _slopes(objective: "TorchModel") -> Iterator[Slopes]:
    network = objective.network
    for piece, weight in objective.weighed_pieces():
        # Only the plain kernels of attention and recurrent layers can be differentiated twice.
        with network.running(gradients=True), sdpa_kernel(SDPBackend.MATH):
            loss = objective.loss_on(piece)
            slopes = torch.autograd.grad(
                loss, network.parameters, create_graph=True, allow_unused=True
            )
        yield weight, slopes
