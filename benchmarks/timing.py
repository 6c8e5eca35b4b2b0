"""What every benchmark shares: taking turns, medians and Markdown tables."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    """Seconds of each repeat, and what the last one returned."""

    seconds: list[float]
    result: object

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        return (max(self.seconds) - min(self.seconds)) / 2 / self.median


def race(contenders: dict[str, Callable[[], object]], repeats: int = 5) -> dict[str, Timing]:
    """Warm each contender up, then time them in turn, so that drift falls on all alike."""
    results = {name: work() for name, work in contenders.items()}
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            time.sleep(0.05)  # lets the last contender's threads stop spinning
            started = time.perf_counter()
            results[name] = work()
            seconds[name].append(time.perf_counter() - started)
    return {name: Timing(seconds[name], results[name]) for name in contenders}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def data_folder() -> Path:
    """The folder of public tables."""
    folder = os.environ.get("DOWNSLOPE_DATA")
    return (
        Path(folder) if folder else sys.exit("Set DOWNSLOPE_DATA to the folder of public tables.")
    )
