"""Runs a scene, and remembers enough that one change costs one run."""

import json
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar

from downslope.engine import progress
from downslope.errors import InputError
from downslope.instruments.curvature import curvature
from downslope.instruments.diagnosis import Diagnosis, diagnose
from downslope.instruments.rates import FoundRate, find_lr
from downslope.lab.problems import Posed, pose
from downslope.lab.scene import Recipe, Scene
from downslope.lab.shelf import Shelf
from downslope.training.descend import descend
from downslope.training.run import Run

T = TypeVar("T")

SMALL_MODEL = 6  # parameters; a network often trains well beyond its curvature's limit
PATH_POINTS = 2002  # every step of a run of up to 2,000
PATH_VALUES = 1_000_000  # in one run's path; a larger model keeps fewer points


class Memory:
    """The most recently used results, by any key that JSON can hold."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._kept: OrderedDict[str, Any] = OrderedDict()

    def get(self, key: Any, make: Callable[[], T]) -> T:
        name = json.dumps(key, default=vars)
        with self._lock:
            if name in self._kept:
                self._kept.move_to_end(name)
                return self._kept[name]
        made = make()  # outside the lock: it may be long, and may be cancelled
        with self._lock:
            self._kept[name] = made
            while len(self._kept) > self._size:
                self._kept.popitem(last=False)
        return made


class Bench:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self._problems, self._runs, self._findings = Memory(4), Memory(16), Memory(64)
        self._turn = threading.Lock()

    def posed(self, scene: Scene) -> Posed:
        return self._problems.get(scene.problem, lambda: pose(scene.problem, self.shelf))

    def runs(self, scene: Scene) -> list[Run]:
        return [self.run(scene, recipe) for recipe in scene.runs]

    def run(self, scene: Scene, recipe: Recipe | None = None) -> Run:
        """One of the scene's runs; by default the one under the controls."""
        posed, recipe = self.posed(scene), recipe or scene.runs[0]
        if posed.given and recipe.original:
            return posed.given.run
        if not posed.is_live:
            raise InputError(posed.about)

        def train() -> Run:
            points = min(PATH_POINTS, max(PATH_VALUES // posed.objective.start.size, 12))
            arguments = self.arguments(scene, recipe)
            return descend(
                posed.objective, validation=posed.held_out, path_points=points, **arguments
            )

        return self._runs.get([scene.problem, scene.start, recipe], train)

    def arguments(self, scene: Scene, recipe: Recipe) -> dict[str, Any]:
        """What `descend` is given, beside the objective and its validation rows."""
        return recipe.arguments() | {"seed": scene.problem.seed, "start": self.start(scene)}

    def start(self, scene: Scene) -> Any:
        """None stands for the objective's own."""
        given = self.posed(scene).given
        if (
            scene.start is None
            and given
            and (given.run.record.start != given.run.objective.start).any()
        ):
            return given.run.record.start
        return scene.start

    def diagnosis(self, scene: Scene, recipe: Recipe) -> Diagnosis:
        posed, run = self.posed(scene), self.run(scene, recipe)
        if posed.given and recipe.original and (posed.given.folder or posed.loss_unit == 1):
            return run.diagnosis
        key = ["diagnosis", scene.problem, scene.start, recipe]
        return self._findings.get(key, lambda: diagnose(run, loss_unit=posed.loss_unit))

    def found_rate(self, scene: Scene, recipe: Recipe) -> FoundRate:
        """It does not depend on the recipe's own rate, so a drag of that finds it again here."""
        key = ["rate", scene.problem, scene.start, recipe.changed({"lr": 1.0})]
        return self._findings.get(key, lambda: self._find_rate(scene, recipe))

    def _find_rate(self, scene: Scene, recipe: Recipe) -> FoundRate:
        """Trials tell where a run blows up. On a small model, one may fail to settle well below
        that: the curvature at the bottom tells where, and the diagnosis quotes the same figure."""
        objective, arguments = self.posed(scene).objective, self.arguments(scene, recipe)
        plan = {name: value for name, value in arguments.items() if name not in ("lr", "keep_best")}
        found = find_lr(objective, **plan)
        is_steady = recipe.schedule == "constant" and not (recipe.batch_size or recipe.clip)
        if found.optimizer.adaptive or not is_steady or objective.start.size > SMALL_MODEL:
            return found
        run = self.run(scene, recipe.changed({"lr": found.lr}))
        if run.stop == "blew_up":
            return found
        stable = curvature(objective, at=run.params).stable_rate(found.optimizer) or math.inf
        return replace(found, limit=stable) if found.lr < stable < found.limit else found

    def remembered(self, key: Any, make: Callable[[], T]) -> T:
        return self._findings.get(key, make)

    def turn(self, scene: Scene) -> Any:
        """A user's own objective, such as a PyTorch model, serves one question at a time."""
        given = self.posed(scene).given
        return self._alone() if given and not given.run.objective.concurrent else nullcontext()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        while not self._turn.acquire(timeout=0.05):
            progress.report("waiting", 0, 1)  # a chance to be cancelled
        try:
            yield
        finally:
            self._turn.release()
