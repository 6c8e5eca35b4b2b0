"""A private copy of the user's model and loss, driven by flat vectors."""

import math
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine.native.memory import Array
from downslope.objectives.pytorch import calling, nests, randomness
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.copies import copied, tensors_of, trainable, unwrapped
from downslope.objectives.pytorch.listeners import Redirect
from downslope.objectives.pytorch.loss import Criterion

# What PyTorch says of values that a run on its way to infinity can reach. They make a loss of NaN.
_OUT_OF_RANGE = "elements of input should be between", "to satisfy the constraint", "linalg."


class Network:
    """The parameters are those that require a gradient or, of those, the ones that are `named`."""

    def __init__(self, model: nn.Module, loss_fn: Any, named: Container[str] | None = None) -> None:
        trainable(model)
        self.model, own_loss = copied(unwrapped(model), loss_fn)
        self.criterion = Criterion(own_loss)
        for name, parameter in trainable(self.model).items():
            parameter.requires_grad_(named is None or name in named)
        self.names, self.parameters = map(list, zip(*trainable(self.model).items(), strict=True))
        ends = list(accumulate((p.numel() for p in self.parameters), initial=0))
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.device, self.dtype = self.parameters[0].device, self.parameters[0].dtype
        self.real = np.result_type(*(nests.to_numpy(p.new_empty(0)) for p in self.parameters))
        # In a model that is being trained, a part in evaluation mode is meant to stay in it.
        self.resting = [self.model.training and not m.training for m in self.model.modules()]
        self.has_attention, self.is_recurrent = map(self.has, (nn.MultiheadAttention, nn.RNNBase))
        self._is_training: bool | None = None
        # The probe narrows these down.
        self.way: calling.Way = calling.spread
        self.originals = tensors_of(unwrapped(model))  # the user's, which the loss may reach for
        self.changing: list[str] = []  # the buffers that training changes
        self.uses_other_sources = True  # Python's or NumPy's random numbers
        self.changes_batches = True  # in place, as `x /= 255` does
        self.differentiates = False  # the model or its loss takes gradients of its own

    def has(self, kind: type) -> bool:
        return any(isinstance(module, kind) for module in self.model.modules())

    @torch.inference_mode(False)
    def copy(self, dtype: torch.dtype | None = None) -> Self:
        other = copy(self)
        other.criterion, other._is_training = copy(self.criterion), None
        with randomness.TURN:
            other.model, other.criterion.function = copied(self.model, self.criterion.function)
        if dtype is not None:
            for module in (other.model, other.criterion.function):  # a shared one has no tensors
                if isinstance(module, nn.Module):
                    module.to(dtype)
            other.dtype, other.real = dtype, np.dtype(np.float64)
        other.parameters = list(trainable(other.model).values())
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
        self.write_buffers(buffers)

    def buffers(self, of: nn.Module | None = None) -> Array:
        """The buffers that training changes: ours, or those of a model like ours."""
        return np.concatenate([np.empty(0), *(nests.to_numpy(b).ravel() for b in self._live(of))])

    def write_buffers(self, buffers: Array, of: nn.Module | None = None) -> None:
        live = self._live(of)
        ends = accumulate((buffer.numel() for buffer in live), initial=0)
        for buffer, (begin, end) in zip(live, pairwise(ends), strict=True):
            values = torch.tensor(buffers[begin:end], dtype=buffer.dtype, device="cpu")
            buffer.data.copy_(values.view(buffer.shape))

    def _live(self, of: nn.Module | None) -> list[Tensor]:
        model = self.model if of is None else unwrapped(of)
        named = dict(model.named_buffers()) if self.changing else {}
        return [named[name] for name in self.changing]

    @contextmanager
    def running(self, is_training: bool = False, gradients: bool = False) -> Iterator[None]:
        """Take the network's turn in one mode, whatever modes the caller is in."""
        with ExitStack() as stack:
            stack.enter_context(randomness.TURN)
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(gradients or self.differentiates))
            if torch.is_autocast_enabled(self.device.type):  # it would keep stale casts of weights
                stack.enter_context(torch.autocast(self.device.type, enabled=False))
            self._set_mode(is_training)
            if self.has_attention:  # its shortcut for inference gives other values where it pads
                fast = torch.backends.mha
                stack.callback(fast.set_fastpath_enabled, fast.get_fastpath_enabled())
                fast.set_fastpath_enabled(False)
            if self.is_recurrent and gradients and not is_training:
                # cuDNN's recurrent layers have no gradient in evaluation mode.
                stack.callback(
                    setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled
                )
                torch.backends.cudnn.enabled = False
            yield

    def _set_mode(self, is_training: bool) -> None:
        if is_training != self._is_training:
            self.model.train(is_training)
            for module, is_resting in zip(self.model.modules(), self.resting, strict=True):
                module.training &= not is_resting
            self._is_training = is_training

    def seeded(self, *key: int) -> AbstractContextManager[None]:
        others = randomness.OTHER_SOURCES if self.uses_other_sources else []
        return randomness.seeded(randomness.torch_sources(self.device) + others, *key)

    @torch.inference_mode(False)
    def placed(self, piece: Piece) -> Piece:
        """A batch on the network's device, with its real numbers in the network's precision."""
        return Piece._make([*nests.moved(piece[:2], self.device, self.dtype), piece.rows])

    def outputs(self, piece: Piece) -> Any:
        return self.way(self.model, self._spare(piece.inputs))

    def redirect(self) -> Redirect:
        return Redirect(self.originals, tensors_of(self.model) if self.originals else [])

    def score(self, outputs: Any, piece: Piece) -> Tensor:
        if not self.originals:
            return self.criterion(outputs, self._spare(piece.targets))
        with self.redirect():
            return self.criterion(outputs, self._spare(piece.targets))

    def loss(self, piece: Piece) -> Tensor:
        """NaN where PyTorch would raise at a value that is out of range."""
        try:
            outputs = self.outputs(piece)
            if (
                self.criterion.kind == "binary"
                and (total := nests.tensors(outputs)[0].sum()).isnan()
            ):
                return total  # on a GPU, the error would be beyond catching
            return self.score(outputs, piece)
        except (RuntimeError, ValueError) as error:
            if not any(words in str(error) for words in _OUT_OF_RANGE):
                raise
            return torch.stack([p.sum().to(self.device) for p in self.parameters]).sum() * math.nan

    def gradient(self, loss: Tensor) -> Array:
        return self.flat(torch.autograd.grad(loss, self.parameters, allow_unused=True))

    def _spare(self, nest: Any) -> Any:
        return nests.each(torch.clone, nest) if self.changes_batches else nest
