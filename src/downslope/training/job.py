"""A fit that ends in a run folder, and that Ctrl-C or a kill sets back by seconds at most."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from downslope.engine import interrupts
from downslope.engine.objective import digest
from downslope.errors import InputError
from downslope.training.checkpoints import Journal, Stored
from downslope.training.destination import Destination
from downslope.training.fitting import Fit, fit_problem
from downslope.training.folder import (
    CHECKPOINT,
    Contents,
    Facts,
    Written,
    holds_run,
    read_manifest,
    reading,
    remove_checkpoint,
    write_folder,
)
from downslope.training.problem import Problem
from downslope.training.recipe import Recipe
from downslope.training.saved import contents_of_fit, contents_of_record, open_saved


@dataclass
class Job:
    """What to fit, where to save it and, if it is resumed, what was done before."""

    recipe: Recipe
    destination: Destination
    fingerprint: str | None = None  # of the data that the entries were trained on
    entries: dict[str, Stored] = field(default_factory=dict)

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
            return cls(recipe, Destination(folder), facts["fingerprint"], entries)

    def prepare(self) -> Problem:
        """Read the data, which must be what it was if the job is resumed."""
        problem = self.recipe.prepare()
        objectives = filter(None, (problem.objective, problem.held_out))
        meanings = problem.encoder.to_json(), problem.target.to_json(), problem.loss_unit
        found = digest(*(objective.known_fingerprint for objective in objectives), *meanings)
        if self.fingerprint not in (None, found):
            raise InputError(
                f"The data in {self.recipe.data} has changed since the run in "
                f"{self.destination.folder} was interrupted, so it cannot be resumed. "
                "Restore the data, or start a new run."
            )
        self.fingerprint = found
        return problem

    def finish(self, problem: Problem) -> tuple[Fit, Written]:
        """Train on the recipe's problem, and save the result in the place of the checkpoint.

        Ctrl-C is raised once a checkpoint is saved.
        """
        journal = Journal(self.entries, self._save_or_warn)
        try:
            with journal.open():
                fit = fit_problem(problem)
            contents = contents_of_fit(fit, self.recipe)
            written = write_folder(self.destination.folder, contents)
        except KeyboardInterrupt:
            with interrupts.deferred():  # Ctrl-C is often pressed twice
                if journal.latest or not self.entries:
                    self._save(journal)
            raise
        remove_checkpoint(self.destination.folder, self._is_own)
        return fit, written

    def _save(self, journal: Journal) -> None:
        """The latest record is stored as any run's is, so that the lab can open a checkpoint."""
        contents = contents_of_record(journal.latest) if journal.latest else Contents({}, {})
        names = dict.fromkeys(journal.entries, "record")
        for number, key in enumerate(list(names)[:-1]):
            names[key] = f"earlier_{number}"
            contents.add(names[key], *journal.entries[key])
        recipe = self.recipe.to_json()
        contents.facts |= {"diverged": False, "recipe": recipe, "fingerprint": self.fingerprint}
        contents.facts["journal"] = names
        write_folder(self.destination.folder / CHECKPOINT, contents)

    def _save_or_warn(self, journal: Journal) -> None:
        try:
            self._save(journal)
        except InputError as error:
            logging.getLogger("downslope").warning("Training goes on with no checkpoint. %s", error)

    def _is_own(self, checkpoint: Facts) -> bool:
        """Another job's checkpoint is left alone: it may yet be resumed."""
        options = Recipe.from_json(checkpoint["recipe"]).options
        return (checkpoint["fingerprint"], options) == (self.fingerprint, self.recipe.options)
