"""Rows that are not data: totals, subtotals, repeats of the header, and remarks below the table."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from downslope.tables.column import Column
from downslope.tables.joining import join_tables
from downslope.tables.meaning import Meaning
from downslope.tables.table import Table
from downslope.tables.words import fold, listing, quote, tidy

_TOTAL = re.compile(
    r"(grand |overall |sub-? ?)?(totals?|sum|totale|totaal|summe|gesamt(summe)?|insgesamt|somme"
    r"|suma|итого|всего|合计|总计|合計|합계)\W*( \(.*\))?"
)
# These may as well be a category, so they need more evidence.
_SUMMARY = re.compile(r"(average|avg|mean|median|all|count|min|max|std)\W*|total .*|.* total")
_PROSE = re.compile(r"^[#*`(]|:|\S \S+ \S")
_LONGEST_FOOTER = 12
_FEWEST_ROWS = 3  # that a total is believed of


def only_data(chunks: Iterable[Table], notes: list[str]) -> Iterator[Table]:
    """The chunks of one file, less the rows that are not data, for which a note is added."""
    held: Table | None = None
    for chunk in chunks:
        if held is None:
            held, sums = chunk, [0.0] * chunk.width
        elif chunk.rows < 10 * _LONGEST_FOOTER:
            held = join_tables([held, chunk])
        else:
            sums = [total + _sum(c.numbers) for total, c in zip(sums, held.columns, strict=True)]
            yield _without_inner_rows(held, notes)
            held = chunk
    if held is not None:
        yield _without_inner_rows(_without_footer(held, sums, notes), notes)


def _sum(values: np.ndarray | None) -> float:
    with np.errstate(all="ignore"):
        total = 0.0 if values is None else float(values.sum(dtype=float))
        return total if values is None or total == total else float(np.nansum(values, dtype=float))


def _without_footer(table: Table, earlier_sums: list[float], notes: list[str]) -> Table:
    end = table.rows
    while end > max(_FEWEST_ROWS, table.rows - _LONGEST_FOOTER):
        if _is_labelled_total(table, end - 1) or _adds_up(table, end - 1, earlier_sums):
            notes.append(f"Dropped {table.locate(end - 1)}: it is a total, not data.")
        elif _is_remark(table, end - 1):
            text = quote(table.columns[0].text(end - 1))
            notes.append(f"Dropped {table.locate(end - 1)}: {text} is a remark, not data.")
        else:
            break
        end -= 1
    return table if end == table.rows else table.take(slice(end))


def _is_blank(column: Column, row: int) -> bool:
    has_number = column.numbers is not None and not np.isnan(column.numbers[row])
    return not has_number and not column.text(row).strip()


def _lone_text(column: Column, row: int) -> str:
    """The cell's text, if no other row has it."""
    is_lone = column.text(row) and column.spread(column.counts, 0)[row] == 1
    return fold(column.text(row)) if is_lone else ""


def _has_odd_blank(table: Table, rows: list[int]) -> bool:
    """Whether all these rows are blank in a column that has a value nearly everywhere else."""
    blank = (c for c in table.columns if all(_is_blank(c, row) for row in rows))
    return any(c.filled().sum() >= max(2, table.rows - len(rows) - 3) for c in blank)


def _is_word_among_numbers(table: Table, row: int, position: int) -> bool:
    meaning = table.meaning(position)
    return meaning.kind != "category" and np.isnan(meaning.values(table.columns[position])[row])


def _is_labelled_total(table: Table, row: int) -> bool:
    words = (at for at, c in enumerate(table.columns[:10]) if any(map(str.isalpha, c.text(row))))
    first = next(words, 0)
    label = _lone_text(table.columns[first], row)
    is_total = _TOTAL.fullmatch(label)
    if not (is_total or _SUMMARY.fullmatch(label)):
        return False
    if is_total and all(_is_blank(column, row) for column in table.columns[:first]):
        return True
    return _has_odd_blank(table, [row]) or _is_word_among_numbers(table, row, first)


def _is_remark(table: Table, row: int) -> bool:
    """Whether the row is a line of prose, such as a source, with nothing in the other columns."""
    text = _lone_text(table.columns[0], row)
    if not text or table.width == 1 or not all(_is_blank(c, row) for c in table.columns[1:]):
        return False
    is_prose = table.meaning(0).kind == "category" and _PROSE.search(text)
    return bool(is_prose or _is_word_among_numbers(table, row, 0))


def _adds_up(table: Table, row: int, earlier_sums: list[float]) -> bool:
    """Whether most of the row's numbers are the sums of the rows above."""
    sums = others = 0
    for column, earlier in zip(table.columns, earlier_sums, strict=True):
        if column.numbers is None and not any(map(str.isdigit, column.text(row)[:4])):
            continue
        values = Meaning(mark=column.mark or table.mark).values(column)
        above, last = values[:row], float(values[row])
        if abs(last) > 0:
            is_sum = abs(last - earlier - _sum(above)) <= 1e-4 * abs(last) < np.inf
            is_sum = is_sum and np.count_nonzero(np.abs(above) > 0) >= _FEWEST_ROWS
            sums, others = sums + is_sum, others + (not is_sum)
        if others > sums + 3:
            return False
    # One column of small whole numbers may add up by chance, but not beside an odd blank.
    return sums >= max(1, others) and ((sums > 1 and row >= 5) or _has_odd_blank(table, [row]))


def _without_inner_rows(table: Table, notes: list[str]) -> Table:
    for what, find in ("totals", _subtotals), ("repeats of the header", _header_repeats):
        if rows := find(table):
            notes.append(f"Dropped as {what}: {listing(map(table.locate, rows), 3)}.")
            table = table.take(np.delete(np.arange(table.rows), rows))
    return table


def _subtotals(table: Table) -> list[int]:
    """Rows that are labelled as totals, and leave blank what data rows fill in."""
    for column in table.columns[:3]:
        labels = ["total" in text.lower() and _is_total_word(fold(text)) for text in column.texts]
        if any(labels):
            rows = np.flatnonzero(column.spread(labels, False)).tolist()
            if _has_odd_blank(table, rows) or re.match("sub|grand", fold(column.text(rows[0]))):
                return rows if len(rows) < table.rows / 2 else []
    return []


def _is_total_word(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label) or _SUMMARY.fullmatch(label))


def _header_repeats(table: Table) -> list[int]:
    """The headers of files that were joined end to end."""
    last = table.columns[-1]
    if table.header is None or table.width == 1 or table.header[-1] not in last.texts:
        return []
    rows = np.flatnonzero(last.codes == last.texts.index(table.header[-1])).tolist()
    named = list(zip(table.columns, table.header, strict=True))
    return [row for row in rows if all(tidy(c.text(row)) == name for c, name in named)]
