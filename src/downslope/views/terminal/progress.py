"""How far long work has come: one live line in a terminal, a line now and then in a log."""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from rich.text import Text

from downslope.engine import progress
from downslope.engine.progress import Progress
from downslope.views.terminal.console import Terminal, plain

QUIET_SECONDS = 0.7  # quick work shows nothing
FRAME_SECONDS = 0.1
LOG_SECONDS = 10.0
SETTLED_SECONDS = 1.0  # a part of a stage gets a bar once it has lasted so long
BAR_WIDTH = 20


@contextmanager
def showing_progress(terminal: Terminal, activity: str) -> Iterator[None]:
    """Show what the work in this block reports or, until it does, the name of the activity."""
    meter, ended = Meter(activity, terminal.err.options.ascii_only), threading.Event()
    is_live = terminal.err.is_terminal and not terminal.err.is_dumb_terminal
    show = _animate if is_live else _log
    painter = threading.Thread(target=show, args=(terminal, meter, ended), daemon=True)

    @atexit.register  # a process that is ended from another thread gives the cursor back too
    def stop() -> None:
        ended.set()
        painter.join()

    painter.start()
    try:
        with progress.watching(meter.take):
            yield
    finally:
        stop()
        atexit.unregister(stop)


class Meter:
    """The latest report, and the pace since the piece of work that it is about began."""

    def __init__(self, activity: str, is_ascii: bool) -> None:
        self._activity, self._marks = activity, "#-" if is_ascii else "━─"
        self._began, self._followed = time.monotonic(), 0
        self._first: tuple[Progress, float] | None = None
        self._latest: tuple[Progress, float] | None = None

    def take(self, report: Progress) -> None:
        """Of several working threads, one is followed until it falls silent."""
        now, thread = (report._replace(snapshot=None), time.monotonic()), threading.get_ident()
        if self._latest and thread != self._followed and now[1] - self._latest[1] < SETTLED_SECONDS:
            return
        self._followed = thread
        if self._latest is None or not _goes_on(self._latest[0], report):
            self._first = now
        self._latest = now

    def line(self) -> Text:
        """Such as: Training ━━━━━━────── 50%  loss 0.0312  12 s left"""
        elapsed = f"  {duration(time.monotonic() - self._began)}"
        if self._latest is None or self._first is None:
            return Text.assemble(self._activity, (elapsed, "dim"))
        (first, since), (report, at) = self._first, self._latest
        name = plain((report.stages or (report.task,))[-1].capitalize())
        is_fleeting = report.stages and at - since < SETTLED_SECONDS  # a bar would flicker
        if is_fleeting or not report.total:
            return Text.assemble(name, (elapsed, "dim"))
        share = min(report.done / report.total, 1)
        full = round(share * BAR_WIDTH)
        bar = (self._marks[0] * full, "cyan"), (self._marks[1] * (BAR_WIDTH - full), "dim")
        facts = [f"{share:4.0%}", *([] if report.loss is None else [f"loss {report.loss:.4g}"])]
        if report.rows > first.rows:
            facts.append(f"{(report.rows - first.rows) / (at - since + 1e-9):,.0f} rows/s")
        if first.done < report.done <= report.total:
            left = (at - since) * (report.total - report.done) / (report.done - first.done)
            facts.append(f"{duration(left)} left")
        return Text.assemble(name, " ", *bar, " ", "  ".join(facts))


def duration(seconds: float) -> str:
    """
    >>> duration(4.2), duration(200), duration(20_000)
    ('4 s', '3 min', '5.6 h')
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _goes_on(earlier: Progress, later: Progress) -> bool:
    work = attrgetter("task", "total", "stages")
    return work(earlier) == work(later) and earlier.done <= later.done


def _animate(terminal: Terminal, meter: Meter, ended: threading.Event) -> None:
    if ended.wait(QUIET_SECONDS):
        return
    from rich.live import Live

    with Live(
        console=terminal.err, auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        while not ended.wait(FRAME_SECONDS):
            line = meter.line()
            line.truncate(terminal.err.width - 1)
            live.update(line, refresh=True)


def _log(terminal: Terminal, meter: Meter, ended: threading.Event) -> None:
    while not ended.wait(LOG_SECONDS):
        terminal.note("", [meter.line()], gap=False)
