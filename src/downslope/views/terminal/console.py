"""Text in a terminal or a pipe: results on standard output, notes on standard error.

All text goes through `plain`, and Rich's markup is off, so a user's text stays text.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from downslope.errors import InputError

LABEL_WIDTH = 10
WIDEST = 100  # prose is hard to read in longer lines
NARROWEST = 50  # below this, a label stands above its text

# Control characters, and those that turn the direction of what follows them.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

Line = str | Text


def plain(text: str, style: str = "") -> Text:
    r"""Text that can do nothing to a terminal.

    >>> print(plain("[red]\x1b[2J"))
    [red]\x1b[2J
    """
    return Text(_UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text), style, end="")


def prose(*parts: Line) -> Text:
    """The same, for sentences: a terminal gets them in lines that fit."""
    sentences = Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts))
    sentences.no_wrap = False
    return sentences


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """A reader that has left, as `head` does, is no error; a full disk is."""
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        _mute(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from None


class Terminal:
    """Blocks with a label in the margin. Lines are wrapped for a terminal, and whole for a pipe."""

    def __init__(self) -> None:
        self.out, self.err = _console(sys.stdout), _console(sys.stderr)

    @property
    def full_width(self) -> int:
        return self.out.width if self.out.is_terminal else sys.maxsize

    @property
    def width(self) -> int:
        """The columns that the text of a labelled block may fill."""
        return self.full_width - _margin(self.out)

    @property
    def has_unicode(self) -> bool:
        return not self.out.options.ascii_only

    def titled(self, rows: Mapping[str, Text]) -> list[Text]:
        """Lines for a block: each text beside its title, wrapped in the room that is left."""
        indent, lines = max(map(len, rows), default=0) + 2, []
        for title, text in rows.items():
            room = max(min(self.width, WIDEST - LABEL_WIDTH) - indent, 10)
            for line in text.wrap(self.out, room) if self.out.is_terminal else [text]:
                lines.append(Text.assemble(title.ljust(indent), line))
                title = ""
        return lines

    def say(self, label: str, lines: Iterable[Line], gap: bool = True) -> None:
        """A block of the result. A string stands for `prose`."""
        if block := _block(self.out, label, lines, "bold"):
            with standard_output() as out:
                out.write(block + "\n" * gap)

    def note(self, label: str, lines: Iterable[Line], gap: bool = True) -> None:
        if block := _block(self.err, label, lines, "bold dim"):
            self._tell(block + "\n" * gap)

    def complain(self, message: str) -> None:
        """Indented lines are not wrapped: they hold a command, or point at a place in a formula."""
        first, *rest = (
            plain(line) if line.startswith(" ") else prose(line) for line in message.split("\n")
        )
        first.highlight_regex(r"^Error:", "bold red")
        self._tell(_block(self.err, "", [first, *rest], ""))

    def json(self, value: Any) -> None:
        """Strict JSON: a number that is not finite is null."""
        finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
        with standard_output() as out:
            out.write(json.dumps(finite, indent=2) + "\n")

    def _tell(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:  # there is nowhere left to say so
            _mute(sys.stderr)


def table(rows: Sequence[Sequence[Line]], align: str, room: int = sys.maxsize) -> list[Text]:
    """Rows in columns, below a header. `align` has < or > for each column.

    Columns for which there is no room go on below, beside a repeat of the first.

    >>> for line in table([["name", "n", "age"], ["ash", "12", "7"]], "<>>", 9): print(line)
    name   n
    ash   12
    <BLANKLINE>
    name  age
    ash     7
    """
    columns = [_aligned(*each) for each in zip(zip(*rows, strict=True), align, strict=True)]
    panels = [columns[:2]]
    for column in columns[2:]:
        if sum(each[0].cell_len + 2 for each in panels[-1]) + column[0].cell_len > room:
            panels.append(columns[:1])
        panels[-1].append(column)
    lines: list[Text] = []
    for panel in panels:
        head, *body = (Text("  ").join(row) for row in zip(*panel, strict=True))
        head.stylize("dim")
        lines += [Text(), head, *body]
    return lines[1:]


def _aligned(column: Sequence[Line], side: str) -> list[Text]:
    cells = [cell if isinstance(cell, Text) else plain(cell.replace("\n", " ")) for cell in column]
    width = max(cell.cell_len for cell in cells)
    for cell in cells:
        cell.align("left" if side == "<" else "right", width)
    return cells


def _console(stream: TextIO) -> Console:
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)


def _margin(console: Console) -> int:
    return LABEL_WIDTH if console.width >= NARROWEST or not console.is_terminal else 0


def _block(console: Console, label: str, lines: Iterable[Line], style: str) -> str:
    margin, rows = _margin(console) if label else 0, list[Text]()
    for line in lines:
        text = line if isinstance(line, Text) else prose(line)
        is_wrapped = console.is_terminal and text.no_wrap is False
        room = min(console.width, WIDEST) - margin
        rows += text.wrap(console, room) if is_wrapped else text.split(allow_blank=True)
    heads = [Text(label.ljust(margin), style)] + [Text(" " * margin)] * len(rows)
    if rows and label and not margin:
        rows.insert(0, Text())
    return _rendered(console, [Text.assemble(*pair) for pair in zip(heads, rows, strict=False)])


def _rendered(console: Console, lines: Sequence[Text]) -> str:
    with console.capture() as captured:
        for line in lines:
            line.rstrip()
            console.print(line)
    return captured.get()


def _mute(stream: TextIO) -> None:
    """Send the rest to nowhere, so that Python's own flush at exit does not fail as well."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
