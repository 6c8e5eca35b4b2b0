"""A part of each suite in benchmarks/diagnosis.py, held to the same goals."""

from importlib import import_module
from pathlib import Path


def test_verdicts_are_right_and_fixes_help(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    benchmark = import_module("diagnosis")
    found = [each for suite in benchmark.SUITES for each in benchmark.outcomes(suite, 72, seed=7)]
    healthy = [each for each in found if set(each.right) <= set(benchmark.HEALTHY)]
    diverged = [each.diagnosis.verdict for each in found if each.right == ("diverged",)]
    helped = [each.fix_helped for each in found if each.fix_helped is not None]
    assert len(healthy) >= len(found) / 3 and len(diverged) > 20 and len(helped) > 100
    assert sum(each.is_right for each in found) >= 0.95 * len(found)
    assert "converged" not in diverged
    assert sum(not each.diagnosis.is_healthy for each in healthy) <= 0.02 * len(healthy)
    assert sum(helped) >= 0.95 * len(helped)
