"""The whole wait: complete processes, from the command to their exit.

DOWNSLOPE_DATA=... python benchmarks/processes.py
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE

from launching import DOWNSLOPE, MEGABYTE, environment, make_table, measure
from timing import data_folder, print_table, race

ROWS, COLUMNS = 500_000, 50

# Ridge's Cholesky solver is scikit-learn's quickest way to a linear model of these shapes.
PEER = """
import sys, pandas
from sklearn.linear_model import Ridge
X = pandas.read_csv(sys.argv[1], engine=sys.argv[3])
y = X.pop(sys.argv[2])
print(((Ridge(alpha=1e-9).fit(X, y).predict(X) - y) ** 2).mean())
"""

REPORTS = {
    "penguins.csv": "--target species --hidden 32",
    "concrete.csv": "--target strength",
    "california_housing.csv": "--target median_house_value",
    "bank.csv": "--target y",
    "letterdata.csv": "--target letter",
    "mnist_5k.csv.gz": "--target -1 --hidden 64",
}


def seconds(timing):
    return f"{timing.median:.2f} ±{timing.spread:.0%}"


def start_up():
    commands = {
        "import downslope": [sys.executable, "-c", "import downslope"],
        "downslope --help": [*DOWNSLOPE, "--help"],
    }
    timings = race({name: partial(measure, *words) for name, words in commands.items()})
    rows = [(name, seconds(each), "under 0.25") for name, each in timings.items()]
    print_table(["Start-up", "Seconds", "Goal"], rows)


def fits(path, target, scratch):
    """Every contender on one file. Gives our peak memory."""
    ours = [*DOWNSLOPE, "fit", path, "--target", target, "--out", scratch / "run", "--no-report"]
    contenders = {
        "Downslope": [*ours, "--json"],
        "pandas and scikit-learn": [sys.executable, "-c", PEER, path, target, "c"],
        "The same, reading with PyArrow": [sys.executable, "-c", PEER, path, target, "pyarrow"],
    }
    if find_spec("vowpalwabbit"):
        with path.open() as file:
            names = [name.strip('"') for name in file.readline().strip().split(",")]
        header = ",".join("_label" if name == target else name for name in names)
        one_pass = ["-m", "vowpalwabbit", "--quiet", "--csv", "--csv_header", header, "-d", path]
        contenders["Vowpal Wabbit, one pass"] = [sys.executable, *one_pass]
    timings = race({name: partial(measure, *words) for name, words in contenders.items()}, 3)

    def row(name, timing):
        lead = f"{timing.median / timings['Downslope'].median:.2f}x"
        goal = "at least 1x" * name.startswith(("pandas", "The same"))
        usage = f"{timing.result.megabytes:.0f}", loss_in(timing.result.output)
        return name, seconds(timing), lead, goal, *usage

    header = [f"Linear fit, {path.name}", "Seconds", "Against ours", "Goal", "Peak MB", "MSE"]
    print_table(header, map(row, timings, timings.values()))
    return timings["Downslope"].result.megabytes


def loss_in(output):
    printed = json.loads(output) if output.strip() else None
    loss = printed["train_loss"] if isinstance(printed, dict) else printed
    return "" if loss is None else f"{loss:.7g}"


def memory(small, large):
    data = ROWS * COLUMNS * 4 / MEGABYTE
    row = f"{data:.0f}", f"{small:.0f}", f"{large:.0f}", f"{(large - small) / data:.2f}"
    header = ["Float32 data, MB", "Peak on a small file", "Peak", "Further, per data", "Goal"]
    print_table(header, [(*row, "at most 3")])


def first_runs(scratch):
    jobs = {"sample:line": [], "sample:digits --hidden 64,64": ["--hidden", "64,64"]}

    def twice(number, job, options):
        words = [*DOWNSLOPE, "fit", job.split()[0], *options, "--out", scratch / "run"]
        env = {"NUMBA_CACHE_DIR": str(scratch / f"cache-{number}")}
        return job, *(f"{measure(*words, env=env).seconds:.2f}" for _ in range(2)), "under 15"

    rows = (twice(number, *job) for number, job in enumerate(jobs.items()))
    print_table(["Fit and report", "First run, with compiling, s", "Second run, s", "Goal"], rows)


def reports(scratch):
    """From the line that says the run is saved, to the exit."""

    def row(name, options):
        table = data_folder() / name
        words = [*DOWNSLOPE, "fit", table, *options.split(), "--out", scratch / "run"]
        measure(*words)  # so that nothing is left to compile
        began = time.perf_counter()
        with subprocess.Popen(words, stdout=DEVNULL, stderr=PIPE, env=environment()) as child:
            (saved,) = (time.perf_counter() for line in child.stderr if line.startswith(b"Saved"))
        ended = time.perf_counter()
        return f"{name} {options}", f"{saved - began:.2f}", f"{ended - saved:.2f}", "under 2"

    header = ["Table", "Fit, s", "The report adds, s", "Goal"]
    print_table(header, map(row, REPORTS, REPORTS.values()))


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        start_up()
        small = fits(data_folder() / "concrete.csv", "strength", scratch)
        large = make_table(scratch / f"{ROWS}x{COLUMNS}.csv", ROWS, COLUMNS)
        memory(small, fits(large, "y", scratch))
        first_runs(scratch)
        reports(scratch)


if __name__ == "__main__":
    main()
