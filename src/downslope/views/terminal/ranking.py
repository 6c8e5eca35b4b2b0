"""What `compare` prints."""

import sys
from typing import Any

import numpy as np
from rich.text import Text

from downslope.training.compare import Comparison
from downslope.training.fitting.problem import Problem
from downslope.views.labels import number
from downslope.views.terminal.console import Line, Terminal, plain, table
from downslope.views.terminal.results import verdict_text
from downslope.views.terminal.words import ON_STANDARDISED, spelled

Row = dict[str, Any]

MOST_WEIGHTS = 3  # a model with more has none of them in the table
DIGITS = (10, 6, 4)  # the most that fit the terminal
_SETTINGS = {
    "optimizer": "optimizer",
    "schedule": "schedule",
    "batch_size": "batch size",
    "lr": "rate",
    "steps": "steps",
}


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
    shared = {_SETTINGS[name]: _setting(rows[0], name) for name in _SETTINGS if name not in varied}
    if is_scaled:
        shared["rate"] = f"{shared.get('rate', 'as below,')} {ON_STANDARDISED}"
    terminal.say("Each run", terminal.titled({name: plain(text) for name, text in shared.items()}))
    room = terminal.full_width
    digits = next((n for n in DIGITS if len(_table(rows, varied, n)[0]) <= room), DIGITS[-1])
    terminal.say("", _table(rows, varied, digits, room))
    has_best = rows[0]["verdict"] != "diverged"
    terminal.say("Best", [plain(best, "bold cyan") if has_best else "None: every run diverged."])


def _table(rows: list[Row], varied: list[str], digits: int, room: int = sys.maxsize) -> list[Text]:
    is_batched = any(row["batch_size"] != "full" for row in rows)  # one batch's loss says little
    shown = ("loss" if is_batched else "last_loss", "validation_loss")

    def numbers(row: Row) -> list[tuple[str, float]]:
        weights = list((row["coefficients"] or {}).items())
        weights += [("intercept", row["intercept"])] * (row["intercept"] is not None)
        losses = [(name.replace("_", " "), row[name]) for name in shown if name in row]
        return losses + weights * (len(weights) <= MOST_WEIGHTS)

    def cells(row: Row) -> list[Line]:
        figures = [number(value, digits) for _, value in numbers(row)]
        settings = [_setting(row, name) for name in varied]
        return [str(row["rank"]), *settings, *figures, verdict_text(row["verdict"])]

    titles = [title for title, _ in numbers(rows[0])]
    head: list[Line] = ["#", *(_SETTINGS[name] for name in varied), *titles, "verdict"]
    align = ">" + "<" * len(varied) + ">" * len(titles) + "<"
    return table([head, *map(cells, rows)], align, room)


def _setting(row: Row, name: str) -> str:
    if name == "lr":
        return "-" if row["optimizer"].startswith("lbfgs") else f"{row[name]:g}"
    return f"{row[name]:,}" if isinstance(row[name], int) else row[name]
