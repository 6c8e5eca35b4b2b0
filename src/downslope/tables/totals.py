"""Telling totals and averages from data, by their labels, their blanks and their arithmetic."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from downslope.tables.meaning import Meaning
from downslope.tables.numerals import parse_number
from downslope.tables.table import Table
from downslope.tables.words import fold

_TOTAL = re.compile(
    r"(grand |overall |sub-? ?)?(totals?|sum|totale|totaal|totalt|(gesamt|zwischen)?summe|gesamt"
    r"|insgesamt|somme|soma|suma|razem|итого|всего|合计|总计|合計|합계)\W*( \(.*\))?"
)
# These may as well be a category, so they need more evidence.
_SUMMARY = re.compile(
    r"(average|avg|mean|median|all|overall|count|min(imum)?|max(imum)?|sd|st(d|dev|d\.? dev)"
    r"|mittelwert|durchschnitt|moyenne|media|média|promedio|gemiddelde|среднее|平均)\W*"
    r"|totals? .*|.* totals?"
)
_STATISTICS: dict[str, Callable] = {"median": np.median, "min": np.min, "max": np.max, "count": len}
_LABEL_COLUMNS = 10
FEWEST_ROWS = 3  # that a total is believed of


def sum_of(values: np.ndarray | None) -> float:
    """The sum, with gaps left out."""
    with np.errstate(all="ignore"):
        total = 0.0 if values is None else float(values.sum(dtype=float))
        return total if values is None or total == total else float(np.nansum(values, dtype=float))


def is_last_total(table: Table, row: int, earlier_sums: list[float]) -> bool:
    """Whether a row sums up those above it, and the chunks before, which had these sums."""
    position, label = _label(table, row)
    is_total, is_summary = _TOTAL.fullmatch(label), _SUMMARY.fullmatch(label)
    if is_total and all(column.is_blank(row) for column in table.columns[:position]):
        return True
    if (is_total or is_summary) and (
        _has_odd_blank(table, [row])
        or table.meaning(position).kind != "category"
        or _is_summary_word(_label(table, row - 1)[1])
        or _count_matches(table, row, lambda _, *cells: _is_statistic(label, *cells))
    ):
        return True
    sums = _count_matches(table, row, lambda at, *cells: _is_sum(earlier_sums[at], *cells))
    # One column of small whole numbers may add up by chance, but not beside an odd blank.
    if sums > 1 and row >= 5:
        return True
    is_apart = table.follows_empty_row(row) or _has_odd_blank(table, [row])
    return is_apart and (sums > 0 or _count_matches(table, row, _is_mean) > 1)


def inner_totals(table: Table) -> list[int]:
    """Rows labelled as totals that leave blank what data rows fill in, or add up to the others."""
    for column in table.columns[:3]:
        labels = [_is_total_word(text) for text in column.texts]
        if any(labels):
            is_total = column.spread(labels, False)
            rows = np.flatnonzero(is_total).tolist()
            is_named = re.match("sub|grand|zwischen", fold(column.text(rows[0])))
            if is_named or _has_odd_blank(table, rows) or _adds_up(table, is_total):
                return rows if len(rows) < table.rows / 2 else []
    return []


def _is_total_word(text: str) -> bool:
    label = "" if text[-1:].isdigit() else fold(text[:60])  # identifiers are passed over quickly
    return bool(_TOTAL.fullmatch(label) or ("total" in label and _SUMMARY.fullmatch(label)))


def _is_summary_word(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label) or _SUMMARY.fullmatch(label))


def _label(table: Table, row: int) -> tuple[int, str]:
    """The row's first cell with a letter in it: its column, and its text if no other row has it."""
    columns = enumerate(table.columns[:_LABEL_COLUMNS])
    position = next((at for at, each in columns if any(map(str.isalpha, each.text(row)))), 0)
    return position, fold(table.columns[position].lone_text(row))


def _has_odd_blank(table: Table, rows: list[int]) -> bool:
    """Whether all these rows are blank in a column that has a value nearly everywhere else."""
    blank = (each for each in table.columns if all(map(each.is_blank, rows)))
    return any(each.filled().sum() >= max(2, table.rows - len(rows) - 3) for each in blank)


def _numbers_beside(table: Table, row: int) -> Iterator[tuple[int, np.ndarray]]:
    """The values of each column in which this row has a number other than zero."""
    for position, column in enumerate(table.columns):
        if column.numbers is not None or abs(parse_number(column.text(row))) > 0:
            values = Meaning().adapted(column, table.mark).values(column)
            if abs(values[row]) > 0:
                yield position, values


def _count_matches(table: Table, row: int, test: Callable[[int, np.ndarray, float], bool]) -> int:
    """How many of the row's numbers pass a test against those above; 0 unless most do."""
    matches = others = 0
    for position, values in _numbers_beside(table, row):
        above = values[:row]
        with np.errstate(all="ignore"):
            is_varied = np.count_nonzero(np.abs(above) > 0) >= FEWEST_ROWS
            is_match = bool(is_varied) and test(position, above, float(values[row]))
        matches, others = matches + is_match, others + (not is_match)
        if others > matches + 3:
            return 0
    return matches * (matches >= others)


def _is_sum(earlier: float, above: np.ndarray, value: float) -> bool:
    return abs(value - earlier - sum_of(above)) <= 1e-4 * abs(value) < np.inf


def _is_mean(position: int, above: np.ndarray, value: float) -> bool:
    return bool(abs(value - np.nanmean(above)) < 1e-3 * np.nanstd(above))


def _is_statistic(label: str, above: np.ndarray, value: float) -> bool:
    """Whether the value is what its label says (by default the mean), as far as it was rounded."""
    known = above[np.isfinite(above)]
    statistic = next((f for name, f in _STATISTICS.items() if label.startswith(name)), np.mean)
    rounding = 0.5 * 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])
    return bool(abs(statistic(known) - value) <= min(rounding, known.std() / 5))


def _adds_up(table: Table, is_total: np.ndarray) -> bool:
    """Whether in most number columns the marked rows add up to what the others do."""
    columns = [values for _, values in _numbers_beside(table, int(is_total.argmax()))]
    sums = sum(_is_sum(0, values[~is_total], sum_of(values[is_total])) for values in columns)
    rows_each = (~is_total).sum() / is_total.sum()  # with few, one column may add up by chance
    return sums >= max(1, len(columns) / 2) and bool(rows_each >= (2 if sums > 1 else 5))
