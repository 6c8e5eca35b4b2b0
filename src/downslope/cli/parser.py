"""From the words of a command line to one command's arguments, and the help pages."""

from collections.abc import Sequence
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, get_args

import click

from downslope import __version__
from downslope.cli.arguments import COMMANDS, SECTIONS, Minimize

_ABOUT = """Gradient descent that picks its rate, explains failed runs and shows the loss landscape.

\b
Try:  downslope fit sample:line
Exit status: 0 done, 1 training diverged, 2 bad input, 130 interrupted.
"""
_PAGE = {"max_content_width": 100}
_LENIENT = {"ignore_unknown_options": True}  # a formula may begin with a minus, as -tanh(x) does


def parse(words: Sequence[str]) -> Any:
    """The arguments; or an exit status, if help or a usage error was printed instead."""
    root = _Commands(commands=list(map(_Command, COMMANDS)), help=_ABOUT, context_settings=_PAGE)
    click.version_option(__version__, message="downslope %(version)s")(root)
    words = ["--help" if word == "-h" else word for word in words] or ["--help"]
    try:
        return root.main(words, "downslope", standalone_mode=False, windows_expand_args=False)
    except click.UsageError as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet


class _Command(click.Command):
    """A command whose result is an instance of one of the classes in `arguments`."""

    def __init__(self, kind: Any) -> None:
        self.fields = fields(kind)
        super().__init__(
            kind.command,
            _LENIENT if kind is Minimize else None,
            callback=lambda **values: kind(**{k: v for k, v in values.items() if v != ()}),
            params=list(map(_parameter, self.fields)),
            help=kind.__doc__,
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title in SECTIONS:
            rows = [_help_row(each) for each in self.fields if each.metadata["section"] == title]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _parameter(field: Field) -> click.Parameter:
    kind: Any = (*get_args(field.type), field.type)[0]  # without its "| None"
    value = field.metadata["value"]
    if field.metadata["section"] == "Arguments":
        return click.Argument([field.name], field.default is MISSING, type=kind, metavar=value)
    if kind is bool:
        return click.Option([flag(field.name)], is_flag=True)
    if kind == list[str]:
        return click.Option([flag(field.name)], multiple=True)
    return click.Option([flag(field.name)], type=_READERS.get(kind, kind))


def _path(typed: str) -> Path:
    if not typed:  # as an unset shell variable gives; pathlib would take it for the working folder
        raise ValueError("the name is empty.")
    return Path(typed)


def _whole(typed: str) -> int:
    """
    >>> _whole("12"), _whole("1e6")
    (12, 1000000)
    """
    try:
        is_round = "e" in typed.lower() and float(typed).is_integer()
        return int(float(typed)) if is_round else int(typed)
    except ValueError:
        raise ValueError(f"{typed!r} is not a whole number.") from None


_READERS: dict[Any, Any] = {int: _whole, Path: _path}


def _help_row(field: Field) -> tuple[str, str]:
    section, value, text = (field.metadata[key] for key in ("section", "value", "help"))
    term = value.strip("[]") if section == "Arguments" else f"{flag(field.name)} {value}".strip()
    return term, _with_names(text) if "{" in text else text


def _with_names(text: str) -> str:
    """Fill in the lists of names, so that a new loss or optimiser needs no word here."""
    from downslope.engine.losses import Loss
    from downslope.engine.optimizers import Optimizer
    from downslope.engine.schedules import Schedule
    from downslope.objectives.surfaces import SURFACES

    known = {"losses": Loss.known, "optimizers": Optimizer.known, "schedules": Schedule.known}
    return text.format_map(
        {kind: ", ".join(names) for kind, names in (known | {"surfaces": SURFACES}).items()}
    )
