"""Dates and times in their usual spellings, as days since 1970 on the writer's own clock."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from math import nan
from typing import NamedTuple

import numpy as np

from downslope.tables.words import fold

_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_MONTH_NAMES = [  # in English, German, French, Spanish, Italian, Portuguese and Dutch
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
]
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 10)
}
_CLOCK = re.compile(
    r"(?:^|,? (?:at )?|[t:])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|[a-z]{2,3}t\b)? ?(?:[-+]\d\d(?::?\d\d)?)?(?=$| \d{4}$)"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR, _FULL_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>[12]\d{3})"
_DAY_OF_MONTH, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<month>[^\W\d_]{3,10})"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?|[a-z]{3})[-/.月] ?(?P<day>\d\d?)[日.]?",
        rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_FULL_YEAR}[-/m](?P<month>\d\d)",
        rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",
        rf"{_FULL_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[- /]?{_FULL_YEAR}",
        rf"{_FULL_YEAR}-?w(?P<week>\d\d)",
        rf"(?P<first>\d\d?)([-/.]) ?(?P<second>\d\d?)\2 ?{_YEAR}",
        rf"{_MONTH}(?:[- ,.]+(?=\d{{4}})|-){_YEAR}",
        rf"{_DAY_OF_MONTH}(?: de |[-/ .]*){_MONTH}(?: de |[-/ ,.]*){_YEAR}",
        rf"{_MONTH}[-/ .]+{_DAY_OF_MONTH}[-/ ,]+{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(r"(?<![\d/.-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d+)")
_FIRST_SHORT_YEAR = 40  # `39` is 2039, and `40` is 1940
_SERIAL_OF_1970 = 25_569  # a spreadsheet counts days from the end of 1899


def parse_date(text: str, day_first: bool = False) -> float:
    """Days since 1970, or NaN. A time with no date is a share of a day.

    >>> parse_date("2 Jan 1970 6:00 pm"), parse_date("03/01/1970", day_first=True)
    (1.75, 2.0)
    """
    try:
        if text[4:5] == "-" == text[7:8] and len(text) in (10, 19) and text[-1].isdigit():
            return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH) / _DAY
        day, _, clock = text.partition(" ")  # apart, the two repeat far more often
        if ":" in clock[1:3] and day[:1].isdigit():
            return _parse_part(day, day_first) + _parse_part(clock, False)
        return _parse_spelling(_WEEKDAY.sub("", fold(text)), day_first) if len(text) < 60 else nan
    except (ValueError, KeyError):
        return nan


_parse_part = lru_cache(maxsize=2**17)(parse_date)


def _parse_spelling(text: str, day_first: bool) -> float:
    clock = _CLOCK.search(text)
    day = text[: clock.start()] + text[clock.end() :] if clock else text
    if clock and not day:
        return _time_of_day(clock) / _DAY
    found = next(filter(None, (spelling.fullmatch(day) for spelling in _SPELLINGS)), None)
    if not found:
        return nan
    since = _calendar_day(found.groupdict(), day_first) - _EPOCH
    return (since + _time_of_day(clock) if clock else since) / _DAY


def _calendar_day(fields: dict[str, str], day_first: bool) -> datetime:
    if "first" in fields:
        order = ("day", "month") if day_first else ("month", "day")
        fields |= zip(order, (fields["first"], fields["second"]), strict=True)
    year, month = int(fields["year"]), fields.get("month") or "1"
    if len(fields["year"]) == 2:
        year += 1900 if year >= _FIRST_SHORT_YEAR else 2000
    if "week" in fields:
        return datetime.fromisocalendar(year, int(fields["week"]), 1)
    number = int(month) if month.isdigit() else _MONTHS[month]
    return datetime(
        year, number + 3 * (int(fields.get("quarter", 1)) - 1), int(fields.get("day", 1))
    )


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hours, minutes, seconds, half = clock.groups()
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    return timedelta(
        hours=hour, minutes=int(minutes), seconds=float((seconds or "0").replace(",", "."))
    )


def compact_days(numbers: np.ndarray) -> np.ndarray:
    """Days since 1970 for numbers such as 20200131, and NaN for any other."""
    is_whole = (numbers > 19_000_000) & (numbers < 21_000_000) & (np.floor(numbers) == numbers)
    distinct, places = np.unique(np.where(is_whole, numbers, 0), return_inverse=True)
    return np.array([parse_date(str(int(each))) for each in distinct], float)[places]


def serial_days(numbers: np.ndarray) -> np.ndarray:
    """Days since 1970 for a spreadsheet's serial numbers of 1927 to 2099, and NaN for any other."""
    return np.where((numbers > 10_000) & (numbers < 73_000), numbers - float(_SERIAL_OF_1970), nan)


class TwoWayDate(NamedTuple):
    """A date that is written like `01/02/2020`."""

    first: int
    second: int
    year: int
    text: str


def two_way_dates(texts: Iterable[str]) -> list[TwoWayDate]:
    without_minutes = dict.fromkeys(text.partition(":")[0] for text in texts)
    matches = filter(None, map(_EITHER_ORDER.search, without_minutes))
    return [TwoWayDate(int(each[1]), int(each[3]), int(each[4]), each[0]) for each in matches]


def day_comes_first(dates: list[TwoWayDate]) -> bool | None:
    """The order that such dates prove, or None if another could be meant."""
    firsts, seconds, years = ({date[field] for date in dates} for field in range(3))
    if len(years) > max(9, 2 * len(firsts)) and max(date.year for date in dates) <= 31:
        return None  # the "years" vary as days do, so `19-07-28` may have its year first
    days_first = len({date.first for date in dates if date.first > 12})
    days_second = len({date.second for date in dates if date.second > 12})
    if days_first != days_second:
        return days_first > days_second
    if dates and all("." in date.text for date in dates):
        return True
    if len(years) > 1 and (firsts == {1}) != (seconds == {1}):  # the first of each month
        return firsts == {1}
    return None
