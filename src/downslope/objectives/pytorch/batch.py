"""One batch, sorted into inputs and targets."""

from typing import Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.pytorch import nests

TARGET_KEYS = ("labels", "label", "targets", "target", "y")
INPUT_KEYS = ("inputs", "input", "x", "features", "images", "image", "data")
_OWN_LOSS = "If the model gives its own loss, pass None as loss_fn."


class Piece(NamedTuple):
    """One batch."""

    inputs: Any
    targets: Any
    rows: Array  # their numbers in the user's data


def as_piece(batch: Any, has_targets: bool, rows: Array | None = None) -> Piece:
    """The last part of a tuple is its targets, and what comes before is the inputs."""
    batch, targets = nests.as_tensors(batch), None
    if has_targets and isinstance(batch, dict):
        targets = batch.pop(_target_key(batch))
    elif has_targets and isinstance(batch, tuple | list) and len(batch) > 1:
        *batch, targets = batch
    elif has_targets:
        raise InputError(f"A batch must be (inputs, targets), or a dict of them. {_OWN_LOSS}")
    inputs = batch[0] if type(batch) in (tuple, list) and len(batch) == 1 else batch
    if rows is None:
        counted = [tensor for tensor in nests.tensors([targets, inputs]) if tensor.ndim]
        rows = np.arange(len(counted[0]) if counted else 0)
    return Piece(inputs, targets, rows)


def _target_key(batch: dict[Any, Any]) -> Any:
    """One of the usual names, or the only key besides a usual name for the inputs."""
    keys = {str(key).lower(): key for key in batch}
    others = [key for name, key in keys.items() if name not in INPUT_KEYS]
    found = [keys[name] for name in TARGET_KEYS if name in keys]
    if not found and (len(others), len(batch)) != (1, 2):
        listed = ", ".join(map(repr, batch))
        raise InputError(f"Which of {listed} holds the targets? Call it 'targets'. {_OWN_LOSS}")
    return (found or others)[0]
