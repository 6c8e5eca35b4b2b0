"""Changes to a run's settings. One is offered only after a trial has shown it to end lower."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from downslope.engine.optimizers import LBFGS
from downslope.engine.settings import Settings
from downslope.instruments.diagnosis import remedies
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.diagnosis.remedies import Fix, plain
from downslope.instruments.trials import shortened

Remedy = Callable[[Examination], Fix | None]

_SLOWER = (remedies.other_rate, remedies.usual_optimizer)
_STEADIER = (*_SLOWER, remedies.decaying_rate)
_FASTER = (remedies.unclipped, remedies.steady_rate, remedies.other_rate, remedies.usual_optimizer)
_AFRESH = (remedies.other_rate, remedies.fresh_start, remedies.adam)
_REMEDIES: dict[Cause, tuple[Remedy, ...]] = {  # the smallest change comes first
    **dict.fromkeys([Cause.BLEW_UP, Cause.UNDEFINED, Cause.GREW, Cause.UNSTABLE], _SLOWER),
    **dict.fromkeys([Cause.OVERSHOT, Cause.KILLED], _SLOWER),
    **dict.fromkeys([Cause.BOUNCING, Cause.SEESAW], _STEADIER),
    **dict.fromkeys([Cause.LIFELESS, Cause.NO_GAIN], _AFRESH),
    Cause.SMALL_RATE: _FASTER,
    Cause.SADDLE: (remedies.nudge, remedies.head_start, remedies.adam, remedies.lbfgs),
    Cause.PLATEAU: (remedies.adam, remedies.other_rate, remedies.nudge, remedies.head_start),
    Cause.VALLEY: (remedies.lbfgs, remedies.adam),
    Cause.STALLED: (remedies.nudge,),
    Cause.HELD_BACK: (remedies.no_decay,),
    Cause.UNFINISHED: (remedies.steady_rate, remedies.longer, remedies.lbfgs_in_a_valley),
}
_FOUND: WeakKeyDictionary[Examination, dict[tuple[Remedy, ...], Fix | None]] = WeakKeyDictionary()


def find_fix(exam: Examination, cause: Cause) -> Fix | None:
    """The fix for this cause, if any helps. A verdict may ask first, so it is remembered."""
    if cause is Cause.OVERFITTING:
        return remedies.stop_early(exam)
    found, candidates = _FOUND.setdefault(exam, {}), _REMEDIES.get(cause, ())
    if candidates not in found:
        found[candidates] = _best_of(exam, candidates)
    return found[candidates]


def spelled_out(settings: Settings) -> dict[str, Any]:
    """The arguments that repeat a run whose settings were chosen for it."""
    if isinstance(settings.optimizer, LBFGS):
        return {"optimizer": plain(settings.optimizer)}
    batches = {"batch_size": settings.batch_size} if settings.batch_size else {}
    named = {"optimizer": plain(settings.optimizer), "schedule": plain(settings.schedule)}
    return named | batches | {"lr": settings.lr, "steps": settings.steps, "epochs": None}


def _best_of(exam: Examination, candidates: Iterable[Remedy]) -> Fix | None:
    """The first remedy that does nearly all that can be done; else the one that does most."""
    best = None
    for remedy in candidates:
        if best and best.loss - exam.best <= 0.1 * (min(exam.loss, exam.top) - exam.best):
            break
        fix = remedy(exam)
        if fix and exam.stops_early and not fix.added_steps:
            fix = _with_validation(exam, fix)
        if fix and fix.loss < (mark := _mark_to_beat(exam, fix)):
            is_clearly_better = best is None or mark - fix.loss > 1.05 * (mark - best.loss)
            best = fix if is_clearly_better else best
    return best


def _with_validation(exam: Examination, fix: Fix) -> Fix:
    """The trial again as the user would run it: early stopping may hand back other weights."""
    asked, start = exam.kept.settings, fix.arguments.get("start", exam.record.start)
    plan = replace(fix.plan, patience=asked.patience, keep_best=asked.keep_best)
    trial = exam.bench.run(plan, start, held_out=exam.record.held_out)
    checks = trial.record.validation
    return fix._replace(loss=exam.bench.true_loss(trial), validation_loss=checks.best_loss)


def _mark_to_beat(exam: Examination, fix: Fix) -> float:
    """The run's own end, or its start if that was lower; at the same length as the trial."""
    own = exam.kept_loss
    if fix.is_shortened and fix.loss >= own:
        rival = exam.bench.run(shortened(exam.settings, fix.plan.steps), exam.record.start)
        own = exam.bench.true_loss(rival)
    mark = min(own, exam.start_loss)
    return mark - 100 * exam.rounding * abs(mark)
