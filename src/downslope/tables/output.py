"""Writing predictions as CSV."""

import re
from typing import Any, TextIO

import numpy as np

from downslope.tables.numerals import number_text
from downslope.tables.target import Target

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?%?")
_CELLS_AT_ONCE = 100_000


def write_predictions(
    file: TextIO, target: Target, predictions: Any, probabilities: Any = None, header: bool = True
) -> None:
    """Write a row for each prediction: a value, or a class (by position) and its probabilities.

    Labels are written as they were typed, but one that a spreadsheet would run as a formula gets
    a `'` in front.

    >>> import sys
    >>> target = Target.fit(["=1+1", "-1"])
    >>> write_predictions(sys.stdout, target, [0, 1], [[0.75, 0.25], [0.5, 0.5]])
    prediction,probability_-1,probability_=1+1
    -1,0.75,0.25
    '=1+1,0.5,0.5
    """
    names, formats, columns = ["prediction"], ["%s"], [np.asarray(predictions)]
    if target.classes:
        labels = [number_text(c) if type(c) is float else str(c) for c in target.classes]
        columns = [np.array([_cell(label) for label in labels], object)[columns[0]]]
        if probabilities is not None:
            names += [f"probability_{label}" for label in labels]
            formats += ["%.9g"] * len(labels)
            columns += list(np.asarray(probabilities).T)
    else:
        if len(target.names) > 1:
            names = [f"prediction_{name}" for name in target.names]
        formats, columns = ["%r"] * len(names), list(columns[0].reshape(-1, len(names)).T)
    if header:
        file.write(",".join(map(_cell, names)) + "\n")
    _write_rows(file, ",".join(formats) + "\n", columns)


def _write_rows(file: TextIO, row_format: str, columns: list[np.ndarray]) -> None:
    """Format many rows in one operation, which is several times faster than a row at a time."""
    step = _CELLS_AT_ONCE // len(columns) + 1
    for start in range(0, len(columns[0]), step):
        cells = np.array([column[start : start + step] for column in columns], object).T
        file.write(row_format * len(cells) % tuple(cells.ravel().tolist()))


def _cell(text: str) -> str:
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(text):
        text = "'" + text
    # A semicolon or tab ends the cell where the spreadsheet expects that separator.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
