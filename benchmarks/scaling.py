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
JOBS = {"fit, linear": [], "fit, 32 hidden units, 1 epoch": ["--hidden", "32", "--epochs", "1"]}


def usages(size, scratch):
    """What each command takes on a table of so many rows. Every fit must reach the noise."""
    table, run = make_table(scratch / "table.csv", size, COLUMNS), scratch / "run"
    quiet, found = ["--out", run, "--no-report", "--json"], {}
    for job, options in JOBS.items():
        found[job] = measure(*DOWNSLOPE, "fit", table, "--target", "y", *options, *quiet)
        if not (loss := json.loads(found[job].output)["train_loss"]) < 1.2:
            sys.exit(f"{job} ended at a loss of {loss}, where the noise is 1.")
    return found | {"predict": measure(*DOWNSLOPE, "predict", run, table, "--out", scratch / "out")}


def rows(results):
    """Growth is from the size before, and should be no more than that of the rows."""
    for job in [*JOBS, "predict"]:
        for before, size in zip([None, *results], results, strict=False):
            usage, data = results[size][job], size * (COLUMNS + 1) * 4 / MEGABYTE
            figures = f"{size:,}", f"{data:.0f}", f"{usage.seconds:.2f}", f"{usage.megabytes:.0f}"
            if before is None:
                yield job, *figures, "", ""
                continue
            earlier = results[before][job]
            growth = usage.seconds / earlier.seconds, usage.megabytes / earlier.megabytes
            yield job, *figures, "{:.1f}x, {:.1f}x".format(*growth), f"at most {size / before:g}x"


def main(sizes):
    with tempfile.TemporaryDirectory() as name:
        usages(sizes[0], Path(name))  # so that no figure includes compiling
        results = {size: usages(size, Path(name)) for size in sizes}
    header = ["Work", "Rows", "Float32 MB", "Seconds", "Peak MB", "Growth of each", "Goal"]
    print_table(header, rows(results))


if __name__ == "__main__":
    main([int(float(word)) for word in sys.argv[1:]] or SIZES)
