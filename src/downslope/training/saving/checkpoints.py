"""Picking up long work where it stopped.

A fit is a fixed series of engine runs: trials, the run itself, perhaps a rollback. To resume it,
the series is gone through again, with a journal that hands back the runs which it already holds
and continues the one that was cut short. So the code that decides needs no state of its own.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from downslope.engine import driver, interrupts, progress
from downslope.engine.objective import Objective, digest
from downslope.engine.record import Record
from downslope.engine.settings import Settings

FIRST_SECONDS = 3.0  # shorter work is cheaper to repeat than to save
EVERY_SECONDS = 10.0
WORTH_KEEPING_SECONDS = 0.5  # a finished run that took less is run again
SAVING_SHARE = 0.02  # of the time, at most, however slow the disk

Stored = tuple[dict[str, Any], dict[str, Any]]  # what `Record.to_stored` gives

_open: ContextVar["Journal | None"] = ContextVar("journal", default=None)


def train(objective: Objective, settings: Settings, **options: Any) -> Record:
    """`engine.driver.train`, by way of the journal if one is open."""
    journal = _open.get()
    return (journal.train if journal else driver.train)(objective, settings, **options)


class Journal:
    """The long engine runs of one job, each under a digest of all that decides its course.

    Hold `lock` to read it while the job runs.
    """

    def __init__(self, entries: Mapping[str, Stored] | None = None) -> None:
        self.entries = dict(entries or {})
        self.latest: Record | None = None  # of the last entry, once this process has made one
        self.lock = threading.RLock()

    @contextmanager
    def open(self, save: Callable[[], None]) -> Iterator[None]:
        """Take note of the runs in this block, and call `save` every few seconds."""
        self._save, self._due = save, time.monotonic() + FIRST_SECONDS
        token = _open.set(self)
        try:
            yield
        finally:
            _open.reset(token)

    def train(self, objective: Objective, settings: Settings, **options: Any) -> Record:
        key, began = _key(objective, settings, **options), time.monotonic()
        if key in self.entries:
            earlier = Record.from_stored(*self.entries[key], objective, options.get("held_out"))
            if earlier.stop != "interrupted":
                return earlier
            options |= {"resume": earlier, "start": None}
        try:
            with progress.watching(lambda now: self._save_if_due(key, now.snapshot)):
                record = driver.train(objective, settings, **options)
        except driver.Interrupted as interrupt:
            self._note(key, interrupt.record)
            raise
        if key in self.entries or time.monotonic() - began > WORTH_KEEPING_SECONDS:
            self._note(key, record)
        return record

    def _note(self, key: str, record: Record) -> None:
        with self.lock, interrupts.deferred():
            self.entries.pop(key, None)
            self.entries[key], self.latest = record.to_stored(), record

    def _save_if_due(self, key: str, snapshot: Callable[[], Record] | None) -> None:
        with self.lock:
            began = time.monotonic()
            if snapshot and began >= self._due:
                self._note(key, snapshot())
                self._save()
                self._due = began + max(EVERY_SECONDS, (time.monotonic() - began) / SAVING_SHARE)


def _key(
    objective: Objective,
    settings: Settings,
    start: Any = None,
    resume: Record | None = None,
    held_out: Objective | None = None,
    until: int | None = None,
) -> str:
    origin: list[Any] = [] if start is None else [np.asarray(start)]
    if resume is not None:
        origin = [resume.steps, resume.state.params, resume.state.memories]
    checked_on = held_out and held_out.known_fingerprint
    return digest(objective.known_fingerprint, settings.to_json(), checked_on, until, *origin)
