"""Choosing what the user left out of a run, for any objective."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from downslope.engine import progress
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS, Adam
from downslope.engine.record import Record
from downslope.engine.schedules import Constant, Linear
from downslope.engine.settings import Settings
from downslope.training.automatic import length
from downslope.training.automatic.rescue import with_rollbacks
from downslope.training.request import Request
from downslope.training.run import Run
from downslope.training.saving.checkpoints import train

FEW_PARAMETERS = 200  # up to here, L-BFGS is worth a try on a loss that is not known to be convex
CHEAP_PASS, BEARABLE_PASS = 2e6, 1e9  # multiply-adds: for a try, and where Adam is likely to crawl
DECAY = Linear(warmup=0.02)


class Choice(NamedTuple):
    """A setting that was left out, and the reason for its value."""

    value: Any
    why: str

    def __str__(self) -> str:
        value = getattr(self.value, "name", "full" if self.value is None else self.value)
        return f"{value:.3g}, {self.why}" if isinstance(value, float) else f"{value}, {self.why}"


Choices = dict[str, Choice]


def descend_automatically(
    objective: Objective, request: Request, advice: Mapping[str, Choice] | None = None
) -> Run:
    """Carry out a request, choosing whatever it leaves open. `run.chosen` says what and why.

    `advice` holds choices from a caller that knows more about the objective. Unlike a rate in the
    request, an advised rate is lowered if the run blows up.

    >>> import downslope as ds
    >>> run = descend_automatically(ds.Supervised([[1e6], [3e6]], [5.0, 9.0]), Request())
    >>> run.optimizer.name, round(float(run.params[1]), 6)
    ('lbfgs', 3.0)
    """
    job = _Job(*request.parts(objective), request)
    if advice:
        return job.walk(dict(advice))
    if takes_lbfgs(job.objective, request):
        run = job.search()
        if request.optimizer is None and _has_stalled(run):
            rival = job.walk({"optimizer": Choice(Adam(), "as L-BFGS stalled on a slope")})
            return min(run, rival, key=_outcome)
        return run
    start = None
    if request.optimizer is None and request.start is None:
        start = job.objective.balanced_start()
    if start is None:
        return job.race(_is_small(job.objective))
    job = replace(job, request=replace(request, start=start))
    run = job.race(length.epoch_work(job.objective) <= BEARABLE_PASS)
    scaled = Choice("rescaled", "as the columns or the target are far from unit scale")
    return replace(run, chosen={**run.chosen, "start": str(scaled)})


def takes_lbfgs(objective: Objective, request: Request) -> bool:
    """Whether L-BFGS was asked for, or is free to be chosen for something that is no network."""
    if request.optimizer is not None:
        return isinstance(request.optimizer, LBFGS)
    is_plain = objective.convex or not objective.n_rows
    return _allows_lbfgs(objective, request) and (is_plain or not _is_network(objective))


def usual_batch(rows: int) -> int | None:
    """A power of two near half the root of the rows. None stands for all of them."""
    return None if rows <= 32 else min(max(2 ** (rows.bit_length() // 2 - 1), 32), 256)


def _allows_lbfgs(objective: Objective, request: Request) -> bool:
    is_open = request.optimizer is None and request.clip is None
    is_steady = request.rows_per_step is None and request.schedule in (None, Constant())
    has_state = objective.noisy or objective.start_buffers.size or _has_own_batches(objective)
    return is_open and is_steady and not has_state


def _is_network(objective: Objective) -> bool:
    return objective.start.size > FEW_PARAMETERS or objective.filters() is not None


def _is_small(objective: Objective) -> bool:
    return objective.start.size <= FEW_PARAMETERS and length.epoch_work(objective) <= CHEAP_PASS


def _has_stalled(run: Run) -> bool:
    """Whether L-BFGS gave up where it is still steep, as it does on a curved crease."""
    if run.objective.convex or run.stop != "settled" or not math.isfinite(run.loss):
        return False
    return bool(run.gradient_norms[-1] > 1e-3 * run.gradient_norms[0])


def _has_own_batches(objective: Objective) -> bool:
    return objective.steps_per_epoch(None) > 1


def _length_taken(record: Record) -> Choice:
    reasons = {
        "settled": "until the loss stopped falling",
        "patience": "until the validation loss stopped falling",
        "blew_up": "until the numbers stopped being finite",
    }
    return Choice(record.steps, reasons.get(record.stop, "the most that are taken unasked"))


def _outcome(run: Run) -> float:
    """The loss that a run is judged by: on held-out rows, if it has some."""
    judge = run.record.held_out or run.objective
    loss = judge.value(run.params)
    return loss if loss == loss else float("inf")


@dataclass(frozen=True)
class _Job:
    """A request, with the objectives to train and to validate on."""

    objective: Objective
    held_out: Objective | None
    request: Request

    def race(self, is_worth_it: bool) -> Run:
        """A first-order run; or L-BFGS, if that is worth a try, is allowed and ends lower."""
        run = self.walk({})
        if not (is_worth_it and _allows_lbfgs(self.objective, self.request)):
            return run
        # Its passes are many and short: on a cluster, each would wait for a round trip.
        here = replace(self, objective=getattr(self.objective, "home", self.objective))
        with progress.stage("trying L-BFGS"):
            return min(run, here.search("which ended lower than Adam"), key=_outcome)

    def search(self, why: str = "as the whole loss can be computed at each step") -> Run:
        """L-BFGS, until the loss can fall no further."""
        objective, request = self.objective, self.request
        most = length.most_iterations(objective)
        settings = request.settings(objective, optimizer=LBFGS(), lr=1.0, steps=most)
        record = self._train(settings)
        choices = {"optimizer": Choice(settings.optimizer, why)}
        notes: tuple[str, ...] = ()
        if not self._has_length:
            choices["steps"] = _length_taken(record)
        elif (
            request.optimizer is None and record.stop == "settled" and record.steps < settings.steps
        ):
            notes = (f"The loss could fall no further after step {record.steps}, and stood still.",)
            record = length.stood_still(record)
        return Run(record, self._shown(choices), notes)

    def walk(self, choices: Choices) -> Run:
        """A first-order optimiser, with the choices that are still open added to these."""
        objective, request = self.objective, self.request
        choices.setdefault("optimizer", Choice(Adam(), "which copes with noise and uneven slopes"))
        choices.setdefault("batch_size", self._batch_size())
        choices.setdefault("schedule", self._schedule(self._settings(choices)))
        is_open_ended = not self._has_length and "steps" not in choices
        is_open_ended &= self._settings(choices).schedule == Constant()
        steps = length.planned_steps(objective, self._settings(choices).batch_size, is_open_ended)
        choices.setdefault("steps", Choice(steps, "for the size of the model and the data"))
        if request.lr is None and "lr" not in choices:
            choices["lr"] = self._rate(self._settings(choices), is_open_ended)

        def go(settings: Settings, resume: Record | None = None) -> Record:
            if is_open_ended:
                return length.until_flat(self._train, settings, resume)
            return self._train(settings, resume)

        record, notes = go(self._settings(choices)), list[str]()
        if request.lr is None:
            record, notes = with_rollbacks(record, go, self._settings(choices))
        if notes:
            choices["lr"] = Choice(record.settings.lr, "after rolling back")
        if is_open_ended:
            choices["steps"] = _length_taken(record)
        return Run(record, self._shown(choices), tuple(notes))

    @property
    def _has_length(self) -> bool:
        return self.request.steps is not None or self.request.epochs is not None

    def _train(self, settings: Settings, resume: Record | None = None, **more: Any) -> Record:
        start = self.request.start if resume is None else None
        return train(
            self.objective, settings, start=start, resume=resume, held_out=self.held_out, **more
        )

    def _settings(self, choices: Choices) -> Settings:
        """The settings so far, with stand-ins for a rate and a length that are yet to be chosen."""
        values = {name: choice.value for name, choice in choices.items()}
        return self.request.settings(self.objective, **{"lr": 1.0, "steps": 1} | values)

    def _batch_size(self) -> Choice:
        if _has_own_batches(self.objective):
            return Choice(None, "that is, the data's own batches")
        if self.request.optimizer is not None:
            return Choice(None, "as an optimiser or a rate was given")
        return Choice(usual_batch(self.objective.n_rows), "for the number of rows")

    def _schedule(self, settings: Settings) -> Choice:
        objective = self.objective
        is_noisy = objective.noisy or objective.steps_per_epoch(settings.batch_size) > 1
        if is_noisy or settings.optimizer.adaptive or not objective.smooth:
            return Choice(
                DECAY, "down to zero after a short warm-up, so that the last steps settle"
            )
        return Choice(Constant(), "as the steps shrink with the slope")

    def _rate(self, settings: Settings, is_open_ended: bool) -> Choice:
        from downslope.instruments.rates import find_lr

        with progress.stage("trying rates"):
            found = find_lr(
                self.objective,
                settings.optimizer,
                settings.batch_size,
                steps=None if is_open_ended else settings.steps,
                schedule=settings.schedule,
                seed=settings.seed,
                start=self.request.start,
                clip=settings.clip,
            )
        return Choice(found.lr, "the best in short trials")

    def _shown(self, choices: Choices) -> dict[str, str]:
        """The choices that took effect, in words."""
        request = replace(self.request, steps=self.request.steps or self.request.epochs)
        has_rows = self.objective.n_rows > 0
        return {
            name: str(choice)
            for name, choice in choices.items()
            if getattr(request, name) is None and (has_rows or name != "batch_size")
        }
