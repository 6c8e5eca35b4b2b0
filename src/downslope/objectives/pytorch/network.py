"""A private copy of the user's model and loss, driven by flat vectors."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import deepcopy
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.pytorch import nests, randomness
from downslope.objectives.pytorch.data import Piece
from downslope.objectives.pytorch.loss import Criterion


class Network:
    """The parameters are those that require a gradient, each once, in the model's own order."""

    def __init__(self, model: nn.Module, loss_fn: Any) -> None:
        self.model, own_loss = private_copy(model, loss_fn)
        self.criterion = Criterion(own_loss)
        named = trainable(self.model)
        self.names, self.parameters = list(named), list(named.values())
        ends = list(accumulate((p.numel() for p in self.parameters), initial=0))
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.device, self.dtype = self.parameters[0].device, self.parameters[0].dtype
        self.real = np.result_type(*(nests.to_numpy(p.new_empty(0)) for p in self.parameters))
        # In a model that is being trained, a part in evaluation mode is meant to stay in it.
        self.resting = [m for m in self.model.modules() if self.model.training and not m.training]
        self.has_batch_norm = any("BatchNorm" in type(m).__name__ for m in self.model.modules())
        self.has_attention = any(isinstance(m, nn.MultiheadAttention) for m in self.model.modules())
        self.changing: list[tuple[nn.Module, str]] = []  # the buffers that training changes
        self.uses_other_sources = True  # Python's or NumPy's random numbers
        self.changes_batches = True  # in place, as `x /= 255` does
        self._is_training: bool | None = None

    def copy(self, dtype: torch.dtype | None = None) -> "Network":
        with randomness.TURN:
            other = deepcopy(self, _computed_tensors(self.model))
        if dtype is not None:
            for module in (other.model, other.criterion.function):
                if isinstance(module, nn.Module):
                    module.to(dtype)
            other.parameters = list(trainable(other.model).values())
            other.dtype, other.real = dtype, np.dtype(np.float64)
        return other

    def flat(self, parts: Any) -> Array:
        """Tensors like the parameters, as one vector. None stands for zeros."""
        vector = np.empty(self.spans[-1].stop, self.real)
        for span, part in zip(self.spans, parts, strict=True):
            vector[span] = 0 if part is None else nests.to_numpy(part).reshape(-1)
        return vector

    def shaped(self, vector: Array) -> list[Tensor]:
        """One vector, as tensors like the parameters."""
        whole = torch.from_numpy(np.require(vector, requirements=["C", "W"]))
        pairs = zip(self.spans, self.parameters, strict=True)
        return [whole[span].view(like.shape).to(like) for span, like in pairs]

    def load(self, params: Array, buffers: Array) -> None:
        for parameter, values in zip(self.parameters, self.shaped(params), strict=True):
            parameter.data.copy_(values)
        write_buffers(self.live(), buffers)

    def buffers(self, of: nn.Module | None = None) -> Array:
        """The buffers that training changes: ours, or those of a model like ours."""
        return np.concatenate([np.empty(0), *(nests.to_numpy(b).ravel() for b in self.live(of))])

    def live(self, of: nn.Module | None = None) -> list[Tensor]:
        if of is None:
            return [getattr(*place) for place in self.changing]
        twins = dict(zip(self.model.modules(), unwrapped(of).modules(), strict=True))
        return [getattr(twins[module], name) for module, name in self.changing]

    @contextmanager
    def running(self, is_training: bool = False, gradients: bool = False) -> Iterator[None]:
        """Take the network's turn in one mode, whatever modes the caller is in."""
        with ExitStack() as stack:
            stack.enter_context(randomness.TURN)
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(gradients))
            if is_training != self._is_training:
                self.model.train(is_training)
                for module in self.resting:
                    module.training = False
                self._is_training = is_training
            if self.has_attention:  # its shortcut for inference gives other values where it pads
                fast = torch.backends.mha
                stack.callback(fast.set_fastpath_enabled, fast.get_fastpath_enabled())
                fast.set_fastpath_enabled(False)
            if gradients and not is_training and self.device.type == "cuda":
                # cuDNN's recurrent layers have no gradient in evaluation mode.
                stack.enter_context(torch.backends.cudnn.flags(enabled=False))
            yield

    def seeded(self, *key: int) -> AbstractContextManager[None]:
        others = randomness.OTHER_SOURCES if self.uses_other_sources else []
        return randomness.seeded(randomness.torch_sources(self.device) + others, *key)

    def placed(self, piece: Piece) -> Piece:
        """A batch on the network's device, with its real numbers in the network's precision."""

        def place(tensor: Tensor) -> Tensor:
            return tensor.to(self.device, self.dtype if tensor.is_floating_point() else None)

        return Piece(*nests.each(place, piece[:2]), piece.rows)

    def outputs(self, piece: Piece) -> Any:
        return self.forward(self._spare(piece.inputs))

    def loss(self, piece: Piece) -> Tensor:
        return self.criterion(self.outputs(piece), self._spare(piece.targets))

    def gradient(self, loss: Tensor) -> Array:
        return self.flat(torch.autograd.grad(loss, self.parameters, allow_unused=True))

    def _spare(self, nest: Any) -> Any:
        return nests.each(torch.clone, nest) if self.changes_batches else nest

    def forward(self, inputs: Any) -> Any:
        """A dict or tuple is spread over the model's arguments, unless it takes only the one."""
        if isinstance(inputs, Mapping) and self._accepts(**inputs):
            return self.model(**inputs)
        if isinstance(inputs, tuple | list) and self._accepts(*inputs):
            return self.model(*inputs)
        return self.model(inputs)

    def _accepts(self, /, *arguments: Any, **keywords: Any) -> bool:
        try:
            inspect.signature(self.model.forward).bind(*arguments, **keywords)
        except TypeError:
            return False
        except ValueError:  # TorchScript shows no signature
            pass
        return True


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside `torch.compile`, whose code has no second derivatives."""
    return getattr(model, "_orig_mod", model)


def trainable(model: nn.Module) -> dict[str, Tensor]:
    found = {name: p for name, p in unwrapped(model).named_parameters() if p.requires_grad}
    if any(map(nn.parameter.is_lazy, found.values())):
        raise InputError("The model has lazy layers with no weights yet. Run one batch through it.")
    if not any(parameter.numel() for parameter in found.values()):
        raise InputError("The model has no parameter that requires a gradient. Unfreeze some.")
    if any(parameter.is_complex() for parameter in found.values()):
        raise InputError("The model has complex parameters. Hold them as pairs of real numbers.")
    return dict(found)


def write_buffers(targets: list[Tensor], buffers: Array) -> None:
    parts = torch.tensor(buffers).split([target.numel() for target in targets]) if targets else []
    for target, part in zip(targets, parts, strict=True):
        target.data.copy_(part.view(target.shape))


def private_copy(model: nn.Module, loss_fn: Any) -> tuple[nn.Module, Any]:
    """Both are copied together, so that a loss which holds the model comes to hold the copy."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not a {type(model).__name__}.")
    model = unwrapped(model)
    trainable(model)
    try:
        with torch.inference_mode(False):
            return deepcopy((model, loss_fn), _computed_tensors(model))
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"Downslope works on a copy of the model and its loss, but they cannot be copied: "
            f"{error}. Keep files, locks and the like outside them."
        ) from error


def _computed_tensors(model: nn.Module) -> dict[int, Any]:
    """Copies of the tensors that `deepcopy` refuses, such as an output that a layer has kept."""
    held = [tensor for module in model.modules() for tensor in nests.tensors(vars(module))]
    return {id(tensor): tensor.detach().clone() for tensor in held if not tensor.is_leaf}
