"""From the arguments that `fit` and `compare` share to a recipe."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from downslope.cli import settings, syntax
from downslope.cli.arguments import Learning
from downslope.errors import InputError
from downslope.tables import open_table
from downslope.tables.words import fold_name
from downslope.training.fitting.options import Options
from downslope.training.saving.recipe import Recipe
from downslope.training.streaming.memory import read_size


def recipe_of(arguments: Learning, data: str) -> Recipe:
    """Every option is checked before any file is read."""
    typed = settings.given(arguments)
    values = {name: read(typed[name]) for name, read in _READERS.items() if name in typed}
    if arguments.activation and not values.get("hidden"):
        raise InputError("--activation needs hidden layers. Add --hidden 32, or leave it out.")
    share, file = _share_or_file(arguments.validation)
    options = Options(
        **values,
        **settings.descent(arguments),
        validation=share,
        scale=not arguments.no_scale,
        intercept=not arguments.no_intercept,
    )
    memory = None if arguments.memory is None else read_size(arguments.memory)
    sheet = arguments.sheet and syntax.text(arguments.sheet)
    targets, drop = _columns(data, sheet, arguments.target or [], arguments.drop or [])
    target = targets[0] if len(targets) == 1 else targets or None
    return Recipe(data, replace(options, target=target, drop=drop), sheet, file, memory)


def subject(data: str) -> str:
    """What to name a fresh run folder after."""
    return Path(data.removeprefix("sample:")).name.split(".")[0]


def _columns(data: str, sheet: str | None, *lists: list[str]) -> list[list[str]]:
    """Split each list's items at commas, but not one that is a column's name as it stands."""
    texts = [[syntax.text(item) for item in items] for items in lists]
    has_comma = any("," in item for items in texts for item in items)
    is_rereadable = has_comma and Path(data).is_file()
    whole = {fold_name(name) for name in open_table(data, sheet).names} if is_rereadable else ()

    def names_in(item: str) -> list[str]:
        return [item] if fold_name(item) in whole else [name for name in item.split(",") if name]

    return [[name for item in items for name in names_in(item)] for items in texts]


def _share_or_file(typed: str | None) -> tuple[float | None, str | None]:
    if typed is None or Path(typed).is_file():
        return None, typed
    try:
        return float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1), None
    except ValueError:
        return None, typed


def _hidden(typed: str) -> list[int]:
    return (
        syntax.each(typed, lambda size: syntax.whole("Each layer of --hidden", size))
        if typed
        else []
    )


def _class_weight(typed: str) -> Any:
    return syntax.assignments("--class-weight", typed) if "=" in typed else typed


_READERS: dict[str, Any] = {
    **dict.fromkeys(["task", "activation", "weight", "formula"], syntax.text),
    **dict.fromkeys(["l2", "dropout"], float),
    "class_weight": _class_weight,
    "hidden": _hidden,
    "start": lambda typed: syntax.assignments("--start", typed),
    "loss": syntax.loss,
}
