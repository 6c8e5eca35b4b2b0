"""Downslope's own losses, by name, object or formula text, on PyTorch tensors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine.losses import Loss
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.pytorch import nests

_THE_SAME = {"mse": nn.MSELoss, "mae": nn.L1Loss, "cross_entropy": nn.CrossEntropyLoss}


def on_tensors(choice: str | Loss) -> Any:
    """PyTorch's own loss where it has the same one, since that stays on the device."""
    loss = read_loss(choice)
    return _THE_SAME[loss.name]() if loss.name in _THE_SAME else HostLoss(loss)


@dataclass(frozen=True)
class HostLoss:
    loss: Loss

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return _Scored.apply(outputs, targets, self.loss)


class _Scored(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, targets: Tensor, loss: Loss) -> Tensor:
        scores, wanted = (nests.to_numpy(t).reshape(len(t), -1) for t in (outputs, targets))
        context.parts = loss, scores.copy(), wanted, outputs.shape
        return outputs.new_tensor(loss(scores, wanted) if np.isfinite(scores).all() else math.nan)

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor, None, None]:
        loss, scores, wanted, shape = context.parts
        slopes = torch.from_numpy(loss.gradient(scores, wanted)).reshape(shape)
        return pulls[0] * slopes.to(pulls[0]), None, None
