"""A verdict and its fix, in plain sentences with the numbers that back them."""

import math
from collections.abc import Callable
from typing import Any

from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.divergence import AT_THE_LIMIT
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.diagnosis.phrases import counted, number
from downslope.instruments.diagnosis.remedies import Fix
from downslope.instruments.diagnosis.verdicts import at_the_bottom

ADVICE = {
    Cause.OVERFITTING: "Add a penalty (l2) or dropout, use a smaller model, or get more rows.",
    Cause.BOTTOMLESS: "Check the signs in the objective, or add a term that bounds it below.",
}
_BLOW_UPS = (Cause.BLEW_UP, Cause.UNDEFINED, Cause.GREW, Cause.UNSTABLE)


def describe(exam: Examination, cause: Cause, fix: Fix | None) -> str:
    """The verdict and its evidence."""
    headline = cause.verdict.replace("_", " ").capitalize()
    sentences = [f"{headline}: {cause.sentence.format_map(_Blanks(exam))}"]
    if cause in (*_BLOW_UPS, Cause.BOUNCING, Cause.SEESAW):
        sentences.append(_overshoot(exam, cause, fix))
    if cause in (Cause.UNFINISHED, Cause.SMALL_RATE) and exam.has_a_minimum:
        sentences.append(f"A loss of {_attainable(exam)} is attainable.")
    if exam.went_back and cause is not Cause.VALIDATED:
        step = exam.record.validation.best_step
        sentences.append(f"The weights kept are those of step {step:,}, the best in validation.")
    return " ".join(filter(None, sentences))


def describe_fix(exam: Examination, cause: Cause, fix: Fix) -> str:
    changes = [_argument(*item) for item in fix.arguments.items() if item[1] is not None]
    unclipped = " and no clipping" if "clip" in fix.arguments else ""
    opening, loss = f"With {', '.join(changes)}{unclipped}", exam.say(fix.loss)
    if cause is Cause.OVERFITTING:
        return f"{opening}, the validation loss is {loss}."
    if fix.added_steps:
        more = counted(fix.added_steps, "more step")
        return f"{opening}, it should go lower: a trial of {more} reached {loss}."
    if fix.is_shortened:
        return f"{opening}, a shorter trial, of {counted(fix.plan.steps, 'step')}, reached {loss}."
    return f"{opening}, a trial {'converged to' if _converges(exam, fix) else 'reached'} {loss}."


def _converges(exam: Examination, fix: Fix) -> bool:
    """Whether the new rate is all that this run lacks. Only asked where that costs little."""
    if fix.arguments.keys() != {"lr"} or not (exam.is_small and exam.follows_curvature):
        return False
    trial = exam.bench.run(fix.plan, exam.record.start)
    return at_the_bottom(Examination(trial.record)) is Cause.MINIMUM


def _overshoot(exam: Examination, cause: Cause, fix: Fix | None) -> str:
    limit, lr = exam.start_limit, exam.settings.lr
    opening = f"At rate {number(lr, 3)}"
    if limit and AT_THE_LIMIT * lr >= limit:
        digits = next(d for d in (3, 4, 5, 6) if d == 6 or number(lr, d) != number(limit, d))
        shown = number(limit, digits)
        rates = f"above {shown}" if lr > AT_THE_LIMIT * limit else f"from {shown} up"
        claim = f"the steps overshoot: rates {rates} are unstable at the start"
        if exam.exact_limit or exam.objective.quadratic:
            claim = f"every step overshoots: rates {rates} are unstable here"
        return f"At rate {number(lr, digits)} {claim}."
    if cause not in _BLOW_UPS or not (fix and fix.plan.lr < lr):
        return ""
    if limit and exam.is_noisy and exam.objective.convex:
        allowed = f"the full batch would allow {number(limit, 3)}"
        return f"{opening} the steps overshoot: {allowed}, but small batches allow less."
    return f"{opening} the steps overshoot."


def _attainable(exam: Examination) -> str:
    """A search ends a hair above a true zero."""
    is_zero = 0 < abs(exam.best) < 1e-12 * (exam.top - exam.best) and exam.loss > 1e3 * exam.best
    return "about 0" if is_zero else exam.say(exam.best)


def _argument(name: str, value: Any) -> str:
    if name == "start":
        shown = ", ".join(f"{each:.3g}" for each in value[:4])
        return f"start=[{shown}]" if len(value) <= 4 else "a new start"
    shown = number(value).replace(",", "") if isinstance(value, float) else repr(value)
    return f"{name}={shown}"


class _Blanks:
    """What a cause's sentence may quote. Only what it does quote is measured."""

    def __init__(self, exam: Examination) -> None:
        record, checks = exam.record, exam.record.validation
        last = float(record.losses[-1]) if record.steps else math.inf
        self.exam = exam
        self.blanks: dict[str, Callable[[], float | str]] = {
            "steps": lambda: counted(record.steps, "step"),
            "step": lambda: f"{record.steps:,}",
            "planned": lambda: f"{record.settings.steps:,}",
            "best_step": lambda: f"{checks.best_step:,}",
            "lr": lambda: number(record.settings.lr, 3),
            "nearby": lambda: "" if exam.objective.convex else " nearby",
            "a_little": lambda: (
                "a little " * (exam.loss - exam.best < 0.1 * exam.noise_in(exam.best))
            ),
            "went": lambda: self._went(exam.loss),
            "went_only": lambda: self._went(exam.loss).replace("fell", "fell only"),
            "went_last": lambda: self._went(last),
            "start": lambda: exam.start_loss,
            "loss": lambda: exam.loss,
            "level": lambda: exam.level,
            "best": lambda: _attainable(exam),
            "cooled": lambda: exam.cooled.loss,
            "peak": lambda: max(record.losses.max(), exam.loss),
            "last": lambda: last,
            "best_check": lambda: checks.best_loss,
            "last_check": lambda: checks.losses[-1],
        }

    def __getitem__(self, name: str) -> str:
        value = self.blanks[name]()
        return value if isinstance(value, str) else self.exam.say(value)

    def _went(self, end: float) -> str:
        if not math.isfinite(end * self.exam.unit):
            return f"rose from {self.exam.say(self.exam.start_loss)} to beyond 1e308"
        start, finish = self.exam.say(self.exam.start_loss), self.exam.say(end)
        if start == finish:
            return f"stayed at {start}"
        return f"{'fell' if end < self.exam.start_loss else 'rose'} from {start} to {finish}"
