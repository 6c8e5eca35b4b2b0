"""The errors that Downslope raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class DownslopeError(Exception):
    """Base of our errors. The message is complete: it needs no traceback."""


class InputError(DownslopeError, ValueError):
    """Data or a setting cannot be used. The message names the thing, the cause and the way out."""


class DivergedError(DownslopeError, ValueError):
    """Training blew up where a usable model was asked for."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a hint."""
    names = list(known)
    by_case = {known_name.casefold(): known_name for known_name in names}
    nearest = get_close_matches(str(name).casefold(), by_case, n=1)
    hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def no_room(folder: str, error: OSError) -> InputError:
    """The error for a temporary file that cannot be made or written."""
    return InputError(
        f"Streaming keeps the rows in a temporary file, and {folder} cannot take it: "
        f"{error.strerror}. Set TMPDIR to a folder with room, or raise --memory."
    )
