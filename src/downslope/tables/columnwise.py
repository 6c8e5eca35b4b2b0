"""A wide Parquet file in little memory. DuckDB holds a page of every column that it is reading."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, NamedTuple

from downslope.errors import no_room
from downslope.tables.column import Column
from downslope.tables.scan import scan

PAGE_BYTES = 2_500_000  # for each column: a page and a dictionary, packed and unpacked


class Room(NamedTuple):
    """What a reader may use."""

    memory: int
    folder: str  # for temporary files


def scan_by_columns(
    selected: Sequence[Sequence[str]], source: str, room: Room
) -> Iterator[list[Column]]:
    """The batches of a frugal `scan`, read a few columns at a time into a file with no name."""
    count = max(room.memory // PAGE_BYTES, 4)
    try:
        with tempfile.TemporaryFile(prefix="downslope-", dir=room.folder) as file:
            groups = (selected[first : first + count] for first in range(0, len(selected), count))
            places = [
                [_put(batch, file) for batch in scan(group, source, 1, True, len(selected))]
                for group in groups
            ]
            for pieces in zip(*places, strict=True):
                yield list(chain.from_iterable(_get(place, file) for place in pieces))
    except OSError as error:
        raise no_room(room.folder, error) from None


def _put(batch: list[Column], file: IO[bytes]) -> int:
    place = file.tell()
    pickle.dump(batch, file, protocol=pickle.HIGHEST_PROTOCOL)
    return place


def _get(place: int, file: IO[bytes]) -> list[Column]:
    file.seek(place)
    return pickle.load(file)
