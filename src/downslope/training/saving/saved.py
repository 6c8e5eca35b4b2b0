"""Saving runs and models, and reading them back. `docs/run-format.md` describes the files."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from downslope.engine.objective import Objective
from downslope.errors import InputError
from downslope.tables import find_files
from downslope.training.request import Request
from downslope.training.run import Run
from downslope.training.saving.absent import Absent
from downslope.training.saving.folder import Written, require_room, write_folder
from downslope.training.saving.manifest import (
    CHECKPOINT,
    Contents,
    holds_run,
    read_folder,
    read_manifest,
    reading,
)
from downslope.training.saving.run_contents import contents_of_run, run_in

if TYPE_CHECKING:
    from downslope.instruments.landscape.data import Landscape
    from downslope.training.fitting.model import Model
    from downslope.training.saving.recipe import Recipe

Folder = str | PathLike[str]


def save_run(run: Run, folder: Folder) -> Path:
    """Write a run, its diagnosis and a landscape to replay it on. Gives the folder that it is in.

    A run that is there already is replaced, and no other file is touched. A diverged run replaces
    no sound one: it goes to the folder `run.diverged` inside.

    >>> import downslope as ds, tempfile
    >>> line = ds.Supervised([[1.0], [2.0]], [2.0, 4.0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = ds.descend(line, lr=0.1, steps=30).save(folder)
    ...     ds.Run.load(folder, line).resume(steps=20).steps
    50
    """
    return write_run(run, Path(folder).expanduser()).folder


def write_run(run: Run, folder: Path) -> Written:
    require_room(folder)
    if run.stop == "interrupted" and _holds_model(folder):
        raise InputError(
            f"{folder} holds a fitted model, which an interrupted run does not replace. "
            "Choose another folder."
        )
    return write_folder(folder, contents_of_run(run))


def load_run(folder: Folder, objective: Objective | None = None, validation: Any = None) -> Run:
    """A saved run. With its objective it can be resumed; a formula's run needs none.

    A run that had validation data needs that again too, unless it held out a share of the rows.
    """
    saved = open_saved(folder)
    return saved.run if objective is None else saved.joined(objective, validation).run


def load_model(folder: Folder) -> "Model":
    """The model that `downslope fit` saved. Unlike a pickle, loading it runs no code."""
    return open_saved(folder).require_model()


def open_saved(folder: Folder) -> "Saved":
    """Everything in a run folder or, where there is only a checkpoint, in that."""
    place = Path(folder).expanduser()
    if not holds_run(place) and holds_run(place / CHECKPOINT):
        place /= CHECKPOINT
    return Saved(place, read_folder(place))


@dataclass(frozen=True)
class Saved:
    """A run folder's contents. Each part is rebuilt and checked when it is first asked for."""

    folder: Path
    contents: Contents
    objectives: tuple[Objective, Objective | None] | None = None  # to train and validate on

    @cached_property
    def run(self) -> Run:
        if "record" not in self.contents.facts:
            raise InputError(f"The fit in {self.folder} has no steps yet. {self._resume_hint}")
        with reading(self.folder):
            return run_in(self.contents, self.objectives)

    @cached_property
    def model(self) -> "Model | None":
        from downslope.training.fitting.model import Model

        return self._rebuilt("model", Model)

    @cached_property
    def landscape(self) -> "Landscape | None":
        """The plane through the path, for a run whose objective cannot be made again."""
        from downslope.instruments.landscape.data import Landscape

        return self._rebuilt("landscape", Landscape)

    @cached_property
    def recipe(self) -> "Recipe | None":
        from downslope.training.saving.recipe import Recipe

        with reading(self.folder):
            stored = self.contents.facts.get("recipe")
            return stored and Recipe.from_json(stored)

    @property
    def source(self) -> str | None:
        """Where a fit's data came from."""
        return self.recipe.data if self.recipe else None

    @property
    def inputs(self) -> list[Path]:
        """The files that a fit read, as far as they are still there."""
        found: list[Path] = []
        names = (self.recipe.data, self.recipe.validation) if self.recipe else ()
        for name in filter(None, names):
            with suppress(InputError, OSError):
                found += find_files(name)
        return found

    @property
    def summary(self) -> dict[str, Any]:
        """What `fit --json` printed."""
        return self.contents.facts.get("summary", {})

    @property
    def loss_unit(self) -> float:
        """The factor from the run's losses to the user's units."""
        return self.contents.facts.get("loss_unit", 1.0)

    @property
    def is_live(self) -> bool:
        """Whether the objective is at hand, so that more than a replay is possible."""
        return not isinstance(self.run.objective, Absent)

    def require_model(self) -> "Model":
        if self.model is not None:
            return self.model
        if "journal" in self.contents.facts:
            cause = f"its fit was interrupted. {self._resume_hint}"
        elif self.recipe:
            cause = "its training diverged. Fit again with the fix in its report."
        else:
            cause = "it was not fitted to a table. Make one with `downslope fit`."
        raise InputError(f"{self.folder} holds no model to predict with: {cause}")

    def reopened(self) -> Self:
        """With the objective made again from the table that it was fitted to."""
        if self.is_live:
            return self
        if self.recipe is None or not self.recipe.is_repeatable:
            raise InputError(f"The run in {self.folder} names no file that its data came from.")
        problem = self.recipe.prepare()
        return self.joined(problem.objective, problem.held_out)

    def joined(self, objective: Objective, validation: Any = None) -> Self:
        """With the objective and the validation that the run was made with. Others are refused."""
        record, stored = self.run.record, self.contents.facts["run"]["held_out"]
        for guess in self._likely_shares(objective) if validation is None else [validation]:
            training, held_out = Request(validation=guess, seed=record.settings.seed).parts(
                objective
            )
            is_same_check = held_out is None or held_out.fingerprint() == (stored or {}).get(
                "fingerprint"
            )
            if is_same_check and training.fingerprint() == record.fingerprint:
                return replace(self, objectives=(training, held_out or record.held_out))
        raise InputError(
            f"The data or the model has changed since the run in {self.folder} was saved. Give the "
            "objective and the validation that it was made with, or load it without any to look at."
        )

    def _likely_shares(self, objective: Objective) -> list[float | None]:
        """The shares that would hold out the rows which the run did not train on."""
        share = 1 - self.run.objective.n_rows / objective.n_rows if objective.n_rows else 0
        rounded = dict.fromkeys(round(share, digits) for digits in (1, 2, 3, 9))
        return [None, *(each for each in rounded if 0 < each < 1)]

    def _rebuilt(self, name: str, kind: Any) -> Any:
        with reading(self.folder):
            is_stored = name in self.contents.facts
            return kind.from_stored(*self.contents.part(name)) if is_stored else None

    @property
    def _resume_hint(self) -> str:
        folder = self.folder.parent if self.folder.name == CHECKPOINT else self.folder
        return f"Finish it with `downslope fit --resume {folder}`."


def _holds_model(folder: Path) -> bool:
    with suppress(InputError):
        return "model" in read_manifest(folder)
    return False
