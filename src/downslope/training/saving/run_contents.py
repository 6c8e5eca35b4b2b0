"""From a run, a fit or a record to what a folder stores of it, and back to a run."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from downslope.engine.objective import Objective
from downslope.engine.record import Record
from downslope.errors import InputError
from downslope.tables.stored import list_of, typed
from downslope.training.run import Run
from downslope.training.saving.absent import Absent, outline_of
from downslope.training.saving.manifest import Contents

if TYPE_CHECKING:
    from downslope.instruments.diagnosis import Diagnosis
    from downslope.instruments.landscape.data import Landscape
    from downslope.training.fitting.fit import Fit
    from downslope.training.saving.recipe import Recipe

LANDSCAPE_SIZES = (41, 25, 15, 9)  # the finest that fits the time is stored
LANDSCAPE_SECONDS = 3.0


def contents_of_run(run: Run) -> Contents:
    """A run, with its diagnosis and a landscape to replay it on."""
    diagnosis = landscape = None
    with suppress(InputError):  # the data has changed or is absent: the rest is still worth saving
        diagnosis = run.diagnosis
        landscape = _replay_landscape(run)
    contents = _contents_of(run, diagnosis)
    if landscape is not None:
        contents.add("landscape", *landscape.to_stored())
    return contents


def contents_of_fit(fit: "Fit", recipe: "Recipe") -> Contents:
    """A fitted model, with its run and the recipe that gives that run's objective."""
    contents = _contents_of(fit.run, fit.diagnosis)
    contents.facts |= {
        "diverged": fit.diverged,
        "recipe": recipe.settled(fit.problem).to_json(),
        "loss_unit": fit.loss_unit,
        "summary": fit.summary(),
    }
    if fit.model is not None:
        contents.add("model", *fit.model.to_stored())
    return contents


def contents_of_record(record: Record) -> Contents:
    """A record, and an outline of its objectives. This evaluates nothing, so it is quick."""
    objective, batch_size = record.objective, record.settings.batch_size
    facts: dict[str, Any] = {
        "objective": outline_of(objective, batch_size),
        "held_out": record.held_out and outline_of(record.held_out, batch_size),
        "formula": _formula_of(objective),
        "chosen": {},
        "notes": [],
        "diagnosis": None,
    }
    contents = Contents({"diverged": record.stop == "blew_up"}, {})
    contents.add("run", facts, {"start": objective.start})
    contents.add("record", *record.to_stored())
    return contents


def run_in(contents: Contents, objectives: tuple[Objective, Objective | None] | None) -> Run:
    """The stored run, on these objectives to train and validate on, or else on stand-ins."""
    facts, arrays = contents.part("run")
    parts = objectives or _stored_objectives(facts, arrays["start"])
    record = Record.from_stored(*contents.part("record"), *parts)
    run = Run(record, typed(facts["chosen"], dict), tuple(list_of(facts["notes"], str)))
    vars(run).update(_stored_results(facts, arrays))
    return run


def _contents_of(run: Run, diagnosis: "Diagnosis | None") -> Contents:
    contents = contents_of_record(run.record)
    contents.facts["run"] |= {"chosen": dict(run.chosen), "notes": list(run.notes)}
    if diagnosis is not None:
        contents.facts["run"]["diagnosis"] = diagnosis.to_json()
        contents.facts["diverged"] = diagnosis.verdict == "diverged"
        contents.arrays["run.loss"] = np.array(run.loss)
    return contents


def _stored_results(facts: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """The parts of a `Run` that it would otherwise compute from its objective."""
    if facts["diagnosis"] is None:
        return {}
    from downslope.instruments.diagnosis import Diagnosis

    return {"diagnosis": Diagnosis.from_json(facts["diagnosis"]), "loss": float(arrays["loss"])}


def _formula_of(objective: Objective) -> dict[str, Any] | None:
    from downslope.objectives.formula import Formula

    return objective.to_json() if isinstance(objective, Formula) else None


def _stored_objectives(facts: dict[str, Any], start: Any) -> tuple[Objective, Objective | None]:
    if facts["formula"] is not None:
        from downslope.objectives.formula import Formula

        return Formula.from_json(facts["formula"]), None
    held_out = facts["held_out"] and Absent(facts["held_out"], start)
    return Absent(facts["objective"], start), held_out


def _replay_landscape(run: Run) -> "Landscape | None":
    """The finest plane through the path that a few seconds allow. A formula needs none."""
    from downslope.instruments.landscape.measure import landscape

    if _formula_of(run.objective):
        return None
    began = time.perf_counter()
    run.record.trained.value(run.params)
    cells = LANDSCAPE_SECONDS / (time.perf_counter() - began)
    size = next((size for size in LANDSCAPE_SIZES if size * size <= cells), None)
    return landscape(run.objective, run, size=size) if size else None
