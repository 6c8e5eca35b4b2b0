"""From arguments as they were typed to the settings of `descend`, and from a fix back again."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from downslope.cli import syntax
from downslope.cli.arguments import Training
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule

# The settings of which `compare` takes lists, and how one of each is read.
AXES: dict[str, Callable[[str], Any]] = {
    "optimizer": partial(syntax.choice, Optimizer),
    "schedule": partial(syntax.choice, Schedule),
    "batch_size": syntax.batch_size,
    "lr": partial(syntax.number, "--lr"),
}
PLAIN = ("steps", "epochs", "clip", "early_stopping", "patience", "seed")


def given(arguments: Training) -> dict[str, Any]:
    """The arguments that were typed, by name."""
    values = ((field.name, getattr(arguments, field.name)) for field in fields(arguments))
    return {name: value for name, value in values if value is not None and value is not False}


def descent(arguments: Training) -> dict[str, Any]:
    """Those among them that `descend` takes."""
    typed = given(arguments)
    read = {name: reader(typed[name]) for name, reader in AXES.items() if name in typed}
    return read | {name: typed[name] for name in PLAIN if name in typed}


def fix_as_options(arguments: Training, fix: Mapping[str, Any]) -> str:
    """A diagnosis's fix as options, with those that it takes the place of.

    >>> fix_as_options(Training(steps=5), {"lr": 0.25, "optimizer": "lbfgs", "steps": None})
    '--lr 0.25 --optimizer lbfgs (and no --steps)'
    """
    typed = given(arguments)
    gone = [syntax.flag(name) for name, value in fix.items() if value is None and name in typed]
    return syntax.options(fix) + f" (and no {' or '.join(gone)})" * bool(gone)
