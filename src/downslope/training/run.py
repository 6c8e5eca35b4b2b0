"""A finished run, as users hold it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from downslope.display import display
from downslope.engine import checks
from downslope.engine.driver import Interrupted, train
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.record import Record
from downslope.errors import InputError

if TYPE_CHECKING:
    from downslope.instruments.diagnosis import Diagnosis


def forwarded(path: str, doc: str) -> Any:
    """A read-only attribute that stands for the one at this dotted path."""
    return property(attrgetter(path), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The weights that `descend` found, how it got there, and what to make of it.

    >>> import downslope as ds
    >>> run = ds.descend(ds.Supervised([[1.0], [2.0]], [2.0, 4.0]), lr=0.1, steps=30)
    >>> run.steps, run.resume(steps=20).steps
    (30, 50)
    """

    record: Record
    chosen: Mapping[str, str] = field(default_factory=dict)  # how, for each setting left out
    notes: tuple[str, ...] = ()  # what else was decided on the way, such as a rollback

    objective = forwarded("record.objective", "What was minimised.")
    settings = forwarded("record.settings", "Every setting, given or chosen.")
    optimizer = forwarded("record.settings.optimizer", "The update rule, with its settings.")
    lr = forwarded("record.settings.lr", "The rate before any schedule. For L-BFGS, 1.")
    schedule = forwarded("record.settings.schedule", "How the rate changed.")
    batch_size = forwarded("record.settings.batch_size", "Rows in a step; None for all of them.")
    params = forwarded("record.params", "The last weights, or the best if those were asked for.")
    steps = forwarded("record.steps", "How many updates were made.")
    epochs = forwarded("record.epochs", "How many passes over the rows that is.")
    stop = forwarded("record.stop", "finished, settled, patience, blew_up or interrupted.")
    losses = forwarded("record.losses", "The loss on each step's batch, before its update.")
    rates = forwarded("record.rates", "The rate at each step.")
    gradient_norms = forwarded("record.gradient_norms", "The gradient's length at each step.")
    step_numbers = forwarded("record.step_numbers", "The step at which each entry of those begins.")
    path = forwarded("record.path", "An even sample of the parameters, from first to last.")
    path_steps = forwarded("record.path_steps", "The steps taken at each point of the path.")

    @cached_property
    def loss(self) -> float:
        """The loss of `params` over all the training rows."""
        return self.record.trained.value(self.params)

    @property
    def validation_losses(self) -> Array:
        """The loss on held-out rows after each epoch; empty without validation."""
        return np.array(self.record.validation.losses)

    @property
    def validation_steps(self) -> Array:
        return np.array(self.record.validation.steps, int)

    @cached_property
    def diagnosis(self) -> "Diagnosis":
        """The verdict, its evidence, and a fix that was tried. Computed on first use."""
        from downslope.instruments.diagnosis import diagnose

        return diagnose(self)

    def resume(self, *, steps: int | None = None, epochs: int | None = None) -> "Run":
        """A new run that goes on from this one, exactly as if it had never stopped.

        It takes this many more steps or epochs; with neither, the rest of an interrupted run. A
        schedule is laid over the new total.
        """
        record, settings = self.record, self.settings
        if (more := count_steps(self.objective, settings.batch_size, steps, epochs)) is not None:
            settings = replace(settings, steps=self.steps + more)
        elif self.stop != "interrupted":
            raise InputError("This run has ended. Say how many more steps or epochs to take.")
        record.require_unchanged()
        try:
            return replace(
                self,
                record=train(self.objective, settings, resume=record, held_out=record.held_out),
            )
        except Interrupted as interrupt:
            interrupt.run = replace(self, record=interrupt.record)  # type: ignore[attr-defined]
            raise

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the run to a folder of JSON and NumPy arrays. No training row is stored."""
        from downslope.training.saving.saved import save_run

        return save_run(self, folder)

    @staticmethod
    def load(
        folder: str | PathLike[str], objective: Objective | None = None, validation: Any = None
    ) -> "Run":
        """Read a saved run. To resume it or try fixes, give its objective and validation data."""
        from downslope.training.saving.saved import load_run

        return load_run(folder, objective, validation)

    def __repr__(self) -> str:
        last = f", last loss {self.losses[-1]:.6g}" if self.steps else ""
        return (
            f"<Run: {self.optimizer.name}, lr {self.lr:.3g}, {self.steps} steps{last}, {self.stop}>"
        )

    def figure(self, **options: Any) -> Any:
        """The loss curve, as a Plotly figure."""
        return display("views.figures", "run_figure")(self, **options)

    def report(self, path: str | PathLike[str] = "report.html") -> Path:
        """Write one self-contained HTML page about this run."""
        return display("views.report", "write_report")(self, path)

    def lab(self, **options: Any) -> Any:
        """Open this run in the browser lab."""
        return display("lab.launch", "launch")(self, **options)

    def _repr_html_(self) -> str:
        return display("views.report", "notebook_html")(self)


def count_steps(
    objective: Objective, batch_size: int | None, steps: int | None, epochs: int | None
) -> int | None:
    """A length given in steps or in epochs, as steps."""
    if steps is not None and epochs is not None:
        raise InputError("Both steps and epochs were given. Give one: each decides the other.")
    if epochs is not None:
        return checks.whole("epochs", epochs) * objective.steps_per_epoch(batch_size)
    return None if steps is None else checks.whole("steps", steps)
