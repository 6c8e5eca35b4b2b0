"""Work on the workers of a Dask cluster. Dask is imported only by those who use one.

Data goes out as the argument of a task. So the scheduler knows how to make it again, and a worker
that is lost is Dask's to replace: nothing here retries.
"""

import atexit
import logging
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from downslope import __version__
from downslope.engine import cores, progress
from downslope.errors import DownslopeError, InputError

CONNECT_SECONDS, WORKER_SECONDS = 5, 60
# Ctrl-C in a terminal reaches the workers too, and it is for this process to end them.
_DEAF = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_NO_DASHBOARD = {  # neither its pages, nor the watching that feeds them and takes the cores' time
    "distributed.scheduler.http.routes": (),
    "distributed.worker.http.routes": (),
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def connected(where: str | None) -> Iterator[Any]:
    """A client of workers that are started here ("local"), or of the scheduler at this address."""
    if where is None:
        yield None
        return
    if where != "local" and not re.fullmatch(r"(\w+://)?\S+:\d{1,5}/?", where):
        raise InputError(
            "--cluster takes local, or a scheduler's address such as tcp://host:8786, "
            f"not {where!r}."
        )
    with ExitStack() as stack:
        dask = _dask()
        # What goes wrong is to reach the user as one error, and not as pages of Dask's log too.
        stack.enter_context(dask.utils.silence_logging_cmgr(logging.CRITICAL + 1))
        if where == "local":
            scratch = stack.enter_context(TemporaryDirectory(prefix="downslope-"))
            atexit.register(shutil.rmtree, scratch, True)  # Ctrl-C may cut the closing short
            where = stack.enter_context(local_cluster(cores.available(), scratch))
        try:
            client = dask.Client(where, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {where!r} ({error}). Check the address, and that "
                "`dask scheduler` runs there; or give --cluster local."
            ) from None
        yield stack.enter_context(client)


def local_cluster(workers: int, scratch: str) -> Any:
    """Single-threaded worker processes, which listen on the loopback interface alone.

    A worker runs whatever it is sent, so this machine's other users are kept out by a fresh key.
    """
    dask = _needed("dask")
    _needed("cryptography")
    with dask.config.set({"temporary-directory": scratch, **_NO_DASHBOARD}):
        return _dask().LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=scratch,
            memory_limit=0,
            preload=[_DEAF],
            silence_logs=logging.CRITICAL,
        )


class Cluster:
    """A client whose workers are ready. `places` has a worker's address for each of its threads."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, _dask().Client):
            raise InputError(
                f"client must be a dask.distributed.Client, not a {type(client).__name__}."
            )
        if client.status != "running":
            raise InputError(f"This Dask client is {client.status}. Give one that is running.")
        self.client = client
        with _explained():
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise InputError(
                    f"The Dask scheduler has had no worker for {WORKER_SECONDS} seconds. "
                    "Start some with `dask worker ADDRESS`."
                ) from None
            self._require_downslope()
            threads = sorted(client.nthreads().items())
        turns = range(max(count for _, count in threads))
        self.places = [address for turn in turns for address, count in threads if turn < count]

    def keep(self, value: Any, place: str | None = None, size: int = 0) -> Any:
        """Send a value of about so many bytes to the workers. Gives its future."""
        with _needed("dask").config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            future = self._submit(_same, [_Parcel(value, size)], place)
        with _explained():
            list(self._as_completed([future]))  # or all that is to be sent would queue up here
        return future

    def derive(
        self, change: Callable, *kept: Any, place: str | None = None, size: int | None = None
    ) -> Any:
        """The future of what `change` makes of kept values. It stays on the workers too."""
        return self._submit(_derived, [_Parcel(change), size, *kept], place)

    def run(self, work: Callable, parts: Sequence[Any]) -> list[Any]:
        """What `work` makes of each of these kept values, on the worker that has it."""
        futures = [self._submit(_called, [_Parcel(work), part]) for part in parts]
        with _explained():
            return self.client.gather(futures)

    def spread(self, task: str, works: Sequence[Callable], *kept: Any) -> list[Any]:
        """What each of these makes of the same kept values, which reach each worker once.

        They start out dealt evenly: Dask would rather leave them all where the values are.
        """
        futures = [
            self._submit(_called, [_Parcel(work), *kept], place, key=f"{task}-{uuid4().hex}")
            for work, place in zip(works, cycle(self.places))
        ]
        with _explained():
            for done, _ in enumerate(self._as_completed(futures), 1):
                progress.report(task, done, len(futures))
            return self.client.gather(futures)

    def all_agree(self, ask: Callable[..., Any], *arguments: Any) -> bool:
        """Whether every worker gives the answer that this process does."""
        with _explained():
            answers = self.client.run(ask, *arguments, on_error="return")
        return all(answer == ask(*arguments) for answer in answers.values())

    def _as_completed(self, futures: list[Any]) -> Iterator[Any]:
        """The first that fails raises its error."""
        for future in _dask().as_completed(futures, loop=self.client.loop):
            if future.status != "finished":
                future.result()
            yield future

    def _submit(
        self, work: Callable, arguments: list[Any], place: str | None = None, key: str | None = None
    ) -> Any:
        where = {"workers": [place], "allow_other_workers": True} if place else {}
        with _explained():
            return self.client.submit(work, *arguments, key=key, pure=False, **where)

    def _require_downslope(self) -> None:
        from importlib import metadata

        found = self.client.run(metadata.version, "downslope", on_error="return")
        for address, version in found.items():
            if version != __version__ and not isinstance(version, OSError):  # that one has died
                has = f"downslope {version}" if isinstance(version, str) else "no downslope"
                raise InputError(
                    f"The Dask worker at {address} has {has}. Install version {__version__} "
                    "on the scheduler and on every worker."
                )


class _Parcel:
    """A value that Dask neither searches for tasks, nor takes to be cheap to move about."""

    def __init__(self, value: Any, size: int = 0) -> None:
        self.value, self.size = value, size

    def __sizeof__(self) -> int:
        return self.size


def _same(parcel: _Parcel) -> _Parcel:
    return parcel


def _derived(change: _Parcel, size: int | None, *kept: _Parcel) -> _Parcel:
    return _Parcel(_called(change, *kept), kept[0].size if size is None else size)


def _called(work: _Parcel, *kept: _Parcel) -> Any:
    """A worker's threads share what it keeps, and not every objective is safe to share."""
    values = [parcel.value for parcel in kept]
    is_safe = all(getattr(value, "concurrent", True) for value in values)
    with nullcontext() if is_safe else _ONE_AT_A_TIME:
        return work.value(*values)


def _dask() -> Any:
    return _needed("distributed")


def _needed(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"A cluster needs Dask, and {module} is not installed. "
            "Add the cluster extra's packages: pip install 'dask[distributed]' cryptography"
        ) from None


@contextmanager
def _explained() -> Iterator[None]:
    dask = _dask()
    try:
        yield
    except dask.KilledWorker:
        raise DownslopeError(
            "Several Dask workers died on the same task, most likely for lack of memory. "
            "Add workers, or give them more memory."
        ) from None
    except (CancelledError, dask.comm.CommClosedError, dask.client.ClosedClientError):
        raise DownslopeError(
            "The connection to the Dask scheduler was lost. Start it again, and repeat the work."
        ) from None
