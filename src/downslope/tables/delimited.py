"""CSV and its relatives.

Small files are read by Python's `csv` module, in less time than DuckDB takes to start. Large ones go
through DuckDB; where it meets a line that it cannot read, Python takes over from that row.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from downslope.errors import InputError
from downslope.tables import scan
from downslope.tables.column import Column
from downslope.tables.footer import without_footer
from downslope.tables.layout import HEAD_ROWS, Row, find_layout, is_blank
from downslope.tables.meaning import Meaning
from downslope.tables.part import Part, usual_mark
from downslope.tables.table import Table
from downslope.tables.text import (
    SPACES,
    find_encoding,
    find_separator,
    is_gzip,
    open_text,
    split_rows,
)
from downslope.tables.words import listing, quote

_CHUNK_CELLS = 200_000
_END = "\x03"  # a line put after the last, which only an unclosed quote can swallow
_FEW_LABELS = 30


class Delimited(Part):
    def open(self) -> None:
        head, ends = self._read_head()
        self._layout = layout = find_layout(head, self.source, self.request.like)
        self._lines_above = ends[layout.start - 1] if layout.start else 0
        rows = [row + [""] * (layout.width - len(row)) for row in head[layout.start :] if row]
        columns = [Column.of_text([row[at] for row in rows]) for at in range(layout.width)]
        self._small: Table | None = None
        self._small_notes: list[str] = []
        self._kept, self._mark, self._plain = list(range(layout.width)), ".", {}
        if not self.request.large:
            self._small = next(self._python_chunks(self._small_notes), None)
            columns = list(self._small.columns) if self._small else columns
        empty = [not column.filled().any() for column in columns]
        self._kept = self.choose_columns(layout, empty, len(rows))
        self._mark = usual_mark(columns, self._separator)
        if self.request.large:
            self._plain = self._plain_columns(columns)

    def _read_head(self) -> tuple[list[Row], list[int]]:
        """The first rows, and the line on which each ends."""
        self._encoding = find_encoding(self.path, self.source, 1 if self.request.large else None)
        with open_text(self.path, self.source, self._encoding, errors="replace") as text:
            lines = list(islice(text, HEAD_ROWS))
            if sum(map("".join(lines)[:5000].count, "\0\1\2\3\4\5\6\7")) > 50:
                raise InputError(
                    f"{self.source} is not a table. Give a CSV, Parquet or Excel file."
                )
            self._separator = find_separator(lines)
            reader = split_rows(chain(lines, text), self._separator)
            rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
        if rows and lines[0].lower().lstrip('"').startswith("sep="):
            rows[0] = [], 1
        return [row for row, _ in rows], [end for _, end in rows]

    def _plain_columns(self, head: list[Column]) -> dict[int, str]:
        """The decimal mark of each column that looks like numbers, and so need not be kept as text."""
        like, targets, plain = self.request.like, self.targets(), {}
        for position, (at, known) in enumerate(
            zip(self._kept, self.known_positions(), strict=True)
        ):
            column = head[at]
            meaning = like.meaning(known) if like and known >= 0 else Meaning(mark=self._mark)
            meaning = meaning.adapted(column)
            may_be_labels = position in targets and len(column.texts) <= _FEW_LABELS
            words = (
                meaning.parse(column)[1]
                | [t.strip().lower() in ("true", "false") for t in column.texts]
                if column.texts
                else np.zeros(0, bool)
            )
            if meaning.kind == "number" and not may_be_labels and words.sum() <= 0.1 * len(words):
                plain[at] = meaning.mark
        return plain

    def chunks(self, notes: list[str]) -> Iterator[Table]:
        notes += self._layout.notes + self._small_notes
        whole = [self._small] if self._small else []
        chunks = self._large_chunks(notes) if self.request.large else whole
        return without_footer(map(self._named, chunks), notes)

    def _named(self, chunk: Table) -> Table:
        for at in set(range(chunk.width)).difference(self._kept):
            if (filled := chunk.columns[at].filled()).any():
                raise self._too_many_cells(chunk.locate(int(filled.argmax())))
        columns = [chunk.columns[at] for at in self._kept]
        return replace(chunk, columns=columns, header=self.header, mark=self._mark)

    def _large_chunks(self, notes: list[str]) -> Iterator[Table]:
        done = 0
        if self._encoding == "utf_8" and self._separator != SPACES:
            try:
                for columns in self._scan():
                    yield Table(columns, source=self.source, first_row=done)
                    done += len(columns[0])
                return
            except scan.ScanError:
                pass
        self._encoding = find_encoding(self.path, self.source)
        for chunk in self._python_chunks(notes, skip=done):
            columns = [_as_numbers(c, self._plain.get(at)) for at, c in enumerate(chunk.columns)]
            yield replace(chunk, columns=columns)

    def _scan(self) -> Iterator[list[Column]]:
        names = [f"c{at}" for at in range(self._layout.width)]
        selected = [
            scan.number_sql(name, self._plain[at]) if at in self._plain else [name]
            for at, name in enumerate(names)
        ]
        types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        options = (
            f"auto_detect = false, header = false, hive_partitioning = false, columns = {{{types}}}, "
            f"delim = {scan.literal(self._separator)}, quote = '\"', escape = '\"', "
            f"skip = {self._lines_above}, buffer_size = {2**20}, max_line_size = {2**19}, "
            f"compression = '{'gzip' if is_gzip(self.path) else 'none'}'"
        )
        filled = (
            f"CASE WHEN trim(c0) <> '' THEN true ELSE trim(concat({', '.join(names)})) <> '' END"
        )
        return scan.scan(
            selected, f"read_csv({scan.path_literal(self.path)}, {options}) WHERE {filled}"
        )

    def _python_chunks(self, notes: list[str], skip: int = 0) -> Iterator[Table]:
        size = _CHUNK_CELLS // self._layout.width + 1 if self.request.large else None
        rows = islice(self._python_rows(notes), skip, None)
        while batch := list(islice(rows, size)):
            lines, cells = zip(*batch, strict=True)
            columns = [Column.of_text(each) for each in zip(*cells, strict=True)]
            yield Table(columns, source=self.source, first_row=skip, lines=np.array(lines))
            skip += len(batch)

    def _python_rows(self, notes: list[str]) -> Iterator[tuple[int, Row]]:
        """Each data row, at the table's width, with the line on which it starts."""
        width, header, short = self._layout.width, self._layout.header, []
        with open_text(self.path, self.source, self._encoding) as text:
            lines = islice(text, self._lines_above, None)
            reader = split_rows(chain(lines, [_END]), self._separator)
            line = self._lines_above + 1
            for row in reader:
                following = self._lines_above + reader.line_num + 1
                if following > line + 1:
                    self._check_quotes(row, line, following - line)
                if (
                    row != [_END]
                    and row != header
                    and (not is_blank(row) or row == [""] * width == [""])
                ):
                    if len(row) != width:
                        short += [line] * (len(row) < len(self._kept) and not _could_be_remark(row))
                        row = self._fitted(row, line)
                    yield line, row
                line = following
        if short:
            notes.append(
                f"Lines with too few cells were filled out with gaps: {listing(map(str, short))}."
            )

    def _fitted(self, row: Row, line: int) -> Row:
        width = self._layout.width
        if not is_blank(row[width:]):
            raise self._too_many_cells(f"line {line}")
        return row[:width] + [""] * (width - len(row))

    def _too_many_cells(self, place: str) -> InputError:
        return InputError(
            f"In {self.source}, {place} has more cells than the table has columns. Put quotes "
            f"round any cell that contains the separator {quote(self._separator)}."
        )

    def _check_quotes(self, row: Row, line: int, lines: int) -> None:
        """Refuse a cell of several lines that is really other rows, swallowed by a stray quote."""
        inner = max(row, key=len).split("\n")[1:-1]
        are_rows = all(each.count(self._separator) == self._layout.width - 1 > 0 for each in inner)
        if row[-1].endswith(_END) or (len(inner) > 1 and are_rows):
            raise InputError(
                f'In {self.source}, line {line} opens a quote (") that takes in the lines after it. '
                "Close the quote, or remove it."
            )


def _could_be_remark(row: Row) -> bool:
    return len(row) == 1


def _as_numbers(column: Column, mark: str | None) -> Column:
    """The column with numbers in place of their text, to take less memory."""
    if mark is None:
        return column
    meaning = Meaning(mark=mark)
    stray = meaning.parse(column)[1]
    if not stray.any():
        return Column(meaning.values(column))
    codes = column.spread(np.where(stray, np.cumsum(stray) - 1, -1), np.int32(-1))
    return Column(meaning.values(column), codes, [column.texts[at] for at in np.flatnonzero(stray)])
