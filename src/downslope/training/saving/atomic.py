"""Writing a file so that a kill or a full disk leaves the old one or the new one, whole."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from downslope.errors import InputError

_DRAFT = re.compile(r"\.downslope-(?P<kind>[a-z]+)-[0-9a-f]{16}\.tmp")


@contextmanager
def replacing(path: Path, kind: str) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".downslope-{kind}-{secrets.token_hex(8)}.tmp")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)  # a private file stays private
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
    _flush_names(path.parent)


def is_draft(path: Path, kind: str) -> bool:
    """Whether this is a draft of that kind, such as a killed writer leaves behind."""
    match = _DRAFT.fullmatch(path.name)
    return match is not None and match["kind"] == kind


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names the place."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {place}: {error.strerror or error}. What was there is unchanged. "
            "Free some space, or choose another place."
        ) from None


def _flush_names(folder: Path) -> None:
    """Make a rename outlast a power cut, where the system lets a folder be flushed."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
