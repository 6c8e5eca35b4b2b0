"""All that the lab may read: the samples, what it was started with, and what is uploaded."""

import hashlib
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path, PurePath
from typing import Any

from downslope.errors import InputError
from downslope.instruments.landscape.data import Landscape
from downslope.lab import limits
from downslope.tables import SAMPLES, Table, Upload, open_table
from downslope.training.fitting.problem import Problem
from downslope.training.run import Run
from downslope.training.saving.absent import Absent
from downslope.training.saving.folder import is_run_folder
from downslope.training.saving.saved import open_saved
from downslope.views.labels import describe

GIVEN_TABLE = "given"
TOO_LARGE = (
    f"An upload may have {limits.MAX_UPLOAD_BYTES // 10**6} MB at most. "
    "Take a sample of the rows, or use `downslope fit` for the whole file."
)


@dataclass(frozen=True)
class GivenRun:
    """The run that the lab was started with."""

    run: Run
    title: str
    about: str = ""
    folder: Path | None = None
    loss_unit: float = 1.0
    landscape: Landscape | None = None  # stored with it, for when its objective cannot be had
    problem: Problem | None = None  # of a fit

    @property
    def is_live(self) -> bool:
        return not isinstance(self.run.objective, Absent)


class Shelf:
    """A page names a table by its key here, and never by a path."""

    def __init__(self, source: Run | str | PathLike[str] | None = None) -> None:
        self.given: GivenRun | None = None
        self._tables: dict[str, Table] = {}
        self._uploads: list[str] = []
        if isinstance(source, Run):
            self.given = GivenRun(source, f"Your run: {describe(source.objective)}")
        elif source is not None and is_run_folder(fspath(source)):
            self.given = _saved_run(Path(source))
        elif source is not None:
            self._tables[GIVEN_TABLE] = _read(source)
        self._tables |= {f"sample:{name}": _read(f"sample:{name}") for name in SAMPLES}

    def table(self, key: str) -> Table:
        if key not in self._tables:
            raise InputError(
                "This lab does not have that table. Upload it, or pick another problem."
            )
        return self._tables[key]

    def upload(self, name: str, data: bytes) -> dict[str, Any]:
        """The same bytes get the same key, so a class with one file can share an address."""
        key = f"upload:{hashlib.sha256(data).hexdigest()[:16]}"
        self._tables[key] = _read(Upload(PurePath(name).name or "upload", data))
        self._uploads = [*(kept for kept in self._uploads if kept != key), key]
        if len(self._uploads) > limits.MAX_UPLOADS:
            del self._tables[self._uploads.pop(0)]
        return self.entry(key)

    def entry(self, key: str) -> dict[str, Any]:
        table = self._tables[key]
        title, target = PurePath(table.source).name, table.default_target or table.names[-1]
        return {"key": key, "title": title, "columns": table.names, "target": target}

    def entries(self) -> list[dict[str, Any]]:
        return [self.entry(key) for key in list(self._tables)]


def _read(source: Any) -> Table:
    files = open_table(source)
    table = files.read() if files.size <= limits.MAX_FILE_BYTES else None
    if table is None or table.rows * table.width > limits.MAX_CELLS:
        raise InputError(
            f"{files.source} is too large for the lab, which takes {limits.MAX_CELLS:,} cells and "
            f"{limits.MAX_FILE_BYTES // 10**6} MB. "
            "Take a sample of the rows, or use `downslope fit`."
        )
    return table


def _saved_run(folder: Path) -> GivenRun:
    saved, problem, about = open_saved(folder), None, ""
    try:
        if not saved.is_live and saved.recipe and saved.recipe.is_repeatable:
            problem = saved.recipe.prepare()
            saved = saved.joined(problem.objective, problem.held_out)
    except InputError as error:
        problem, about = None, f" {error}"
    if not saved.is_live:
        about = f"A run folder holds no data, so this run can be replayed but not retrained.{about}"
    title = f"Your run: {folder.resolve().name}"
    return GivenRun(saved.run, title, about, folder, saved.loss_unit, saved.landscape, problem)
