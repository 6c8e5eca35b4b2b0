"""`downslope minimize`."""

from downslope.cli import settings, syntax
from downslope.cli.arguments import Minimize
from downslope.cli.ending import end, summary
from downslope.cli.main import DIVERGED, DONE
from downslope.objectives.formula import Formula
from downslope.training.descend import descend
from downslope.training.saving.destination import Destination
from downslope.training.saving.saved import write_run
from downslope.views.terminal.console import Terminal
from downslope.views.terminal.progress import showing_progress
from downslope.views.terminal.results import minimum_summary, show_minimum


def run(arguments: Minimize) -> int:
    terminal = Terminal()
    start = None if arguments.start is None else syntax.assignments("--start", arguments.start)
    formula = Formula(syntax.text(arguments.formula), start)
    destination = Destination(arguments.out, formula.surface.name if formula.surface else "formula")
    with showing_progress(terminal, "Minimising"):
        result = descend(formula, **settings.descent(arguments))
        diagnosis = result.diagnosis
    written = write_run(result, destination.folder)
    terminal.note("Notes", result.notes)
    if arguments.json:
        terminal.json(summary(minimum_summary(result), diagnosis, written))
    else:
        show_minimum(terminal, result, settings.fix_as_options(arguments, result, diagnosis.fix))
    end(terminal, arguments, result, written)
    return DIVERGED if diagnosis.verdict == "diverged" else DONE
