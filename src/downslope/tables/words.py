"""When two pieces of text are the same name or label, and which ones mean "no value"."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_SPREADSHEET_ERRORS = ["#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
GAPS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", r"\n"}
).union(_SPREADSHEET_ERRORS)
# Among numbers or dates these stand for a gap too. Among words they are answers like any other.
_GAP_WORDS = {"none", "nil", "missing", "unknown", "undefined", "(blank)", "n.d.", "k.a."}
# Dashes, dots, a spreadsheet's errors in any language, and a database's date that is none.
_GAP_MARKS = re.compile(r"[-.#\u2013\u2014]*|#\S{2,12}[!?]|#nv|#n/[bd]|0000-00-00[ 0:]*")

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\ufeff]")


def tidy(text: str) -> str:
    """The text without invisible characters or stray spaces, with its accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    """The form in which labels are compared: `Yes` and `yes ` give the same."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def fold_name(name: str) -> str:
    """The form in which names are compared: `Body Mass` and `body_mass` give the same."""
    return fold(name.replace("_", " ")).removeprefix("# ")


def is_gap(text: str) -> bool:
    """Whether a cell of a number or date column says that it has no value."""
    folded = fold(text)
    return folded in GAPS or folded in _GAP_WORDS or bool(_GAP_MARKS.fullmatch(folded))


def position_name(position: int) -> str:
    """The name of a column that has none."""
    return f"column{position}"


def unique_names(names: Sequence[str]) -> list[str]:
    """Tidy names, with a blank one named after its position and a repeat given `_2`, `_3`."""
    wanted = [tidy(name) or position_name(position) for position, name in enumerate(names)]
    taken, repeats, unique = set(wanted), dict.fromkeys(wanted, 0), []
    for name in wanted:
        repeats[name] += 1
        chosen = name
        while repeats[name] > 1 and chosen in taken:
            chosen = f"{name}_{repeats[name]}"
            repeats[name] += chosen in taken
        taken.add(chosen)
        unique.append(chosen)
    return unique


def quote(text: object) -> str:
    """A user's text as a message shows it: quoted, escaped and short."""
    return repr(text[:40] + "..." if isinstance(text, str) and len(text) > 43 else text)


def listing(items: Iterable[str], most: int = 6) -> str:
    """The first few items with commas between, and how many more there are."""
    every = list(items)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" * (len(every) > most))


def plural(count: int, noun: str) -> str:
    """A count with its noun: `1 row`, `2 rows`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
