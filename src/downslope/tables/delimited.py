"""CSV and its relatives.

Python's `csv` module reads a small file in less time than DuckDB takes to start. A large one goes
through DuckDB; where that meets a line which it cannot read, Python takes over from that row.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from downslope.tables.column import Column
from downslope.tables.footer import only_data
from downslope.tables.kinds import decide, is_truth
from downslope.tables.layout import is_blank
from downslope.tables.meaning import Meaning
from downslope.tables.part import Part, usual_mark
from downslope.tables.scan import ScanError
from downslope.tables.scan_csv import CsvScan
from downslope.tables.separator import SPACES
from downslope.tables.table import Table
from downslope.tables.text import TextFile
from downslope.tables.words import GAPS, fold

_CHUNK_CELLS = 200_000
_FEW_LABELS = 30  # a target with no more in its first rows is kept as typed


class Delimited(Part):
    def open(self) -> None:
        like = self.request.like
        self._file = TextFile(self.path, self.source, like)
        columns = self._read_head()
        self._kept = self.choose_columns(self._layout, columns)
        self._notes, self.estimated_rows = list(self._layout.notes), self._file.estimate_lines()
        self._plain: set[int] = set()
        # In a file of inputs alone, `,,` is a row with none known. Beside targets it is a spacer.
        self._keep_empty = like is not None and set(like.targets).isdisjoint(self.known_positions())
        if not self.request.large:
            self._whole = list(self._python_chunks(self._notes))
            columns = list(self._whole[0].columns) if self._whole else columns
            self._kept = self.choose_columns(self._layout, columns)
        # Semicolons hint at a decimal comma, but what a model was fitted on says more.
        self._mark = usual_mark(columns, self._file.separator == ";" and not like)
        if self.request.large:
            self._plain = self._plain_columns(columns)

    def _read_head(self) -> list[Column]:
        """Find where the data starts. Gives its first rows."""
        head, lines = self._file.head()
        self._layout = layout = self.layout(head)
        self._skip, self._skipped_rows = lines[layout.start], lines[0] + layout.start
        body = [row for row in head[layout.start :] if not is_blank(row)]
        rows = [row + [""] * (layout.width - len(row)) for row in body]
        self._first = rows[0] if rows else [""] * layout.width
        return [Column.of_text([row[at] for row in rows]) for at in range(layout.width)]

    @property
    def _plain_mark(self) -> str:
        like = self.request.like
        return self._mark or (like.meaning(0).mark if like else ".")

    def _plain_columns(self, head: Sequence[Column]) -> set[int]:
        """The columns that start as bare numbers, and so need not be kept as text."""
        like, known, targets = self.request.like, self.known_positions(), self.targets()
        plain, mark = set(), self._plain_mark
        for position, at in enumerate(self._kept):
            column = head[at]
            fitted = like.meaning(known[position]) if like and known[position] >= 0 else None
            meaning = fitted.adapted(column, self._mark) if fitted else decide(column, mark)
            may_be_labels = position in targets and len(column.texts) <= _FEW_LABELS
            if meaning == Meaning(mark=mark) and not may_be_labels and not is_truth(column):
                plain.add(at)
        return plain

    def chunks(self, notes: list[str]) -> Iterator[Table]:
        notes += self._notes
        chunks = self._large_chunks(notes) if self.request.large else self._whole
        return only_data(map(self._named, chunks), notes)

    def _named(self, chunk: Table) -> Table:
        for at in set(range(chunk.width)).difference(self._kept):
            if (filled := chunk.columns[at].filled()).any():
                raise self._file.too_many_cells(chunk.locate(int(filled.argmax())))
        columns = [chunk.columns[at] for at in self._kept]
        return replace(chunk, columns=columns, header=self.header, mark=self._mark)

    def _large_chunks(self, notes: list[str]) -> Iterator[Table]:
        file, width, done = self._file, self._layout.width, 0
        if file.encoding == "utf_8" and file.separator != SPACES and width > 1:
            with suppress(ScanError):
                reading = self._plain, self._plain_mark, self._keep_empty, bool(self.request.room)
                scan = CsvScan(file, self._skipped_rows, self._first, *reading)
                for columns in scan.batches():
                    yield Table(columns, source=self.source, first_row=done)
                    done += len(columns[0])
                return
        yield from self._python_chunks(notes, done, _CHUNK_CELLS // width + 1)

    def _python_chunks(
        self, notes: list[str], done: int = 0, size: int | None = None
    ) -> Iterator[Table]:
        every = self._file.rows(self._skip, self._layout.width, self.width, self._keep_empty, notes)
        rows = islice(every, done, None)
        while batch := list(islice(rows, size)):
            lines, cells = zip(*batch, strict=True)
            columns = [
                _column(each, self._plain_mark if at in self._plain else None)
                for at, each in enumerate(zip(*cells, strict=True))
            ]
            yield Table(columns, source=self.source, first_row=done, lines=np.array(lines))
            done += len(batch)


def _column(cells: Sequence[str], mark: str | None) -> Column:
    """The cells as text; or, given a decimal mark, as numbers where they are, to save memory."""
    if mark == ".":
        with suppress(ValueError):
            return Column(np.array(cells, float))
    column = Column.of_text(cells)
    if mark is None:
        return column
    meaning = Meaning(mark=mark)
    unread = np.flatnonzero(np.isnan(meaning.parse(column)[0])).tolist()
    words = [code for code in unread if fold(column.texts[code]) not in GAPS]
    recoded = np.full(len(column.texts), -1)
    recoded[words] = range(len(words))
    codes = column.spread(recoded, np.int32(-1)) if words else None
    return Column(meaning.values(column), codes, [column.texts[code] for code in words])
