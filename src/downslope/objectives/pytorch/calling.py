"""The ways in which a model may want a batch's inputs. The probe finds the one that works."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

Way = Callable[[nn.Module, Any], Any]


def spread(model: nn.Module, inputs: Any) -> Any:
    """A tuple as the arguments; a dict as keywords, less those that the model does not name."""
    if isinstance(inputs, Mapping):
        return model(**{name: inputs[name] for name in _wanted(model, inputs)})
    return model(*inputs) if type(inputs) in (tuple, list) else model(inputs)


def whole(model: nn.Module, inputs: Any) -> Any:
    return model(inputs)


def only_tensor(model: nn.Module, inputs: Any) -> Any:
    """The one tensor in a dict, whatever its key."""
    return model(*_tensors_in(inputs)) if isinstance(inputs, Mapping) else model(inputs)


def ways_for(model: nn.Module, inputs: Any) -> list[Way]:
    """Those worth trying, the likeliest first."""
    if isinstance(inputs, Mapping):
        named = [spread] if _wanted(model, inputs) else []
        return [*named, *([only_tensor] if len(_tensors_in(inputs)) == 1 else []), whole]
    return [spread, whole] if type(inputs) in (tuple, list) else [spread]


def _tensors_in(inputs: Mapping[str, Any]) -> list[Any]:
    return [value for value in inputs.values() if hasattr(value, "shape")]


def _wanted(model: nn.Module, inputs: Mapping[str, Any]) -> list[str]:
    try:
        taken = inspect.signature(model.forward).parameters
    except ValueError:  # TorchScript shows no signature
        return list(inputs)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
    return [name for name in inputs if takes_any or name in taken]
