"""Dropping rows that are not data: totals, repeats of the header, and remarks below the table."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from downslope.tables.header import cell_kind
from downslope.tables.joining import join_tables
from downslope.tables.table import Table
from downslope.tables.totals import FEWEST_ROWS, inner_totals, is_last_total, sum_of
from downslope.tables.words import listing, quote, tidy

_PROSE = re.compile(r"^[#*`(]|:|\S \S+ \S")
_LONGEST_FOOTER = 12


def only_data(chunks: Iterable[Table], notes: list[str]) -> Iterator[Table]:
    """The chunks of one file, less the rows that are not data, for which a note is added."""
    held: Table | None = None
    for chunk in chunks:
        if held is None:
            held, sums = chunk, [0.0] * chunk.width
        elif chunk.rows < 10 * _LONGEST_FOOTER:
            held = join_tables([held, chunk])
        else:
            sums = [total + sum_of(c.numbers) for total, c in zip(sums, held.columns, strict=True)]
            yield _without_inner_rows(held, notes)
            held = chunk
    if held is not None:
        yield _without_inner_rows(_without_footer(held, sums, notes), notes)


def _without_footer(table: Table, earlier_sums: list[float], notes: list[str]) -> Table:
    end = table.rows
    while end > max(FEWEST_ROWS, table.rows - _LONGEST_FOOTER):
        if is_last_total(table, end - 1, earlier_sums):
            notes.append(f"Dropped {table.locate(end - 1)}: it is a total, not data.")
        elif _is_remark(table, end - 1):
            text = quote(table.columns[0].text(end - 1))
            notes.append(f"Dropped {table.locate(end - 1)}: {text} is a remark, not data.")
        elif end == table.rows or not all(each.is_blank(end - 1) for each in table.columns):
            break
        end -= 1
    return table if end == table.rows else table.take(slice(end))


def _is_remark(table: Table, row: int) -> bool:
    """Whether the row is a line of prose, such as a source, and has nothing of a row of data."""
    first, *others = table.columns
    text = first.lone_text(row)
    if not (text and others) or cell_kind(text) != "word":
        return False
    filled = [at for at, column in enumerate(table.columns) if not column.is_blank(row)]
    is_apart = any(map(table.follows_empty_row, range(max(1, row - 5), row + 1)))
    if filled == [0]:
        return is_apart or table.meaning(0).kind != "category" or bool(_PROSE.search(text))
    # A comma in the prose, or a label beside it, spills into the next columns.
    texts = [table.columns[at].lone_text(row) for at in filled]
    is_prose = all(each and cell_kind(each) == "word" for each in texts)
    return is_apart and is_prose and filled[-1] < min(3, table.width - 1)


def _without_inner_rows(table: Table, notes: list[str]) -> Table:
    for what, find in ("totals", inner_totals), ("repeats of the header", _header_repeats):
        if rows := find(table):
            notes.append(f"Dropped as {what}: {listing(map(table.locate, rows), 3)}.")
            table = table.take(np.delete(np.arange(table.rows), rows))
    return table


def _header_repeats(table: Table) -> list[int]:
    """The headers of files that were joined end to end."""
    last = table.columns[-1]
    if table.header is None or table.width == 1 or table.header[-1] not in last.texts:
        return []
    rows = np.flatnonzero(last.codes == last.texts.index(table.header[-1])).tolist()
    named = list(zip(table.columns, table.header, strict=True))
    return [row for row in rows if all(tidy(c.text(row)) == name for c, name in named)]
