"""Numbers as people write them: `1.234,5`, `$1,200`, `(40)`, `12 %`, `3 kg`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice
from math import nan

from downslope.tables.words import tidy

_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
CURRENCY_SIGN = re.compile(r"[$£¥\u20a0-\u20c0¢฿円元]")
_CURRENCY = rf"(?:[A-Z]{{0,2}}{CURRENCY_SIGN.pattern}|{_CODES}|kr\.?|zł|Kč|Rs\.?|Rp|R(?= ))"
_DRESSED = re.compile(
    rf"(?P<sign>[-+])? ?(?:(?P<money>{_CURRENCY}) ?)?(?P<open>\( ?(?:{_CURRENCY} ?)?)?"
    rf"(?P<inner_sign>[-+])?(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<times>[kKM]|bn|(?(money)B|bn))?(?: ?(?:%|{_CURRENCY}))?"
    rf"(?(open) ?\)(?: ?(?:%|{_CURRENCY}))?|(?P<last_sign>-)?)"
)
_POWERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9"}
_WRAPPING = re.compile(r"""^(?:="|')|["']$|(?<=\d[.,])-+""")  # ="12", '12', and 12,- for 12,00
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY} ?-|- ?{_CURRENCY}")
# Thousands come in threes, or in India in twos and a last three.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, other in (".,", ",.")
}
_TWO_WAY = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_UNIT = re.compile(r"\d(?![kKM]$) ?(%|(?:[^\W\d_]|°)[\w/°.]{0,9}(?: [a-z.]{1,4})?)$")
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
TRUTH = {"true": 1.0, "false": 0.0}


def parse_number(text: str, mark: str = ".") -> float:
    """The number in a cell, or NaN. The decimal `mark` settles what could be read two ways.

    >>> parse_number("1.200"), parse_number("1.200", ","), parse_number("($1,234.50)")
    (1.2, 1200.0, -1234.5)
    """
    if "_" not in text and (mark == "." or "." not in text):
        try:
            return float(text)
        except ValueError:
            pass
    readings = _readings(text)
    return readings.get(mark, next(iter(readings.values()), nan))


def _readings(text: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes sense of it."""
    if len(text) > 100:
        return {}
    text = unicodedata.normalize("NFKC", tidy(text)).translate(_LOOKALIKES)
    found = _DRESSED.fullmatch(_WRAPPING.sub("", text))
    if not found:
        plain = 0.0 if _ACCOUNTING_ZERO.fullmatch(text) else TRUTH.get(text.lower())
        return {} if plain is None else dict.fromkeys(".,", plain)
    exponent = found["exponent"] or _POWERS.get(found["times"], "")
    negative = found["open"] or "-" in found.group("sign", "inner_sign", "last_sign")
    readings = {}
    for mark, pattern in _DIGITS.items():
        if (parts := pattern.fullmatch(found["digits"])) and any(parts.groups()):
            whole = re.sub(r"\D", "", parts[1])
            value = float(f"{whole}.{parts[2] or 0}{exponent}")
            readings[mark] = -value if negative else value
    return readings


def decimal_mark(texts: Sequence[str]) -> str | None:
    """The decimal mark that the cells prove, or None if each could be read with either."""
    marked = (text for text in texts if "." in text or "," in text)
    readings = map(_readings, islice(filterfalse(_TWO_WAY.fullmatch, marked), 500))
    votes = Counter(islice((mark for one in readings if len(one) == 1 for mark in one), 9))
    return max(".,", key=votes.__getitem__) if votes else _mark_by_company(texts)


def _mark_by_company(texts: Sequence[str]) -> str | None:
    """Beside `950`, `1.200` is thousands: a writer of decimals keeps all its zeros, or none."""
    padded = next((text for text in texts if text[-1:] == "0" and _TWO_WAY.fullmatch(text)), "")
    lengths = {len(text) for text in texts if text.isdecimal()} if padded else set()
    return ("," if "." in padded else ".") if max(lengths, default=0) == 3 else None


def reads_two_ways(text: str) -> bool:
    """Whether the value depends on the decimal mark, as that of `1,200` does."""
    return len(set(_readings(text).values())) > 1


def common_unit(texts: Sequence[str]) -> str:
    """The unit that follows the number in nearly every cell, such as `kg`, or nothing."""
    sample = [text.strip() for text in texts[:200] if any(map(str.isdigit, text[:3]))]
    units = Counter(found[1] for text in sample if (found := _UNIT.search(text[-18:])))
    unit = max(units, key=units.__getitem__, default="")
    count = units[unit] + units[unit[:-1]] * unit.endswith("s")
    is_exponent = re.fullmatch(r"[eE]\d+", unit)
    return unit if count >= 0.9 * len(sample) and count > 1 and not is_exponent else ""


def without_unit(text: str, unit: str) -> str:
    """The cell less this unit, or its singular."""
    return text.strip().removesuffix(unit).removesuffix(unit.removesuffix("s")) if unit else text


def number_text(value: float) -> str:
    """The shortest way to write a number: `1`, not `1.0`."""
    return repr(value + 0).removesuffix(".0")
