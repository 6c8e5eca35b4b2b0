"""A verdict and its fix, in plain sentences with the numbers that back them."""

import math
from dataclasses import replace
from typing import Any

from downslope.instruments.examination import Examination
from downslope.instruments.fixes import Fix
from downslope.instruments.verdicts import AT_THE_LIMIT, Judgement, at_the_bottom

_CAUSES = {
    "interrupted": "it was stopped after {steps} of {planned} steps. Resume it to go on.",
    "bottomless": "the loss fell from {start} to {last}, ever faster. It has no minimum this way, "
    "so no rate is to blame.",
    "blew_up": "the loss went from {start} to {last}, and after {steps} steps it was out of range.",
    "grew": "the loss grew from {start} to {loss} in {steps} steps.",
    "unstable": "the loss went from {start} to {loss} in {steps} steps, and will grow without end.",
    "overfitting": "the validation loss was lowest, {best_check}, at step {best_step}, and rose to "
    "{last_check} while the training loss kept falling.",
    "softmax_twice": "the loss went from {start} to {loss}, and the model itself holds it up.",
    "perfect": "the loss fell from {start} to {loss}, which leaves next to nothing to gain.",
    "minimum": "the loss went from {start} to {loss}, and next to nothing lower is attainable.",
    "jitter": "the loss went from {start} to {loss}, close to the lowest attainable, {best}.",
    "decay": "the loss went from {start} to {loss}, where weight decay holds it; without, {best} "
    "is attainable.",
    "validated": "the validation loss stopped improving at step {best_step}, at {best_check}.",
    "level": "the loss fell from {start} to {loss}, and further steps gain almost nothing.",
    "unfinished": "the loss went from {start} to {loss} in {steps} steps, and has further to go.",
    "bouncing": "the loss bounces at about {level} and does not settle. The steps are too long: "
    "shorter ones from the same place reach {cooled}.",
    "overshot": "the first steps threw the loss from {start} up to {peak}, and it came back only "
    "to {loss}. The steps are too long.",
    "small_rate": "in {steps} steps at rate {lr}, the loss went only from {start} to {loss}.",
    "saddle": "the run has come to rest at {loss}, which is not a minimum.",
    "plateau": "the run is hardly moving, at a loss of {loss}.",
    "valley": "the loss has all but stopped at {loss}, though {best} is attainable.",
    "lifeless": "the loss has stopped at {loss}, and the network has stopped learning.",
    "no_gain": "the loss has stopped at {loss}, though there is more to learn.",
}
_ADVICE = {
    "overfitting": "Add a penalty (l2) or dropout, use a smaller model, or get more rows.",
    "bottomless": "Check the signs in the objective, or add a term that bounds it below.",
}


def describe(exam: Examination, judgement: Judgement) -> str:
    """The verdict and its evidence."""
    headline = judgement.verdict.replace("_", " ").capitalize()
    text = f"{headline}: {_CAUSES[judgement.cause].format_map(_Numbers(exam))}"
    if judgement.cause in ("blew_up", "grew", "unstable", "bouncing"):
        text += _overshoot(exam, judgement)
    if judgement.cause in ("unfinished", "small_rate") and exam.bottom and exam.bottom.is_settled:
        text += f" The lowest attainable is {exam.say(exam.best)}."
    return text


def advice_for(judgement: Judgement) -> list[str]:
    return [_ADVICE[judgement.cause]] if judgement.cause in _ADVICE else []


def describe_fix(exam: Examination, judgement: Judgement, fix: Fix) -> str:
    changes = ", ".join(
        _argument(name, value) for name, value in fix.arguments.items() if value is not None
    )
    if judgement.verdict == "overfitting":
        return f"With {changes}, the validation loss is {exam.say(fix.loss)}."
    trial = f"a trial of {fix.steps:,} steps" if fix.steps else "a trial"
    outcome = "converged, at" if _converges(exam, fix) else "reached"
    return f"With {changes}, {trial} {outcome} {exam.say(fix.loss)}."


def _converges(exam: Examination, fix: Fix) -> bool:
    """Whether the new rate is all that this run lacks. Only asked where that costs nothing."""
    if fix.steps or fix.arguments.keys() != {"lr"} or not exam.is_small:
        return False
    trial = exam.bench.run(replace(exam.plan, **fix.arguments), exam.record.start)
    return at_the_bottom(Examination(trial.record)) == ("converged", "minimum")


def stable_rate(exam: Examination) -> float | None:
    """The limit that curvature sets at the start, for an optimiser that it binds."""
    if exam.optimizer.adaptive or exam.settings.clip:
        return None
    return exam.start_shape.stable_rate(exam.optimizer)


def _overshoot(exam: Examination, judgement: Judgement) -> str:
    limit, lr = stable_rate(exam), exam.settings.lr
    if limit and AT_THE_LIMIT * lr >= limit:
        where = "here" if exam.exact_limit else "at the start"
        rates = f"above {limit:.3g}" if lr > AT_THE_LIMIT * limit else f"from {limit:.3g} up"
        return f" At rate {lr:.3g} every step overshoots: rates {rates} are unstable {where}."
    if judgement.verdict != "diverged":
        return ""
    text = f" At rate {lr:.3g} the steps overshoot"
    if limit and exam.is_noisy:
        return f"{text}: the full batch would allow {limit:.3g}, but small batches allow less."
    return f"{text}."


def _argument(name: str, value: Any) -> str:
    if name == "start":
        shown = ", ".join(f"{number:.3g}" for number in value[:4])
        return f"start=[{shown}]" if len(value) <= 4 else "a new start"
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value!r}"


class _Numbers:
    """The numbers that a sentence may quote. Only those that it does are measured."""

    def __init__(self, exam: Examination) -> None:
        self.exam = exam

    def __getitem__(self, name: str) -> str:
        exam, record = self.exam, self.exam.record
        counts = {
            "steps": record.steps,
            "planned": record.settings.steps,
            "best_step": record.validation.best_step,
        }
        losses = {
            "start": lambda: exam.start_loss,
            "loss": lambda: exam.loss,
            "level": lambda: exam.level,
            "best": lambda: exam.best,
            "cooled": lambda: exam.cooled.loss,
            "peak": lambda: record.losses.max(),
            "last": lambda: record.losses[-1] if record.steps else math.inf,
            "best_check": lambda: record.validation.best_loss,
            "last_check": lambda: record.validation.losses[-1],
        }
        if name == "lr":
            return f"{record.settings.lr:.3g}"
        return f"{counts[name]:,}" if name in counts else exam.say(losses[name]())
