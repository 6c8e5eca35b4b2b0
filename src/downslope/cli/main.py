"""The entry point, and the one place where an outcome becomes an exit status."""

import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from downslope.errors import DivergedError, DownslopeError

DONE, DIVERGED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
BUG = 70  # Python's own status for a traceback is 1, which here means "diverged"


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # A scheduler's request to stop is treated as Ctrl-C, so that the run is saved.
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        status = run(sys.argv[1:])
    except Exception:
        sys.excepthook(*sys.exc_info())
        status = BUG
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # all is saved and said
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Carry out a command line. Gives its exit status."""
    try:
        from downslope.cli.parser import parse

        arguments = parse(words)
        if isinstance(arguments, int):  # help, the version or a usage error, already printed
            return arguments
        return import_module(f"downslope.cli.{arguments.command}").run(arguments)
    except KeyboardInterrupt:
        return _complain("Interrupted.", INTERRUPTED)
    except MemoryError:
        return _complain("Error: Out of memory. Use fewer rows or a smaller model.", BAD_INPUT)
    except DownslopeError as error:
        status = DIVERGED if isinstance(error, DivergedError) else BAD_INPUT
        return _complain(f"Error: {error}", status)


def _complain(message: str, status: int) -> int:
    from downslope.views.terminal import Terminal

    Terminal().complain(message)
    return status
