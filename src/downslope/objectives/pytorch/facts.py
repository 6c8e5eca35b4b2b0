"""What a PyTorch model can tell a diagnosis. `instruments.facts` describes the keys."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine.native.memory import Array
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.listeners import Call, Listener
from downslope.objectives.pytorch.loss import OVER_CLASSES, Criterion
from downslope.objectives.pytorch.network import Network
from downslope.objectives.supervised.facts import SAMPLE_ROWS, column_facts, count_units

if TYPE_CHECKING:
    from downslope.objectives.pytorch.objective import TorchModel

SAMPLE_BYTES = 2**26  # of activations
_NO_ARITHMETIC = (nn.Sequential, nn.Flatten, nn.Identity)
_TINY = 1e-12  # a share that stands for none, where its logarithm is needed


def facts(objective: "TorchModel", params: Array) -> dict[str, Any]:
    network, criterion = objective.network, objective.criterion
    rows = int(np.clip(SAMPLE_BYTES // objective.traits.row_bytes, 16, SAMPLE_ROWS))
    piece, found = network.placed(objective.data.few_rows(rows)), dict[str, Any]()
    activations: list[tuple[str, Tensor]] = []

    def note(call: Call) -> None:
        if call.name in ("relu", "tanh", "sigmoid"):
            activations.append((call.name, call.result.clone()))
        elif call.name == "cross_entropy" and _are_probabilities(scores := call.arguments[0]):
            floor = math.log(1 + (scores.shape[1] - 1) / math.e)
            found["softmax_floor"] = floor * (objective.data.all_rows if criterion.is_sum else 1)

    with network.running(), network.seeded(0):
        network.load(params, objective.start_buffers)
        with Listener(after=note):
            if not network.loss(piece).isfinite():
                return _column_facts(piece.inputs)
        outputs = network.outputs(piece)
        found |= _count_units(network, activations, outputs)
        if criterion.kind and isinstance(piece.targets, Tensor):
            found |= _against_targets(objective, *criterion.matched(outputs, piece.targets))
    return found | _column_facts(piece.inputs)


def is_linear(network: Network) -> bool:
    working = [m for m in network.model.modules() if type(m) not in _NO_ARITHMETIC]
    return [type(module) for module in working] == [nn.Linear]


def _column_facts(inputs: Any) -> dict[str, Any]:
    is_table = isinstance(inputs, Tensor) and inputs.ndim == 2 and inputs.is_floating_point()
    return column_facts(nests.to_numpy(inputs), None) if is_table else {}


def _are_probabilities(scores: Tensor) -> bool:
    if scores.ndim < 2 or scores.shape[1] < 2:
        return False
    return bool((scores >= 0).all() and ((scores.sum(dim=1) - 1).abs() < 1e-3).all())


def _count_units(
    network: Network, activations: list[tuple[str, Tensor]], outputs: Any
) -> dict[str, int]:
    """A unit is a feature or, in an image or a convolved signal, a channel."""
    ends = [output.flatten() for output in nests.tensors(outputs)]
    has_signals = network.has(nn.Conv1d)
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
            for piece in objective.pieces()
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
