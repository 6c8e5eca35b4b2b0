"""Reading a run folder: `run.json`, and the one file of arrays that it names."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from downslope import __version__
from downslope.errors import InputError

FORMAT, VERSION = "downslope-run", 1
MANIFEST = "run.json"
CHECKPOINT, DIVERGED = "run.checkpoint", "run.diverged"  # run folders inside a run folder
ARRAYS = re.compile(r"arrays-[0-9a-f]{32}\.npz")

_OUR_MANIFEST = re.compile(rb'"format":\s*"downslope-run"')
_NAME_A_RUN = "Name the folder that `downslope fit` or `run.save` wrote."
_DAMAGE = (
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    *(BadZipFile, EOFError, RecursionError),
)

Facts = dict[str, Any]
Arrays = dict[str, Any]


class NewerRunError(InputError):
    """A run that a later Downslope wrote, and this one can neither read nor safely replace."""


@dataclass
class Contents:
    """JSON values and arrays. A part has one key in `facts`, and arrays named `key.name`."""

    facts: Facts
    arrays: Arrays

    def add(self, part: str, facts: Facts, arrays: Arrays) -> None:
        self.facts[part] = facts
        self.arrays |= {f"{part}.{name}": array for name, array in arrays.items()}

    def part(self, part: str) -> tuple[Facts, Arrays]:
        named = ((name.partition("."), array) for name, array in self.arrays.items())
        return self.facts[part], {name: array for (key, _, name), array in named if key == part}


def holds_run(folder: Path) -> bool:
    return begins_with(folder / MANIFEST, _OUR_MANIFEST)


def read_folder(folder: Path) -> Contents:
    """The checked contents of a run folder. It takes no lock, so the folder may be read-only."""
    with reading(folder):
        while True:
            facts = read_manifest(folder)
            try:
                packed = (folder / facts["arrays"]["file"]).read_bytes()
                break
            except FileNotFoundError:  # a writer may just have replaced the run
                if read_manifest(folder) == facts:
                    raise ValueError(f"{facts['arrays']['file']} is missing") from None
        if hashlib.sha256(packed).hexdigest() != facts["arrays"]["sha256"]:
            raise ValueError(f"{facts['arrays']['file']} has changed since it was saved")
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            return Contents(facts, dict(arrays))


def read_manifest(folder: Path) -> Facts:
    """The checked contents of `run.json`."""
    with reading(folder):
        if not (folder / MANIFEST).is_file():
            cause = "it is a file" if folder.is_file() else "there is no such folder"
            cause = f"it has no {MANIFEST}" if folder.is_dir() else cause
            raise InputError(f"{folder} is not a saved run: {cause}. {_NAME_A_RUN}")
        text = (folder / MANIFEST).read_bytes()
        if not _OUR_MANIFEST.search(text):
            raise InputError(
                f"{folder} is not a saved run: its {MANIFEST} is damaged, or was not written by "
                f"Downslope. {_NAME_A_RUN}"
            )
        facts = json.loads(text)
        if facts["format_version"] > VERSION:
            raise NewerRunError(
                f"The run in {folder} has format version {facts['format_version']}, which is newer "
                f"than the version {VERSION} of Downslope {__version__}. Upgrade Downslope."
            )
        if facts.pop("checksum") != checksum(facts) or facts["format_version"] != VERSION:
            raise ValueError(f"{MANIFEST} has changed since it was saved")
        if not ARRAYS.fullmatch(facts["arrays"]["file"]):
            raise ValueError(f"{MANIFEST} names a file that is not its own")
        return facts


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turn whatever a damaged folder causes into one clear error."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the run in {folder}: {error.strerror or error}.") from None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"The run in {folder} is damaged: {cause}. Restore it from a copy, or train again."
        ) from None


def checksum(facts: Facts) -> str:
    """A digest that spacing, line ends and the order of keys do not change."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def begins_with(path: Path, sign: re.Pattern[bytes]) -> bool:
    """Whether this is a file with the sign in its first kilobyte."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(sign.search(file.read(1024)))
    return False
