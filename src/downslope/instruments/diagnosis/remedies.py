"""The changes that a fix can be. Each is tried on the run's own objective, from its own start."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from downslope.engine.named import Named
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS, Adam, Optimizer
from downslope.engine.schedules import Constant, Cosine
from downslope.engine.settings import Settings
from downslope.instruments.diagnosis import overfitting
from downslope.instruments.diagnosis.examination import FIX_WORK, Examination
from downslope.instruments.ladder import rate_at
from downslope.instruments.trials import pass_work

LONGER = 4  # times the steps, for a run that is only unfinished
NARROW = 100  # a condition number


class Fix(NamedTuple):
    arguments: dict[str, Any]  # of `descend`
    loss: float  # where its trial ended
    plan: Settings  # of the trial
    is_shortened: bool = False  # whether the trial had fewer steps than the run that it stands for
    added_steps: int = 0  # if the trial only went on from the run's end: by how many
    validation_loss: float = math.inf  # the trial's best, for a run that stops early


def plain(choice: Any) -> Any:
    """An optimiser's or a schedule's name, if that says it all."""
    return choice.name if isinstance(choice, Named) and choice == type(choice)() else choice


def other_rate(exam: Examination) -> Fix | None:
    fix = _with_best_rate(exam)
    return None if fix and fix.arguments["lr"] == exam.settings.lr else fix


def decaying_rate(exam: Examination) -> Fix | None:
    is_constant = exam.settings.schedule == Constant()
    return _with_best_rate(exam, schedule=Cosine()) if is_constant else None


def steady_rate(exam: Examination) -> Fix | None:
    return _with_best_rate(exam, schedule=Constant()) if exam.fades_early else None


def unclipped(exam: Examination) -> Fix | None:
    return _with_best_rate(exam, clip=None) if exam.is_overclipped else None


def usual_optimizer(exam: Examination) -> Fix | None:
    """The same update rule with its default settings."""
    usual = type(exam.optimizer)()
    return None if usual == exam.optimizer else _with_best_rate(exam, optimizer=usual)


def adam(exam: Examination) -> Fix | None:
    return None if exam.optimizer.adaptive else _with_best_rate(exam, optimizer=Adam())


def no_decay(exam: Examination) -> Fix:
    rule = undecayed(exam.optimizer)
    return _tried(exam, {"optimizer": plain(rule)}, exam.planned(optimizer=rule))


def lbfgs(exam: Examination) -> Fix | None:
    if not exam.has_rate or exam.bottom is None:
        return None
    settings = exam.settings
    steps = min(settings.steps, max(int(FIX_WORK[0] / pass_work(exam.objective)), 4))
    trial = exam.bench.run(plan := Settings(LBFGS(), 1.0, steps), exam.record.start)
    unfit = {
        "batch_size": settings.batch_size,
        "schedule": settings.schedule != Constant(),
        "clip": settings.clip,
    }
    dropped = dict.fromkeys(["lr", *(name for name, is_set in unfit.items() if is_set)])
    return Fix({"optimizer": "lbfgs"} | dropped, exam.bench.true_loss(trial), plan)


def lbfgs_in_a_valley(exam: Examination) -> Fix | None:
    is_far = exam.has_a_minimum and exam.loss - exam.best > exam.matters(exam.best)
    return lbfgs(exam) if is_far and not exam.is_noisy and exam.shape.condition > NARROW else None


def nudge(exam: Examination) -> Fix | None:
    """Start from just beside where the run came to rest."""
    return _started_at(exam, exam.way_out.params if exam.way_out else exam.params)


def head_start(exam: Examination) -> Fix | None:
    """Start half way to the minimum."""
    bottom = exam.bottom
    if not (bottom and bottom.is_settled):
        return None
    return _started_at(exam, (exam.params + bottom.params) / 2)


def fresh_start(exam: Examination) -> Fix | None:
    """Small random weights. Biases are zero; a 1 at the start is a normalising layer's gain."""
    if (units := exam.objective.filters()) is None or exam.bottom:
        return head_start(exam)
    inputs = np.bincount(units + 1)[units + 1]
    weights = np.random.default_rng(0).standard_normal(units.size) / np.sqrt(inputs)
    return _started_at(exam, np.where(units < 0, exam.objective.start == 1, weights))


def stop_early(exam: Examination) -> Fix:
    """The run's own validation curve is the trial."""
    arguments: dict[str, Any] = {"early_stopping": True, "keep_best": True}
    patience = overfitting.patience_for(exam.record)
    if patience != overfitting.USUAL_PATIENCE or exam.kept.settings.patience:
        arguments["patience"] = patience
    return Fix(arguments, exam.record.validation.best_loss, exam.settings)


def longer(exam: Examination) -> Fix | None:
    record, settings = exam.record, exam.settings
    if exam.fades_early or (record.held_out and record.validation.best_step < record.steps):
        return None
    plan = replace(settings, steps=LONGER * settings.steps)
    epoch = exam.objective.steps_per_epoch(settings.batch_size)
    arguments = {"steps": plan.steps, "epochs": None}
    if epoch > 1 and not settings.steps % epoch:
        arguments = {"epochs": plan.steps // epoch, "steps": None}
    if exam.check_steps(0) >= record.steps or not exam.has_rate:
        if not exam.has_rate and record.steps > exam.check_steps(1 / 4):
            return None  # L-BFGS cannot be continued, and to repeat it would be dear
        return _tried(exam, arguments, plan)
    trial = exam.onward if settings.schedule == Constant() else exam.cooled
    gain = min(exam.loss, exam.level) - max(trial.loss, trial.level)
    if not gain > 0.005 * (exam.loss - exam.best):
        return None
    added = trial.record.steps - record.steps
    return Fix(arguments, exam.bench.true_loss(trial), plan, added_steps=added)


def undecayed(optimizer: Optimizer) -> Adam:
    return Adam(**{name: optimizer.settings[name] for name in Adam().settings})


def _with_best_rate(exam: Examination, **changes: Any) -> Fix | None:
    """These changes, and the rate that then does best."""
    if not exam.has_rate:
        return None
    ladder = exam.climb(**changes)
    is_shortened = ladder.settings.steps < exam.full_steps
    rung = ladder.cautious() if is_shortened else ladder.best
    arguments = {name: plain(value) for name, value in changes.items()} | {"lr": rate_at(rung)}
    plan = replace(ladder.settings, lr=rate_at(rung))
    return Fix(arguments, exam.bench.true_loss(ladder.scores[rung]), plan, is_shortened)


def _started_at(exam: Examination, start: Array) -> Fix:
    start = exam.objective.checked(start)
    return _tried(exam, {"start": start.tolist()}, exam.planned())


def _tried(exam: Examination, arguments: dict[str, Any], plan: Settings) -> Fix:
    trial = exam.bench.run(plan, arguments.get("start", exam.record.start))
    return Fix(arguments, exam.bench.true_loss(trial), plan, plan.steps < exam.full_steps)
