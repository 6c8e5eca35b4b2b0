"""From the problem that a page names to an objective, and to Python that makes the same one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from downslope.engine.losses import Loss
from downslope.engine.objective import Objective
from downslope.errors import InputError
from downslope.lab.patterns import pattern
from downslope.lab.scene import Subject, with_settings
from downslope.lab.shelf import GivenRun, Shelf
from downslope.objectives.curve.objective import Curve
from downslope.objectives.formula import Formula
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.supervised.objective import Supervised
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem import Problem, prepare
from downslope.views.labels import arguments
from downslope.views.predictions import Sample, sample_of


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem that is ready to be run."""

    objective: Any
    script: list[str]  # lines that give `objective`, and `held_out` if there is one
    about: str = ""
    held_out: Objective | None = None
    loss_unit: float = 1.0
    problem: Problem | None = None  # of a table
    given: GivenRun | None = None
    losses: list[str] = field(default_factory=list)  # that may be chosen

    @property
    def is_live(self) -> bool:
        return self.given is None or self.given.is_live

    @cached_property
    def sample(self) -> Sample | None:
        return sample_of(self.objective, self.problem)


def pose(subject: Subject, shelf: Shelf) -> Posed:
    return _KINDS[subject.kind](subject, shelf)


def _formula(subject: Subject, _: Shelf) -> Posed:
    formula = Formula(subject.text)
    about = formula.surface.about if formula.surface else "Type any formula, such as x^2 + 3sin(y)."
    return Posed(formula, [f"objective = ds.Formula({subject.text!r})"], about)


def _points(subject: Subject, _: Shelf) -> Posed:
    if not subject.points:
        raise InputError("There are no points to fit. Add some, or pick another problem.")
    (x, y), loss = np.array(subject.points).T, _loss(subject, "mse")
    script = ["import numpy as np", f"x = np.array({x.tolist()})", f"y = np.array({y.tolist()})"]
    objective: Objective
    if subject.text:
        objective, call = (
            Curve(subject.text, {"x": x}, y, loss=loss),
            f"Curve({subject.text!r}, {{'x': x}}",
        )
        about = "Every name but x is a parameter to fit."
    else:
        objective, call = Supervised(x[:, None], y, loss), "Supervised(x[:, None]"
        about = "Each place on the map is one line, y = w·x + bias."
    script.append(f"objective = ds.{call}, y, loss=ds.{loss!r})")
    return Posed(objective, script, about, losses=_losses("regression"))


def _pattern(subject: Subject, _: Shelf) -> Posed:
    loss = _loss(subject, "binary_cross_entropy")
    shape = {"hidden": subject.hidden, "activation": subject.activation, "seed": subject.seed}
    network = Supervised(*pattern(subject.text), loss, **shape)  # type: ignore[arg-type]
    script = [
        "from downslope.lab.patterns import pattern",
        f"X, y = pattern({subject.text!r})",
        f"objective = ds.Supervised(X, y, loss=ds.{loss!r}, {arguments(shape)})",
    ]
    about = (
        f"{network.start.size:,} weights learn to sort {network.n_rows} points into two classes."
    )
    return Posed(network, script, about, losses=_losses("classification"))


def _table(subject: Subject, shelf: Shelf) -> Posed:
    table, target = shelf.table(subject.text), subject.target or shelf.entry(subject.text)["target"]
    loss = _loss(subject, "") if subject.loss else None
    shape = {
        "target": target,
        "task": subject.task,
        "hidden": subject.hidden,
        "activation": subject.activation,
        "seed": subject.seed,
    }
    problem = prepare(table, Options(loss=loss, **shape))  # type: ignore[arg-type]
    script = [
        "from downslope.tables import read_table",
        "from downslope.training.fitting.options import Options",
        "from downslope.training.fitting.problem import prepare",
        f"options = Options({arguments(shape)}, loss={f'ds.{loss!r}' if loss else None})",
        f"problem = prepare(read_table({table.source!r}), options)",
        "objective, held_out = problem.objective, problem.held_out",
    ]
    scaled = ["Columns are standardised; losses are in the table's own units."] * problem.scaled
    about = " ".join([f"{table.rows:,} rows.", *problem.notes, *scaled])
    losses = _losses(problem.target.task, len(problem.target.classes))
    return Posed(
        problem.objective,
        script,
        about,
        problem.held_out,
        problem.loss_unit,
        problem,
        losses=losses,
    )


def _given(_: Subject, shelf: Shelf) -> Posed:
    if not (given := shelf.given):
        raise InputError("This lab was not started with a run. Start it as `downslope lab DIR`.")
    record = given.run.record
    about = given.about or "Change a setting to train it again from the same start."
    parts = record.held_out, given.loss_unit, given.problem, given
    return Posed(record.objective, _reopening(given), about, *parts)


def _reopening(given: GivenRun) -> list[str]:
    if isinstance(given.run.objective, Formula):
        return [f"objective = ds.{given.run.objective!r}"]
    lines = ["objective, held_out = run.objective, run.record.held_out"]
    if given.folder is None:
        return ["# Run this where `run` is the one that you opened in the lab.", *lines]
    reopened = f"run = open_saved({str(given.folder)!r}).reopened().run"
    return ["from downslope.training.saving.saved import open_saved", reopened, *lines]


def _loss(subject: Subject, usual: str) -> Any:
    return with_settings(read_loss(subject.loss or usual), subject.loss_settings)


def _losses(task: str, classes: int = 2) -> list[str]:
    suited = (loss for loss in Loss.known.values() if loss.task == task)
    return [loss.name for loss in suited if classes <= 2 or loss.activation != "sigmoid"]


_KINDS: dict[str, Callable[[Subject, Shelf], Posed]] = {
    "formula": _formula,
    "points": _points,
    "pattern": _pattern,
    "table": _table,
    "given": _given,
}
