"""A fit that ends in a run folder, and that Ctrl-C or a kill sets back by seconds at most."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from downslope.engine.objective import digest
from downslope.errors import InputError
from downslope.training.fitting.fit import Fit, fit_problem
from downslope.training.fitting.problem import Problem
from downslope.training.saving.checkpoints import Journal
from downslope.training.saving.destination import Destination
from downslope.training.saving.folder import Written, remove_checkpoint, write_folder
from downslope.training.saving.manifest import (
    CHECKPOINT,
    Contents,
    Facts,
    holds_run,
    read_manifest,
    reading,
)
from downslope.training.saving.recipe import Recipe
from downslope.training.saving.run_contents import contents_of_fit, contents_of_record
from downslope.training.saving.saved import open_saved


@dataclass
class Job:
    """What to fit, where to save it and, if it is resumed, what was done before."""

    recipe: Recipe
    destination: Destination
    fingerprint: str | None = None  # of the data that the journal was trained on
    journal: Journal = field(default_factory=Journal)

    @classmethod
    def resumed(cls, folder: Path) -> Self:
        """The job whose checkpoint is in this run folder."""
        folder = folder.parent if folder.name == CHECKPOINT else folder
        if not holds_run(folder / CHECKPOINT):
            read_manifest(folder)
            raise InputError(
                f"There is nothing to resume in {folder}: its run has ended. "
                "To train for longer, fit again with more --epochs."
            )
        saved = open_saved(folder / CHECKPOINT)
        with reading(saved.folder):
            facts, part = saved.contents.facts, saved.contents.part
            entries = {key: part(name) for key, name in facts["journal"].items()}
            recipe = Recipe.from_json(facts["recipe"])
            return cls(recipe, Destination(folder), facts["fingerprint"], Journal(entries))

    def prepare(self) -> Problem:
        """Read the data, which must be what it was if the job is resumed."""
        problem = self.recipe.prepare()
        self.recipe = replace(self.recipe, streams=problem.streams)  # whatever is free next time
        objectives = filter(None, (problem.objective, problem.held_out))
        meanings = problem.encoder.to_json(), problem.target.to_json(), problem.loss_unit
        found = digest(*(objective.known_fingerprint for objective in objectives), *meanings)
        if self.fingerprint not in (None, found):
            raise InputError(
                f"The data in {self.recipe.data} has changed since the run in "
                f"{self.destination.folder} was interrupted, so it cannot be resumed. "
                "Restore the data, or start a new run."
            )
        if self.fingerprint is None:
            self.fingerprint = found
            self._adopt_checkpoint()
        return problem

    def finish(self, problem: Problem, client: Any = None) -> tuple[Fit, Written]:
        """Train on the recipe's problem, and save the result in the place of the checkpoint."""
        with self.journal.open(self._save_or_warn):
            fit = fit_problem(problem, client=client)
        written = write_folder(self.destination.folder, contents_of_fit(fit, self.recipe))
        remove_checkpoint(self.destination.folder, self._is_own)
        return fit, written

    def save_checkpoint(self) -> None:
        """The latest record is stored as any run's is, so that the lab can open a checkpoint."""
        with self.journal.lock:
            entries, latest = self.journal.entries, self.journal.latest
            if entries and not latest:  # nothing is new since it was resumed
                return
            contents = contents_of_record(latest) if latest else Contents({}, {})
            names = dict.fromkeys(entries, "record")
            for number, key in enumerate(list(names)[:-1]):
                names[key] = f"earlier_{number}"
                contents.add(names[key], *entries[key])
            contents.facts |= {
                "diverged": False,
                "recipe": self.recipe.to_json(),
                "fingerprint": self.fingerprint,
                "journal": names,
            }
            write_folder(self.destination.folder / CHECKPOINT, contents)

    def _save_or_warn(self) -> None:
        try:
            self.save_checkpoint()
        except InputError as error:
            logging.getLogger("downslope").warning("Training goes on with no checkpoint. %s", error)

    def _adopt_checkpoint(self) -> None:
        """The same command, given again, goes on where it stopped: the result is the same."""
        if folder := self.destination.chosen:
            with suppress(InputError), reading(folder):
                if self._is_own(read_manifest(folder / CHECKPOINT)):
                    self.journal = self.resumed(folder).journal

    def _is_own(self, checkpoint: Facts) -> bool:
        """Another job's checkpoint is left alone: it may yet be resumed."""
        options = Recipe.from_json(checkpoint["recipe"]).options
        return (checkpoint["fingerprint"], options) == (self.fingerprint, self.recipe.options)
