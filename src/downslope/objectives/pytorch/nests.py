"""Tensors, alone or nested in tuples, lists and dicts."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from downslope.engine.native.memory import Array
from downslope.objectives.supervised.kernels.checksum import scan


def each(change: Callable[[Any], Any], nest: Any, kind: Any = Tensor) -> Any:
    """The same nest with each tensor, or each thing of another kind, changed."""
    if isinstance(nest, kind):
        return change(nest)
    if isinstance(nest, Mapping):
        return {name: each(change, part, kind) for name, part in nest.items()}
    if isinstance(nest, tuple | list):
        parts = [each(change, part, kind) for part in nest]
        return type(nest)(*parts) if hasattr(nest, "_fields") else type(nest)(parts)
    return nest


@runtime_checkable
class _Movable(Protocol):
    """A packed sequence or a batch of graphs, say: it knows what of it belongs on a device."""

    def to(self, device: torch.device) -> Any: ...


def moved(nest: Any, device: torch.device, real: torch.dtype) -> Any:
    """The same nest on a device, with its real numbers in one precision."""

    def move(part: Any) -> Any:
        if isinstance(part, Tensor):
            dtype = real if part.is_floating_point() else None
            return part.to(device, dtype, copy=part.is_inference())  # autograd refuses those
        return part.to(device)

    is_plain = all(isinstance(part, Tensor) for part in nest)  # a protocol is slow to test for
    return each(move, nest, Tensor if is_plain else (Tensor, _Movable))


def are_same(first: Any, second: Any) -> bool:
    pairs = zip(tensors(first), tensors(second), strict=True)
    return all(np.array_equal(to_numpy(a), to_numpy(b), equal_nan=True) for a, b in pairs)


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


def summary(tensor: Tensor) -> Any:
    """What stands for a tensor in a digest: itself or, if it is large, a far quicker checksum."""
    values = np.ascontiguousarray(to_numpy(tensor))
    if values.nbytes < 2**22 or values.nbytes % 4:
        return values
    return values.shape, scan(values.reshape(-1).view(np.uint32))[0]


def _holds_numbers(values: Any) -> bool:
    if isinstance(values, list):
        return bool(values) and _holds_numbers(values[0])
    return isinstance(values, int | float | np.number)
