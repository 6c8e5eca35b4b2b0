"""`fit`, `compare` and `predict` on tables that do not fit in `--memory`."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import COMMAND, downslope, fit

from downslope.engine import progress
from downslope.errors import InputError
from downslope.tables import TableFiles, open_table
from downslope.tables.columnwise import Room
from downslope.training.fitting.options import Options
from downslope.training.saving.recipe import Recipe
from downslope.training.saving.saved import open_saved
from downslope.training.streaming import memory, problem
from downslope.views.terminal.progress import Meter

TIGHT = "--memory", "100kB"
NETWORK = "--target", "y", "--hidden", "64,64", "--l2", "0", "--epochs", "2", "--json"

# A child's peak is at least its parent's, so a small process stands between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, file=sys.stderr)"""


def was_streamed(result):
    return any(note.startswith("Streamed") for note in result["notes"])


def measured(*words):
    command = [sys.executable, "-c", PEAK, *COMMAND, *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, int(done.stderr.split()[-1])


@pytest.fixture
def untidy():
    """Text, gaps, and a first file in which no row has a target and a last with no weight."""
    rng, rows = np.random.default_rng(0), 3000
    x, town = rng.normal(50, 9, rows), rng.choice(["Ayr", "Ely", "Rye"], rows)
    y = 1000 + 3 * x + 20 * (town == "Ely") + rng.normal(0, 20, rows)
    weight = rng.integers(0, 4, rows) * (np.arange(rows) < 2500)
    x[rng.random(rows) < 0.05], y[:500] = np.nan, np.nan
    frame = pl.DataFrame({"x": x, "town": town, "w": weight, "y": y}).fill_nan(None)
    frame = frame.with_columns(band=(pl.col("y") > 1180).cast(int) + (pl.col("y") > 1210))
    Path("parts").mkdir()
    for number, part in enumerate(frame.iter_slices(500)):
        part.write_parquet(f"parts/{number}.parquet")
    frame[600:900].drop_nulls().write_csv("check.csv")
    return "parts"


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read as Linux gives it")
def test_a_sorted_table_of_four_times_the_limit_stays_within_it(sorted_table):
    limit, frame = 50_000_000, sorted_table(1_600_000, 32)
    assert frame.drop("y").estimated_size() > 4 * limit
    frame.write_parquet("large.parquet", row_group_size=len(frame), compression="uncompressed")
    frame.gather_every(1600).write_parquet("small.parquet")
    del frame
    in_memory = fit("large.parquet", *NETWORK, "--memory", "8GB").json
    _, own = measured("fit", "small.parquet", *NETWORK)
    printed, peak = measured("fit", "large.parquet", *NETWORK, "--memory", "50MB", "--out", "run")
    streamed = json.loads(printed)
    assert was_streamed(streamed) and not was_streamed(in_memory)
    assert peak < own + limit
    assert streamed["scores"]["loss"] == pytest.approx(in_memory["scores"]["loss"], rel=0.02)
    assert streamed["held_out_rows"] == in_memory["held_out_rows"]
    _, peak = measured("predict", "run", "large.parquet", "--memory", "50MB", "--out", "out.csv")
    assert peak < own + limit
    assert pl.scan_csv("out.csv").select(pl.len()).collect().item() == 1_600_000


@pytest.mark.parametrize("layout", ["one.csv", "one.parquet", "by_class", "by_class/*.csv"])
def test_a_sorted_table_trains_as_well_as_a_shuffled_one(layout, sorted_table):
    frame = sorted_table(120_000, 4)
    frame.sample(fraction=1, shuffle=True, seed=0).write_parquet("shuffled.parquet")
    frame.write_csv("one.csv"), frame.write_parquet("one.parquet"), Path("by_class").mkdir()
    for (name,), part in frame.group_by("y"):
        part.write_csv(f"by_class/{name}.csv")
    one_pass = "--target", "y", "--hidden", "16", "--lr", "0.05", "--epochs", "1", "--json"
    streamed, shuffled = (
        fit(layout, *one_pass, *TIGHT).json,
        fit("shuffled.parquet", *one_pass).json,
    )
    assert was_streamed(streamed) and streamed["rows"] == 120_000
    assert streamed["train_loss"] == pytest.approx(shuffled["train_loss"], rel=0.02)


@pytest.mark.parametrize(
    "options",
    [
        "--target y --drop band,w",
        "--target y --drop band --weight w --l2 0.1",
        "--target y --drop band,w --loss huber:delta=10 --validation check.csv",
        "--target y --drop band,w --no-intercept --no-scale --validation 0",
        "--target y --drop band,w --loss poisson",
        "--target y,band --drop w",
        "--target band --drop y --weight w --class-weight balanced",
        "--target band --drop y,w --class-weight 2=5",
        "--target y --formula a+b*x^c --start a=1000,b=3,c=1 --weight w",
        "--target y --formula a+b*x --loss huber:delta=10",
    ],
)
def test_a_convex_fit_or_a_curve_is_the_one_made_in_memory(options, untidy):
    whole = fit(untidy, *options.split(), "--json", "--out", "whole").json
    streamed = fit(untidy, *options.split(), "--json", "--out", "streamed", *TIGHT).json
    assert was_streamed(streamed) and not was_streamed(whole)
    for name in "rows", "held_out_rows", "classes", "verdict":
        assert streamed[name] == whole[name]
    assert set(whole["notes"][1:]) <= set(streamed["notes"])
    assert streamed["train_loss"] == pytest.approx(whole["train_loss"], rel=1e-9)
    ours, theirs = (downslope("predict", name, "check.csv").out for name in ("streamed", "whole"))
    numbers = [np.genfromtxt(each.splitlines()[1:], delimiter=",") for each in (ours, theirs)]
    np.testing.assert_allclose(*numbers, rtol=1e-6, atol=1e-7)
    assert streamed["scores"] == pytest.approx(whole["scores"], rel=2e-3)
    assert streamed["baseline"] == pytest.approx(whole["baseline"], rel=2e-3)


def test_the_same_seed_gives_the_same_model_whatever_the_limit(untidy):
    def weights(*more):
        fit(untidy, "--target", "y", "--drop", "band", "--hidden", "8", "--out", "run", *more)
        return open_saved("run").model.params

    first = weights(*TIGHT)
    assert np.array_equal(first, weights("--memory", "1kB"))
    assert not np.array_equal(first, weights(*TIGHT, "--seed", "1"))
    reopened = open_saved("run").reopened()  # which streams again, though the table would fit
    assert reopened.run.objective.value(reopened.run.params) == reopened.run.loss


def test_a_wide_parquet_file_gives_the_same_chunks_a_few_columns_at_a_time(sorted_table, scratch):
    sorted_table(9000, 40).write_parquet("wide.parquet")

    def chunks(memory):
        files = open_table("wide.parquet")
        files.be_frugal(Room(memory, str(scratch)))
        return [
            ([each.numbers.tolist() for each in chunk.columns[:-1]], chunk.column(40).text(-1))
            for chunk in files.chunks()
        ]

    at_once = chunks(10**9)
    assert len(at_once) > 1 and chunks(1000) == at_once
    scratch.rmdir()
    assert chunks(10**9) == at_once
    with pytest.raises(InputError, match="TMPDIR"):
        chunks(1000)


def test_diagnosis_report_and_compare_work_on_a_stream():
    tiny = "--memory", "1kB"
    wild = "sample:line", "--lr", "0.9", "--steps", "200", "--json", "--out", "run"
    result = downslope("fit", *wild, *tiny, status=1).json
    assert was_streamed(result) and result["verdict"] == "diverged"
    assert result["fix"]["lr"] < 0.414
    grid = "--optimizer", "sgd", "--lr", "0.001,0.1,0.9", "--steps", "200", "--json"
    runs = downslope("compare", "sample:line", *grid, *tiny, "--out", "ranked").json["runs"]
    assert [run["verdict"] for run in runs] == ["converged", "too_slow", "diverged"]
    assert runs[0]["last_loss"] == pytest.approx(0.08460467672)
    assert "The fit" in Path("ranked/report.html").read_text()


def test_predictions_do_not_depend_on_the_limit(untidy):
    fit(untidy, "--target", "band", "--drop", "y", "--out", "run")
    whole = downslope("predict", "run", untidy).out
    assert downslope("predict", "run", "parts/*.parquet", "--memory", "1kB").out == whole
    assert whole.count("\n") == 3001


def test_many_held_out_rows_are_scored_on_a_sample_and_that_is_said(untidy, monkeypatch):
    monkeypatch.setattr(problem, "SCORED_ROWS", 300)
    monkeypatch.setattr("downslope.objectives.partitions.streamed.SCORED_ROWS", 300)
    result = fit(untidy, "--target", "y", "--drop", "band", "--json", *TIGHT).json
    assert result["held_out_rows"] == 500 and result["scores"]["rmse"] == pytest.approx(21, abs=2)
    assert "Scores are from 300 of the held-out rows, picked at random." in result["notes"]


def test_the_fit_that_is_scored_sees_a_rare_class():
    x = np.random.default_rng(0).normal(size=200_000)
    x[-5:] += 20
    pl.DataFrame({"x": x, "y": x > 10}).write_parquet("rare.parquet")
    for seed in "01":
        result = fit("rare.parquet", "--target", "y", "--seed", seed, "--json", *TIGHT).json
        assert result["scores"]["balanced_accuracy"] == 1 and result["baseline"]["loss"] < 0.01


def test_the_default_limit_is_a_share_of_what_is_free(untidy, monkeypatch):
    recipe = Recipe(untidy, Options(target="y"))
    assert not recipe.prepare().streams
    monkeypatch.setattr(memory, "ALWAYS_FREE", 0)
    monkeypatch.setattr(memory, "safe_limit", lambda: 100_000)
    assert recipe.prepare().streams


def test_a_small_file_whose_text_makes_many_features_is_streamed():
    rng = np.random.default_rng(0)
    columns = {"code": [f"c{n}" for n in rng.integers(300, size=9000)], "y": rng.normal(size=9000)}
    pl.DataFrame(columns).write_parquet("codes.parquet")
    assert Recipe("codes.parquet", Options(target="y"), memory=10_000_000).prepare().streams
    assert not Recipe("codes.parquet", Options(target="y"), memory=100_000_000).prepare().streams


def test_progress_shows_rows_a_second_and_time_left(untidy):
    meter, lines = Meter("Reading", is_ascii=True), []
    with progress.watching(lambda now: (meter.take(now), lines.append(meter.line().plain))):
        fit(untidy, "--target", "y", "--hidden", "8", "--lr", "0.01", "--epochs", "3", *TIGHT)
    for task in "Reading", "Shuffling", "Training":
        assert any(s.startswith(task) and "rows/s" in s and s.endswith("left") for s in lines)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a killed process leaves its files")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_ending_leaves_a_file_and_ctrl_c_resumes_exactly(ending, untidy, scratch):
    words = [untidy, "--target", "y", "--hidden", "8", "--lr", "0.001", "--epochs", "1000", *TIGHT]
    with subprocess.Popen(
        [*COMMAND, "fit", *words, "--out", "run"], stderr=subprocess.PIPE
    ) as child:
        child.stderr.readline()  # the rows are on disk, and training begins
        opened = [str(link.readlink()) for link in Path(f"/proc/{child.pid}/fd").glob("[3-9]")]
        child.send_signal(ending)
        child.communicate()
    assert any(path.startswith(str(scratch)) for path in opened) and not any(scratch.iterdir())
    assert child.returncode == (130 if ending == signal.SIGINT else -ending)
    if ending == signal.SIGINT:
        fit("--resume", "run"), fit(*words, "--out", "whole")
        assert np.array_equal(open_saved("run").model.params, open_saved("whole").model.params)


@pytest.mark.parametrize("typed", ["lots", "0", "512", "-1GB", "1e9GB", "4 cats", ""])
def test_a_limit_that_is_no_size_is_refused(typed):
    assert "such as 500MB" in fit("sample:line", f"--memory={typed}", status=2).err


def test_files_whose_columns_disagree_are_refused(untidy):
    pl.DataFrame({"x": [1], "city": ["Ayr"], "y": [2]}).write_parquet("parts/9.parquet")
    message = fit(untidy, "--target", "y", *TIGHT, status=2).err
    assert "columns disagree" in message and "9.parquet" in message and "'city'" in message


@pytest.mark.parametrize("rows", [100, 700])
def test_a_file_that_changes_between_the_passes_is_refused(rows, untidy, monkeypatch):
    chunks = TableFiles.chunks

    def then_change(files):
        yield from chunks(files)
        pl.read_parquet("parts/[12].parquet")[:rows].write_parquet("parts/3.parquet")

    monkeypatch.setattr(TableFiles, "chunks", then_change)
    assert "changed while" in fit(untidy, "--target", "y", *TIGHT, status=2).err


def test_a_temporary_folder_that_cannot_be_used_is_named(untidy, scratch):
    scratch.rmdir()
    message = fit(untidy, "--target", "y", *TIGHT, status=2).err
    assert "TMPDIR" in message and scratch.name in message
