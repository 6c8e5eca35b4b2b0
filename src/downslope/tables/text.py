"""From the bytes of a text file to rows of cells."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from math import isnan
from pathlib import Path
from typing import IO, Any

from downslope.errors import InputError
from downslope.tables.layout import HEAD_ROWS, Row
from downslope.tables.limits import MAX_CELL
from downslope.tables.numerals import parse_number

SPACES = " "  # any run of spaces and tabs
_NO_SEPARATOR = "\x1f"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path, source: str) -> Iterator[Any]:
    """The file, unpacked. A fault met while it is open becomes a message."""
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(
            f"Cannot read {source}: {error}. Check the file, or save it again."
        ) from None
    except UnicodeError:
        raise InputError(f"{source} mixes text encodings. Save it as UTF-8.") from None


def find_encoding(path: Path, source: str, blocks: int | None = None) -> str:
    """The encoding of the first block of the file that is not plain ASCII."""
    with open_bytes(path, source) as file:
        pieces = islice(iter(lambda: file.read(2**20), b""), blocks)
        sample = next((piece for piece in pieces if not piece.isascii() or b"\0" in piece), b"")
        sample += b"" if b"\0" in sample or not sample else file.readline(2**20)  # whole characters
    if not sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"{source} is not a table. Give a CSV, Parquet or Excel file.")
    return match.encoding


@contextmanager
def open_text(path: Path, source: str, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
    codec = "utf-8-sig" if encoding == "utf_8" else encoding
    with open_bytes(path, source) as file, io.TextIOWrapper(file, codec, errors) as text:
        yield text


def split_rows(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader` over the lines."""
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells.

    A tie goes against the comma, which may be a decimal mark. (The sniffers of DuckDB and of the
    `csv` module take `1,5;2,5` for three columns.)

    >>> find_separator(["1,5;2,5", "3,5;4,5"])
    ';'
    """
    if declared := re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE) if lines else None:
        return declared[1]
    lines = (
        [line for line in lines if line.strip()][
            : max(10, min(HEAD_ROWS, 10**5 // len(lines[-1] or "-")))
        ]
        if lines
        else []
    )
    present = [each for each in "\t;|, " if any(each in line for line in lines)]
    splits = {each: list(split_rows(lines, each)) for each in present}
    shapes = {each: _usual_shape(rows) for each, rows in splits.items()}
    if SPACES in shapes and not _is_spaced(splits[SPACES], shapes):
        del shapes[SPACES]
    best = max(shapes, key=lambda each: (shapes[each][0], each == SPACES), default=",")
    if best == "," and _is_one_column(lines):
        return _NO_SEPARATOR
    return best if best in shapes and shapes[best][0] > 0.3 else ","


def _usual_shape(rows: list[Row]) -> tuple[float, int]:
    """The share of rows that have the commonest width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(widths.items(), key=lambda item: item[1], default=(1, 0))
    return count / max(1, len(rows)), width


def _is_spaced(rows: list[Row], shapes: dict[str, tuple[float, int]]) -> bool:
    """Whether spaces part the columns, rather than the words inside a cell."""
    share, width = shapes[SPACES]
    usual = [row for row in rows if len(row) == width]
    if not usual or any(cell.endswith((",", ";", "|")) for cell in usual[-1]):
        return False
    has_numbers = any(not isnan(parse_number(cell)) for row in usual[-3:] for cell in row)
    rivals = [each for each, (other, _) in shapes.items() if each != SPACES and other >= share]
    beats_tabs = rivals == ["\t"] and width >= shapes["\t"][1] + 3 and share == 1 and len(rows) > 5
    return (
        has_numbers and (share == 1 or width > 2 or len(rows[0]) > 1) and (not rivals or beats_tabs)
    )


def _is_one_column(lines: list[str]) -> bool:
    """Whether this is one name above numbers with decimal commas, some perhaps whole or absent."""
    cells = [line.strip() for line in lines]
    is_name = len(cells) > 1 and "," not in cells[0]
    return is_name and all(re.fullmatch(r"-?[\d.]+,\d+|[^,]*", cell) for cell in cells[1:])
