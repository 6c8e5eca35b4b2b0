"""The whole wait: complete processes, from the command to their exit.

DOWNSLOPE_DATA=... python benchmarks/processes.py
"""

import json
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from launching import DOWNSLOPE, MEGABYTE, make_table, measure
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
    "concrete.csv": ["--target", "strength"],
    "california_housing.csv": ["--target", "median_house_value"],
    "letterdata.csv": ["--target", "letter"],
    "mnist_5k.csv.gz": ["--target", "-1"],
}


def seconds(timing):
    return f"{timing.median:.2f} ±{timing.spread:.0%}"


def start_up():
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "import downslope": [sys.executable, "-c", "import downslope"],
        "downslope --help": [*DOWNSLOPE, "--help"],
    }
    timings = race({name: partial(measure, *words) for name, words in commands.items()})
    print_table(["Start-up", "Seconds"], [(name, seconds(each)) for name, each in timings.items()])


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
    rows = [
        (name, seconds(each), f"{each.result.megabytes:.0f}", loss_in(each.result.output))
        for name, each in timings.items()
    ]
    print_table([f"Linear fit, {path.name}", "Seconds", "Peak MB", "Training MSE"], rows)
    return timings["Downslope"].result.megabytes


def loss_in(output):
    printed = json.loads(output) if output.strip() else None
    loss = printed["train_loss"] if isinstance(printed, dict) else printed
    return "" if loss is None else f"{loss:.7g}"


def memory(small, large):
    data = ROWS * COLUMNS * 4 / MEGABYTE
    row = f"{data:.0f}", f"{small:.0f}", f"{large:.0f}", f"{(large - small) / data:.2f}"
    print_table(["Float32 data, MB", "Peak on a small file", "Peak", "Further, per data"], [row])


def first_runs(scratch):
    jobs = {"sample:line": [], "sample:digits --hidden 64,64": ["--hidden", "64,64"]}

    def twice(number, job, options):
        words = [*DOWNSLOPE, "fit", job.split()[0], *options, "--out", scratch / "run"]
        env = {"NUMBA_CACHE_DIR": str(scratch / f"cache-{number}")}
        return job, *(f"{measure(*words, env=env).seconds:.2f}" for _ in range(2))

    rows = (twice(number, *job) for number, job in enumerate(jobs.items()))
    print_table(["Fit and report", "First run, with compiling", "Second run"], rows)


def reports(scratch):
    def row(name, options):
        words = [*DOWNSLOPE, "fit", data_folder() / name, *options, "--out", scratch / "run"]
        both = {"": partial(measure, *words, "--no-report"), "report": partial(measure, *words)}
        bare, full = (each.median for each in race(both, 1).values())
        return name, f"{bare:.2f}", f"{full - bare:.2f}"

    print_table(["Table", "Fit, seconds", "The report adds"], map(row, REPORTS, REPORTS.values()))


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
