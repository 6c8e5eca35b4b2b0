"""What `compare` prints."""

from typing import Any

import numpy as np

from downslope.training.compare import Comparison
from downslope.training.problem import Problem
from downslope.views.labels import number
from downslope.views.terminal import Line, Terminal, table
from downslope.views.terminal_results import ON_STANDARDISED, verdict_text
from downslope.views.terminal_words import spelled

Row = dict[str, Any]

MOST_WEIGHTS = 3  # a model with more has none of them in the table
DIGITS = (10, 6, 4)  # the most that fit the terminal
_SETTINGS = {
    "optimizer": "optimizer",
    "schedule": "schedule",
    "batch_size": "batch",
    "lr": "rate",
    "steps": "steps",
}
_PHRASES = {
    "optimizer": "{}",
    "schedule": "{} schedule",
    "batch_size": "batch size {}",
    "lr": "rate {}",
    "steps": "{} steps",
}
_LOSSES = {"last_loss": "last loss", "validation_loss": "validation"}


def ranking(runs: Comparison, problem: Problem) -> list[Row]:
    """The comparison's table, best first, with weights in the file's units."""
    rows = []
    for run, row in zip(runs.ranked, runs.table, strict=True):
        with np.errstate(all="ignore"):
            model = problem.model(run.params)
            weights = {"coefficients": model.coefficients, "intercept": model.intercept}
        typed = {"optimizer": spelled(run.optimizer), "schedule": spelled(run.schedule)}
        settings = typed | {"batch_size": run.batch_size or "full"}
        rows.append({name: row[name] for name in row if name != "params"} | settings | weights)
    return rows


def show_ranking(terminal: Terminal, rows: list[Row], is_scaled: bool, best: str) -> None:
    """Settings that all runs share stand above the table, and the best run's options below it."""
    varied = [name for name in _SETTINGS if len({row[name] for row in rows}) > 1] or ["lr"]
    shared = [
        _PHRASES[name].format(_setting(rows[0], name)) for name in _SETTINGS if name not in varied
    ]
    scale = f" Rates are {ON_STANDARDISED}." * is_scaled
    terminal.say("Every run", [f"{', '.join(['the same start', *shared])}.{scale}"])
    for digits in DIGITS:
        lines = _table(rows, varied, digits)
        if len(lines[0]) <= terminal.full_width:
            break
    terminal.say("", lines)
    terminal.say(
        "Best", [best] if rows[0]["verdict"] != "diverged" else ["None: every run diverged."]
    )


def _table(rows: list[Row], varied: list[str], digits: int) -> list[Any]:
    def numbers(row: Row) -> list[tuple[str, float]]:
        weights = list((row["coefficients"] or {}).items())
        weights += [("intercept", row["intercept"])] * (row["intercept"] is not None)
        losses = [(title, row[name]) for name, title in _LOSSES.items() if name in row]
        return losses + weights * (len(weights) <= MOST_WEIGHTS)

    def cells(row: Row) -> list[Line]:
        figures = [number(value, digits) for _, value in numbers(row)]
        settings = [_setting(row, name) for name in varied]
        return [str(row["rank"]), *settings, *figures, verdict_text(row["verdict"])]

    titles = [title for title, _ in numbers(rows[0])]
    head: list[Line] = ["#", *(_SETTINGS[name] for name in varied), *titles, "verdict"]
    return table([head, *map(cells, rows)], ">" + "<" * len(varied) + ">" * len(titles) + "<")


def _setting(row: Row, name: str) -> str:
    if name == "lr":
        return "-" if row["optimizer"].startswith("lbfgs") else f"{row[name]:g}"
    return f"{row[name]:,}" if isinstance(row[name], int) else row[name]
