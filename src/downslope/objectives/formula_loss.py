"""A loss of your own, typed as a formula in the target and the prediction."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from downslope.engine.losses import Loss, ValueAndSlope
from downslope.engine.native.memory import Array
from downslope.errors import InputError

if TYPE_CHECKING:
    from downslope.objectives.text.expression import Calculus

# Each name is so many times the prediction, plus so many times the target.
_MEANINGS = {
    **dict.fromkeys(["prediction", "predicted", "pred", "p", "y_pred", "y_hat", "yhat"], (1, 0)),
    **dict.fromkeys(["ŷ", "y\u0302", "score"], (1, 0)),
    **dict.fromkeys(["target", "actual", "y", "y_true", "t"], (0, 1)),
    "error": (1, -1),
    "residual": (-1, 1),
}
_REMEDY = "A loss is a formula in prediction and target, such as (prediction - target)^2."


@dataclass(frozen=True)
class FormulaLoss(Loss):
    """A regression loss from text. Wherever a loss is accepted, the text alone will do.

    Write `prediction` and `target`, or `p` and `y`, or `y_pred` and `y_true`; `error` is short
    for prediction - target. The target is never scaled, so numbers in the text are in its units.

    >>> FormulaLoss("3 max(target - prediction, 0) + max(error, 0)").each([1.0, 5.0], [3.0, 3.0])
    array([6., 2.])
    """

    name = "formula"
    convex = False
    text: str

    def __post_init__(self) -> None:
        if not any(_MEANINGS[name][0] for name in self._names):
            raise InputError(f"The loss {self.text!r} does not use the prediction. {_REMEDY}")

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return not self._calculus.is_faceted

    def formula(self, score: Array, target: Array) -> ValueAndSlope:
        shares = [_MEANINGS[name] for name in self._names]
        mixed = {(1, 0): score, (0, 1): target}
        inputs = [mixed[s] if s in mixed else s[0] * (score - target) for s in shares]
        value, *slopes = self._calculus.value_and_slopes.over(inputs)
        pulls = zip(shares, slopes, strict=False)
        return value, sum((share[0] * slope for share, slope in pulls), start=0 * target)

    def lowest(self, targets: Array, weights: Array | None, outputs: int) -> None:
        return None

    @cached_property
    def _names(self) -> tuple[str, ...]:
        """Those in use, beginning with the ones that move with the prediction."""
        from downslope.objectives.text.expression import Scope, parse

        used = parse(self.text, Scope(tuple(_MEANINGS), _REMEDY)).variables
        return tuple(sorted(used, key=lambda name: not _MEANINGS[name][0]))

    @cached_property
    def _calculus(self) -> "Calculus":
        from downslope.objectives.text.expression import calculus

        moving = sum(bool(_MEANINGS[name][0]) for name in self._names)
        return calculus(self.text, self._names[:moving], self._names[moving:])


def read_loss(choice: str | Loss | Mapping[str, Any]) -> Loss:
    """The loss for a name, an object, formula text, or what a loss's `to_json` gave.

    >>> read_loss("mae"), read_loss(read_loss("|p - y|^1.5").to_json())
    (MAE(), FormulaLoss(text='|p - y|^1.5'))
    """
    if isinstance(choice, Mapping):
        is_typed = choice["name"] == FormulaLoss.name
        return FormulaLoss(**choice["settings"]) if is_typed else Loss.from_json(dict(choice))
    if isinstance(choice, str) and not re.fullmatch(r"[\w\s-]*", choice):
        return FormulaLoss(choice)
    return Loss.get(choice)
