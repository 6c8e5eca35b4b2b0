"""Which files a name, a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from downslope.errors import InputError

_TABLE_NAME = re.compile(r"[^._].*\.(csv|tsv|parquet|pq)(\.gz)?", re.IGNORECASE)
_PARTITION = re.compile(r"([^=]+)=(.+)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def find_files(source: str) -> list[Path]:
    """The file of this name; else the tables in this folder, or those that match this pattern."""
    if re.match(r"[a-z][a-z0-9+]+://", source, re.IGNORECASE):
        raise InputError(
            f"{source} is a URL, and nothing is fetched. Download it, and name the file."
        )
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if source and path.is_dir():
        found = _tables_in(path)
        complaint = f"The folder {source} has no CSV or Parquet file. Name the file to read."
    elif source and path.exists():
        return [path]
    else:
        matches = glob.glob(str(path), recursive=True) if "\0" not in source else []  # noqa: PTH207
        found = [Path(each) for each in matches]
        complaint = f"No such file: {source}. Check the name and the folder."
    if not (files := [each for each in found if each.is_file()]):
        raise InputError(complaint)
    # Tools that write in parts leave empty ones, and an empty `_SUCCESS`.
    return sorted([each for each in files if each.stat().st_size] or files, key=_natural_order)


def _tables_in(folder: Path) -> list[Path]:
    """The folder's tables, and those in its partitions, such as `year=2020/`."""
    found = []
    for each in folder.iterdir():
        if each.is_dir() and not each.is_symlink() and _PARTITION.fullmatch(each.name):
            found += _tables_in(each)
        elif _TABLE_NAME.fullmatch(each.name):
            found.append(each)
    return found


def _natural_order(path: Path) -> list:
    """A sort key that puts part2 before part10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def folder_columns(paths: Sequence[Path], source: str) -> dict[str, list[str]]:
    """The columns that partitions stand for, with their value for each file.

    Only those count that `source` leaves open.

    >>> folder_columns([Path("sales/year=2020/0.csv"), Path("sales/year=2021/0.csv")], "sales")
    {'year': ['2020', '2021']}
    """
    each_file = []
    for path in paths:
        names = (name for name in path.parent.parts if name not in Path(source).parts)
        pairs = (found.groups() for found in map(_PARTITION.fullmatch, names) if found)
        each_file.append({key: unquote(value).replace(_NO_VALUE, "NA") for key, value in pairs})
    shared = [key for key in each_file[0] if all(key in each for each in each_file)]
    return {key: [each[key] for each in each_file] for key in shared}
