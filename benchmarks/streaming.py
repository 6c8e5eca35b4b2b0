"""A sorted table of more than four times `--memory`, streamed, against the same fit in memory."""

import json
import sys
import tempfile
from pathlib import Path

from launching import DOWNSLOPE, measure
from timing import print_table, race

ROWS, COLUMNS, CLASSES = 2_000_000, 32, 4
LIMIT = 60  # megabytes
MODEL = ["--target", "y", "--hidden", "64,64", "--epochs", "5", "--no-report", "--json"]


def write_tables(folder):
    """Sorted by label. The Parquet file is one row group, and the small one shows the baseline."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, COLUMNS), np.float32)
    hidden = np.tanh(2 * X @ rng.standard_normal((COLUMNS, 16), np.float32) / COLUMNS**0.5)
    y = (hidden @ rng.normal(size=(16, CLASSES)) + rng.gumbel(size=(ROWS, CLASSES))).argmax(axis=1)
    frame = pl.DataFrame(X, [f"x{i}" for i in range(COLUMNS)]).with_columns(y=y).sort("y")
    frame.write_parquet(folder / "large.parquet", row_group_size=ROWS, compression="snappy")
    frame.write_csv(folder / "large.csv", float_precision=4)
    frame.gather_every(ROWS // 1000).write_parquet(folder / "small.parquet")


def fit(path, memory):
    out = path.with_name("run")
    usage = measure(*DOWNSLOPE, "fit", path, *MODEL, "--memory", memory, "--out", out)
    return usage, json.loads(usage.output)["scores"]["loss"]


def whole_commands(folder):
    fit(folder / "small.parquet", "8GB")  # fills the compile cache
    own = fit(folder / "small.parquet", "8GB")[0].megabytes
    for name in "large.parquet", "large.csv":
        path = folder / name
        (whole, best), (streamed, loss) = fit(path, "8GB"), fit(path, f"{LIMIT}MB")
        label = f"{path.suffix[1:]}, {path.stat().st_size / 1e6:.0f} MB"
        peaks = f"{whole.megabytes:.0f} MB", f"{streamed.megabytes:.0f} MB"
        yield label, "peak memory", *peaks, f"under {LIMIT} + {own:.0f} MB"
        losses = f"{best:.4f}", f"{loss:.4f} ({loss / best - 1:+.1%})"
        yield label, "held-out loss", *losses, "within 2%"
        speed = f"{streamed.seconds:.1f} s ({whole.seconds / streamed.seconds:.2f}x the speed)"
        yield label, "the whole command", f"{whole.seconds:.1f} s", speed, "none"
    yield "parquet", "a pass of training", *one_pass(folder / "large.parquet"), "0.5x or better"


def one_pass(path):
    """Last, as this process grows, and a child's peak is at least its parent's."""
    import downslope as ds
    from downslope.training.fitting.options import Options
    from downslope.training.saving.recipe import Recipe

    def epoch(streams):
        options = Options(target="y", hidden=(64, 64), validation=0)
        objective = Recipe(str(path), options, streams=streams).prepare().objective
        return lambda: ds.descend(objective, optimizer="adam", lr=0.01, batch_size=256, epochs=1)

    timings = race({"in memory": epoch(False), "streamed": epoch(True)}, repeats=3)
    whole, streamed = (ROWS / timing.median for timing in timings.values())
    return f"{whole:,.0f} rows/s", f"{streamed:,.0f} rows/s ({streamed / whole:.2f}x)"


def main():
    print(f"{ROWS:,} rows of {COLUMNS} columns, a 64-64 network, --memory {LIMIT}MB.\n")
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.executable, __file__, folder)
        header = "File", "Measure", "In memory", "Streamed", "Goal"
        print_table(header, whole_commands(Path(folder)))


if __name__ == "__main__":
    write_tables(Path(sys.argv[1])) if sys.argv[1:] else main()
