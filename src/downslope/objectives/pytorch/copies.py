"""Copying a model, and telling whether one has changed."""

from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from downslope.engine.objective import digest
from downslope.errors import InputError
from downslope.objectives.pytorch import nests


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside `torch.compile`, or inside a wrapper that spreads it over devices."""
    while isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        model = model.module
    return unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model  # type: ignore[arg-type]


def trainable(model: nn.Module) -> dict[str, Tensor]:
    """The parameters that require a gradient, each once, in the model's own order."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}.")
    found = {name: p for name, p in unwrapped(model).named_parameters() if p.requires_grad}
    if any(map(nn.parameter.is_lazy, found.values())):
        raise InputError("The model has lazy layers with no weights yet. Run one batch through it.")
    if any(parameter.is_meta for parameter in found.values()):
        raise InputError("The model is on the meta device, so it has no weights yet. Load some.")
    if not any(parameter.numel() for parameter in found.values()):
        raise InputError("The model has no parameter that requires a gradient. Unfreeze some.")
    if any(parameter.is_complex() for parameter in found.values()):
        raise InputError("The model has complex parameters. Hold them as pairs of real numbers.")
    return dict(found)


def tensors_of(model: nn.Module) -> list[Tensor]:
    return [*model.parameters(), *model.buffers()]


def copied(model: nn.Module, loss_fn: Any) -> tuple[nn.Module, Any]:
    """Both are copied together, so that a loss which holds the model comes to hold the copy."""
    parts = model, loss_fn if _needs_a_copy(loss_fn, model) else None
    held = [tensor for module in model.modules() for tensor in nests.tensors(vars(module))]
    try:
        with torch.inference_mode(False):
            # deepcopy refuses computed tensors, such as an output that a layer has kept.
            done = {id(tensor): tensor.detach().clone() for tensor in held if not tensor.is_leaf}
            own_model, own_loss = deepcopy(parts, done)
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"Downslope works on a copy of the model and its loss, but they cannot be copied: "
            f"{error}. Keep files, locks and the like outside them."
        ) from error
    for theirs, ours in zip(model.parameters(), own_model.parameters(), strict=True):
        ours.detach_().requires_grad_(theirs.requires_grad)  # TorchScript leaves them linked
    return own_model, loss_fn if own_loss is None else own_loss


def _needs_a_copy(loss_fn: Any, model: nn.Module) -> bool:
    """Any other is called as it is: it may belong to something large, such as a trainer."""
    owner = getattr(loss_fn, "__self__", loss_fn)
    if isinstance(owner, nn.Module):
        held: list[Any] = [*owner.modules()]
        if tensors_of(owner) or type(owner).__module__.startswith("torch."):
            return True
    elif isinstance(owner, partial):
        held = [getattr(owner.func, "__self__", None), *owner.args, *owner.keywords.values()]
    else:
        held = [*getattr(owner, "__dict__", {}).values()]
    return not set(map(id, held)).isdisjoint(map(id, model.modules()))


def layout_of(model: nn.Module) -> list[tuple[str, Any]]:
    inner = unwrapped(model)
    return [(name, t.shape) for name, t in [*inner.named_parameters(), *inner.named_buffers()]]


def digest_of(model: nn.Module) -> str:
    inner = unwrapped(model)
    layers = [(type(module).__name__, _plain_settings(module)) for module in inner.modules()]
    frozen = [parameter.requires_grad for parameter in inner.parameters()]
    return digest(layers, frozen, *map(nests.summary, tensors_of(inner)))


def _plain_settings(module: nn.Module) -> list[Any]:
    """Those that a layer declares constant, such as a dropout rate. Its mode is not among them."""
    return [getattr(module, name, None) for name in getattr(module, "__constants__", ())]
