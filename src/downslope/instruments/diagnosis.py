"""`diagnose`: what became of a run, why, and a fix that was tried."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from downslope.engine import progress
from downslope.engine.named import Named
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.instruments import fixes, wording
from downslope.instruments.examination import Examination
from downslope.instruments.findings import Finding, find_all
from downslope.instruments.verdicts import Judgement, judge

HEALTHY = ("converged", "improving")
VERDICTS = (*HEALTHY, "too_slow", "oscillating", "diverged", "stuck", "overfitting", "interrupted")
_KINDS: dict[str, type[Named]] = {"optimizer": Optimizer, "schedule": Schedule}


@dataclass(frozen=True)
class Diagnosis:
    """Plain values only: it keeps no data alive, and can be pickled or stored as JSON."""

    verdict: str
    explanation: str  # the verdict, its evidence, the findings and the fix
    fix: dict[str, Any] = field(default_factory=dict)  # to lay over the arguments of `descend`
    advice: tuple[str, ...] = ()  # changes to the objective
    findings: tuple[Finding, ...] = ()
    evidence: dict[str, float] = field(default_factory=dict)

    @property
    def is_healthy(self) -> bool:
        return self.verdict in HEALTHY

    def __str__(self) -> str:
        return "\n".join([self.explanation, *self.advice])

    def to_json(self) -> dict[str, Any]:
        fix = {
            name: value.to_json() if isinstance(value, Named) else value
            for name, value in self.fix.items()
        }
        findings = [asdict(each) | {"columns": list(each.columns)} for each in self.findings]
        return vars(self) | {"fix": fix, "advice": list(self.advice), "findings": findings}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The reverse of `to_json`. Parts that do not fit raise KeyError, TypeError or ValueError."""
        if stored["verdict"] not in VERDICTS:
            raise ValueError(f"{stored['verdict']!r} is not a verdict")
        fix = {
            name: _KINDS[name].from_json(value) if isinstance(value, dict) else value
            for name, value in dict(stored["fix"]).items()
        }
        return cls(
            stored["verdict"],
            str(stored["explanation"]),
            fix,
            tuple(map(str, stored["advice"])),
            tuple(
                Finding(**each | {"columns": tuple(each["columns"])}) for each in stored["findings"]
            ),
            {name: float(value) for name, value in dict(stored["evidence"]).items()},
        )


def diagnose(run: Any, *, trials: bool = True, loss_unit: float = 1.0) -> Diagnosis:
    """Judge a run, or the engine's record of one. `run.diagnosis` calls this.

    The verdict rests on what is attainable and on short trials, never on the curve's shape alone:
    scikit-learn stops when the loss no longer falls, and so can call a blow-up convergence.
    `trials=False` skips the search for a fix. Losses are quoted times `loss_unit`.

    >>> import downslope as ds
    >>> line = ds.Supervised([[0.0], [1.0], [2.0]], [2.0, 5.0, 8.0])
    >>> diagnosis = diagnose(ds.descend(line, lr=0.9, steps=200))
    >>> diagnosis.verdict, diagnosis.fix
    ('diverged', {'lr': 0.2})
    """
    record = getattr(run, "record", run)
    record.require_unchanged()
    with progress.stage("diagnosing"), np.errstate(all="ignore"):
        exam = Examination(record, loss_unit)
        judgement = judge(exam)
        fix = fixes.find_fix(exam, judgement.cause) if trials else None
        findings = find_all(exam, judgement)
        sentences = [wording.describe(exam, judgement), *map(str, findings)]
        if fix:
            sentences.append(wording.describe_fix(exam, judgement, fix))
        evidence = _evidence(exam, judgement, fix)
    advice = [each.advice for each in findings if each.advice] + wording.advice_for(judgement)
    arguments = _in_full(fix.arguments, run) if fix else {}
    return Diagnosis(
        judgement.verdict, " ".join(sentences), arguments, tuple(advice), findings, evidence
    )


def _in_full(arguments: dict[str, Any], run: Any) -> dict[str, Any]:
    """A given rate switches off the other choices, so a fix must repeat those that were made."""
    if not getattr(run, "chosen", None) or arguments.get("optimizer") == "lbfgs":
        return arguments
    return fixes.spelled_out(run.settings) | arguments


def _evidence(exam: Examination, judgement: Judgement, fix: fixes.Fix | None) -> dict[str, float]:
    if judgement.verdict == "interrupted":
        return {}
    losses = {
        "start_loss": exam.start_loss,
        "loss": exam.loss,
        "fix_loss": fix.loss if fix else math.nan,
    }
    if judgement.verdict not in ("diverged", "overfitting") and exam.bottom:
        losses["best_loss"] = exam.best
    numbers = {name: float(loss * exam.unit) for name, loss in losses.items()}
    if judgement.verdict in ("diverged", "oscillating"):
        numbers["limit"] = wording.stable_rate(exam) or math.nan
    return {name: number for name, number in numbers.items() if math.isfinite(number)}
