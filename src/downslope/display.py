"""The one way by which a result reaches the code that draws it, against the order of imports."""

from importlib import import_module
from typing import Any


def display(module: str, name: str) -> Any:
    """A function from `views` or `lab`, imported only when someone wants to look."""
    return getattr(import_module(f"downslope.{module}"), name)
