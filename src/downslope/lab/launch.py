"""Starting and stopping the lab."""

import errno
import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from os import PathLike
from typing import Self

import uvicorn

from downslope.engine import checks
from downslope.errors import InputError
from downslope.lab.server import application
from downslope.lab.shelf import Shelf
from downslope.training.run import Run

HOST = "127.0.0.1"
USUAL_PORT = 8642  # the same for everyone, so that bookmarks and shared addresses carry over


class Lab:
    """A lab that is being served from a thread. `url` holds the token: keep it to yourself."""

    def __init__(self, shelf: Shelf, listener: socket.socket) -> None:
        # Otherwise the last piece of each answer waits 40 ms for the first to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = listener.getsockname()[1]
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://{HOST}:{self.port}/?token={self.token}"
        app = application(shelf, self.token, self.port)
        quiet = {"log_config": None, "access_log": False, "proxy_headers": False}
        config = uvicorn.Config(app, lifespan="off", ws="none", **quiet)  # type: ignore[arg-type]
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C, and then stop."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.2)  # an endless join would not hear Ctrl-C on Windows

    def close(self) -> None:
        """Stop serving, and cancel whatever is being worked on."""
        self._server.should_exit = True
        for connection in list(self._server.server_state.connections):
            connection.loop.call_soon_threadsafe(connection.transport.abort)
        self._thread.join(5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Lab at http://{HOST}:{self.port}>"


def launch(
    source: Run | str | PathLike[str] | None = None,
    *,
    port: int | None = None,
    browser: bool = True,
    wait: bool | None = None,
) -> Lab:
    """Serve the lab on this machine only, opened on a run, a run folder or a table.

    A script waits here until Ctrl-C. In a notebook or at a prompt, or with `wait=False`, this
    returns at once, and the lab lasts until `close()` or the end of the process. Port 0 is any
    free one.

    >>> with launch("sample:line", port=0, browser=False, wait=False) as lab:  # doctest: +ELLIPSIS
    ...     pass
    The lab is at http://127.0.0.1:.../?token=...
    """
    lab = Lab(Shelf(source), _listen(port))
    waits = not _is_interactive() if wait is None else wait
    print(f"The lab is at {lab.url}" + "\nPress Ctrl-C to stop it." * waits, flush=True)
    if browser:  # on a thread, since a browser in the terminal does not return
        threading.Thread(target=webbrowser.open, args=[lab.url], daemon=True).start()
    if waits:
        lab.wait()
    return lab


def _is_interactive() -> bool:
    """A prompt has `ps1`; a notebook's kernel has one of these modules."""
    return hasattr(sys, "ps1") or bool({"ipykernel", "marimo"} & sys.modules.keys())


def _listen(port: int | None) -> socket.socket:
    if port is not None and checks.whole("port", port, least=0) > 65535:
        raise InputError(f"port must be at most 65535, not {port}.")
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = os.strerror(error.errno or errno.EINVAL)
        raise InputError(
            f"Cannot listen on port {port}: {cause}. Choose another, or leave it out."
        ) from None
