"""`compare`: a grid of settings, side by side."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, product
from os import PathLike
from pathlib import Path
from typing import Any, overload

from downslope.display import display
from downslope.engine import cores, progress
from downslope.engine.named import Named
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS, Optimizer
from downslope.errors import InputError, unknown
from downslope.instruments.curvature import require_objective
from downslope.instruments.diagnosis import has_diverged, verdict_of
from downslope.training.descend import descend, fulfil
from downslope.training.request import Request
from downslope.training.run import Run

AXES = ("optimizer", "schedule", "batch_size", "lr")  # the last one varies fastest
MOST_RUNS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Sequence[Run]):
    """Runs in the order of the grid, with their ranking."""

    runs: tuple[Run, ...]
    loss_unit: float = 1.0  # the table's losses are the runs' own, times this

    @overload
    def __getitem__(self, index: int) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Run]: ...
    def __getitem__(self, index: int | slice) -> Run | Sequence[Run]:
        return self.runs[index]

    def __len__(self) -> int:
        return len(self.runs)

    @cached_property
    def ranked(self) -> tuple[Run, ...]:
        """Lowest loss first (on validation rows, if there are any), and diverged runs last."""
        has_failed = dict(zip(self.runs, self._for_each(_has_diverged), strict=True))
        return tuple(sorted(self._by_loss, key=has_failed.__getitem__))

    @cached_property
    def verdicts(self) -> tuple[str, ...]:
        """Each run's verdict, in the order of the grid. No fix is searched for."""
        return tuple(self._for_each(_verdict))

    @cached_property
    def best(self) -> Run:
        """The first in the ranking."""
        return next(filterfalse(_has_diverged, self._by_loss), self._by_loss[0])

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A short name for each run, from the settings in which they differ."""
        parts = [_describe(run) for run in self.runs]
        varied = [axis for axis in AXES if len({part[axis] for part in parts} - {""}) > 1]
        shown = varied or ["optimizer", "lr"]
        return tuple(
            ", ".join(filter(None, map(part.get, shown))) or part["optimizer"] for part in parts
        )

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """A row for each run, best first; `pandas.DataFrame` takes it as it is."""
        rows = {
            run: {"label": label, **_row(run, self.loss_unit), "verdict": verdict}
            for run, label, verdict in zip(self.runs, self.labels, self.verdicts, strict=True)
        }
        return [{"rank": rank, **rows[run]} for rank, run in enumerate(self.ranked, 1)]

    def __repr__(self) -> str:
        has_batches = any(run.epochs != run.steps for run in self.runs)
        hidden = "last_loss" if has_batches else "loss"  # one batch's loss says little
        names = [name for name in _COLUMNS if name in self.table[0] and name != hidden]
        rows = [[name.replace("_", " ") for name in names]]
        rows += [[format(row[name], _COLUMNS[name]) for name in names] for row in self.table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def figure(self, **options: Any) -> Any:
        """All the loss curves, as a Plotly figure."""
        return display("views.figures", "comparison_figure")(self, **options)

    def report(self, path: str | PathLike[str] = "report.html") -> Path:
        """Write one self-contained HTML page about these runs."""
        return display("views.report", "write_report")(self, path)

    def _repr_html_(self) -> str:
        return display("views.report", "notebook_html")(self)

    @cached_property
    def _by_loss(self) -> list[Run]:
        losses = dict(zip(self.runs, self._for_each(_score), strict=True))
        return sorted(self.runs, key=losses.__getitem__)

    def _for_each(self, work: Callable[[Run], Any]) -> list[Any]:
        return cores.spread(work, self.runs, self.runs[0].objective.concurrent)


_COLUMNS = {
    "rank": "",
    "label": "",
    "steps": "",
    "last_loss": ".10g",
    "loss": ".6g",
    "validation_loss": ".6g",
    "verdict": "",
}


def compare(
    objective: Objective, *, loss_unit: float = 1.0, client: Any = None, **arguments: Any
) -> Comparison:
    """Run every combination of settings, from the same start and row order, on all cores.

    It takes the arguments of `descend`; `optimizer`, `schedule`, `batch_size` and `lr` may each be
    a list. Each run is the very one that `descend` gives for its settings, so one that diverges
    does not disturb the others. L-BFGS has no rate, schedule or batches, and so runs once. Given a
    Dask `client`, its workers make the runs.

    >>> import downslope as ds
    >>> line = ds.Supervised([[0.0], [1.0], [2.0]], [2.0, 5.0, 8.0])
    >>> runs = ds.compare(line, lr=[0.001, 0.1, 0.9], steps=200)
    >>> [run.diagnosis.verdict for run in runs], runs.best.lr
    (['too_slow', 'converged', 'diverged'], 0.1)
    """
    require_objective("compare", objective)
    requests = _grid(arguments)
    for request in requests:  # a bad combination is refused before any run starts
        request.settings(objective, optimizer=LBFGS(), lr=1.0, steps=1)
    if client is not None:
        from downslope.training.clustering import fulfil_all

        return Comparison(tuple(fulfil_all(client, objective, requests)), loss_unit)
    with progress.stage("comparing"):
        return Comparison(tuple(_fulfil_all(objective, requests)), loss_unit)


def _fulfil_all(objective: Objective, requests: list[Request]) -> list[Run]:
    """The one place where runs are handed to workers."""
    return cores.spread(lambda request: fulfil(objective, request), requests, objective.concurrent)


def _grid(arguments: dict[str, Any]) -> list[Request]:
    known = descend.__kwdefaults__ or {}
    for name in arguments.keys() - known.keys():
        raise unknown("argument", name, known)
    axes = {name: _choices(name, arguments.pop(name, None)) for name in AXES}
    if (count := math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"This grid has {count:,} runs. Compare at most {MOST_RUNS:,} at once.")
    requests = []
    unclipped = {name: value for name, value in arguments.items() if name != "clip"}
    for optimizer in axes.pop("optimizer"):
        if optimizer is not None and isinstance(Optimizer.get(optimizer), LBFGS):
            requests.append(Request.of(**unclipped, optimizer=optimizer))
            continue
        for values in product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            requests.append(Request.of(**arguments, **point, optimizer=optimizer))
    return requests


def _choices(name: str, given: Any) -> list[Any]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    choices = list(given) if is_many and getattr(given, "ndim", None) != 0 else [given]
    if not choices:
        raise InputError(f"{name} is an empty list. Give at least one value, or leave it out.")
    return choices


def _describe(run: Run) -> dict[str, str]:
    """Each setting of the grid in a word or two; empty where the run has no such setting."""
    names = {"optimizer": _named(run.optimizer), "schedule": _named(run.schedule)}
    if isinstance(run.optimizer, LBFGS):
        return names | {"schedule": "", "batch_size": "", "lr": ""}
    if "schedule" in run.chosen:
        names["schedule"] = ""
    batch = f"batch {run.batch_size}" if run.batch_size else "full batch"
    return names | {"batch_size": batch, "lr": f"lr {run.lr:g}"}


def _named(choice: Named) -> str:
    """The name, with the settings that are not its defaults."""
    usual = type(choice)().settings
    own = [f"{name}={value:g}" for name, value in choice.settings.items() if value != usual[name]]
    return f"{choice.name}({', '.join(own)})" if own else choice.name


def _row(run: Run, unit: float) -> dict[str, Any]:
    held_out = {} if run.record.held_out is None else {"validation_loss": unit * _validation(run)}
    return {
        "optimizer": run.optimizer.name,
        "lr": run.lr,
        "batch_size": run.batch_size,
        "schedule": run.schedule.name,
        "steps": run.steps,
        "last_loss": unit * float(run.losses[-1] if run.steps else run.loss),
        "loss": unit * run.loss,
        **held_out,
        "params": run.params,
    }


def _validation(run: Run) -> float:
    """The validation loss of the weights that the run hands back."""
    checks = run.record.validation
    return checks.best_loss if run.settings.keep_best else [math.inf, *checks.losses][-1]


def _verdict(run: Run) -> str:
    """A loaded run brings its diagnosis with it, and may have no data to make another from."""
    return run.diagnosis.verdict if "diagnosis" in vars(run) else verdict_of(run)


def _has_diverged(run: Run) -> bool:
    return _verdict(run) == "diverged" if "diagnosis" in vars(run) else has_diverged(run)


def _score(run: Run) -> float:
    loss = run.loss if run.record.held_out is None else _validation(run)
    return math.inf if math.isnan(loss) else loss
