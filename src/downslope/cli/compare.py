"""`downslope compare`."""

from dataclasses import replace
from typing import Any

from downslope.cli import settings, syntax
from downslope.cli.arguments import Compare
from downslope.cli.ending import end
from downslope.cli.main import DIVERGED, DONE
from downslope.cli.recipes import recipe_of, subject
from downslope.engine.cluster import connected
from downslope.errors import InputError
from downslope.training.compare import compare
from downslope.training.saving.destination import Destination
from downslope.training.saving.folder import Written
from downslope.views.terminal.console import Terminal
from downslope.views.terminal.progress import showing_progress
from downslope.views.terminal.ranking import Row, ranking, show_ranking
from downslope.views.terminal.results import show_problem


def run(arguments: Compare) -> int:
    terminal, typed = Terminal(), settings.given(arguments)
    grid = {
        name: syntax.each(typed[name], read)
        for name, read in settings.AXES.items()
        if name in typed
    }
    if not grid:
        raise InputError(
            "There is nothing to compare. Give a list to --lr, --optimizer, --batch-size or "
            "--schedule, as in --lr 0.001,0.1."
        )
    shared = replace(arguments, optimizer=None, schedule=None, batch_size=None, lr=None)
    recipe = recipe_of(shared, arguments.data)
    destination = (
        None
        if arguments.no_report
        else Destination(arguments.out, f"compare {subject(arguments.data)}")
    )
    with connected(arguments.cluster) as client:
        with showing_progress(terminal, "Reading"):
            problem = recipe.prepare()
        show_problem(terminal, problem)
        with showing_progress(terminal, "Comparing"):
            runs = compare(
                problem.objective,
                **grid,
                **settings.descent(shared),
                validation=problem.held_out,
                loss_unit=problem.loss_unit,
                client=client,
            )
            rows = ranking(runs, problem)
    if arguments.json:
        terminal.json({"runs": rows})
    else:
        best = _to_repeat(rows[0], arguments)
        show_ranking(terminal, rows, problem.scaled, syntax.options(best))
    if destination:
        end(terminal, arguments, runs, Written(destination.folder))
    return DIVERGED if rows[0]["verdict"] == "diverged" else DONE


def _to_repeat(row: Row, arguments: Compare) -> dict[str, Any]:
    """The settings with which `fit` takes the same steps: it might choose others."""
    if row["optimizer"].startswith("lbfgs"):
        return {"optimizer": row["optimizer"]}
    names = [*settings.AXES, *([] if arguments.steps or arguments.epochs else ["steps"])]
    return {name: row[name] for name in names if (name, row[name]) != ("schedule", "constant")}
