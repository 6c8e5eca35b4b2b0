"""The stand-in for an objective that a run folder does not hold."""

from typing import Any, NoReturn

from numpy.typing import ArrayLike

from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.errors import InputError
from downslope.tables.stored import list_of, require, typed

NAMES_KEPT = 100  # a larger model's parameters are shown by number


class Absent(Objective):
    """It knows the size and the names of a saved run's objective, and refuses to be evaluated."""

    def __init__(self, outline: dict[str, Any], start: Array) -> None:
        self.outline, self.start = outline, start
        self.kind: str = typed(outline["kind"], str)
        self.n_rows = typed(outline["rows"], int)
        self._names = list_of(outline["names"], str)
        require(typed(outline["steps_per_epoch"], int) > 0, "an epoch has no steps")
        require(start.ndim == 1 and start.dtype.char in "fd", "the weights are not numbers")

    def value_and_gradient(self, params: ArrayLike, rows: Array | None = None) -> NoReturn:
        self._refuse()

    def fingerprint(self) -> NoReturn:
        self._refuse()

    def name_of(self, index: int) -> str:
        return self._names[index] if index < len(self._names) else super().name_of(index)

    def steps_per_epoch(self, batch_size: int | None) -> int:
        return self.outline["steps_per_epoch"]

    def _refuse(self) -> NoReturn:
        raise InputError(
            f"A run folder holds no data, so this {self.kind} cannot be evaluated or trained on. "
            "Load it with Run.load(folder, objective), and validation=... if it had any."
        )


def outline_of(objective: Objective, batch_size: int | None) -> dict[str, Any]:
    """What an `Absent` needs to stand in for this objective."""
    if isinstance(objective, Absent):
        return objective.outline
    size = objective.start.size
    return {
        "kind": type(objective).__name__,
        "fingerprint": objective.known_fingerprint,
        "rows": int(objective.n_rows),
        "steps_per_epoch": int(objective.steps_per_epoch(batch_size)),
        "names": [objective.name_of(index) for index in range(size)] if size <= NAMES_KEPT else [],
    }
