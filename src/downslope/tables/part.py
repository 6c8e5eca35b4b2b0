"""What the readers of all file formats share."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from downslope.tables.column import Column
from downslope.tables.columnwise import Room
from downslope.tables.header import Row
from downslope.tables.layout import Layout, find_layout
from downslope.tables.numerals import reads_two_ways
from downslope.tables.schema import Schema, match_names
from downslope.tables.table import Key, Table, find_column
from downslope.tables.words import position_name, unique_names


@dataclass(frozen=True)
class Request:
    """What the caller knows before the file is read."""

    sheet: Key | None = None
    targets: Sequence[Key] = ()
    like: Schema | None = None
    large: bool = False
    room: Room | None = None  # given one, read frugally, and in the same chunks every time


@dataclass(eq=False)
class Part(ABC):
    """One file. Making it reads just enough to know the `header` and the `width`."""

    path: Path
    source: str
    request: Request
    header: list[str] | None = field(init=False, default=None)
    width: int = field(init=False, default=0)
    estimated_rows: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        self.open()

    @abstractmethod
    def open(self) -> None:
        """Set the header, the width and the estimate of rows."""

    @abstractmethod
    def chunks(self, notes: list[str]) -> Iterator[Table]:
        """The data rows, in bounded pieces. What is done on the way is added to `notes`."""

    @property
    def names(self) -> list[str]:
        return self.header or list(map(position_name, range(self.width)))

    def targets(self) -> list[int]:
        """The positions of the target columns."""
        return [find_column(self.names, key) for key in self.request.targets]

    def layout(self, head: list[Row]) -> Layout:
        """The layout that these first rows have, given the names that are expected among them."""
        keys = map(str, self.request.targets)
        names = [key for key in keys if not re.fullmatch(r"\s*(-?|column)\d+\s*", key)]
        return find_layout(head, self.source, self.request.like, names)

    def known_positions(self) -> np.ndarray:
        """Each column's position in the table that the model was fitted on, or -1."""
        like = self.request.like
        if like is None:
            return np.full(self.width, -1)
        if like.header and self.header:
            return match_names(self.header, like.header)
        every = np.arange(like.width)
        positions = every if self.width == like.width else np.delete(every, like.targets)
        return positions if len(positions) == self.width else np.full(self.width, -1)

    def choose_columns(self, layout: Layout, columns: Sequence[Column]) -> list[int]:
        """Set the header and width, leaving out empty columns that have no name."""
        empty = [not column.filled().any() for column in columns]
        if layout.header is not None:
            kept = [at for at, name in enumerate(layout.header) if name.strip() or not empty[at]]
            self.header = unique_names([layout.header[at] for at in kept])
        else:
            kept = list(range(self._unnamed_width(empty, len(columns[0]))))
        self.width = len(kept)
        return kept

    def _unnamed_width(self, empty: list[bool], rows: int) -> int:
        """With no names, only the empty columns at the end can go without moving the others."""
        width = max((at + 1 for at, is_empty in enumerate(empty) if not is_empty), default=1)
        if (like := self.request.like) is None:
            return width
        without_targets = like.width - len(like.targets)
        expected = (without_targets, like.width) if rows > 1 else (like.width, without_targets)
        return next((each for each in expected if width <= each <= len(empty)), width)


def usual_mark(columns: Sequence[Column], hint: bool = False) -> str | None:
    """The decimal mark that most columns prove. Failing that, a `hint` settles `1,200` as 1.2."""
    if votes := Counter(column.mark for column in columns if column.mark):
        return "," if votes[","] > votes["."] else "."
    texts = (text for column in columns for text in column.texts if "," in text)
    return "," if hint and any(map(reads_two_ways, texts)) else None
