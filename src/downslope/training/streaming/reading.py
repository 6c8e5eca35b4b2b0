"""Going through files a chunk at a time, with the next being read meanwhile."""

from collections.abc import Iterator
from dataclasses import replace

from downslope.engine import progress
from downslope.engine.cores import read_ahead
from downslope.objectives.partitions import spool
from downslope.tables import Table, TableFiles
from downslope.tables.columnwise import Room
from downslope.training.fitting.model import Model
from downslope.training.streaming.memory import ALWAYS_FREE


def read_within(files: TableFiles, memory: int) -> None:
    """Have the reader keep to its share of this limit."""
    files.be_frugal(Room(memory // 2, spool.folder()))


def chunks_of(files: TableFiles, task: str, rows: int | None = None) -> Iterator[Table]:
    """The chunks, with reports of progress. `rows` is their total, if that is known."""
    done, total = 0, rows or files.estimated_rows
    for chunk in read_ahead(files.chunks()):
        yield chunk
        done += chunk.rows
        progress.report(task, done, total, rows=done)


def pieces_to_predict(files: TableFiles, model: Model, memory: int | None) -> Iterator[Table]:
    """The chunks, cut up where text or many classes would make far more numbers of them."""
    if memory:
        read_within(files, memory)
    row_bytes = 8 * len(model.encoder.scale) + 40 * len(model.scaling.shift)
    size = max((memory or ALWAYS_FREE) // 4 // row_bytes, 64)
    for chunk in chunks_of(files, "predicting"):
        if chunk.rows <= size:
            yield chunk
            continue
        for first in range(0, chunk.rows, size):
            piece = chunk.take(slice(first, first + size))
            yield replace(piece, first_row=chunk.first_row + first)
