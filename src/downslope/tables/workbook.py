"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from downslope.errors import InputError, unknown
from downslope.tables.footer import only_data
from downslope.tables.frames import object_column
from downslope.tables.layout import HEAD_ROWS
from downslope.tables.numerals import number_text
from downslope.tables.part import Part, usual_mark
from downslope.tables.table import Table, find_column
from downslope.tables.words import listing, quote

_Merged = tuple[int, int, int]  # first row, last row and column


class Workbook(Part):
    def open(self) -> None:
        self._notes: list[str] = []
        rows, first_line, merged = self._read_sheet()
        head = [[_as_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
        layout = self.layout(head)
        self._notes += layout.notes
        filled = [at for at in range(layout.start, len(rows)) if any(map(_is_filled, rows[at]))]
        _fill_down(rows, merged, layout.start)
        columns = [
            object_column([_as_cell(rows[at][c]) for at in filled]) for c in range(layout.width)
        ]
        kept, self.estimated_rows = self.choose_columns(layout, columns), len(filled)
        self._table = Table(
            [columns[at] for at in kept],
            header=self.header,
            source=self.source,
            mark=usual_mark(columns),
            lines=np.array(filled) + first_line,
        )

    def _read_sheet(self) -> tuple[list[list], int, list[_Merged]]:
        """The chosen sheet's rows, the number of the first, and the merged cells among them."""
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with self.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheet = self._choose_sheet(book)
                top, left = sheet.start or (0, 0)
                return sheet.to_python(), top + 1, _merged_cells(sheet, top, left)
        except CalamineError as error:
            raise InputError(
                f"Cannot read {self.source} as a workbook ({error}). Save it again as .xlsx or "
                "CSV; unpack it first if it is a zip archive."
            ) from None

    def _choose_sheet(self, book: Any) -> Any:
        names, wanted = book.sheet_names, self.request.sheet
        if wanted is not None:
            try:
                return _load(book, names[find_column(names, wanted)])
            except InputError:
                raise unknown("sheet", wanted, names) from None
        sheets = [_load(book, each.name) for each in book.sheets_metadata if _is_shown(each)]
        sheets = [each for each in sheets if each.height] or [_load(book, names[0])]
        # The first that looks like a table: a cover sheet has one column, or a few lines.
        sheet = max(sheets, key=lambda each: (min(each.width, 2), min(each.height, 5)))
        if others := [quote(each.name) for each in sheets if each is not sheet]:
            self._notes.append(f"Read the sheet {quote(sheet.name)}, not {listing(others)}.")
        return sheet

    def chunks(self, notes: list[str]) -> Iterator[Table]:
        notes += self._notes
        return only_data([self._table] if self._table.rows else [], notes)


def _load(book: Any, name: str) -> Any:
    from python_calamine import MergedCellsNotSupported

    with suppress(MergedCellsNotSupported):  # as in OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=True)
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _merged_cells(sheet: Any, top: int, left: int) -> list[_Merged]:
    from python_calamine import MergedCellsNotSupported

    with suppress(MergedCellsNotSupported):
        ranges = sheet.merged_cell_ranges or ()
        return [(first - top, last - top, column - left) for (first, column), (last, _) in ranges]
    return []


def _fill_down(rows: list[list], merged: list[_Merged], start: int) -> None:
    """A cell that is merged down several rows of data is the value of each."""
    for first, last, column in merged:
        if start <= first < len(rows) and 0 <= column < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]


def _is_shown(sheet: Any) -> bool:
    return str(sheet.visible).endswith(".Visible") and str(sheet.typ).endswith(".WorkSheet")


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _as_cell(cell: object) -> object:
    return str(cell).upper() if isinstance(cell, bool) else cell


def _as_text(cell: object) -> str:
    return number_text(cell) if isinstance(cell, float) else str(cell)
