"""What a diagnosis hands back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from downslope.engine.named import Named
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule

HEALTHY = ("converged", "improving")
VERDICTS = (*HEALTHY, "too_slow", "oscillating", "diverged", "stuck", "overfitting", "interrupted")
_KINDS: dict[str, type[Named]] = {"optimizer": Optimizer, "schedule": Schedule}


@dataclass(frozen=True)
class Finding:
    """Something that was seen beside the verdict, such as a zigzag or an unscaled column."""

    kind: str
    text: str
    columns: tuple[str, ...] = ()  # the columns or parameters that cause it
    advice: str = ""  # a change to the objective

    def __str__(self) -> str:
        return self.text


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
        """The reverse of `to_json`. A misfit part raises KeyError, TypeError or ValueError."""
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
