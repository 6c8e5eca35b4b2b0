"""An array in a temporary file that only its owner can read, and that no ending leaves behind."""

import os
import socket
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from downslope.engine.native.memory import Array
from downslope.errors import no_room

_IS_LINUX = sys.platform == "linux"
_FOR_LARGE_FILES = "/var/tmp"  # /tmp is often kept in memory


class Spool:
    """Rows are read and written as in an array, but never mapped: that would count as memory.

    On Linux the file has no name, so that even a killed process leaves nothing. A pickle holds no
    rows, only the way to them, for processes on the same machine.

    >>> spool = Spool((4, 2), np.float32)
    >>> spool[0:4] = np.arange(8).reshape(4, 2)
    >>> spool[1:3].tolist(), spool[np.array([3, 0])].tolist()
    ([[2.0, 3.0], [4.0, 5.0]], [[6.0, 7.0], [0.0, 1.0]])
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, path: str | None = None) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.row_bytes = self.dtype.itemsize * int(np.prod(shape[1:]))
        self._file, self.path = _created() if path is None else (Path(path).open("rb"), path)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (self.shape, self.dtype, self.path)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            first, end, _ = rows.indices(len(self))
            starts, values = [first], np.empty((1, end - first, *self.shape[1:]), self.dtype)
        else:
            starts, values = rows.tolist(), np.empty((len(rows), 1, *self.shape[1:]), self.dtype)
        with self._lock:
            for start, piece in zip(starts, values, strict=True):
                self._file.seek(start * self.row_bytes)
                self._file.readinto(piece)  # type: ignore[attr-defined]
        return values.reshape(-1, *self.shape[1:])

    def __setitem__(self, rows: slice, values: Array) -> None:
        left = np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8).data
        with self._lock, _room():
            self._file.seek(rows.start * self.row_bytes)
            while left:
                left = left[self._file.write(left) :]


def identity(path: str) -> tuple[str, int, int] | None:
    """Two processes that get the same answer see the same file at this path."""
    try:
        found = Path(path).stat()
    except OSError:
        return None
    return socket.gethostname(), found.st_dev, found.st_ino


def folder() -> str:
    """Where spools are kept."""
    is_free = "TMPDIR" not in os.environ and os.access(_FOR_LARGE_FILES, os.W_OK)
    return _FOR_LARGE_FILES if is_free else tempfile.gettempdir()


def _created() -> tuple[IO[bytes], str]:
    create = tempfile.TemporaryFile if _IS_LINUX else tempfile.NamedTemporaryFile
    with _room():
        file = create(buffering=0, prefix="downslope-", dir=folder())
    return file, f"/proc/{os.getpid()}/fd/{file.fileno()}" if _IS_LINUX else file.name


@contextmanager
def _room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(folder(), error) from None
