"""Ways to look on at, or step into, the PyTorch calls that the user's code makes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from downslope.errors import InputError

_PAIRWISE = {"sub", "rsub", "subtract", "add", "mul", "div", "truediv", "dist", "kl_div", "xlogy"}


class Call(NamedTuple):
    name: str
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]
    result: Any = None


class Listener(TorchFunctionMode):
    """Shows each call in a block to a function, before it is made or with its result."""

    def __init__(
        self,
        before: Callable[[Call], None] = lambda _: None,
        after: Callable[[Call], None] = lambda _: None,
    ) -> None:
        super().__init__()
        self.before, self.after = before, after

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(getattr(func, "__name__", "").strip("_"), args, kwargs or {})
        self.before(call)
        result = func(*args, **call.keywords)
        self.after(call._replace(result=result))
        return result


class Redirect(TorchFunctionMode):
    """Within a block, code that reaches for the user's tensors gets our copies of them."""

    def __init__(self, theirs: Sequence[Tensor], ours: Sequence[Tensor]) -> None:
        super().__init__()
        self.twins = {id(tensor): twin for tensor, twin in zip(theirs, ours, strict=True)}
        self.was_needed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = {name: self._swapped(value) for name, value in (kwargs or {}).items()}
        arguments = self._swapped(args)
        if self.was_needed and "training" in keywords:
            raise reads_the_original()  # its dropout and BatchNorm would be in the user's mode
        return func(*arguments, **keywords)

    def _swapped(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._swapped, value))
        self.was_needed |= id(value) in self.twins
        return self.twins.get(id(value), value)


def reads_the_original() -> InputError:
    return InputError(
        "The loss runs your model, or reads what it last worked out, so it cannot follow "
        "Downslope's private copy. Hand it the model: functools.partial(loss_fn, model=model)."
    )


def broadcast_in(call: Call) -> InputError | None:
    """A column of outputs against a vector of targets would score every pair of rows."""
    is_loss = call.name.endswith("_loss") and call.name != "nll_loss"
    pair = [argument for argument in call.arguments[:2] if isinstance(argument, Tensor)]
    if not (is_loss or call.name in _PAIRWISE) or len(pair) < 2:
        return None
    targets, outputs = sorted(pair, key=lambda tensor: tensor.requires_grad)
    is_alike = outputs.squeeze().shape == targets.squeeze().shape and outputs.ndim != targets.ndim
    if not (is_alike and outputs.requires_grad and not targets.requires_grad):
        return None
    has_grown = torch.broadcast_tensors(outputs, targets)[0].numel() > outputs.numel()
    return misfit(outputs, targets) if has_grown else None


def misfit(outputs: Tensor, targets: Tensor) -> InputError:
    return InputError(
        f"The loss compares outputs of shape {tuple(outputs.shape)} with targets of shape "
        f"{tuple(targets.shape)}, which PyTorch would broadcast or refuse. Give them one shape."
    )
