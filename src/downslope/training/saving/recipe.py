"""What a fit was made from: enough to make it again, and none of its rows."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from downslope.tables import TableFiles, open_table
from downslope.tables.stored import require, typed
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem import Problem, prepare
from downslope.training.streaming.memory import Budget, safe_limit

STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Recipe:
    """The names of the files to fit on, and the options to fit with."""

    data: str
    options: Options
    sheet: str | None = None
    validation: str | None = None  # a file of held-out rows
    memory: int | None = None  # bytes; None: a safe share of what is free. It is not stored.
    streams: bool | None = None  # once the rows have been read: whether they stayed on disk
    restraint: dict[str, float] = field(default_factory=dict)  # the l2 and dropout that a fit chose

    @property
    def is_repeatable(self) -> bool:
        """Whether the rows can be read again: those from standard input or a pipe are gone."""
        sources = filter(None, (self.data, self.validation))
        return not any(name == STANDARD_INPUT or _is_stream(Path(name)) for name in sources)

    def prepare(self) -> Problem:
        problem = self._read()
        return problem.regularised(**self.restraint) if self.restraint else problem

    def settled(self, trained: Problem) -> Self:
        """The recipe for the very problem that a fit ended up training on."""
        asked, noted = self.options, trained.options
        restraint = {"l2": float(trained.objective.l2)} if noted.l2 != asked.l2 else {}
        if noted.dropout != asked.dropout:
            restraint["dropout"] = float(noted.dropout or 0)
        return replace(self, restraint=restraint)

    def _read(self) -> Problem:
        """Read the tables into memory if they fit there, and otherwise stream them."""
        options = self.options
        files = open_table(self.data, self.sheet, options.target)
        others = open_table(self.validation, target=options.target) if self.validation else None
        read = TableFiles.read if self.streams is False else Budget(self.memory, options).read
        if not self.streams and (table := read(files)):
            validation = read(others) if others else None
            if validation or not others:
                return prepare(table, options, validation)
            del table
        from downslope.training.streaming.problem import prepare_streamed

        return prepare_streamed(files, options, others, self.memory or safe_limit())

    def to_json(self) -> dict[str, Any]:
        """With paths that hold from any working folder."""
        places = {"data": _anchored(self.data), "validation": _anchored(self.validation)}
        reading = {"sheet": self.sheet, "streams": self.streams}
        return {**places, **reading, "options": self.options.to_json(), "restraint": self.restraint}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        sheet, validation = (typed(stored[name], str | None) for name in ("sheet", "validation"))
        options = Options.from_json(stored["options"])
        streams = typed(stored.get("streams"), bool | None)
        restraint = {name: typed(stored["restraint"][name], float) for name in stored["restraint"]}
        require(restraint.keys() <= {"l2", "dropout"}, "its recipe has an unknown restraint")
        data = typed(stored["data"], str)
        return cls(data, options, sheet, validation, streams=streams, restraint=restraint)


def _anchored(source: str | None) -> str | None:
    if source is None or source == STANDARD_INPUT or source.startswith(("sample:", "~")):
        return source
    return str(Path(source).absolute())


def _is_stream(path: Path) -> bool:
    is_handle = path.is_relative_to("/dev/fd") or path == Path("/dev/stdin")
    return is_handle or path.is_fifo() or path.is_char_device()
