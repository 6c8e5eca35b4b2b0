"""Dates and times in their usual spellings, as days since 1970 on the writer's own clock."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from math import nan

from downslope.tables.words import fold

_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_CLOCK = re.compile(
    r"(?:^|,? (?:at )?|t)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR, _DAY_OF_MONTH = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?|[a-z]{3})[-/.月] ?(?P<day>\d\d?)[日.]?",
        r"(?P<year>[12]\d{3})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d)[-/](?P<year>[12]\d{3})",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2{_YEAR}",
        r"(?P<month>[a-z]{3,9})[- ,]+(?P<year>\d{4})",
        rf"{_DAY_OF_MONTH}[-/ .]*(?P<month>[a-z]{{3,9}})[-/ ,.]*{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})[-/ .]+{_DAY_OF_MONTH}[-/ ,]+{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(r"(?<![\d/-])(\d\d?)[-/](\d\d?)[-/](\d+)")


def parse_date(text: str, day_first: bool = False) -> float:
    """Days since 1970, or NaN. A time with no date is a share of a day.

    >>> parse_date("2 Jan 1970 6:00 pm"), parse_date("03/01/1970", day_first=True)
    (1.75, 2.0)
    """
    try:
        if text[4:5] == "-" == text[7:8] and len(text) in (10, 19) and text[-1].isdigit():
            return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH) / _DAY
        return _parse_spelling(_WEEKDAY.sub("", fold(text)), day_first) if len(text) < 60 else nan
    except (ValueError, KeyError):
        return nan


def _parse_spelling(text: str, day_first: bool) -> float:
    clock = _CLOCK.search(text)
    day = text[: clock.start()] if clock else text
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
    year, month = int(fields["year"]), fields["month"]
    if len(fields["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # the POSIX rule
    day = int(fields.get("day", 1))
    return datetime(year, int(month) if month.isdigit() else _MONTHS[month], day)


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hours, minutes, seconds, half = clock.groups()
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    return timedelta(hours=hour, minutes=int(minutes), seconds=float(seconds or 0))


def two_way_dates(texts: Iterable[str]) -> list[tuple[int, int, int]]:
    """The three numbers of each date that is written like `01/02/2020`."""
    matches = filter(None, map(_EITHER_ORDER.search, texts))
    return [(int(found[1]), int(found[2]), int(found[3])) for found in matches]


def day_comes_first(dates: list[tuple[int, int, int]]) -> bool | None:
    """The order that such dates prove, or None if either could be meant."""
    firsts, seconds, years = ({date[field] for date in dates} for field in range(3))
    days_first, days_second = (sum(value > 12 for value in side) for side in (firsts, seconds))
    if days_first != days_second:
        return days_first > days_second
    if len(years) > 1 and (firsts == {1}) != (seconds == {1}):  # the first of each month
        return firsts == {1}
    return None
