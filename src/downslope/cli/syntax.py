"""The small notations of option values: lists, `a=1,b=2`, and `huber:delta=2`."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import fields
from operator import attrgetter
from typing import Any, TypeVar

from downslope.cli.parser import flag
from downslope.engine.losses import Loss
from downslope.engine.named import Named
from downslope.errors import InputError, unknown
from downslope.views.terminal.words import spelled

N = TypeVar("N", bound=Named)
T = TypeVar("T")


def text(typed: str) -> str:
    """What was typed, also where an ASCII locale could not decode it."""
    return typed.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def number(option: str, typed: str) -> float:
    try:
        return float(typed)
    except ValueError:
        raise InputError(f"{option} takes a number, not {typed!r}.") from None


def whole(option: str, typed: str) -> int:
    if not (typed.strip().isdecimal() and len(typed) < 19):
        raise InputError(f"{option} takes a whole number, not {typed!r}.")
    return int(typed)


def batch_size(typed: str) -> int | str:
    is_full = typed.strip().lower() == "full"
    return "full" if is_full else whole("--batch-size, unless it is full,", typed)


def each(typed: str, read: Callable[[str], T]) -> list[T]:
    """The items of a list. A comma before `key=` goes on with the same item's settings.

    >>> each("sgd, adam:beta1=0.8,eps=1e-6", str)
    ['sgd', 'adam:beta1=0.8,eps=1e-6']
    """
    return [read(item.strip()) for item in re.split(r",(?!\s*\w+\s*=)", typed)]


def assignments(option: str, typed: str) -> dict[str, float]:
    """
    >>> assignments("--start", "x=-4, y=1")
    {'x': -4.0, 'y': 1.0}
    """
    values: dict[str, float] = {}
    for item in text(typed).split(","):
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name:
            raise InputError(f"{option} takes names with values, as in a=1,b=2, not {item!r}.")
        if name in values:
            raise InputError(f"{option} gives {name!r} twice. Keep one.")
        values[name] = number(f"{name!r} in {option}", value)
    return values


def choice(kind: type[N], typed: str) -> N:
    """A name, with settings after a colon. The first setting needs no key.

    >>> choice(Loss, "quantile:0.9"), choice(Loss, "huber:delta=2")
    (Quantile(quantile=0.9), Huber(delta=2.0))
    """
    name, *items = (part.strip() for part in re.split("[:,]", typed))
    plain = kind.get(name)
    known = [field.name for field in sorted(fields(plain), key=attrgetter("kw_only"))]
    if items and not known:
        raise InputError(f"The {kind.kind} {plain.name} has no settings. Give its name alone.")
    settings = {}
    for position, item in enumerate(items):
        key, _, value = (part.strip() for part in item.rpartition("="))
        key = key or (value if position else known[0])
        if key not in known:
            raise unknown(f"setting of {plain.name}", key, known)
        settings[key] = number(f"{plain.name}'s {key}", value)
    return type(plain)(**settings)


def loss(typed: str) -> Loss | str:
    """A loss by name, or the text of a formula for one."""
    return choice(Loss, typed) if ":" in typed else text(typed)


def options(values: Mapping[str, Any]) -> str:
    """Settings as options that a shell reads back.

    >>> options({"lr": 0.25, "early_stopping": True, "epochs": None})
    '--lr 0.25 --early-stopping'
    """
    words = []
    for name, value in values.items():
        if value is not None and value is not False:
            words += [flag(name)] if value is True else [flag(name), spelled(value)]
    return shlex.join(words)
