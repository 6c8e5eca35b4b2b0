"""Rows that are not data: totals, subtotals, and remarks below the table."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from downslope.tables.column import Column
from downslope.tables.meaning import Meaning
from downslope.tables.table import Table, join_tables
from downslope.tables.words import fold, listing, quote

_TOTAL = re.compile(
    r"(grand |overall |sub-? ?)?(totals?|sum|totale|totaal|summe|gesamt(summe)?|insgesamt|somme|suma"
    r"|итого|всего|合计|总计|合計|합계)\W*( \(.*\))?"
)
_SUMMARY = re.compile(
    r"(average|avg|mean|median|mittelwert|all|count|min|max|std)\W*|total .*|.* total"
)
_LONGEST_FOOTER = 12
_FEWEST_ROWS = 3  # that a total is believed of


def without_footer(chunks: Iterable[Table], notes: list[str]) -> Iterator[Table]:
    """The chunks of one file, less the rows that are not data, for which a note is added."""
    held: Table | None = None
    earlier: list[float] = []  # each column's sum over the chunks already passed on
    for chunk in chunks:
        if held is None:
            held, earlier = chunk, [0.0] * chunk.width
        elif chunk.rows < 10 * _LONGEST_FOOTER:
            held = join_tables([held, chunk])
        else:
            earlier = [
                total + _sum(c.numbers) for total, c in zip(earlier, held.columns, strict=True)
            ]
            yield _without_subtotals(held, notes)
            held = chunk
    if held is not None:
        yield _without_subtotals(_trimmed(held, earlier, notes), notes)


def _sum(values: np.ndarray | None) -> float:
    with np.errstate(all="ignore"):
        return (
            0.0
            if values is None
            else float(np.add.reduce(values, where=values == values, dtype=float))
        )


def _trimmed(table: Table, earlier: list[float], notes: list[str]) -> Table:
    end = table.rows
    while end > max(_FEWEST_ROWS, table.rows - _LONGEST_FOOTER):
        if _is_total(table, end - 1) or _adds_up(table, end - 1, earlier):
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
    text = column.text(row)
    return (
        fold(text)
        if text and column.codes is not None and column.counts[column.codes[row]] == 1
        else ""
    )


def _is_total(table: Table, row: int) -> bool:
    """Whether the row opens with a word like `Total`. Words like `Average` need more evidence."""
    first = next((at for at, c in enumerate(table.columns) if not _is_blank(c, row)), 0)
    label = _lone_text(table.columns[first], row)
    if _TOTAL.fullmatch(label):
        return True
    return bool(_SUMMARY.fullmatch(label)) and (
        _has_odd_blank(table, np.array([row])) or table.meaning(first).kind != "category"
    )


def _has_odd_blank(table: Table, rows: np.ndarray) -> bool:
    """Whether all these rows are blank in a column that has a value nearly everywhere else."""
    blank = (c for c in table.columns if all(_is_blank(c, row) for row in rows))
    return any(c.filled().sum() >= max(1, table.rows - len(rows) - 3) for c in blank)


def _is_remark(table: Table, row: int) -> bool:
    """Whether the row is one line of prose, such as a source, with nothing in the other columns."""
    text = _lone_text(table.columns[0], row)
    if table.width == 1 or not all(_is_blank(column, row) for column in table.columns[1:]):
        return False
    is_prose = bool(re.search(r"^[#*`(]|:|\S+ \S+ \S+", text))
    return bool(text) and (is_prose or table.meaning(0).kind != "category") and _is_word(table, row)


def _is_word(table: Table, row: int) -> bool:
    meaning = table.meaning(0)
    return meaning.kind == "category" or bool(np.isnan(meaning.values(table.columns[0])[row]))


def _adds_up(table: Table, row: int, earlier: list[float]) -> bool:
    """Whether most of the row's numbers are the sums of the rows above."""
    sums = others = 0
    for column, before in zip(table.columns[:50], earlier, strict=False):
        if column.numbers is None and not any(map(str.isdigit, column.text(row)[:4])):
            continue
        values = Meaning("number", column.mark or table.mark).values(column).astype(float)
        above, last = values[:row], values[row]
        if last and not np.isnan(last):
            is_sum = abs(last - before - _sum(above)) <= 1e-4 * abs(float(last))
            if is_sum and np.count_nonzero(np.abs(above) > 0) >= _FEWEST_ROWS:
                sums += 1
            elif (others := others + 1) > sums + 3:
                return False
    # Small whole numbers add up by chance, but not for long, and not beside an odd blank.
    is_sure = (sums > 1 and row >= 8) or (sums and _has_odd_blank(table, np.array([row])))
    return bool(sums >= others and is_sure)


def _without_subtotals(table: Table, notes: list[str]) -> Table:
    """Drop rows anywhere that are labelled as totals and leave blank what data rows fill in."""
    for column in table.columns[:3]:
        labels = [
            "otal" in text.lower()
            and bool(_TOTAL.fullmatch(fold(text)) or _SUMMARY.fullmatch(fold(text)))
            for text in column.texts
        ]
        if any(labels):
            is_total = column.spread(labels, False)
            rows = np.flatnonzero(is_total)
            if _has_odd_blank(table, rows) or re.match("sub|grand", fold(column.text(rows[0]))):
                notes.append(f"Dropped as totals: {listing(map(table.locate, rows), 3)}.")
                return table.take(~is_total)
    return table
