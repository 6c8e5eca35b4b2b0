"""What the report and the lab both need to put figures on a page."""

import json
import math
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from downslope.views import theme
from downslope.views.labels import arguments, explained, number, words

STATIC = Path(__file__).parent / "static"


def plotly_script() -> Path:
    """The script that ships in Plotly's wheel."""
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def to_json(value: Any, **options: Any) -> str:
    """Strict JSON: arrays become lists, and a number that is not finite becomes null."""
    return json.dumps(_plain(value), separators=(",", ":"), allow_nan=False, **options)


def templates(package: str) -> Environment:
    """A package's Jinja templates. They escape every value, and know the theme."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies |= {"json.dumps_function": to_json, "json.dumps_kwargs": {}}
    environment.filters |= {each.__name__: each for each in (arguments, explained, number, words)}
    environment.globals |= {
        "asset": lambda name: Markup((STATIC / name).read_text("utf-8")),
        "css_variables": theme.css_variables(),
        "plotly_templates": {name: theme.template(name) for name in theme.PALETTES},
    }
    return environment


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, np.ndarray):
        return (np.ma.masked_invalid(value) if value.dtype.kind == "f" else value).tolist()
    return None if isinstance(value, float) and not math.isfinite(value) else value
