"""Words and numbers as figures and pages show them."""

import html
import math
from collections.abc import Mapping
from typing import Any

LONGEST_LABEL = 60


def plain(text: object) -> str:
    """Text that Plotly will show as it is: no tag, link, template or TeX gets through.

    >>> plain("<b>%{x}</b> $5")
    '&lt;b&gt;&#37;{x}&lt;/b&gt; &#36;5'
    """
    whole = str(text)
    short = whole if len(whole) <= LONGEST_LABEL else whole[: LONGEST_LABEL - 1] + "…"
    return html.escape(short, quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def titled(text: object, **axis: Any) -> dict[str, Any]:
    """A Plotly axis with this title."""
    return {"title": {"text": plain(text)}, **axis}


def number(value: float, digits: int = 4) -> str:
    """A number for people to read, never "nan".

    >>> number(3.819989951e210), number(206855.8), number(0.084604), number(float("nan"))
    ('3.82e210', '206,856', '0.0846', 'undefined')
    """
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "too large to hold"
    if 1000 <= abs(value) < 1e7 and digits < 7:
        return f"{value:,.0f}"
    short = float(f"{value:.{digits}g}") + 0.0  # so that 310 is not written as 3.1e2, nor 0 as -0
    mantissa, _, exponent = f"{short:.{max(digits, 7)}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def arguments(values: Mapping[str, Any]) -> str:
    """Keyword arguments as they are typed in Python. Only for `clip` does None say anything."""
    given = {name: value for name, value in values.items() if value is not None or name == "clip"}
    return ", ".join(f"{name}={value!r}" for name, value in given.items())


def words(name: str) -> str:
    """A name from the code, for people.

    >>> words("too_slow")
    'Too slow'
    """
    return name.replace("_", " ").capitalize()


def explained(diagnosis: Any) -> str:
    """A diagnosis's explanation without the verdict that opens it, to stand beside a badge."""
    rest = diagnosis.explanation.removeprefix(f"{words(diagnosis.verdict)}: ")
    return rest[:1].upper() + rest[1:]


def describe(objective: Any) -> str:
    """What is being minimised, in a few words."""
    if surface := getattr(objective, "surface", None):
        return f"{surface.title}: {surface.text}"
    if sizes := getattr(getattr(objective, "network", None), "sizes", None):
        model = "Linear model" if len(sizes) == 2 else f"Network {'-'.join(map(str, sizes))}"
        return f"{model}, {objective.loss.name} loss"
    kind = getattr(objective, "kind", type(objective).__name__)  # a saved run's stand-in has a kind
    name = getattr(objective, "label", kind)
    return getattr(objective, "text", f"{name}, {objective.start.size:,} parameters")
