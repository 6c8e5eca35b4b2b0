"""`diagnose`: what became of a run, why, and a fix that was tried.

An `Examination` takes the measurements, `verdicts` asks its questions of them, `fixes` tries
changes, and `findings` and `wording` put it all in sentences.
"""

import math
from typing import Any

import numpy as np

from downslope.engine import progress
from downslope.instruments.diagnosis import fixes, wording
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.diagnosis.findings import find_all
from downslope.instruments.diagnosis.result import Diagnosis, Finding
from downslope.instruments.diagnosis.verdicts import divergence, judge

__all__ = ["Diagnosis", "Finding", "diagnose", "has_diverged", "verdict_of"]


def diagnose(run: Any, *, loss_unit: float = 1.0) -> Diagnosis:
    """Judge a run, or the engine's record of one. `run.diagnosis` calls this.

    The verdict rests on what is attainable and on short trials, never on the curve's shape alone:
    scikit-learn stops when the loss no longer falls, and so can call a blow-up convergence.
    Losses are quoted times `loss_unit`.

    >>> import downslope as ds
    >>> line = ds.Supervised([[0.0], [1.0], [2.0]], [2.0, 5.0, 8.0])
    >>> diagnosis = diagnose(ds.descend(line, lr=0.9, steps=200))
    >>> diagnosis.verdict, diagnosis.fix
    ('diverged', {'lr': 0.2})
    """
    with progress.stage("diagnosing"), np.errstate(all="ignore"):
        exam = _examination(run, loss_unit)
        cause = judge(exam)
        fix = fixes.find_fix(exam, cause)
        findings = find_all(exam, cause)
        sentences = [wording.describe(exam, cause, fix), *map(str, findings)]
        if fix:
            sentences.append(wording.describe_fix(exam, cause, fix))
        evidence = _evidence(exam, cause, fix)
    advice = filter(None, [*(each.advice for each in findings), wording.ADVICE.get(cause)])
    arguments = _in_full(fix.arguments, run) if fix else {}
    return Diagnosis(
        cause.verdict, " ".join(sentences), arguments, tuple(advice), findings, evidence
    )


def verdict_of(run: Any) -> str:
    """The verdict alone, which spares the search for a fix."""
    with progress.stage("diagnosing"), np.errstate(all="ignore"):
        return judge(_examination(run)).verdict


def has_diverged(run: Any) -> bool:
    """Whether the verdict is `diverged`, which is the cheapest of all to tell."""
    with progress.stage("diagnosing"), np.errstate(all="ignore"):
        exam = _examination(run)
        return exam.record.stop != "interrupted" and divergence(exam) is not None


def _examination(run: Any, loss_unit: float = 1.0) -> Examination:
    record = getattr(run, "record", run)
    record.require_unchanged()
    return Examination(record, loss_unit)


def _in_full(arguments: dict[str, Any], run: Any) -> dict[str, Any]:
    """A given rate switches off the other choices, so a fix must repeat those that were made."""
    chosen = getattr(run, "chosen", {})
    had_a_rate = arguments.keys() == {"lr"} and "lr" not in chosen
    if not chosen or had_a_rate or arguments.get("optimizer") == "lbfgs":
        return arguments
    return fixes.spelled_out(run.settings) | arguments


def _evidence(exam: Examination, cause: Cause, fix: fixes.Fix | None) -> dict[str, float]:
    if cause is Cause.INTERRUPTED:
        return {}
    losses = {"start_loss": exam.start_loss, "loss": exam.kept_loss}
    if fix:
        losses["fix_loss"] = fix.loss
    if cause.verdict not in ("diverged", "overfitting") and exam.bottom:
        losses["best_loss"] = exam.best
    numbers = {name: float(loss * exam.unit) for name, loss in losses.items()}
    if cause.verdict in ("diverged", "oscillating") and exam.start_limit:
        numbers["limit"] = exam.start_limit
    return {name: number for name, number in numbers.items() if math.isfinite(number)}
