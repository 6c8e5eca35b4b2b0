"""How often the diagnosis is right, on generated runs whose cause is known by construction.

python benchmarks/diagnosis.py [--runs 360] [--seed 0] [--suite WORD] [--misses]
"""

import argparse
import math
import statistics
import time
from typing import NamedTuple

import diagnosis_linear
import diagnosis_mixed
import diagnosis_real
import numpy as np
from diagnosis_cases import HEALTHY, Case
from timing import print_table

import downslope as ds

SUITES = {
    "rates against eigenvalues": diagnosis_linear.KINDS,
    "networks, schedules and formulas": diagnosis_mixed.KINDS,
    "real tables, curves and PyTorch": diagnosis_real.KINDS,
}
GOALS = ["goal", "200 or more", "95% or more", "none", "2% or less", "", "95% or more", ""]


class Outcome(NamedTuple):
    name: str
    right: tuple[str, ...]
    diagnosis: "ds.Diagnosis"
    fix_helped: bool | None  # None: there was no fix
    seconds: float

    @property
    def is_right(self) -> bool:
        return self.diagnosis.verdict in self.right


def examine(name: str, case: Case) -> Outcome:
    run = case.run()
    began = time.process_time()
    diagnosis = run.diagnosis
    seconds, helped = time.process_time() - began, None
    if diagnosis.fix:
        fixed = ds.descend(case.objective, **case.arguments | diagnosis.fix)
        before, after = run.loss, fixed.loss
        if diagnosis.verdict == "overfitting":
            before, after = run.validation_losses[-1], fixed.record.validation.best_loss
        helped = math.isfinite(after) and not before <= after
    return Outcome(name, case.right, diagnosis, helped, seconds)


def outcomes(suite: str, runs: int, seed: int) -> list[Outcome]:
    kinds = SUITES[suite]
    drawn = ((number, kinds[number % len(kinds)]) for number in range(runs))
    return [
        examine(f"{kind.__name__} {number}", kind(np.random.default_rng([seed, number])))
        for number, kind in drawn
    ]


def summary(found: list[Outcome]) -> list[object]:
    healthy = [each for each in found if set(each.right) <= set(HEALTHY)]
    diverged = [each for each in found if each.right == ("diverged",)]
    fixed = [each.fix_helped for each in found if each.fix_helped is not None]
    failed = [each for each in found if not each.diagnosis.is_healthy]
    return [
        len(found),
        share([each.is_right for each in found]),
        share([each.diagnosis.verdict == "converged" for each in diverged]),
        share([not each.diagnosis.is_healthy for each in healthy]),
        share([bool(each.diagnosis.fix or each.diagnosis.advice) for each in failed]),
        share(fixed),
        f"{1e3 * statistics.median(each.seconds for each in found):.0f}",
    ]


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=360, help="in each suite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--misses", action="store_true", help="list them")
    parser.add_argument("--suite", default="", help="only those whose names hold this word")
    options = parser.parse_args()
    suites = [suite for suite in SUITES if options.suite in suite]
    found = {suite: outcomes(suite, options.runs, options.seed) for suite in suites}
    header = ["Suite", "Runs", "Right verdicts", "Diverged, called converged", "False alarms"]
    header += ["Alarms with a fix or advice", "Fixes that end lower", "Median CPU ms"]
    print_table(header, [*([suite, *summary(each)] for suite, each in found.items()), GOALS])
    for each in (each for suite in found.values() for each in suite if options.misses):
        is_unfixed = not (each.diagnosis.is_healthy or each.diagnosis.fix or each.diagnosis.advice)
        if not each.is_right or each.fix_helped is False or is_unfixed:
            print(f"- {each.name} (fix helped: {each.fix_helped}): {each.diagnosis.explanation}")


if __name__ == "__main__":
    main()
