"""Ctrl-C or a kill, then `--resume`, ends on the weights of an unbroken run."""

import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from commands import COMMAND, downslope, files_in, fit
from sklearn.model_selection import GridSearchCV

import downslope as ds
from downslope.engine import progress
from downslope.training.saving import checkpoints
from downslope.training.saving.saved import load_model, open_saved

GIVEN = (
    "--hidden 8 --dropout 0.1 --optimizer adam --lr 0.01 --batch-size 8 --epochs 40 "
    "--schedule cosine"
)


class Killed(BaseException):
    """It passes every handler, as a kill does."""


def at_report(number, action):
    """Act at this report of progress from the run itself, not from a trial."""
    reports = count()

    def onlooker(report):
        if report.snapshot and not report.stages and next(reports) == number:
            action()

    return progress.watching(onlooker)


def interrupted(*words, at=5):
    with at_report(at, lambda: signal.raise_signal(signal.SIGINT)):
        return fit(*words, status=130)


def assert_same_runs(folder, other):
    np.testing.assert_array_equal(load_model(folder).params, load_model(other).params)
    runs = open_saved(folder).run, open_saved(other).run
    np.testing.assert_array_equal(*(run.losses for run in runs))
    np.testing.assert_array_equal(*(run.validation_losses for run in runs))
    assert not Path(folder, "run.checkpoint").exists()


@pytest.mark.parametrize(
    "options",
    [
        GIVEN,
        f"{GIVEN} --patience 3",
        "--optimizer momentum --validation 0.2 --batch-size 8",
        "--l2 0.01",
    ],
)
def test_twice_interrupted_equals_unbroken(homes, options):
    words = [homes, "--target", "sold", *options.split()]
    fit(*words, "--out", "whole")
    assert "downslope fit --resume run" in interrupted(*words, "--out", "run", at=2).err
    assert open_saved("run").run.stop == "interrupted"
    interrupted("--resume", "run", at=0)
    fit("--resume", "run")
    assert_same_runs("run", "whole")


@pytest.mark.parametrize("stage", ["trying penalties", None, "scoring on held-out rows"])
def test_an_automatic_network_resumes_from_any_stage(stage):
    def interrupt(report):
        if report.stages[:1] == ((stage,) if stage else ()) and not next(hits):
            signal.raise_signal(signal.SIGINT)

    words, hits = ["sample:digits", "--hidden", "96"], count()
    whole = fit(*words, "--out", "whole", "--json").json
    with progress.watching(interrupt):
        fit(*words, "--out", "run", status=130)
    assert fit("--resume", "run", "--json").json["scores"] == whole["scores"]
    assert_same_runs("run", "whole")


def test_a_checkpoint_saves_the_steps_that_it_holds(homes, monkeypatch):
    def kill():
        raise Killed

    words, done = [homes, "--target", "price", *GIVEN.split()], []
    fit(*words, "--out", "whole")
    for name, value in {"FIRST_SECONDS": 0, "EVERY_SECONDS": 0, "SAVING_SHARE": np.inf}.items():
        monkeypatch.setattr(checkpoints, name, value)
    with at_report(6, kill), pytest.raises(Killed):
        fit(*words, "--out", "run")
    monkeypatch.setattr(checkpoints, "FIRST_SECONDS", 60)
    held = open_saved("run").run.steps
    with progress.watching(lambda report: report.stages or done.append(report.done)):
        fit("--resume", "run")
    assert 0 < held <= done[0]
    assert_same_runs("run", "whole")


def test_the_same_command_again_goes_on_from_its_checkpoint(homes):
    words = [homes, "--target", "price", *GIVEN.split()]
    fit(*words, "--out", "whole")
    interrupted(*words, "--out", "run")
    assert "Resuming" in fit(*words, "--out", "run").err
    assert_same_runs("run", "whole")


def test_a_checkpoint_that_cannot_be_written_is_not_called_saved(homes):
    Path("run").mkdir()
    Path("run/run.checkpoint").write_text("mine")
    done = interrupted(homes, "--target", "price", *GIVEN.split(), "--out", "run")
    assert "could not be saved" in done.err and "--resume" not in done.err
    assert Path("run/run.checkpoint").read_text() == "mine"


def test_in_python_the_interrupt_is_raised_and_stops_a_grid_search(line):
    search = GridSearchCV(ds.Regressor(lr=0.01, epochs=900, batch_size=1), {"l2": [0, 1]})
    with at_report(0, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(KeyboardInterrupt):
        search.fit(*line)
    assert not hasattr(search, "cv_results_")


DEAF = """
import os, signal, sys, time
from downslope.cli.main import main
from downslope.training.saving import job

def deaf(*_, **__):
    try:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(60)
    except KeyboardInterrupt:
        {reaction}

signal.signal(signal.SIGINT, signal.default_int_handler)
job.fit_problem = deaf
main()
"""


@pytest.mark.parametrize("reaction", ["time.sleep(600)", "raise ImportError from None"])
def test_an_interrupt_that_a_library_swallows_or_disguises_still_ends_the_fit(reaction):
    command = [sys.executable, "-c", DEAF.format(reaction=reaction), "fit", "sample:line"]
    done = subprocess.run([*command, "--out", "run"], capture_output=True, text=True, timeout=100)
    assert done.returncode == 130 and "Traceback" not in done.stderr
    assert done.stderr.count("--resume run") == 1
    assert "y = 2.98x + 2.00" in fit("--resume", "run").out


def test_an_interrupted_run_replaces_no_model_and_outlives_another_fit(homes):
    fit(homes, "--target", "price", "--out", "run")
    before = files_in("run")
    interrupted(homes, "--target", "sold", *GIVEN.split(), "--out", "run")
    assert before.items() <= files_in("run").items()
    fit(homes, "--target", "area", "--out", "run")
    assert fit("--resume", "run", "--json").json["target"] == ["sold"]
    assert "nothing to resume" in fit("--resume", "run", status=2).err


def test_resuming_needs_the_same_data_and_options_but_not_the_same_place(homes):
    options = ["--target", "price", *GIVEN.split()]
    interrupted(homes, *options, "--out", "run")
    assert "--resume run" in downslope("predict", "run", homes, status=2).err
    assert "keeps the options" in fit("--resume", "run", "--lr", "0.5", status=2).err
    text = Path(homes).read_text()
    Path(homes).write_text(text.replace("Ely", "Ayr", 1))
    assert "has changed" in fit("--resume", "run", status=2).err
    Path("moved.csv").write_text(text)
    fit("moved.csv", *options, "--resume", "run", "--out", "run")
    assert open_saved("run").source.endswith("moved.csv")


def test_a_real_process_checkpoints_by_itself_and_stops_on_a_signal():
    endless = ["fit", "sample:line", "--lr", "1e-9", "--steps", str(10**12), "--out", "run"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*COMMAND, *endless], **pipes, **heed) as child:
        try:
            deadline = time.monotonic() + 100
            while not Path("run/run.checkpoint/run.json").exists():
                assert time.monotonic() < deadline and child.poll() is None
                time.sleep(0.05)
            checkpointed = open_saved("run").run.steps
            child.terminate()
            out, err = child.communicate(timeout=60)
        finally:
            child.kill()
    assert (child.returncode, out) == (130, "") and "--resume run" in err
    assert open_saved("run").run.steps >= checkpointed > 0
