"""Kills, full disks and rival writers leave the old run or the new one, whole."""

import errno
import os
import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from commands import files_in, fit, process

from downslope import InputError, load_model
from downslope.training.saving.folder import add_report, write_folder
from downslope.training.saving.manifest import Contents, read_folder

OUR_PAGE = '<meta name="generator" content="Downslope">'


def numbered(number):
    return Contents({"number": number}, {"values": np.full(2000, number)})


def number_in(folder):
    contents = read_folder(folder)
    assert (contents.arrays["values"] == contents.facts["number"]).all()
    return contents.facts["number"]


def names_in(folder):
    return sorted(path.name[:6] for path in folder.iterdir() if path.suffix != ".lock")


def test_kills_at_random_moments_lose_no_run():
    script = Path(__file__).parents[2] / "benchmarks" / "kills.py"
    done = subprocess.run([sys.executable, script, "12"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("| 12 |") >= 2, done


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_fault_at_each_step_leaves_one_whole_run(tmp_path, monkeypatch, call, fault):
    real, found = getattr(os, call), set()
    for failing in range(5):
        write_folder(tmp_path, numbered(1))

        def flaky(*arguments, calls=count(), failing=failing):  # noqa: B008
            if next(calls) == failing:
                raise fault
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, flaky)
            try:
                write_folder(tmp_path, numbered(2))
                assert number_in(tmp_path) == 2
            except InputError as error:
                assert "No space left" in str(error) and number_in(tmp_path) == 1
            except KeyboardInterrupt:
                pass
        found.add(number_in(tmp_path))
        assert names_in(tmp_path) == ["arrays", "run.js"]
    assert found == {1, 2}


def test_a_full_disk_costs_neither_the_model_nor_old_predictions(tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    fit("sample:line", "--out", tmp_path / "run")
    (tmp_path / "out.csv").write_text("earlier predictions")
    before, full = files_in(tmp_path), {"status": 2, "preexec_fn": no_room, "cwd": tmp_path}
    assert "Cannot write to run" in process("fit", "sample:line", "--out", "run", **full).err
    predict = ["predict", "run", "sample:line", "--out", "out.csv"]
    assert "Cannot write to out.csv" in process(*predict, **full).err
    assert files_in(tmp_path) == before


def test_readers_see_whole_runs_while_two_writers_race(tmp_path):
    write_folder(tmp_path, numbered(0))
    ended = threading.Event()

    def read():
        seen = set()
        while not ended.is_set():
            seen.add(number_in(tmp_path))
        return seen

    with ThreadPoolExecutor(3) as pool:
        reader = pool.submit(read)
        try:
            list(pool.map(lambda number: write_folder(tmp_path, numbered(number)), range(1, 40)))
        finally:
            ended.set()
    assert len(reader.result()) > 1 and names_in(tmp_path) == ["arrays", "run.js"]


def test_two_commands_aimed_at_one_folder_leave_one_of_their_runs(tmp_path):
    def command(sample):
        return process("fit", sample, "--out", tmp_path, "--json", "--no-report").json

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(command, ["sample:line", "sample:diabetes"]))
    assert load_model(tmp_path).coefficients in [each["coefficients"] for each in results]
    assert names_in(tmp_path) == ["arrays", "run.js"]


def test_a_report_never_stands_beside_another_run(tmp_path):
    first = write_folder(tmp_path, numbered(1))
    assert add_report(first, lambda path: path.write_text(OUR_PAGE)).exists()
    write_folder(tmp_path, numbered(2))
    assert add_report(first, lambda path: path.write_text(OUR_PAGE)) is None
    assert names_in(tmp_path) == ["arrays", "run.js"]


def test_what_a_killed_writer_left_is_cleared_away(tmp_path):
    (tmp_path / f".downslope-run-{'0' * 16}.tmp").touch()
    (tmp_path / f"arrays-{'0' * 32}.npz").touch()
    (tmp_path / "arrays-mine.npz").touch()
    write_folder(tmp_path, numbered(1))
    assert names_in(tmp_path) == ["arrays", "arrays", "run.js"]
    assert (tmp_path / "arrays-mine.npz").exists()
