"""Tensors, alone or nested in tuples, lists and dicts."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from downslope.engine.native.memory import Array


def each(change: Callable[[Tensor], Any], nest: Any) -> Any:
    """The same nest with each tensor changed."""
    if isinstance(nest, Tensor):
        return change(nest)
    if isinstance(nest, Mapping):
        return {name: each(change, part) for name, part in nest.items()}
    if isinstance(nest, tuple | list):
        parts = [each(change, part) for part in nest]
        return type(nest)(*parts) if hasattr(nest, "_fields") else type(nest)(parts)
    return nest


def named(name: str, nest: Any) -> Iterator[tuple[str, Tensor]]:
    """Each tensor, with how Python would spell it: inputs['mask']."""
    if isinstance(nest, Tensor):
        yield name, nest
    elif isinstance(nest, Mapping | tuple | list):
        for key, part in nest.items() if isinstance(nest, Mapping) else enumerate(nest):
            yield from named(f"{name}[{key!r}]", part)


def tensors(nest: Any) -> list[Tensor]:
    return [tensor for _, tensor in named("", nest)]


def as_tensors(nest: Any) -> Any:
    """Arrays, data frames and lists of numbers become tensors, sharing memory where they can."""
    if isinstance(nest, Tensor):
        return nest.detach()
    if isinstance(nest, Mapping):
        return {name: as_tensors(part) for name, part in nest.items()}
    if hasattr(nest, "__array__") or (isinstance(nest, list) and _holds_numbers(nest)):
        array = np.require(nest, requirements=["C", "W", "E"])
        return torch.from_numpy(array) if array.dtype.kind in "biufc" else array
    if isinstance(nest, tuple | list) and not hasattr(nest, "_fields"):
        return type(nest)(map(as_tensors, nest))
    return nest


def to_numpy(tensor: Tensor) -> Array:
    """On the host, and in float32 if it had fewer bits: NumPy has no bfloat16."""
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    dense = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
    return (dense.float() if is_narrow else dense).cpu().numpy()


def _holds_numbers(values: Any) -> bool:
    if isinstance(values, list):
        return bool(values) and _holds_numbers(values[0])
    return isinstance(values, int | float | np.number)
