"""What the benchmarks of whole processes share: made-up tables, and time with peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DOWNSLOPE = [str(Path(sys.executable).with_name("downslope"))]
MEGABYTE = 1e6


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the most that was resident at once
    output: str


def environment(more: dict[str, str] | None = None) -> dict[str, str]:
    """Every contender keeps its bytecode, as an installed package does."""
    return os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (more or {})


def measure(*words: object, env: dict[str, str] | None = None) -> Usage:
    """Run a command to its end. On Linux a child's peak is at least its parent's, so stay small."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, env = time.perf_counter(), environment(env)
        child = subprocess.Popen(list(map(str, words)), stdout=output, stderr=errors, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - began, status
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{words} failed:\n{errors.read()}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Usage(seconds, usage.ru_maxrss * unit / MEGABYTE, output.read())


def make_table(path: Path, rows: int, columns: int) -> Path:
    """A CSV file whose last column, `y`, is linear in the others, plus noise of variance 1."""
    measure(sys.executable, __file__, path, rows, columns)
    return path


def _write_table(path: str, rows: int, columns: int) -> None:
    import numpy as np
    import polars as pl

    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(columns)]
    weights = rng.normal(size=columns)
    with Path(path).open("wb") as file:
        for first in range(0, rows, 250_000):
            X = rng.normal(size=(min(250_000, rows - first), columns))
            frame = pl.DataFrame(X, names).with_columns(y=X @ weights + rng.normal(size=len(X)))
            frame.write_csv(file, include_header=not first, float_precision=4)


if __name__ == "__main__":
    _write_table(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
