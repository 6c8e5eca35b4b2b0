"""Whatever the output is connected to, and whatever the user's text holds."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import downslope, fit, process

import downslope as ds
from downslope.engine.progress import Progress
from downslope.views.terminal import progress
from downslope.views.terminal.console import Terminal
from downslope.views.terminal.curve import curve

COLOURS = re.compile("\x1b\\[[0-9;]*m")
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def terminal_of(monkeypatch):
    def set_width(columns):
        for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": str(columns)}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(progress, "QUIET_SECONDS", 600)

    return set_width


def test_help_and_version_import_nothing_heavy():
    code = "import sys; from downslope.cli.main import run; run(['--help']); run(['--version'])"
    code += "; print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert f"downslope {ds.__version__}\n" in out and "minimize" in out
    assert not {"numpy", "rich", "numba", "scipy"} & set(out.splitlines()[-1].split())


def test_a_linear_fit_loads_none_of_the_slow_libraries():
    fit("sample:line")  # so that nothing is left to compile
    done = process("fit", "sample:line", "--no-report", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = set(re.findall(r"\| +(\w+)$", done.err, re.MULTILINE))
    assert "numpy" in loaded and not loaded & {"numba", "scipy", "sklearn", "pandas", "duckdb"}


def test_each_setting_is_shown_once_with_the_reason_for_a_chosen_one():
    out = fit("sample:line", "--optimizer", "adam:beta1=0.8", "--epochs", "30").out
    block = out.split("Training  ")[1].split("\n\n")[0]
    shown = dict(re.split(" {2,}", line.strip()) for line in block.splitlines())
    assert (shown["optimizer"], shown["steps"]) == ("adam (beta1 0.8)", "30")
    assert re.fullmatch(r"[\d.]+, [a-z ]+.*", shown["rate"])


def test_help_lists_every_name():
    words = set(re.findall(r"\w+", downslope("fit", "--help").out))
    assert {*ds.Loss.known, *ds.Optimizer.known, *ds.Schedule.known} <= words
    assert "himmelblau" in downslope("minimize", "-h").out


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_lines_fit_the_terminal(terminal_of, columns):
    terminal_of(columns)
    three_rates = [
        "compare",
        "sample:line",
        "--lr",
        "0.001,0.1,0.9",
        "--steps",
        "200",
        "--no-report",
    ]
    for done in (fit("sample:diabetes"), downslope(*three_rates)):
        assert COLOURS.search(done.out)
        lines = COLOURS.sub("", done.out + done.err).splitlines()
        too_long = [line for line in lines if len(line) > columns]
        assert all("--lr" in line for line in too_long)  # options stay in one piece, to be pasted


def test_users_text_is_neither_markup_nor_an_escape(terminal_of):
    terminal_of(200)
    rows = "".join(
        f"{x},{x % 3},{['[blink]', chr(0x9B) + '2J', '[/]'][x % 7 % 3]}\n" for x in range(30)
    )
    name = "\x1b]0;title\x07.csv"
    Path(name).write_text(f"[/bold]x,:smile:\u202e,y\n{rows}", encoding="utf-8")
    done, error = fit(name, "--target", "y"), fit(name + "[red]", status=2).err
    text = COLOURS.sub("", done.out + done.err + error)
    assert all(part in text for part in ("[/bold]x", ":smile:", "[blink]", "[/]", "[red]"))
    assert not re.search("[\x1b\x07\x9b\u202e]", text)


def test_an_ascii_locale_and_standard_input():
    rows = "größe,wähl\n" + "".join(f"{x},{'süß' if x % 9 > 3 else 'öd'}\n" for x in range(30))
    given = {"input": rows.encode(), "env": ASCII_LOCALE}
    done = process("fit", "-", "--target", "wähl", "--out", "läufe", "--no-report", **given)
    assert done.out.isascii() and "|*" in done.out
    assert "probability_süß" in process("predict", "läufe", "-", **given).out


def test_a_reader_that_leaves_is_no_error_and_loses_nothing():
    reading, writing = os.pipe()
    os.close(reading)
    try:
        process("fit", "sample:line", "--out", "run", "--no-report", stdout=writing, stderr=writing)
        assert process("predict", "run", "sample:line", stdout=writing).err == ""
    finally:
        os.close(writing)


def test_a_closed_standard_error_costs_no_result():
    done = process("fit", "sample:line", "--json", "--no-report", preexec_fn=lambda: os.close(2))
    assert done.json["verdict"] == "converged"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_output_to_a_full_disk_is_an_error():
    fit("sample:line", "--out", "run")
    with Path("/dev/full").open("w") as full:
        assert (
            "No space left" in process("predict", "run", "sample:line", stdout=full, status=2).err
        )


@pytest.mark.parametrize("is_noisy", [False, True])
@pytest.mark.parametrize(
    "losses", [[1, 1], [0, 0], [5, 0], [1.7e308, -1.7e308], [1, 1e308, np.inf], np.arange(999.0)]
)
def test_any_curve_is_drawn_in_its_room(losses, is_noisy):
    lines = [line.plain for line in curve(np.array(losses, float), 9, 50, True, is_noisy)]
    assert len(lines) == 6 and max(map(len, lines)) <= 50
    assert sum(map("\u2800".__lt__, "".join(lines))) >= 39


def test_progress_shows_the_share_the_loss_and_the_time_left(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", iter([0, 1, 11, 11]).__next__)
        meter = progress.Meter("Reading", is_ascii=True)
        meter.take(Progress("training", 0, 100))
        meter.take(Progress("training", 25, 100, 0.5))
        line = meter.line().plain
    assert line == "Training #####---------------  25%  loss 0.5  30 s left"


def test_a_part_of_a_stage_gets_a_bar_only_once_it_has_lasted(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", iter([0, 5, 5, 7, 7]).__next__)
        meter, lines = progress.Meter("Training", is_ascii=True), []
        for done in (0, 50):
            meter.take(Progress("training", done, 100, stages=("trying rates",)))
            lines.append(meter.line().plain)
    assert lines == ["Trying rates  5 s", "Trying rates ##########----------  50%  2 s left"]


def test_a_log_gets_plain_lines_of_progress(monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.001)
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    with progress.showing_progress(Terminal(), "Reading"):
        while not log.getvalue():
            pass
    assert re.fullmatch(r"(Reading  \d+ s\n)+", log.getvalue())
