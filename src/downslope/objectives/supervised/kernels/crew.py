"""Several cores on one step, meeting more often than a lock could manage.

The leader announces a phase of numbered tasks, and everyone claims them, each beginning with their
own share, whose weights are still in their cache. The leader waits only for tasks that were begun:
if the others get no processor time, it does them all. No result depends on who ran a task.
"""

import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from downslope.engine.native.kernels import kernel
from downslope.engine.native.memory import Struct, aligned
from downslope.engine.native.words import Longs, atomic_add, atomic_max, atomic_read, call, compiled

_APART = 16  # counters lie on cache lines of their own
_PHASE, _DONE, _CLAIMS = 0, _APART, 2 * _APART
_KINDS, _TASKS = 4, 2**20  # a phase is one number: (serial * _KINDS + kind) * _TASKS + tasks
_DISMISSED = 2**62
_PATIENCE = 50_000  # looks, before offering the core to whoever we are waiting for


class Crew(Struct):
    work: int  # a kernel: (context, kind, task, worker)
    context: int
    workers: int
    counters: Longs
    yield_core: int


@cache
def _yield_core() -> int | None:
    """The address of the system's function that gives a core up."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value


def new_crew(work: object, context: int, most_tasks: int) -> Crew:
    return Crew(
        work=work,
        context=context,
        workers=1,
        counters=aligned(_CLAIMS + most_tasks * _APART, np.int64),
        yield_core=_yield_core(),
    )


@contextmanager
def assembled(crew: Crew, workers: int) -> Iterator[list[float]]:
    """Within this block, other threads help with the phases that `run_phase` announces.

    Afterwards, the list holds the share of the time for which each of them had a core.
    """
    counters, helper = crew.held["counters"], kernel(serve, np.dtype(np.float64))
    began, shares = time.perf_counter(), list[float]()

    def help_out(worker: int) -> None:
        helper(crew.address, worker)
        shares.append(time.thread_time() / (time.perf_counter() - began))

    threads = [threading.Thread(target=help_out, args=[i]) for i in range(1, workers)]
    counters[:] = 0
    crew.set(workers=workers)
    try:
        for thread in threads:
            thread.start()
        yield shares
    finally:
        counters[_PHASE] = _DISMISSED
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
        crew.set(workers=1)


@compiled
def run_phase(crew: Crew, kind: int, tasks: int) -> None:
    if crew.workers == 1:
        for task in range(tasks):
            call(crew.work, crew.context, kind, task, 0)
        return
    counters = crew.counters
    goal = atomic_read(counters + _DONE) + tasks
    serial = atomic_read(counters + _PHASE) // (_KINDS * _TASKS) + 1
    phase = (serial * _KINDS + kind) * _TASKS + tasks
    atomic_max(counters + _PHASE, phase)
    _claim_and_work(crew, phase, 0)
    _await(crew, counters + _DONE, goal)


def serve(crew: Crew, worker: int) -> float:
    phase = _await(crew, crew.counters + _PHASE, 1)
    while phase < _DISMISSED:
        _claim_and_work(crew, phase, worker)
        phase = _await(crew, crew.counters + _PHASE, phase + 1)
    return 0.0


@compiled
def _claim_and_work(crew: Crew, phase: int, worker: int) -> None:
    tasks, kind, done = phase % _TASKS, phase // _TASKS % _KINDS, 0
    first, end = worker * tasks // crew.workers, (worker + 1) * tasks // crew.workers
    for turn in range(tasks):
        task = first + turn if first + turn < end else (first - 1 - (first + turn - end)) % tasks
        claim = crew.counters + (_CLAIMS + task * _APART)
        if atomic_read(claim) < phase and atomic_max(claim, phase) < phase:
            call(crew.work, crew.context, kind, task, worker)
            done += 1
    if done:
        atomic_add(crew.counters + _DONE, done)


@compiled
def _await(crew: Crew, counter: Longs, least: int) -> int:
    looks, value = 0, atomic_read(counter)
    while value < least:
        looks += 1
        if looks > _PATIENCE:
            call(crew.yield_core)
        value = atomic_read(counter)
    return value
