"""The columns that a model was fitted on, and how to find them in another table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables import stored
from downslope.tables.meaning import Meaning
from downslope.tables.table import Table
from downslope.tables.words import fold_name, listing, position_name, quote

_PLAIN = Meaning()


@dataclass(frozen=True, eq=False)
class Schema:
    """The training table's header, its targets' positions, and what each column meant."""

    width: int
    header: list[str] | None
    targets: list[int]
    meanings: dict[int, Meaning]  # but for plain numbers, of which there may be millions

    @cached_property
    def names(self) -> list[str]:
        return list(map(self.name, range(self.width)))

    def name(self, position: int) -> str:
        return self.header[position] if self.header else position_name(position)

    def meaning(self, position: int) -> Meaning:
        return self.meanings.get(position, _PLAIN)

    def match(self, table: Table, wanted: np.ndarray) -> np.ndarray:
        """Where these columns of the training table are in `table`.

        Names are used if both tables have them. Otherwise the order must be the same, and only
        the targets may be absent.
        """
        if self.header is not None and table.header not in (None, self.header):
            return self._match_names(table, wanted)
        if table.width == self.width:
            return wanted
        without_targets = self.width - len(self.targets)
        if table.width == without_targets and not np.isin(wanted, self.targets).any():
            return wanted - np.searchsorted(sorted(self.targets), wanted)
        is_file = table.source != Table.source
        unnamed = " With no header, columns are matched by their order." * is_file
        raise InputError(
            f"{table.source if is_file else 'X'} has {table.width} features, but Downslope is "
            f"expecting {without_targets} features as input, as in training.{unnamed}"
        )

    def _match_names(self, table: Table, wanted: np.ndarray) -> np.ndarray:
        found = match_names(self.names, table.names)[wanted]
        if (found < 0).any():
            missing = [quote(self.name(position)) for position in np.unique(wanted[found < 0])]
            raise InputError(
                f"Missing from {table.source}: column{'s' * (len(missing) > 1)} {listing(missing)},"
                f" which the model was fitted on. It has {listing(map(quote, table.names), 12)}."
            )
        return found

    def to_json(self) -> dict[str, Any]:
        meanings = {str(position): asdict(each) for position, each in self.meanings.items()}
        return {
            "width": self.width,
            "header": self.header,
            "targets": self.targets,
            "meanings": meanings,
        }

    @classmethod
    def from_json(cls, saved: Any) -> "Schema":
        width, header = stored.typed(saved["width"], int), saved["header"]
        stored.require(0 < width < 2**31, "wrong width")
        stored.require(header is None or len(stored.list_of(header, str)) == width, "wrong header")
        stored.positions(sorted(stored.list_of(saved["targets"], int)), width)
        meanings = stored.typed(saved["meanings"], dict).items()
        by_position = {int(position): stored.meaning_from(each) for position, each in meanings}
        return cls(width, header, saved["targets"], by_position)


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> np.ndarray:
    """Each wanted name's position among those offered, or -1. An exact match goes first."""
    exact, claimed = {name: position for position, name in enumerate(offered)}, set(wanted)
    near = {fold_name(name): at for name, at in reversed(exact.items()) if name not in claimed}
    return np.array(
        [exact[name] if name in exact else near.pop(fold_name(name), -1) for name in wanted], int
    )
