"""SciPy's wheels bring a second BLAS, whose idle threads spin against those of NumPy's."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any


@contextmanager
def scipy_on_one_thread() -> Iterator[None]:
    """NumPy's BLAS keeps its threads. Of several callers at once, the first restores SciPy's."""
    threaded = [(blas, count) for blas in _of_scipy() if (count := blas.num_threads) > 1]
    try:
        for blas, _ in threaded:
            blas.set_num_threads(1)
        yield
    finally:
        for blas, count in threaded:
            blas.set_num_threads(count)


@cache
def _of_scipy() -> list[Any]:
    import scipy.linalg  # which loads it
    from threadpoolctl import ThreadpoolController

    home = str(Path(scipy.__file__).resolve().parent)
    loaded = ThreadpoolController().select(user_api="blas").lib_controllers
    return [blas for blas in loaded if blas.filepath.startswith(home)]
