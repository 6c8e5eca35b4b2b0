"""Writing a run folder, and touching nothing in it that is not ours.

The arrays are written first, under a new name. Renaming `run.json` into place is then the single
moment at which the old run becomes the new one, so no fault can leave a mixture.
"""

import hashlib
import json
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from downslope import __version__
from downslope.errors import InputError
from downslope.training.saving.atomic import is_draft, replacing, writing
from downslope.training.saving.manifest import (
    ARRAYS,
    CHECKPOINT,
    DIVERGED,
    FORMAT,
    MANIFEST,
    VERSION,
    Arrays,
    Contents,
    Facts,
    NewerRunError,
    begins_with,
    checksum,
    holds_run,
    read_manifest,
    reading,
)

_LOCK = ".downslope.lock"
_REPORTS = re.compile(r"report(-\d+)?\.html")
_OUR_REPORT = re.compile(rb'<meta name="generator" content="Downslope')


class Written(NamedTuple):
    folder: Path
    mark: str | None = None  # tells this run from the next one in the same folder


def is_run_folder(folder: str | Path) -> bool:
    """Whether a run or a checkpoint of ours is there, sound or not."""
    return holds_run(Path(folder)) or holds_run(Path(folder, CHECKPOINT))


def is_part_of_run(path: Path) -> bool:
    """Whether this is one of the files that a run consists of."""
    if not holds_run(path.parent):
        return False
    return path.name in (MANIFEST, _LOCK) or _is_our_report(path) or _is_arrays(path)


def require_room(folder: Path) -> None:
    """Refuse, before any work, a place where a run could not be saved. Nothing is created."""
    manifest = folder / MANIFEST
    with writing(folder):
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, and a run needs a folder. Choose another name.")
        tempfile.TemporaryFile(dir=nearest).close()
        if (manifest.exists() or manifest.is_symlink()) and not holds_run(folder):
            raise InputError(
                f"{manifest} was not written by Downslope, so it will not be replaced. "
                "Move it, or choose another folder."
            )
    try:
        read_manifest(folder)
    except NewerRunError as error:
        raise InputError(f"{error} Or leave that run alone, and choose another folder.") from None
    except InputError:
        pass  # there is no run, or a damaged one of ours


def write_folder(folder: Path, contents: Contents) -> Written:
    """Put a run in the place of the one that is there; a diverged one goes beside a sound one."""
    mark, is_diverged = secrets.token_hex(16), contents.facts.get("diverged")
    with writing(folder), _locked(folder):
        if is_diverged and _holds_sound_run(folder):
            folder /= DIVERGED
        require_room(folder)
        folder.mkdir(exist_ok=True)
        try:
            _commit(folder, mark, contents)
        finally:  # Ctrl-C can come at any line, so ask the disk how far it got
            _tidy(folder, mark, _is_current(folder, mark))
        if not is_diverged:
            _remove(folder / DIVERGED)
    return Written(folder, mark)


def add_report(written: Written, write: Callable[[Path], Any]) -> Path | None:
    """Add the report of a run that was written, unless another run has replaced that one.

    With no mark, the report is of a comparison, and leaves a run's own report alone.
    """
    folder, mark = written
    with writing(folder), _locked(folder):
        if mark and not _is_current(folder, mark):
            return None
        stem = "comparison" if mark is None and holds_run(folder) else "report"
        names = (f"{stem}-{number}.html" if number > 1 else f"{stem}.html" for number in count(1))
        path = next(folder / name for name in names if _is_free(folder / name))
        with replacing(path, "run") as draft:
            write(draft)
        return path


def remove_checkpoint(folder: Path, is_spent: Callable[[Facts], bool]) -> None:
    """Delete the folder's checkpoint, if it has one whose facts pass this test."""
    if holds_run(folder / CHECKPOINT):
        with suppress(InputError, OSError), _locked(folder), reading(folder):
            if is_spent(read_manifest(folder / CHECKPOINT)):
                _remove(folder / CHECKPOINT)


def _holds_sound_run(folder: Path) -> bool:
    with suppress(InputError):
        return not read_manifest(folder).get("diverged")
    return holds_run(folder)  # a damaged one may yet be mended


def _commit(folder: Path, mark: str, contents: Contents) -> None:
    arrays = _write_arrays(folder / f"arrays-{mark}.npz", contents.arrays)
    head = {"format": FORMAT, "format_version": VERSION, "downslope": __version__, "arrays": arrays}
    facts = json.loads(json.dumps(head | contents.facts, allow_nan=False))  # as a reader sees them
    with replacing(folder / MANIFEST, "run") as draft:
        draft.write_text(json.dumps(facts | {"checksum": checksum(facts)}, indent=1) + "\n")


def _write_arrays(path: Path, arrays: Arrays) -> Facts:
    with replacing(path, "run") as draft, draft.open("xb+") as file:
        np.savez(file, allow_pickle=False, **arrays)
        file.seek(0)
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One writer at a time, in a run's inner folders too. A process's lock ends with it."""
    from filelock import FileLock

    outermost = folder.parent if folder.name in (CHECKPOINT, DIVERGED) else folder
    outermost.mkdir(parents=True, exist_ok=True)
    with FileLock(outermost / _LOCK):
        yield


def _remove(folder: Path) -> None:
    """Delete a run's files, and its folder too if that held nothing else."""
    if holds_run(folder):
        with suppress(OSError):
            (folder / MANIFEST).unlink()
            _tidy(folder, "no run", is_saved=True)
            folder.rmdir()


def _is_current(folder: Path, mark: str) -> bool:
    return begins_with(folder / MANIFEST, re.compile(mark.encode()))


def _tidy(folder: Path, mark: str, is_saved: bool) -> None:
    """Delete what a new run has made stale or, if it was not saved, what was written of it."""
    for path in list(folder.iterdir()):
        is_new = mark in path.name and _is_arrays(path)
        is_stale = not is_new and (_is_arrays(path) or _is_our_report(path))
        if is_draft(path, "run") or (is_stale if is_saved else is_new):
            with suppress(OSError):
                path.unlink()


def _is_arrays(path: Path) -> bool:
    return bool(ARRAYS.fullmatch(path.name))


def _is_our_report(path: Path) -> bool:
    return bool(_REPORTS.fullmatch(path.name)) and begins_with(path, _OUR_REPORT)


def _is_free(page: Path) -> bool:
    return begins_with(page, _OUR_REPORT) or not (page.exists() or page.is_symlink())
