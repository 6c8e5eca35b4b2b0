"""The user's loss: how to call it, and how its values on batches make up the whole."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.data import Piece

# Losses that are a mean or a sum over rows, and convex in the model's output.
_KNOWN = {
    "mse": (nn.MSELoss, F.mse_loss),
    "mae": (nn.L1Loss, F.l1_loss),
    "huber": (nn.HuberLoss, F.huber_loss),
    "smooth_l1": (nn.SmoothL1Loss, F.smooth_l1_loss),
    "binary_from_scores": (nn.BCEWithLogitsLoss, F.binary_cross_entropy_with_logits),
    "binary": (nn.BCELoss, F.binary_cross_entropy),
    "cross_entropy": (nn.CrossEntropyLoss, F.cross_entropy),
    "nll": (nn.NLLLoss, F.nll_loss),
}
OVER_CLASSES = ("cross_entropy", "nll")


class Criterion:
    """A loss function, with what is known of it. `kind` is None for one of the user's own."""

    def __init__(self, loss_fn: Any) -> None:
        if isinstance(loss_fn, type) or not (loss_fn is None or callable(loss_fn)):
            raise InputError(
                f"loss_fn must take (outputs, targets), as nn.MSELoss() does; it is {loss_fn!r}."
            )
        self.function = loss_fn
        is_partial = isinstance(loss_fn, partial) and not loss_fn.args
        bare = loss_fn.func if is_partial else loss_fn
        kinds = [
            kind for kind, (cls, plain) in _KNOWN.items() if type(bare) is cls or bare is plain
        ]
        self.kind = kinds[0] if kinds else None
        self.is_sum = self.setting("reduction", "mean") == "sum"

    def __call__(self, outputs: Any, targets: Any) -> Tensor:
        if self.function is None:
            loss = _own_loss(outputs)
        else:
            loss = self.function(*self.matched(outputs, targets))
        if not (isinstance(loss, Tensor) and loss.numel() == 1):
            found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss)
            raise InputError(f"The loss must be a tensor of one number, not {found}. Take a mean.")
        return loss.reshape(())

    def matched(self, outputs: Any, targets: Any) -> tuple[Any, Any]:
        """For a known loss, targets of the right type, and of a shape that cannot broadcast."""
        if self.kind is None or not isinstance(targets, Tensor):
            return outputs, targets
        outputs = getattr(outputs, "logits", outputs)
        if not isinstance(outputs, Tensor):
            raise InputError(
                f"The model gives a {type(outputs).__name__}, but this loss takes a tensor. Pick "
                "one in loss_fn: lambda outputs, targets: loss(outputs[0], targets)."
            )
        if self.kind in OVER_CLASSES:
            is_column = targets.shape[1:] == (1,) and outputs.ndim == 2 and outputs.shape[1] > 1
            labels = targets[:, 0] if is_column else targets
            return outputs, labels if labels.is_floating_point() else labels.long()
        if outputs.squeeze().shape != targets.squeeze().shape:
            raise _misfit(outputs, targets)
        return outputs, targets.reshape(outputs.shape).to(outputs.dtype)

    def weight(self, piece: Piece) -> float:
        """What the loss of a batch was divided by, up to a factor that all batches share."""
        if self.is_sum:
            return 1.0
        if self.kind not in OVER_CLASSES:
            return float(piece.targets.numel() if self.kind else len(piece.rows) or 1)
        if piece.targets.is_floating_point():
            return float(piece.targets.numel())
        counted = piece.targets[piece.targets != self.setting("ignore_index", -100)].long()
        by_class = self.setting("weight", None)
        return float(counted.numel() if by_class is None else by_class[counted].sum())

    def whole(self, summed: Any, weight: float) -> Any:
        """The loss on all rows, or its gradient, from the batches' weighted sum."""
        return summed if self.is_sum else summed / (weight or float("nan"))

    @property
    def description(self) -> list[Any]:
        """What tells this loss from another, in any process."""
        function = getattr(self.function, "func", self.function)
        names = (
            "reduction",
            "ignore_index",
            "label_smoothing",
            "delta",
            "beta",
            "weight",
            "pos_weight",
        )
        settings = nests.each(Tensor.tolist, [self.setting(name, None) for name in names])
        return [getattr(function, "__name__", type(function).__name__), self.kind and settings]

    def setting(self, name: str, default: Any) -> Any:
        if isinstance(self.function, partial):
            return self.function.keywords.get(name, default)
        return getattr(self.function, name, default)


class Listener(TorchFunctionMode):
    """Shows each PyTorch call in a block to a function, with its arguments and its result."""

    def __init__(
        self,
        before: Callable[[str, tuple[Any, ...]], None] = lambda *_: None,
        after: Callable[[str, Any], None] = lambda *_: None,
    ) -> None:
        super().__init__()
        self.before, self.after = before, after

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").strip("_")
        self.before(name, args)
        result = func(*args, **kwargs or {})
        self.after(name, result)
        return result


def refuse_broadcast(name: str, arguments: tuple[Any, ...]) -> None:
    """A column of outputs against a vector of targets would score every pair of rows."""
    is_comparison = name in ("sub", "rsub", "subtract", "mul", "div", "truediv") or "_loss" in name
    pair = [argument for argument in arguments[:2] if isinstance(argument, Tensor)]
    if not is_comparison or "nll_loss" in name or len(pair) < 2:
        return
    targets, outputs = sorted(pair, key=lambda tensor: tensor.requires_grad)
    is_alike = outputs.squeeze().shape == targets.squeeze().shape and outputs.ndim != targets.ndim
    is_suspect = is_alike and outputs.requires_grad and not targets.requires_grad
    if (
        is_suspect
        and torch.broadcast_shapes(outputs.shape, targets.shape).numel() > outputs.numel()
    ):
        raise _misfit(outputs, targets)


def _own_loss(outputs: Any) -> Any:
    if isinstance(outputs, Mapping):
        return outputs.get("loss")
    return getattr(outputs, "loss", outputs[0] if isinstance(outputs, tuple) else outputs)


def _misfit(outputs: Tensor, targets: Tensor) -> InputError:
    return InputError(
        f"The loss compares outputs of shape {tuple(outputs.shape)} with targets of shape "
        f"{tuple(targets.shape)}, which PyTorch would broadcast or refuse. Give them one shape."
    )
