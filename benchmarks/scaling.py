"""Time and peak memory of `fit` and `predict`, as whole processes, as the rows grow.

python benchmarks/scaling.py [ROWS ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from launching import DOWNSLOPE, MEGABYTE, make_table, measure
from timing import print_table

SIZES = (100_000, 1_000_000, 10_000_000)
COLUMNS = 10
JOBS = {"linear": [], "32 hidden units, 1 epoch": ["--hidden", "32", "--epochs", "1"]}


def rows_for(size, scratch):
    table, run = make_table(scratch / "table.csv", size, COLUMNS), scratch / "run"

    def row(job, usage, loss=""):
        data = f"{size * (COLUMNS + 1) * 4 / MEGABYTE:.0f}"
        pace = f"{usage.seconds / size * 1e6:.2f}"
        return f"{size:,}", data, job, f"{usage.seconds:.2f}", pace, f"{usage.megabytes:.0f}", loss

    for job, options in JOBS.items():
        quiet = ["--out", run, "--no-report", "--json"]
        usage = measure(*DOWNSLOPE, "fit", table, "--target", "y", *options, *quiet)
        yield row(f"fit, {job}", usage, f"{json.loads(usage.output)['train_loss']:.4f}")
    yield row("predict", measure(*DOWNSLOPE, "predict", run, table, "--out", scratch / "out.csv"))


def main(sizes):
    header = ["Rows", "Float32 MB", "Work", "Seconds", "µs a row", "Peak MB", "MSE (noise: 1)"]
    with tempfile.TemporaryDirectory() as name:
        list(rows_for(SIZES[0], Path(name)))  # so that no figure includes compiling
        print_table(header, (row for size in sizes for row in rows_for(size, Path(name))))


if __name__ == "__main__":
    main([int(float(word)) for word in sys.argv[1:]] or SIZES)
