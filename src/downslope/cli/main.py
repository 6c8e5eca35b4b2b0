"""The entry point, and the one place where an outcome becomes an exit status."""

import gc
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from downslope.cli import stopping
from downslope.cli.stopping import INTERRUPTED
from downslope.errors import DivergedError, DownslopeError

DONE, DIVERGED, BAD_INPUT = 0, 1, 2
BUG = 70  # Python's own status for a traceback is 1, which here means "diverged"
_SETTING = re.compile(r"^[a-z][a-z0-9_]*(?= must be )")  # as Python spells an option


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit."""
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    words = sys.argv[1:]
    is_lab = words[:1] == ["lab"]  # for which Ctrl-C is the ordinary end
    heard = threading.Event() if is_lab else stopping.listen()
    try:
        status = run(words)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:  # a second one, or one that came as the command ended
        status = INTERRUPTED
    except Exception:
        status = INTERRUPTED if heard.wait(0.05) else BUG  # an import may disguise an interrupt
        if status == BUG:
            sys.excepthook(*sys.exc_info())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if status == INTERRUPTED:
        stopping.say_farewell()
        stopping.leave()
    gc.freeze()  # spares Python a last search through every object
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Carry out a command line. Gives its exit status."""
    stopping.on_interrupt(lambda: "Interrupted.")
    try:
        from downslope.cli.parser import parse

        arguments = parse(words)
        if isinstance(arguments, int):  # help, the version or a usage error, already printed
            return arguments
        return import_module(f"downslope.cli.{arguments.command}").run(arguments)
    except KeyboardInterrupt:
        stopping.say_farewell()
        return INTERRUPTED
    except MemoryError:
        return _complain("Out of memory. Use fewer rows or a smaller model.", BAD_INPUT)
    except DownslopeError as error:
        message = _SETTING.sub(lambda name: f"--{name[0].replace('_', '-')}", str(error))
        return _complain(message, DIVERGED if isinstance(error, DivergedError) else BAD_INPUT)


def _complain(message: str, status: int) -> int:
    from downslope.views.terminal.console import Terminal

    Terminal().complain(f"Error: {message}")
    return status
