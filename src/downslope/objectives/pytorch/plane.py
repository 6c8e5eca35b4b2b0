"""The loss of a PyTorch model over a plane of parameters.

Each batch is read once and serves every cell. A layer that is fed by the data alone is linear in
its weights, so its output at any cell is a blend of its outputs for the plane's three vectors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine import progress
from downslope.engine.native.memory import Array
from downslope.objectives.pytorch.data import Piece
from downslope.objectives.pytorch.network import Network, write_buffers

if TYPE_CHECKING:
    from downslope.objectives.torch_model import TorchModel

_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


def plane(objective: "TorchModel", vectors: list[Array], xs: Array, ys: Array) -> Array:
    """`vectors` are the centre and the two directions."""
    network, criterion, buffers = objective.network, objective.criterion, objective.start_buffers
    sums, weights, done = np.zeros((len(ys), len(xs))), 0.0, 0
    parameters = [parameter.data for parameter in network.parameters]
    axes = list(zip(*map(network.shaped, vectors), strict=True))
    for piece, weight in objective.weighed_pieces():
        products = _first_products(network, piece, vectors, buffers)
        terms = [*axes, *products.values()]
        blends = [torch.empty_like(center) for center, _, _ in products.values()]
        for j, y in enumerate(ys.tolist()):
            with network.running(), _answering(dict(zip(products, blends, strict=True))):
                write_buffers(network.live(), buffers)
                bases = [torch.add(center, up, alpha=y) for center, _, up in terms]
                for i, x in enumerate(xs.tolist()):
                    for base, term, cell in zip(bases, terms, parameters + blends, strict=True):
                        torch.add(base, term[1], alpha=x, out=cell)
                    sums[j, i] += weight * objective.loss_on(piece).item()
            done += len(piece.rows)
            progress.report("landscape", done, objective.data.all_rows * len(ys))
        weights += weight
    return criterion.whole(sums, weights)


def _first_products(
    network: Network, piece: Piece, vectors: list[Array], buffers: Array
) -> dict[nn.Module, list[Tensor]]:
    """For each linear layer that sees the same input all over the plane, its three outputs."""
    center, across, up = vectors
    with network.running(gradients=True):
        here, there = (
            _inputs_seen(network, piece, params, buffers)
            for params in (center, center + across + up)
        )
    fed = {m: seen for m, seen in here.items() if m in there and torch.equal(seen, there[m])}
    products: dict[nn.Module, list[Tensor]] = {layer: [] for layer in fed}
    with network.running():
        for vector in vectors:
            network.load(vector, buffers)
            for layer, seen in fed.items():
                products[layer].append(layer.forward(seen))
    return products


def _inputs_seen(
    network: Network, piece: Piece, params: Array, buffers: Array
) -> dict[nn.Module, Tensor]:
    """What each plain linear layer is given, if it is called once and on no parameter's work."""
    calls: dict[nn.Module, list[Any]] = {m: [] for m in network.model.modules() if _is_plain(m)}

    def note(layer: nn.Module, arguments: tuple[Any, ...]) -> None:
        is_data = len(arguments) == 1 and not arguments[0].requires_grad
        calls[layer].append(arguments[0].clone() if is_data else None)

    hooks = [layer.register_forward_pre_hook(note) for layer in calls]
    try:
        network.load(params, buffers)
        with network.seeded(0):
            network.outputs(piece)
    finally:
        for hook in hooks:
            hook.remove()
    return {m: seen[0] for m, seen in calls.items() if len(seen) == 1 and seen[0] is not None}


def _is_plain(layer: nn.Module) -> bool:
    """Pruning and weight normalisation use hooks, and a frozen part would be counted thrice."""
    is_bare = (
        type(layer) in _LINEAR and not layer._forward_pre_hooks and "forward" not in vars(layer)
    )
    return is_bare and all(parameter.requires_grad for parameter in layer.parameters())


@contextmanager
def _answering(outputs: dict[nn.Module, Tensor]) -> Iterator[None]:
    """Within this block, these layers hand back these tensors and do no work."""
    for layer, output in outputs.items():
        layer.forward = lambda _, output=output: output
    try:
        yield
    finally:
        for layer in outputs:
            del layer.forward
