"""What a fit was made from: enough to make it again, and none of its rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from downslope.tables import Table, read_table
from downslope.tables.stored import typed
from downslope.training.options import Options
from downslope.training.problem import Problem, prepare

STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Recipe:
    """The names of the files to fit on, and the options to fit with."""

    data: str
    options: Options
    sheet: str | None = None
    validation: str | None = None  # a file of held-out rows

    @property
    def is_repeatable(self) -> bool:
        """Whether the rows can be read again: those from standard input or a pipe are gone."""
        sources = filter(None, (self.data, self.validation))
        return not any(name == STANDARD_INPUT or _is_stream(Path(name)) for name in sources)

    def read(self) -> tuple[Table, Table | None]:
        """The training table, and the validation table if there is one."""
        target = self.options.target
        table = read_table(self.data, self.sheet, target)
        return table, read_table(self.validation, target=target) if self.validation else None

    def prepare(self) -> Problem:
        table, validation = self.read()
        return prepare(table, self.options, validation)

    def to_json(self) -> dict[str, Any]:
        """With paths that hold from any working folder."""
        places = {"data": _anchored(self.data), "validation": _anchored(self.validation)}
        return {**places, "sheet": self.sheet, "options": self.options.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        sheet, validation = (typed(stored[name], str | None) for name in ("sheet", "validation"))
        options = Options.from_json(stored["options"])
        return cls(typed(stored["data"], str), options, sheet, validation)


def _anchored(source: str | None) -> str | None:
    if source is None or source == STANDARD_INPUT or source.startswith(("sample:", "~")):
        return source
    return str(Path(source).absolute())


def _is_stream(path: Path) -> bool:
    is_handle = path.is_relative_to("/dev/fd") or path == Path("/dev/stdin")
    return is_handle or path.is_fifo() or path.is_char_device()
