"""Holding BLAS to one thread, where its threads would only wait for each other.

NumPy's and SciPy's wheels each bring a BLAS, and the idle threads of one spin against the other's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


@contextmanager
def on_one_thread(package: str) -> Iterator[None]:
    """For the BLAS of "numpy" or "scipy". Of several callers at once, the first restores it."""
    threaded = [(blas, count) for blas in _bundled(package) if (count := blas.num_threads) > 1]
    try:
        for blas, _ in threaded:
            blas.set_num_threads(1)
        yield
    finally:
        for blas, count in threaded:
            blas.set_num_threads(count)


@cache
def _bundled(package: str) -> list[Any]:
    from threadpoolctl import ThreadpoolController

    home = str(Path(import_module(f"{package}.linalg").__path__[0]).resolve().parent)
    loaded = ThreadpoolController().select(user_api="blas").lib_controllers
    return [blas for blas in loaded if blas.filepath.startswith(home)]
