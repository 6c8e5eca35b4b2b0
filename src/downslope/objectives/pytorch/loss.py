"""The user's loss: how to call it, and how its values on batches make up the whole."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from downslope.engine.losses import Loss
from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.listeners import Call, misfit
from downslope.objectives.pytorch.named_loss import HostLoss, on_tensors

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
_SETTINGS = "reduction", "ignore_index", "label_smoothing", "delta", "beta", "weight", "pos_weight"
OVER_CLASSES = ("cross_entropy", "nll")


class Criterion:
    """A loss function, with what is known of it. `kind` is None for one of the user's own."""

    def __init__(self, loss_fn: Any) -> None:
        if isinstance(loss_fn, str | Loss):
            loss_fn = on_tensors(loss_fn)
        if isinstance(loss_fn, type) or not (loss_fn is None or callable(loss_fn)):
            raise InputError(
                f"loss_fn must take (outputs, targets), as nn.MSELoss() does; it is {loss_fn!r}."
            )
        self.function = loss_fn
        is_partial = isinstance(loss_fn, partial) and not loss_fn.args
        bare = loss_fn.func if is_partial else loss_fn
        kinds = (
            kind for kind, (cls, plain) in _KNOWN.items() if plain is bare or cls is type(bare)
        )
        self.kind = next(kinds, None)
        self.is_sum = self.setting("reduction", "mean") == "sum"  # the probe may know better

    def __call__(self, outputs: Any, targets: Any) -> Tensor:
        """One number: the mean, if the function gives a loss for each row or entry."""
        if self.function is None:
            loss = _own_loss(outputs)
        else:
            loss = self.function(*self.matched(outputs, targets))
        if not (isinstance(loss, Tensor) and loss.is_floating_point()):
            found = loss.dtype if isinstance(loss, Tensor) else type(loss).__name__
            raise InputError(f"The loss must be a tensor of real numbers, not {found}.")
        if self.function is None and loss.numel() > 1 and loss is outputs and loss.ndim > 1:
            raise InputError("With no loss_fn, the model must give its own loss. Give a loss_fn.")
        return loss.mean() if loss.ndim else loss

    def matched(self, outputs: Any, targets: Any) -> tuple[Any, Any]:
        """For a known loss, targets of the right type, and of a shape that cannot broadcast."""
        if self.kind is None or not isinstance(targets, Tensor):
            return outputs, targets
        outputs = _scores(outputs)
        if self.kind in OVER_CLASSES:
            if targets.shape == outputs.shape and targets.is_floating_point():
                return outputs, targets
            is_column = targets.ndim == outputs.ndim and targets.shape[1:2] == (1,)
            labels = targets[:, 0] if is_column else targets
            return outputs, labels if labels.ndim == outputs.ndim else _whole_numbers(labels)
        if outputs.squeeze().shape != targets.squeeze().shape:
            raise misfit(outputs, targets)
        return outputs, targets.reshape(outputs.shape).to(outputs.dtype)

    def weight(self, piece: Piece, classes: int) -> float:
        """What the loss of a batch was divided by, up to a factor that all batches share."""
        targets = piece.targets
        if self.is_sum:
            return 1.0
        if self.kind is None:
            return float(len(piece.rows) or 1)
        are_labels = self.kind in OVER_CLASSES and not are_shares(targets, classes)
        if are_labels and self.setting("reduction", "mean") == "mean":
            return _counted(targets, self.setting("ignore_index", -100), self.setting("weight"))
        return float(targets.numel())

    def whole(self, summed: Any, weight: float) -> Any:
        """The loss on all rows, or its gradient, from the batches' weighted sum."""
        return summed if self.is_sum else summed / (weight or math.nan)

    @property
    def description(self) -> list[Any]:
        """What tells this loss from another, in any process."""
        function = getattr(self.function, "func", self.function)
        if isinstance(function, HostLoss):
            return [function.loss]
        settings = nests.each(Tensor.tolist, [self.setting(name) for name in _SETTINGS])
        return [getattr(function, "__name__", type(function).__name__), self.kind and settings]

    def setting(self, name: str, default: Any = None) -> Any:
        if isinstance(self.function, partial):
            return self.function.keywords.get(name, default)
        return getattr(self.function, name, default)


def are_shares(targets: Tensor, classes: int) -> bool:
    """Whether these targets give each class a probability, rather than name one."""
    return targets.is_floating_point() and targets.shape[1:2] == (classes,)


def labels_counted_in(call: Call) -> float | None:
    """What this call divides by, if it is a mean over labels, some of which may be padding."""
    if call.name not in ("cross_entropy", "nll_loss") or call.keywords.get("reduction") != "mean":
        return None
    labels = call.arguments[1]
    if labels.is_floating_point():
        return None
    return _counted(labels, call.keywords["ignore_index"], call.keywords["weight"])


def _counted(labels: Tensor, ignored: int, by_class: Tensor | None) -> float:
    counted = labels[labels != ignored].long()
    return float(counted.numel() if by_class is None else by_class[counted].sum())


def _whole_numbers(labels: Tensor) -> Tensor:
    if labels.is_floating_point() and (labels != labels.round()).any():
        raise InputError("This loss needs class numbers as targets, but some are not whole.")
    return labels.long()


def _scores(outputs: Any) -> Tensor:
    scores = outputs.get("logits") if isinstance(outputs, Mapping) else outputs
    scores = getattr(outputs, "logits", scores)
    if not isinstance(scores, Tensor):
        raise InputError(
            f"The model gives a {type(outputs).__name__}, but this loss takes a tensor. Pick "
            "one in loss_fn: lambda outputs, targets: loss(outputs[0], targets)."
        )
    return scores


def _own_loss(outputs: Any) -> Any:
    if isinstance(outputs, Mapping):
        return outputs.get("loss")
    if not isinstance(outputs, tuple | list) or hasattr(outputs, "loss"):
        return getattr(outputs, "loss", outputs)
    return next((part for part in nests.tensors(outputs) if not part.ndim), None)
