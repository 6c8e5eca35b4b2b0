"""Where the table starts among the first rows of a file, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

from downslope.errors import InputError
from downslope.tables.header import Head, Row, cell_kind
from downslope.tables.limits import check_width
from downslope.tables.schema import Schema
from downslope.tables.words import fold_name, plural

HEAD_ROWS = 200  # that are looked at; titles may take the first half
_MOST_UNIT_ROWS = 3
_NOTHING = re.compile(r"[\s\0\x1a]*|[ +:|]*[-=_]{3}[-=_ +:|]*")  # padding, or a ruled line


@dataclass(frozen=True)
class Layout:
    """The first data row's position, the number of columns, and their names as typed."""

    start: int
    width: int
    header: Row | None
    notes: list[str]


def find_layout(
    first_rows: list[Row], source: str, like: Schema | None = None, names: Sequence[str] = ()
) -> Layout:
    """The layout of a file that begins with these rows.

    It is expected to have the columns that `like` has, or at least those with these `names`.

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
    top = _header_like(head, rows, like) if like else _header_with(head, rows, names)
    start = head.first_full_row() if top is None else top
    if top is None and like is not None:  # every row needs its prediction, however many its gaps
        start = next(at for at in rows if head.is_all_values(at) or at == start)
    titles = sum(at < start for at in rows)
    notes = [f"Skipped {plural(titles, 'line')} above the table."] * bool(titles)
    if top is None:
        notes.append("No header was found: the columns are named column0, column1 and so on.")
        return Layout(start, _width(head.width, rows, start), None, notes)
    below = [at for at in rows if at > top][:_MOST_UNIT_ROWS]
    units = list(takewhile(head.is_units, below))
    notes += [f"Took {plural(len(units), 'row')} below the header for units or names."] * bool(
        units
    )
    start = max([top, *units]) + 1
    header = _full_header(rows, top, units)
    header = _with_row_labels(header, [row for at, row in rows.items() if at >= start])
    width = _width(len(header), rows, start)
    return Layout(start, width, header + [""] * (width - len(header)), notes)


def is_blank(row: Row) -> bool:
    """Whether no cell says anything."""
    return all(map(_NOTHING.fullmatch, row))


def _header_with(head: Head, rows: dict[int, Row], names: Sequence[str]) -> int | None:
    """The header's position. If it lacks the names, the one row that has them all is taken."""
    found, wanted = head.find_header(), set(map(fold_name, names))
    if not wanted or (found is not None and wanted <= set(map(fold_name, rows[found]))):
        return found
    full = (at for at in list(rows)[: 20_000 // head.width + 3] if len(rows[at]) == head.width)
    having = [at for at in full if wanted <= set(map(fold_name, rows[at]))]
    return having[0] if len(having) == 1 else found


def _header_like(head: Head, rows: dict[int, Row], like: Schema) -> int | None:
    """The header's position. What a model was fitted on says more than the rows can."""
    if like.header is None:
        return head.find_header() if head.number_columns else None
    known = set(map(fold_name, like.header))
    top = list(rows)[: max(3, 5000 // like.width)]
    hits = {at: known.intersection(map(fold_name, rows[at])) for at in top}
    best = max(top, key=lambda at: len(hits[at]))
    has_all = len(hits[best]) >= max(1, len(known) - len(like.targets))
    words = sum(cell_kind(name) == "word" for name in hits[best])
    return best if has_all or words > 1 else head.find_header()


def _full_header(rows: dict[int, Row], top: int, units: list[int]) -> Row:
    """The names. Where they have blanks, a header of two rows has the others in its other row."""
    header = [re.sub(r"^# (?=\S+$)", "", rows[top][0]), *rows[top][1:]]
    header = header[1:] if _is_commented(rows, top) else header
    upper, lower = (rows.get(top - 1, []), header) if not units else (header, rows[units[0]])
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper, lower, fillvalue="")]
    is_split = any(a and not b for a, b in pairs) and any(b and not a for a, b in pairs)
    is_title = sum(bool(a) for a, _ in pairs) < 2 or len(upper) != len(lower)
    return [b or a for a, b in pairs] if is_split and not is_title else header


def _is_commented(rows: dict[int, Row], top: int) -> bool:
    """Whether the header is `# x y z`, as NumPy writes it, with the `#` a cell too many."""
    return rows[top][0] == "#" and len(rows[top]) == len(rows[max(rows)]) + 1


def _width(named: int, rows: dict[int, Row], start: int) -> int:
    """The number of columns, counting the empty ones that trailing separators make."""
    lengths = [len(row) for at, row in rows.items() if at >= start and is_blank(row[named:])]
    return max([named, *lengths])


def _with_row_labels(header: Row, body: list[Row]) -> Row:
    """R writes no name above its row labels. A last cell of digits is rather a cut number."""
    is_one_short = all(len(row) == len(header) + 1 and row[-1].strip() for row in body)
    has_labels = len({row[0] for row in body}) == len(body) > 2
    is_cut_number = all(re.fullmatch(r"\d+|\d{3}\.\d+", row[-1]) for row in body)
    return ["", *header] if is_one_short and has_labels and not is_cut_number else header
