"""Where the table starts among the first rows of a file, and what its columns are called."""

from dataclasses import dataclass

from downslope.errors import InputError
from downslope.tables.header import Head, Row, cell_kind
from downslope.tables.limits import check_width
from downslope.tables.schema import Schema
from downslope.tables.words import fold_name, plural

HEAD_ROWS = 200  # that are looked at; titles may take the first half


@dataclass(frozen=True)
class Layout:
    """The first data row's position, the number of columns, and their names as typed."""

    start: int
    width: int
    header: Row | None
    notes: list[str]


def find_layout(first_rows: list[Row], source: str, like: Schema | None = None) -> Layout:
    """The layout of a file that begins with these rows, and perhaps has the columns `like` has.

    >>> rows = [["Trial 7"], [], ["dose", "growth"], ["mg", "cm"], ["5", "1.2"], ["6", "1.3"]]
    >>> layout = find_layout(rows, "trial.csv")
    >>> layout.header, layout.start
    (['dose', 'growth'], 4)
    """
    check_width(max(map(len, first_rows), default=0), source)
    rows = {at: row for at, row in enumerate(first_rows) if not is_blank(row)}
    if not rows:
        raise InputError(f"{source} is empty. Save the table in it, or name another file.")
    head = Head(rows)
    top = _header_row(head, rows, like)
    start = head.first_full_row() if top is None else top
    if top is None and like is not None:  # every row needs its prediction, however many its gaps
        start = next(at for at in rows if len(rows[at]) == head.width or at == start)
    titles = sum(at < start for at in rows)
    notes = [f"Skipped {plural(titles, 'line')} above the table."] * bool(titles)
    if top is None:
        notes.append("No header was found: the columns are named column0, column1 and so on.")
        return Layout(start, _width(head.width, rows, start), None, notes)
    start, below = top + 1, next((at for at in rows if at > top), None)
    if below is not None and head.is_units(below):
        start = below + 1
        notes.append("Skipped the row of units below the header.")
    header = _with_row_labels(rows[top], [row for at, row in rows.items() if at >= start])
    width = _width(len(header), rows, start)
    return Layout(start, width, header + [""] * (width - len(header)), notes)


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def _header_row(head: Head, rows: dict[int, Row], like: Schema | None) -> int | None:
    """The header's position. What a model was fitted on says more than the rows can."""
    if like is None:
        return head.find_header()
    if like.header is None:
        return head.find_header() if head.number_columns else None
    known = set(map(fold_name, like.header))
    top = list(rows)[: max(3, 5000 // like.width)]
    hits = {at: known.intersection(map(fold_name, rows[at])) for at in top}
    best = max(top, key=lambda at: len(hits[at]))
    has_all = len(hits[best]) >= max(1, len(known) - len(like.targets))
    words = sum(cell_kind(name) == "word" for name in hits[best])
    return best if has_all or words > 1 else head.find_header()


def _width(named: int, rows: dict[int, Row], start: int) -> int:
    """The number of columns, counting the empty ones that trailing separators make."""
    lengths = [len(row) for at, row in rows.items() if at >= start and is_blank(row[named:])]
    return max([named, *lengths])


def _with_row_labels(header: Row, body: list[Row]) -> Row:
    """R writes no name above its row labels. A last cell of digits is rather a decimal comma."""
    is_one_short = all(len(row) == len(header) + 1 and row[-1].strip() for row in body)
    has_labels = len({row[0] for row in body}) == len(body) > 2
    is_cut_number = all(row[-1].isdigit() for row in body)
    return ["", *header] if is_one_short and has_labels and not is_cut_number else header
