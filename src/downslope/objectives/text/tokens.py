"""Formula text, cut into numbers, names and symbols."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from downslope.errors import InputError

MAX_CHARACTERS = 20_000
_SHOWN = 40  # characters on either side of a mistake

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_FRACTIONS = "¼-¾⅐-⅞"
_LETTER = rf"[^\W\d{_RAISED}{_FRACTIONS}]"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<fraction>[{_FRACTIONS}])
    | (?P<raised>⁻?[{_RAISED}]+)
    | (?P<name>{_LETTER}(?:\.?{_LETTER}|[0-9\u0300-\u036f])*)
    | (?P<quoted>`[^`]+`|"[^"]+"|'[^']+'|\u201c[^\u201d]+\u201d|\u2018[^\u2019]+\u2019)
    | (?P<symbol>\*\*|[-+*/^()\[\]{{}},|=√])
    | (?P<space>[\s\u200b\ufeff]+)
    | (?P<other>.)""",
    re.VERBOSE,
)
# Minus signs and dashes; crosses, dots and stars; division signs. Each stays one character.
_PLAIN = str.maketrans("\u2212\u2013\u2010\u00d7\u00b7\u22c5\u2217\u00f7\u2215", "---****//")
_LOWERED = str.maketrans(_RAISED + "⁻", "0123456789-")


class FormulaError(InputError):
    """A mistake in formula text. The message shows the text, with a mark under the place."""

    def __init__(self, problem: str, text: str, position: int) -> None:
        super().__init__(problem, text, position)
        self.problem, self.text, self.position = problem, text, position

    def __str__(self) -> str:
        begin, end = max(self.position - _SHOWN, 0), self.position + _SHOWN
        before = ("..." if begin else "") + self.text[begin : self.position]
        after = self.text[self.position : end] + ("..." if end < len(self.text) else "")
        line = "".join(letter if letter.isprintable() else " " for letter in before + after)
        return f"{self.problem}\n    {line}\n    {' ' * len(before)}^"


class Token(NamedTuple):
    kind: str  # "number", "name", "quoted", "end", or the symbol itself
    text: str
    begin: int
    end: int


@lru_cache(maxsize=256)
def tokens(text: str) -> tuple[Token, ...]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"This formula has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "Write it as Python, and use Function."
        )
    matches = _TOKEN.finditer(text.translate(_PLAIN))
    found = [token for match in matches for token in _read(match, text)]
    return (*found, Token("end", "", len(text.rstrip()), len(text)))


def _read(match: re.Match[str], text: str) -> Iterator[Token]:
    kind, word, (begin, end) = str(match.lastgroup), match.group(), match.span()
    if kind in ("number", "name"):
        yield Token(kind, word, begin, end)
    elif kind == "symbol":
        yield Token("^" if word == "**" else word, word, begin, end)
    elif kind == "quoted":
        yield Token(kind, text[begin + 1 : end - 1], begin, end)
    elif kind == "fraction":
        yield Token("number", repr(unicodedata.numeric(word)), begin, end)
    elif kind == "raised":
        yield Token("^", word, begin, end)
        yield Token("number", word.translate(_LOWERED), begin, end)
    elif kind == "other":
        problem = "This quote is never closed." if word in "`\"'" else None
        raise FormulaError(problem or f"{word!r} has no meaning in a formula.", text, begin)
