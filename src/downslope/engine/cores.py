"""Independent pieces of work, spread over the cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from downslope.engine import progress

T = TypeVar("T")
R = TypeVar("R")

_is_sharing: ContextVar[bool] = ContextVar("is_sharing", default=False)


def available() -> int:
    """The cores that this work may use. OMP_NUM_THREADS caps them, as joblib and Dask expect."""
    if _is_sharing.get():
        return 1
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(cap))) if cap.isdecimal() else cores


def spread(work: Callable[[T], R], items: Sequence[T], concurrent: bool = True) -> list[R]:
    """`[work(item) for item in items]` on all cores. An error or Ctrl-C stops every thread.

    The threads live for this call only, so a fork never finds one. The caller is one of them.
    """
    count = min(available(), len(items)) if concurrent and len(items) > 1 else 1
    if count == 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    queue, errors = iter(range(len(items))), list[BaseException]()

    def stop_after_an_error(_: object = None) -> None:
        if errors:
            raise _Abandoned

    def serve() -> None:
        _is_sharing.set(True)
        try:
            with progress.watching(stop_after_an_error):
                for index in queue:
                    stop_after_an_error()
                    results[index] = work(items[index])
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=copy_context().run, args=[serve]) for _ in range(count - 1)]
    try:
        for thread in threads:
            thread.start()
        copy_context().run(serve)
        for thread in threads:
            thread.join()
    except KeyboardInterrupt as interrupt:  # it came while waiting for the others
        errors.append(interrupt)
    if errors:
        raise errors[0]
    return results


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be None. Each is made while the one before is in use."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


class _Abandoned(Exception):
    """Another thread has failed."""
