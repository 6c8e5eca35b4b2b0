"""From the words of a command line to one command's arguments, and the help pages."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from downslope import __version__
from downslope.cli.arguments import COMMANDS, Minimize

SECTIONS = ("Arguments", "Data", "Model", "Training", "Output")


def parse(words: Sequence[str]) -> Any:
    """The arguments; or an exit status, if help or a usage error was printed instead."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_root)
    for kind in COMMANDS:
        # A formula may begin with a minus sign, as -tanh(x) does.
        lenient = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
        settings = lenient if kind is Minimize else {}
        app.command(kind.command, cls=_Sectioned, context_settings=settings)(kind)
    try:
        return typer.main.get_command(app).main(list(words), "downslope", standalone_mode=False)
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        return error.exit_code


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"downslope {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", is_eager=True, callback=_show_version),
    ] = False,
) -> None:
    """Gradient descent that picks its rate, explains failed runs and shows the loss landscape.

    \b
    Try:  downslope fit sample:line
    Exit status: 0 done, 1 training diverged, 2 bad input, 130 interrupted.
    """


class _Sectioned(TyperCommand):
    """Plain help in sections. Typer's own sections need Rich, which would double the wait."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows: dict[str, list[tuple[str, str]]] = {title: [] for title in SECTIONS}
        for each in self.params:
            if record := each.get_help_record(ctx):
                title = getattr(each, "rich_help_panel", None) or "Arguments"
                rows[title].append((record[0].partition(" <")[0], _with_names(record[1])))
        for title in filter(rows.get, SECTIONS):
            with formatter.section(title):
                formatter.write_dl(rows[title])


def _with_names(text: str) -> str:
    """Fill in the lists of names, so that a new loss or optimiser needs no word here."""
    if "{" not in text:
        return text
    from downslope.engine.losses import Loss
    from downslope.engine.optimizers import Optimizer
    from downslope.engine.schedules import Schedule
    from downslope.objectives.surfaces import SURFACES

    known = {"losses": Loss.known, "optimizers": Optimizer.known, "schedules": Schedule.known}
    return text.format_map(
        {kind: ", ".join(names) for kind, names in (known | {"surfaces": SURFACES}).items()}
    )
