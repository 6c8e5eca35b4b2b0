"""Ending the process promptly after Ctrl-C, whatever it is doing.

Python raises `KeyboardInterrupt` only between its own instructions, and some libraries swallow it.
So a thread listens for the signal too, and ends the process if the main thread has not.
"""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from downslope.engine import interrupts

INTERRUPTED = 130
GRACE_SECONDS = 0.2  # several stints of training, after which the run so far is saved exactly

_farewell: list[Callable[[], str]] = []  # at most one
_saying = threading.Lock()


def on_interrupt(farewell: Callable[[], str]) -> None:
    """Set what to do if the command is interrupted from here on. It gives the words to end on."""
    _farewell[:] = [farewell]


def say_farewell() -> None:
    """Once only, and to its end, though Ctrl-C is often pressed twice."""
    with suppress(KeyboardInterrupt), interrupts.deferred(), _saying:
        if _farewell:
            from downslope.views.terminal.console import Terminal

            Terminal().complain(_farewell.pop()())


def listen() -> threading.Event:
    """From now on, Ctrl-C or a request to terminate ends the process. Gives a sign of either."""
    heard, (ear, mouth) = threading.Event(), socket.socketpair()

    def watch() -> None:
        ear.recv(1)
        heard.set()
        time.sleep(GRACE_SECONDS)
        try:
            say_farewell()
        finally:
            leave()

    def report_unless_heard(unraisable: Any) -> None:
        if not (heard.is_set() or isinstance(unraisable.exc_value, KeyboardInterrupt)):
            sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    mouth.setblocking(False)
    signal.set_wakeup_fd(mouth.detach())
    sys.unraisablehook = report_unless_heard
    threading.Thread(target=watch, daemon=True).start()
    return heard


def leave() -> NoReturn:
    """Clear temporary files away, and exit without waiting for the threads that still work."""
    atexit._run_exitfuncs()
    os._exit(INTERRUPTED)
