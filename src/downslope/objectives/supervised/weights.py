"""How much each row counts: sample weights and class weights, as one weight a row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.losses import Loss, row_weights
from downslope.engine.native.memory import Array
from downslope.errors import InputError


def class_numbers(loss: Loss, targets: Array) -> Array | None:
    """Each row's class, if there are classes."""
    if loss.task != "classification":
        return None
    return targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0].round().astype(np.intp)


def read_class_weights(given: Any, loss: Loss, targets: Array, outputs: int) -> Array | None:
    """A weight for each class, from "balanced" or a mapping."""
    if given is None:
        return None
    if (classes := class_numbers(loss, targets)) is None:
        raise InputError(
            f"class_weight needs classes, and {loss.name} is for quantities. Use sample_weight."
        )
    counts = np.bincount(classes, minlength=max(outputs, 2))
    if isinstance(given, str) and given == "balanced":
        return len(classes) / np.maximum(counts, 1)
    if not isinstance(given, Mapping):
        raise InputError(
            f'class_weight must be "balanced" or a mapping from label to weight, not {given!r}.'
        )
    weights = np.ones(len(counts))
    for label, weight in given.items():
        number = 0 if label == -1 and outputs == 1 else label
        if number not in range(len(counts)):
            raise InputError(
                f"class_weight names the label {label!r}, but the labels run from 0 to "
                f"{len(counts) - 1}."
            )
        weights[int(number)] = checks.number(f"The weight of class {label}", weight, least=0)
    return weights


def combined_weights(
    sample_weight: ArrayLike | None, class_weights: Array | None, loss: Loss, targets: Array
) -> Array | None:
    """The product of both kinds, with a mean of 1; None if there is neither."""
    weights = None if sample_weight is None else row_weights(sample_weight, len(targets))
    if class_weights is not None:
        by_class = class_weights[class_numbers(loss, targets)]
        weights = row_weights(by_class if weights is None else by_class * weights, len(targets))
    return None if weights is None else weights.astype(targets.dtype)
