"""What a PyTorch model can tell a diagnosis. `instruments.facts` describes the keys."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine.native.memory import Array
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.loss import OVER_CLASSES, Criterion, Listener
from downslope.objectives.pytorch.network import Network
from downslope.objectives.supervised_facts import SAMPLE_ROWS, column_facts, count_units

if TYPE_CHECKING:
    from downslope.objectives.torch_model import TorchModel

SAMPLE_BYTES = 2**26  # of activations
_NO_ARITHMETIC = (nn.Sequential, nn.Flatten, nn.Identity)
_TINY = 1e-12  # a share that stands for none, where its logarithm is needed


def facts(objective: "TorchModel", params: Array) -> dict[str, Any]:
    network, criterion = objective.network, objective.criterion
    rows = int(np.clip(SAMPLE_BYTES // objective.traits.row_bytes, 16, SAMPLE_ROWS))
    piece, found = network.placed(objective.data.few_rows(rows)), dict[str, Any]()
    activations: list[tuple[str, Tensor]] = []

    def note_activation(name: str, result: Any) -> None:
        if name in ("relu", "tanh", "sigmoid"):
            activations.append((name, result.clone()))

    def note_loss(name: str, arguments: tuple[Any, ...]) -> None:
        if name == "cross_entropy" and arguments and _are_probabilities(arguments[0]):
            found["softmax_floor"] = math.log(1 + (arguments[0].shape[1] - 1) / math.e)

    with network.running(), network.seeded(0):
        network.load(params, objective.start_buffers)
        with Listener(before=note_loss, after=note_activation):
            outputs = network.outputs(piece)
            criterion(outputs, nests.each(torch.clone, piece.targets))
        found |= _count_units(network, activations, outputs)
        if criterion.kind and isinstance(piece.targets, Tensor):
            found |= _against_targets(objective, *criterion.matched(outputs, piece.targets))
    inputs = piece.inputs
    if isinstance(inputs, Tensor) and inputs.ndim == 2 and inputs.is_floating_point():
        found |= column_facts(nests.to_numpy(inputs), None)
    return found


def is_linear(network: Network) -> bool:
    working = [m for m in network.model.modules() if type(m) not in _NO_ARITHMETIC]
    return [type(module) for module in working] == [nn.Linear]


def _are_probabilities(scores: Tensor) -> bool:
    if scores.ndim < 2 or scores.shape[1] < 2:
        return False
    return bool((scores >= 0).all() and ((scores.sum(dim=1) - 1).abs() < 1e-3).all())


def _count_units(
    network: Network, activations: list[tuple[str, Tensor]], outputs: Any
) -> dict[str, int]:
    """A unit is a feature or, in an image or a convolved signal, a channel."""
    ends = [output.flatten() for output in nests.tensors(outputs)]
    has_signals = any(isinstance(module, nn.Conv1d) for module in network.model.modules())
    counts = np.zeros(3, int)
    for kind, values in activations:
        if values.ndim > 1 and not any(torch.equal(values.flatten(), end) for end in ends):
            last = values.movedim(1, -1) if values.ndim > 3 or has_signals else values
            columns = nests.to_numpy(last.reshape(-1, last.shape[-1]))
            counts += columns.shape[1], *count_units(columns, kind)
    names = "units", "dead_units", "saturated_units"
    return dict(zip(names, counts.tolist(), strict=True)) if counts[0] else {}


def _against_targets(objective: "TorchModel", outputs: Tensor, targets: Tensor) -> dict[str, Any]:
    criterion, network, found = objective.criterion, objective.network, dict[str, Any]()
    if not criterion.is_sum:
        guess = _best_constant(criterion, outputs, targets)
        found["constant_loss"] = criterion(guess.expand_as(outputs), targets).item()
    if _all_right(criterion, outputs, targets):
        found["separable"] = all(
            _all_right(criterion, *criterion.matched(network.outputs(piece), piece.targets))
            for piece, _ in objective.weighed_pieces()
        )
    return found


def _best_constant(criterion: Criterion, outputs: Tensor, targets: Tensor) -> Tensor:
    if criterion.kind in OVER_CLASSES:
        classes = outputs.shape[1]
        if targets.is_floating_point():
            counts = targets.movedim(1, -1).reshape(-1, classes).sum(dim=0)
        else:
            counts = targets[(targets >= 0) & (targets < classes)].bincount(minlength=classes)
        by_class = criterion.setting("weight", None)
        shares = counts.to(outputs) * (1 if by_class is None else by_class) + _TINY
        return (shares / shares.sum()).log().reshape(classes, *[1] * (outputs.ndim - 2))
    if criterion.kind == "mae":
        return targets.median(dim=0).values
    mean = targets.mean(dim=0)
    return mean.logit(1e-6) if criterion.kind == "binary_from_scores" else mean


def _all_right(criterion: Criterion, outputs: Tensor, targets: Tensor) -> bool:
    if criterion.kind in OVER_CLASSES:
        is_definite = not (targets.is_floating_point() or criterion.setting("label_smoothing", 0))
        return is_definite and bool((outputs.argmax(dim=1) == targets).all())
    middle = {"binary_from_scores": 0.0, "binary": 0.5}.get(str(criterion.kind))
    return middle is not None and bool(((outputs > middle) == targets).all())
