"""How long Ctrl-C takes, from the signal to the exit, at moments spread over whole commands.

python benchmarks/interrupts.py
"""

import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from launching import DOWNSLOPE, environment, make_table, measure
from timing import print_table

MOMENTS = 8
GOAL = 0.5  # seconds
EARLIEST = 0.1  # seconds; before that, Python itself is starting


def interrupt(words, after, env):
    """The seconds from Ctrl-C to the exit; None if the command had already done its work."""
    child = subprocess.Popen(
        list(map(str, words)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(env),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    time.sleep(after)
    child.send_signal(signal.SIGINT)
    began, errors = time.perf_counter(), child.communicate()[1]
    seconds = time.perf_counter() - began
    if "Traceback" in errors or child.returncode not in (0, 130):
        sys.exit(f"Ctrl-C after {after:.2f} s gave status {child.returncode}:\n{errors}")
    return seconds if child.returncode or seconds > GOAL else None


def row(job, words, is_first_run=False):
    def attempt(action):
        with tempfile.TemporaryDirectory() as scratch:
            env = {"NUMBA_CACHE_DIR": scratch} if is_first_run else {}
            return action([*DOWNSLOPE, *words, "--out", Path(scratch, "out")], env)

    whole = attempt(lambda command, env: measure(*command, env=env)).seconds
    moments = [EARLIEST + (whole - EARLIEST) * (at + 0.5) / MOMENTS for at in range(MOMENTS)]
    waits = [attempt(lambda c, env, after=after: interrupt(c, after, env)) for after in moments]
    heard = [wait for wait in waits if wait is not None]
    figures = (f"{pick(heard):.2f}" for pick in (statistics.median, max))
    return job, f"{whole:.1f}", len(heard), *figures, f"under {GOAL}"


def rows(scratch):
    table = make_table(scratch / "table.csv", 500_000, 50)
    measure(*DOWNSLOPE, "fit", table, "--target", "y", "--out", scratch / "run", "--no-report")
    grid = ["--optimizer", "sgd,adam", "--lr", "0.001,0.1", "--epochs", "10"]
    yield row("The first run, which compiles", ["fit", "sample:line"], is_first_run=True)
    yield row("A network and its report", ["fit", "sample:digits", "--hidden", "64,64"])
    yield row("Linear, 500,000 x 50", ["fit", table, "--target", "y"])
    yield row("predict, 500,000 x 50", ["predict", scratch / "run", table])
    yield row("compare", ["compare", "sample:digits", "--hidden", "64", *grid])


def main():
    header = ["Command", "Unbroken, s", "Interrupts", "Median wait, s", "Longest, s", "Goal"]
    with tempfile.TemporaryDirectory() as name:
        print_table(header, rows(Path(name)))


if __name__ == "__main__":
    main()
