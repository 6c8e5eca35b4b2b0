"""Numbers and lists as a sentence holds them."""

import re
from collections.abc import Iterable

NAMED = 3  # the most names in a list


def number(value: float, digits: int = 4) -> str:
    """
    >>> number(0.084604), number(14637.5), number(4.2931e211), number(2.42e-7)
    ('0.0846', '14,640', '4.293e211', '2.42e-7')
    """
    text = f"{value + 0.0:.{digits}g}"
    if min(10**digits, 1000) <= abs(float(text)) < 1e7:
        return f"{float(text):,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    """
    >>> listed("ab"), listed("abcdef")
    ('a and b', 'a, b, c and 3 more')
    """
    *first, last = names
    if len(first) > NAMED:
        first, last = first[:NAMED], f"{len(first) + 1 - NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last
