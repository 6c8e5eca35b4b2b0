"""From arguments as they were typed to the settings of `descend`, and from a fix back again."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from downslope.cli import syntax
from downslope.cli.arguments import Training
from downslope.cli.parser import flag
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.errors import InputError
from downslope.objectives.formula import NamedParameters
from downslope.training.run import Run
from downslope.views.terminal.words import spelled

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
    for name in AXES.keys() & typed.keys():
        if len(syntax.each(typed[name], str)) > 1:
            raise InputError(
                f"{flag(name)} takes one value here, not {typed[name]!r}. To try several on a "
                "table, use `downslope compare`."
            )
    read = {name: reader(typed[name]) for name, reader in AXES.items() if name in typed}
    return read | {name: typed[name] for name in PLAIN if name in typed}


def fix_as_options(arguments: Training, run: Run, fix: Mapping[str, Any]) -> str:
    """The options to add to the command, or to change in it, and those to take out."""
    known = descent(arguments)
    gone = [flag(name) for name, value in fix.items() if value is None and name in known]
    if "lr" in fix:  # a rate brings these with it
        known = {"optimizer": "sgd", "schedule": "constant"} | known
    changes = {
        name: value for name, value in fix.items() if spelled(value) != spelled(known.get(name))
    }
    changes.pop("keep_best", None)  # --early-stopping does that
    if "start" in changes:
        if not isinstance(run.objective, NamedParameters):
            return ""  # a network's weights cannot be typed
        start = run.objective.named(changes["start"]).items()
        changes["start"] = ",".join(f"{name}={spelled(value)}" for name, value in start)
    return syntax.options(changes) + f" (and no {' or '.join(gone)})" * bool(gone)
