"""Ctrl-C waits for a moment at which the run is whole, so that it can be resumed exactly."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class _Wish(threading.local):
    pending = False
    at_once = False


_wish = _Wish()


@contextmanager
def deferred() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, or calls `check` or `abandonable`."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # it never arrives here, or the program has its own plans for it
        return
    signal.signal(signal.SIGINT, _on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        check()


def check() -> None:
    """Raise an interrupt that is being held back."""
    if _wish.pending:
        _wish.pending = False
        raise KeyboardInterrupt


def abandonable(work: Callable[..., T], *arguments: Any) -> T:
    """Do work that has no effect on the run until it is done, and so may be interrupted."""
    before, _wish.at_once = _wish.at_once, True
    try:
        check()
        return work(*arguments)
    finally:
        _wish.at_once = before


def _on_interrupt(*_: Any) -> None:
    _wish.pending = True
    if _wish.at_once:
        check()
