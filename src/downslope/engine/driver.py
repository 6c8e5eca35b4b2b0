"""The driver: it runs the steps in short stints, validates, and owns every decision to stop."""

import time
from contextlib import nullcontext
from dataclasses import replace

from numpy.typing import ArrayLike

from downslope.engine import interrupts, progress
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS
from downslope.engine.record import Record, State, Stop, Trace, Validation
from downslope.engine.settings import Settings
from downslope.errors import InputError

STINT_SECONDS = 0.04  # between chances for Ctrl-C, progress and checkpoints
LONGEST_STINT = 2**17


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during training. `record` is the run so far, and resumes exactly."""

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.record = record


def train(
    objective: Objective,
    settings: Settings,
    *,
    start: ArrayLike | None = None,
    resume: Record | None = None,
    held_out: Objective | None = None,
    until: int | None = None,
) -> Record:
    """Run the engine. Divergence is an outcome (`record.stop`), never an error.

    It begins at `start`, or at the objective's own, or where the record `resume` stopped, which is
    left as it was; `settings.steps` then counts that record's steps too. A record from other rows
    of the same model goes on with a new epoch. `until` stops short without changing the schedule.
    """
    if resume is not None and isinstance(settings.optimizer, LBFGS):
        start, resume = resume.start, None  # SciPy keeps its memory to itself, so walk there again
    descent = _Descent(objective, settings, held_out, start, resume)
    end = settings.steps if until is None else min(until, settings.steps)
    try:
        stop = descent.search(end) if isinstance(settings.optimizer, LBFGS) else descent.walk(end)
    except KeyboardInterrupt:
        raise Interrupted(descent.record("interrupted")) from None
    if stop == "blew_up" and descent.state.step == 0 and settings.ceiling is None:
        raise InputError(
            "The loss is not a finite number at the starting point, before any step, so the rate "
            "is not to blame. Start elsewhere, or look for values that are undefined or too large."
        )
    return descent.record(stop or "finished")


class _Descent:
    """A run while it lasts."""

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        held_out: Objective | None,
        start: ArrayLike | None,
        resume: Record | None,
    ) -> None:
        self.objective, self.settings, self.held_out = objective, settings, held_out
        self.fingerprint = objective.known_fingerprint
        self.check_every = settings.validate_every or objective.steps_per_epoch(settings.batch_size)
        self.was_interrupted = resume is not None and resume.stop == "interrupted"
        if resume is None:
            params = objective.start if start is None else objective.checked(start)
            self.state = State.at(params, objective, settings)
            self.trace, self.validation = Trace.empty(objective, settings), Validation()
        else:
            self._go_on_from(resume)

    def _go_on_from(self, earlier: Record) -> None:
        objective, settings = self.objective, self.settings
        if earlier.settings.optimizer.memories != settings.optimizer.memories:
            raise InputError(
                "A run cannot change its kind of optimiser. Start a new one from its params."
            )
        if settings.steps < earlier.steps:
            raise InputError(f"This run has already taken {earlier.steps} steps. Ask for more.")
        self.state = replace(earlier.state, params=objective.checked(earlier.state.params))
        same_rows = earlier.fingerprint == self.fingerprint
        if not same_rows or earlier.settings.batch_size != settings.batch_size:
            self.state.epoch_origin = self.state.step
        self.trace = earlier.trace.continued(earlier.steps, objective, settings)
        self.validation = earlier.validation.copy()

    def walk(self, end: int) -> Stop | None:
        """First-order steps, up to step `end`."""
        state = self.state
        stepper = self.objective.stepper(self.settings, state, self.trace)
        stint = min(stepper.stint or 1, LONGEST_STINT)
        is_brief = end - state.step <= stint // 8 and not self.held_out
        with nullcontext() if is_brief else interrupts.deferred():
            stop = self._after_steps(None) if self.was_interrupted else None  # it may owe a check
            while state.step < end and not stop:
                interrupts.check()
                count = min(end, self.trace.make_room(state.step)) - state.step
                count = min(count, stint - state.step % stint if stepper.stint else stint)
                if self.held_out:
                    count = min(count, self.check_every - self._since_check())
                began = time.perf_counter()
                stop = stepper.advance(count)
                if not stepper.stint:
                    fitting = int(count * STINT_SECONDS / (time.perf_counter() - began + 1e-9))
                    stint = max(1, min(fitting, 8 * stint, LONGEST_STINT))
                stop = self._after_steps(stop)
        return stop

    def search(self, end: int) -> Stop | None:
        """L-BFGS iterations, up to step `end`."""
        from downslope.engine.lbfgs import minimise

        def take(params: ArrayLike, loss: float, gradient_norm: float) -> Stop | None:
            state, settings = self.state, self.settings
            with interrupts.deferred():
                self.trace.add(state.step, state.params, loss, settings.lr, gradient_norm)
                state.params[:], state.step = params, state.step + 1
            stop = self._after_steps(
                "settled" if gradient_norm <= settings.bounds["tolerance"] else None
            )
            return stop or ("finished" if state.step >= end else None)

        assert isinstance(self.settings.optimizer, LBFGS)
        return (
            minimise(self.objective, self.state.params, self.settings.optimizer.history, take)
            if end
            else None
        )

    def _since_check(self) -> int:
        return (self.state.step - self.state.epoch_origin) % self.check_every

    def _validate_if_owed(self, is_last: bool = False) -> None:
        state, steps = self.state, self.validation.steps
        is_due = is_last or not self._since_check()
        if self.held_out and is_due and state.step > (steps[-1] if steps else 0):
            loss = interrupts.abandonable(
                self.held_out.with_buffers(state.buffers).value, state.params
            )
            self.validation.add(loss, state)

    def _after_steps(self, stop: Stop | None) -> Stop | None:
        state, settings = self.state, self.settings
        if stop != "blew_up":
            self._validate_if_owed(is_last=bool(stop) or state.step == settings.steps)
        waited = (state.step - self.validation.best_step) / self.check_every
        if self.held_out and settings.patience and waited >= settings.patience:
            stop = stop or "patience"
        if not stop and state.step < settings.steps:
            loss = self.trace.latest_loss(state.step)
            rows = state.step * min(settings.batch_size or 2**62, self.objective.n_rows)
            progress.report("training", state.step, settings.steps, loss, self._snapshot, rows)
        return stop

    def _snapshot(self) -> Record:
        trace = self.trace.continued(self.state.step, self.objective, self.settings)
        own = {"state": self.state.copy(), "trace": trace, "validation": self.validation.copy()}
        return replace(self.record("interrupted"), **own)  # type: ignore[arg-type]

    def record(self, stop: Stop) -> Record:
        return Record(
            self.objective,
            self.settings,
            self.state,
            self.trace,
            stop,
            self.fingerprint,
            self.held_out,
            self.validation,
        )
