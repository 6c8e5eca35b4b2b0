"""From the bytes of a text file to rows of cells."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from math import inf
from pathlib import Path
from typing import IO, Any

from downslope.errors import InputError
from downslope.tables.header import Row
from downslope.tables.layout import HEAD_ROWS, is_blank
from downslope.tables.schema import Schema
from downslope.tables.separator import DECLARATION, SPACES, find_separator, split_rows
from downslope.tables.words import listing, quote

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]  # the first that fits; UTF-16 needs its byte-order mark
_SAMPLE_BYTES = 2**22
_COMMENT = re.compile(r"#[\s#]")
_OTHER_FORMAT = re.compile(r'\s*(\[\s*)?(\{\s*"|<[!?]|<html)|.?\0|(.*[\1-\7]){3}', re.IGNORECASE)
_END = "\x03"  # a line put after the last, which only an unclosed quote can swallow


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


class TextFile:
    """A text file, perhaps gzipped, with the `encoding` and `separator` that its start shows.

    Of the `#` lines at its top, only the last is kept, since it may be the header.
    """

    def __init__(self, path: Path, source: str, like: Schema | None = None) -> None:
        self.path, self.source = path, source
        self.encoding = self._find_encoding()
        with self._open_text() as text:
            self._comments = max(0, sum(1 for _ in takewhile(_COMMENT.match, text)) - 1)
            text.seek(0)
            lines = list(islice(text, self._comments, self._comments + HEAD_ROWS))
        sample = "".join(lines[: max(20, 30_000 // len("".join(lines[-1:]) or " "))])
        if _OTHER_FORMAT.match(sample[:300].replace("\n", " ")):
            raise self._not_a_table()
        self.may_start_with_quotes = self._comments > 0 or any('"' in line for line in lines)
        self.separator = find_separator(sample, like)

    @contextmanager
    def _open_bytes(self) -> Iterator[Any]:
        """The file, unpacked. A fault met while it is open becomes a message."""
        try:
            with gzip.open(self.path) if is_gzip(self.path) else self.path.open("rb") as file:
                yield file
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise InputError(f"Cannot read {self.source} ({error}). Save it again.") from None
        except UnicodeError:
            raise InputError(
                f"Part of {self.source} is not in the encoding that its start suggests. "
                "Save it as UTF-8."
            ) from None

    @contextmanager
    def _open_text(self) -> Iterator[IO[str]]:
        codec = "utf-8-sig" if self.encoding == "utf_8" else self.encoding
        with self._open_bytes() as file, io.TextIOWrapper(file, codec) as text:
            yield text

    def _find_encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self._open_bytes() as file:
            sample = file.read(_SAMPLE_BYTES)
            sample += b"" if b"\0" in sample else file.readline()  # so that no character is cut
        fits = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=inf)
        if not fits:
            raise self._not_a_table()
        return min((each.encoding for each in fits), key=_ENCODINGS.index)

    def _not_a_table(self) -> InputError:
        return InputError(
            f"{self.source} is not a table, or is in an encoding that is not known. Give a CSV "
            "file saved as UTF-8, or a Parquet or Excel file."
        )

    def estimate_lines(self) -> int:
        """How many lines there are, if the rest is like the start."""
        with self._open_bytes() as file:
            lines = file.read(2**20).count(b"\n")
            used = getattr(file, "fileobj", file).tell()  # of a gzip, the packed bytes
        return round(lines * self.path.stat().st_size / max(1, used))

    def head(self) -> tuple[list[Row], list[int]]:
        """The first rows, and how many lines come before each and after the last."""
        with self._open_text() as text:
            reader = split_rows(islice(text, self._comments, None), self.separator)
            rows, lines = [], [self._comments]
            for row in islice(reader, HEAD_ROWS):
                rows.append(row)
                lines.append(self._comments + reader.line_num)
        if rows and DECLARATION.fullmatch(self.separator.join(rows[0])):
            rows[0] = []
        return rows, lines

    def rows(
        self, skip: int, width: int, needed: int, keep_empty: bool, notes: list[str]
    ) -> Iterator[tuple[int, Row]]:
        """Each row after `skip` lines that is not empty, with its line, filled out to `width`.

        One with fewer than `needed` cells is noted. An empty line in a table of one column is a
        gap, and so with `keep_empty` are bare separators, unless no data follows.
        """
        short: list[int] = []
        empty: list[tuple[int, Row]] = []
        for line, row in self._records(skip, width):
            if is_blank(row) and (width > 1 or row != [""]):
                is_gaps = keep_empty and len(row) == width and not "".join(row).strip()
                empty += [(line, [""] * width)] * (is_gaps or width == 1)
                continue
            if len(row) != width:
                if _COMMENT.match(self.separator.join(row)):
                    continue
                self._check_length(row, line, width)
                short += [line] * (1 < len(row) < needed)
                row = row[:width] + [""] * (width - len(row))
            if empty:
                yield from empty
                empty = []
            yield line, row
        if short:
            notes.append(
                f"Lines with too few cells were filled out with gaps: {listing(map(str, short))}."
            )

    def _check_length(self, row: Row, line: int, width: int) -> None:
        if not is_blank(row[width:]):
            raise self.too_many_cells(f"line {line}")
        if self.separator == SPACES and any(map(str.isdigit, row[-1][:2])):
            raise InputError(
                f"In {self.source}, line {line} has {len(row)} of {width} cells, and spaces do not "
                "show which is missing. Write NA in each gap, and no space in a name."
            )

    def _records(self, skip: int, width: int) -> Iterator[tuple[int, Row]]:
        with self._open_text() as text:
            reader = split_rows(chain(islice(text, skip, None), [_END]), self.separator)
            done = 0
            for row in reader:
                if reader.line_num > done + 1:
                    self._check_quotes(row, skip + done + 1, width)
                if row != [_END]:
                    yield skip + done + 1, row
                done = reader.line_num

    def _check_quotes(self, row: Row, line: int, width: int) -> None:
        """Refuse a cell of several lines that is really other rows, swallowed by a stray quote."""
        inner = max(row, key=len).split("\n")[1:-1]
        are_rows = all(each.count(self.separator) == width - 1 > 0 for each in inner)
        if row[-1].rstrip().endswith(_END) or (len(inner) > 1 and are_rows):
            raise InputError(
                f'In {self.source}, line {line} opens a quote (") that takes in the lines after '
                "it. Close the quote, or remove it."
            )

    def too_many_cells(self, place: str) -> InputError:
        return InputError(
            f"In {self.source}, {place} has more cells than the table has columns. Put quotes "
            f"round any cell that contains the separator {quote(self.separator)}."
        )
