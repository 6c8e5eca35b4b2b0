"""From the bytes of a text file to rows of cells."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from downslope.errors import InputError
from downslope.tables.header import Row
from downslope.tables.layout import HEAD_ROWS, is_blank
from downslope.tables.separator import DECLARATION, find_separator, split_rows
from downslope.tables.words import listing, quote

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_BLOCK = 2**20
_END = "\x03"  # a line put after the last, which only an unclosed quote can swallow


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


class TextFile:
    """A text file, perhaps gzipped, with the `encoding` and `separator` that its start shows."""

    def __init__(self, path: Path, source: str) -> None:
        self.path, self.source = path, source
        self.encoding = self._find_encoding(blocks=1)
        with self._open_text(self.encoding, errors="replace") as text:
            lines = list(islice(text, HEAD_ROWS))
        if sum(map("".join(lines[:20]).count, "\1\2\3\4\5\6\7")) > 2:
            raise self._not_a_table()
        self.separator = find_separator(lines[: max(20, 10**5 // len("".join(lines[-1:]) or " "))])

    @contextmanager
    def _open_bytes(self) -> Iterator[Any]:
        """The file, unpacked. A fault met while it is open becomes a message."""
        try:
            with gzip.open(self.path) if is_gzip(self.path) else self.path.open("rb") as file:
                yield file
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise InputError(f"Cannot read {self.source} ({error}). Save it again.") from None
        except UnicodeError:
            raise InputError(f"{self.source} mixes text encodings. Save it as UTF-8.") from None

    @contextmanager
    def _open_text(self, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
        codec = "utf-8-sig" if encoding == "utf_8" else encoding
        with self._open_bytes() as file, io.TextIOWrapper(file, codec, errors) as text:
            yield text

    def _find_encoding(self, blocks: int | None = None) -> str:
        """The encoding of the first block, in whole lines, that is not plain ASCII."""
        with self._open_bytes() as file:
            for block in islice(iter(lambda: file.read(_BLOCK), b""), blocks):
                sample = block if b"\0" in block else block + file.readline(_BLOCK)
                if not sample.isascii() or b"\0" in sample[:2]:
                    return self._encoding_of(sample)
        return "utf_8"

    def _encoding_of(self, sample: bytes) -> str:
        from charset_normalizer import from_bytes

        match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
        if match is None:
            raise self._not_a_table()
        return match.encoding

    def _not_a_table(self) -> InputError:
        return InputError(
            f"{self.source} is not a table, or is in an encoding that is not known. Give a CSV "
            "file saved as UTF-8, or a Parquet or Excel file."
        )

    def head(self) -> tuple[list[Row], list[int]]:
        """The first rows, and how many lines come before each and after the last."""
        with self._open_text(self.encoding, errors="replace") as text:
            reader = split_rows(text, self.separator)
            rows, lines = [], [0]
            for row in islice(reader, HEAD_ROWS):
                rows.append(
                    row if rows or not DECLARATION.fullmatch(self.separator.join(row)) else []
                )
                lines.append(reader.line_num)
        return rows, lines

    def rows(
        self, skip: int, width: int, needed: int, notes: list[str]
    ) -> Iterator[tuple[int, Row]]:
        """Each row after `skip` lines that is not empty, with its line, filled out to `width` cells.

        One with fewer than `needed` is noted. In a table of one column, an empty line is a gap.
        """
        short, empty = [], []
        for line, row in self._records(skip, width):
            if is_blank(row):
                empty += [(line, [""])] * (width == 1)
                if row != [""] or width > 1:
                    continue
                row = empty.pop()[1]
            if empty:
                yield from empty
                empty = []
            if len(row) != width:
                if not is_blank(row[width:]):
                    raise self.too_many_cells(f"line {line}")
                short += [line] * (1 < len(row) < needed)
                row = row[:width] + [""] * (width - len(row))
            yield line, row
        if short:
            notes.append(
                f"Lines with too few cells were filled out with gaps: {listing(map(str, short))}."
            )

    def _records(self, skip: int, width: int) -> Iterator[tuple[int, Row]]:
        with self._open_text(self._find_encoding()) as text:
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
