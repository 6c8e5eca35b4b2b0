"""Changes to a run's settings. One is offered only after a trial has shown it to end lower."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from downslope.engine.named import Named
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS, Adam
from downslope.engine.schedules import Constant, Cosine
from downslope.engine.settings import Settings
from downslope.instruments import overfitting
from downslope.instruments.examination import FREE_WORK, Examination
from downslope.instruments.ladder import Ladder, rate_at
from downslope.instruments.trials import pass_work, shortened

LONGER = 4  # times the steps, for a run that is only unfinished


class Fix(NamedTuple):
    arguments: dict[str, Any]  # of `descend`
    loss: float  # where its trial ended
    steps: int | None = None  # of the trial, if that was shorter than the run that it stands for


Remedy = Callable[[Examination], Fix | None]


def find_fix(exam: Examination, cause: str) -> Fix | None:
    if cause == "overfitting":
        return _stop_early(exam)
    if cause == "unfinished":
        return _train_longer(exam)
    return _best_of(exam, _REMEDIES.get(cause, ()))


def spelled_out(settings: Settings) -> dict[str, Any]:
    """The arguments that repeat a run whose settings were chosen for it."""
    if isinstance(settings.optimizer, LBFGS):
        return {"optimizer": plain(settings.optimizer)}
    batches = {"batch_size": settings.batch_size} if settings.batch_size else {}
    named = {"optimizer": plain(settings.optimizer), "schedule": plain(settings.schedule)}
    return named | batches | {"lr": settings.lr, "steps": settings.steps, "epochs": None}


def plain(choice: Named) -> Any:
    """The name, if that says it all."""
    return choice.name if choice == type(choice)() else choice


def _best_of(exam: Examination, remedies: Iterable[Remedy]) -> Fix | None:
    """The first remedy that does nearly all that can be done; failing that, the one that does most."""
    best = None
    for remedy in remedies:
        if best and best.loss - exam.best <= 0.1 * (min(exam.loss, exam.top) - exam.best):
            break
        fix = remedy(exam)
        if fix and fix.loss < (mark := _mark_to_beat(exam, fix)):
            is_clearly_better = best is None or mark - fix.loss > 1.05 * (mark - best.loss)
            best = fix if is_clearly_better else best
    return best


def _mark_to_beat(exam: Examination, fix: Fix) -> float:
    """The run's own end, or its start if that was lower; at the same length as the trial."""
    own = exam.loss
    if fix.steps and fix.loss >= own:
        own = exam.bench.run(shortened(exam.settings, fix.steps), exam.record.start).loss
    mark = min(own, exam.start_loss)
    return mark - 100 * float(np.finfo(exam.params.dtype).eps) * abs(mark)


def _tried(exam: Examination, arguments: dict[str, Any], plan: Settings, start: Array) -> Fix:
    return Fix(arguments, exam.bench.run(plan, start).loss, _shortfall(exam))


def _shortfall(exam: Examination) -> int | None:
    return exam.plan.steps if exam.plan.steps < exam.settings.steps else None


def _from_ladder(exam: Examination, ladder: Ladder, **others: Any) -> Fix:
    """The best rate; but a short trial cannot vouch for one that is next to a rate that breaks."""
    rung = ladder.best
    above = ladder.scores.get(rung + 1)
    if _shortfall(exam) and above and ladder.breaks(above.level):
        rung -= 1
        ladder.visit(rung)
    return Fix(others | {"lr": rate_at(rung)}, ladder.scores[rung].loss, _shortfall(exam))


def _other_rate(exam: Examination) -> Fix | None:
    if not exam.has_rate:
        return None
    fix = _from_ladder(exam, exam.ladder)
    return None if fix.arguments["lr"] == exam.settings.lr else fix


def _decaying_rate(exam: Examination) -> Fix | None:
    if exam.settings.schedule != Constant():
        return None
    plan = shortened(replace(exam.settings, schedule=Cosine()), exam.plan.steps)
    ladder = exam.climb(replace(plan, ceiling=exam.plan.ceiling))
    return _from_ladder(exam, ladder, schedule="cosine")


def _adam(exam: Examination) -> Fix | None:
    if exam.optimizer.adaptive or not exam.has_rate:
        return None
    return _from_ladder(exam, exam.climb(replace(exam.plan, optimizer=Adam())), optimizer="adam")


def _lbfgs(exam: Examination) -> Fix | None:
    if not exam.has_rate or exam.bottom is None:
        return None
    settings = exam.settings
    steps = min(settings.steps, max(int(100 * FREE_WORK / pass_work(exam.objective)), 4))
    trial = exam.bench.run(Settings(LBFGS(), 1.0, steps), exam.record.start)
    unfit = {
        "batch_size": settings.batch_size,
        "schedule": settings.schedule != Constant(),
        "clip": settings.clip,
    }
    dropped = dict.fromkeys(["lr", *(name for name, is_set in unfit.items() if is_set)])
    return Fix({"optimizer": "lbfgs"} | dropped, trial.loss)


def _other_start(exam: Examination) -> Fix | None:
    tried = (_tried(exam, {"start": start.tolist()}, exam.plan, start) for start in _starts(exam))
    return min(tried, key=lambda fix: fix.loss, default=None)


def _starts(exam: Examination) -> Iterator[Array]:
    if exam.bottom and exam.bottom.loss < exam.loss:
        nudged = exam.way_out.params if exam.way_out else exam.params
        yield exam.objective.checked(nudged)
        if exam.bottom.is_settled:
            yield exam.objective.checked((nudged + exam.bottom.params) / 2)
    elif (units := exam.objective.filters()) is not None:
        inputs = np.bincount(units + 1)[units + 1]
        weights = np.random.default_rng(0).standard_normal(units.size) / np.sqrt(inputs)
        yield exam.objective.checked(np.where(units < 0, _kept_biases(exam), weights))


def _kept_biases(exam: Examination) -> Array:
    """Zero, except for a 1 at the start: that is a normalising layer's gain."""
    return (exam.objective.start == 1).astype(np.float64)


def _stop_early(exam: Examination) -> Fix:
    """The run's own validation curve is the trial."""
    arguments: dict[str, Any] = {"early_stopping": True, "keep_best": True}
    patience = overfitting.patience_for(exam.record)
    if patience != overfitting.USUAL_PATIENCE or exam.settings.patience:
        arguments["patience"] = patience
    return Fix(arguments, exam.record.validation.best_loss)


def _train_longer(exam: Examination) -> Fix | None:
    record, settings = exam.record, exam.settings
    if record.held_out and record.validation.best_step < record.steps:
        return None
    longer = replace(settings, steps=LONGER * settings.steps)
    arguments = {"steps": longer.steps, "epochs": None}
    if exam.check_steps(0) >= record.steps or not exam.has_rate:
        fix = Fix(arguments, exam.bench.run(longer, record.start).loss)
    else:
        trial = exam.onward if settings.schedule == Constant() else exam.cooled
        fix = Fix(arguments, max(trial.loss, trial.level), trial.record.steps)
    return fix if fix.loss < exam.loss else None


_REMEDIES: dict[str, tuple[Remedy, ...]] = {
    **dict.fromkeys(["blew_up", "grew", "unstable", "small_rate", "overshot"], (_other_rate,)),
    "bouncing": (_other_rate, _decaying_rate),
    "saddle": (_other_start, _adam, _lbfgs),
    "plateau": (_adam, _other_rate, _other_start),
    "valley": (_lbfgs, _adam),
    **dict.fromkeys(["lifeless", "no_gain"], (_other_rate, _other_start, _adam)),
}
