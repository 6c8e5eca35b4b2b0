"""The loss of a PyTorch model over a plane of parameters.

Each batch is read once and serves every cell. A layer that is fed by the data alone is linear in
its weights, so its output at any cell is a blend of its outputs for the plane's three vectors.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine import progress
from downslope.engine.native.memory import Array
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.network import Network

if TYPE_CHECKING:
    from downslope.objectives.pytorch.objective import TorchModel

_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
Axes = list[tuple[Tensor, ...]]  # for each parameter: its part of the three vectors
Products = dict[nn.Module, list[Tensor]]  # for a layer: its outputs for them


def plane(objective: "TorchModel", vectors: list[Array], xs: Array, ys: Array) -> Array:
    """`vectors` are the centre and the two directions."""
    network, buffers = objective.network, objective.start_buffers
    sums, weights, done = np.zeros((len(ys), len(xs))), 0.0, 0
    axes = list(zip(*map(network.shaped, vectors), strict=True))
    for piece in objective.pieces():
        with network.running():
            network.load(vectors[0], buffers)
            loss, weight = objective.weighed_loss(piece)
        if not weight:
            continue
        products = (
            {} if network.differentiates else _first_products(network, piece, vectors, buffers)
        )
        products = _interleaved(objective, piece, axes, products, loss.item()) or products
        for j, y in enumerate(ys.tolist()):
            sums[j] += weight * _line(objective, piece, axes, products, xs.tolist(), y)
            done += len(piece.rows)
            progress.report("landscape", done, objective.data.all_rows * len(ys))
        weights += weight
    return objective.criterion.whole(sums, weights)


def _line(
    objective: "TorchModel", piece: Piece, axes: Axes, products: Products, xs: list[float], y: float
) -> Array:
    """One batch's losses along a line of cells."""
    network, losses = objective.network, np.empty(len(xs))
    terms = [*axes, *products.values()]
    with network.running():
        blends = {layer: torch.empty_like(center) for layer, (center, _, _) in products.items()}
        cells = [*(parameter.data for parameter in network.parameters), *blends.values()]
        bases = [torch.add(center, up, alpha=y) for center, _, up in terms]
        network.write_buffers(objective.start_buffers)
        with _answering(blends):
            for i, x in enumerate(xs):
                for base, (_, across, _), cell in zip(bases, terms, cells, strict=True):
                    torch.add(base, across, alpha=x, out=cell)
                losses[i] = objective.loss_on(piece).item()
    return losses


def _interleaved(
    objective: "TorchModel", piece: Piece, axes: Axes, products: Products, center_loss: float
) -> Products | None:
    """Images with their channels side by side, if the model takes them: pooling is far faster."""
    images = {
        layer: [image.contiguous(memory_format=torch.channels_last) for image in outputs]
        for layer, outputs in products.items()
        if isinstance(layer, nn.Conv2d) and outputs[0].ndim == 4 and outputs[0].is_cpu
    }
    with suppress(RuntimeError):  # as `view` raises
        if images:
            (loss,) = _line(objective, piece, axes, products | images, [0.0], 0.0)
            return products | images if math.isclose(loss, center_loss, rel_tol=1e-4) else None
    return None


def _first_products(
    network: Network, piece: Piece, vectors: list[Array], buffers: Array
) -> Products:
    """For each linear layer that sees the same input all over the plane, its three outputs."""
    center, across, up = vectors
    with network.running(gradients=True):
        here, there = (
            _inputs_seen(network, piece, params, buffers)
            for params in (center, center + across + up)
        )
    fed = {m: seen for m, seen in here.items() if m in there and torch.equal(seen, there[m])}
    products: Products = {layer: [] for layer in fed}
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
            network.loss(piece)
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
