"""A scene as a Python script, and its history as CSV."""

import csv
import io
from typing import Any

import numpy as np

from downslope.engine.named import Named
from downslope.errors import InputError
from downslope.lab.bench import Bench
from downslope.lab.scene import Recipe, Scene
from downslope.objectives.formula import Formula
from downslope.views.histories import in_units

MOST_PARAMETER_COLUMNS = 20


def script(bench: Bench, scene: Scene) -> str:
    """Python that makes the same runs with the library, and prints their results."""
    posed = bench.posed(scene)
    if not posed.is_live:
        raise InputError(posed.about)
    imports = sorted(line for line in posed.script if line.startswith(("import ", "from ")))
    unit = "" if posed.loss_unit == 1 else f" * {posed.loss_unit!r}"
    lines = [
        *sorted(["import downslope as ds", *imports], key=lambda line: line.startswith("from ")),
        "",
        *(line for line in posed.script if line not in imports),
        "",
        "runs = [",
        *(f"    {_call(bench, scene, recipe)}," for recipe in scene.runs),
        "]",
        "for each in runs:",
        f'    print("loss", each.loss{unit}, "at", each.params)',
        "    print(each.diagnosis.verdict, each.diagnosis.fix)",
    ]
    return "\n".join(lines) + "\n"


def history(bench: Bench, scene: Scene) -> str:
    """A row for each step of each run, with a small model's parameters where the path has them."""
    posed, size = bench.posed(scene), bench.run(scene).params.size
    shown = range(size if size <= MOST_PARAMETER_COLUMNS else 0)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    # The prefix also keeps a column name that begins with "=" from being a spreadsheet's formula.
    names = [f"param {posed.objective.name_of(index)}" for index in shown]
    writer.writerow(["run", "step", "loss", "rate", "gradient_norm", *names])
    for recipe, run in zip(scene.runs, bench.runs(scene), strict=True):
        label, blank = recipe.label, [""] * len(shown)
        places = dict(zip(run.path_steps.tolist(), run.path[:, shown].tolist(), strict=True))
        columns = (
            run.step_numbers,
            in_units(run.losses, posed.loss_unit),
            run.rates,
            run.gradient_norms,
        )
        for row in zip(*(column.tolist() for column in columns), strict=True):
            writer.writerow([label, *row, *places.get(row[0], blank)])
    return text.getvalue()


def _call(bench: Bench, scene: Scene, recipe: Recipe) -> str:
    posed = bench.posed(scene)
    if posed.given and recipe.original and not isinstance(posed.objective, Formula):
        return "run"  # the one that the lab was opened with
    given = {
        name: _source(value)
        for name, value in bench.arguments(scene, recipe).items()
        if value is not None
    }
    if posed.held_out:
        given["validation"] = "held_out"
    return f"ds.descend(objective, {', '.join(f'{name}={value}' for name, value in given.items())})"


def _source(value: Any) -> str:
    if isinstance(value, Named):
        return repr(value.name) if value == type(value)() else f"ds.{value!r}"
    return repr(np.asarray(value).tolist())
