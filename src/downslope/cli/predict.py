"""`downslope predict`."""

import atexit
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from downslope.cli import syntax
from downslope.cli.arguments import Predict
from downslope.cli.main import DONE
from downslope.errors import InputError
from downslope.tables import TableFiles, open_table, write_predictions
from downslope.tables.words import plural
from downslope.training.fitting.model import Model
from downslope.training.saving.atomic import replacing, writing
from downslope.training.saving.folder import is_part_of_run
from downslope.training.saving.saved import open_saved
from downslope.training.streaming.memory import read_size
from downslope.training.streaming.reading import pieces_to_predict
from downslope.views.terminal.console import Terminal, standard_output
from downslope.views.terminal.progress import showing_progress

_NOT_CSV = {".xlsx", ".xls", ".ods", ".parquet", ".pq", ".gz", ".zip"}


def run(arguments: Predict) -> int:
    terminal, saved = Terminal(), open_saved(arguments.folder)
    model, sheet = saved.require_model(), arguments.sheet and syntax.text(arguments.sheet)
    memory = None if arguments.memory is None else read_size(arguments.memory)
    files = open_table(arguments.data, sheet, like=model.encoder)
    if arguments.out is None or arguments.out == Path("-"):
        with standard_output() as out:
            if hasattr(out, "reconfigure"):
                out.reconfigure(encoding="utf-8")  # the same bytes in any locale
            _write(out, model, files, memory)
        terminal.note("Notes", files.notes, gap=False)
        return DONE
    path = arguments.out.expanduser()
    with writing(path):
        _require_harmless(path, [*files.paths, *saved.inputs])
        with showing_progress(terminal, "Predicting"), _opened(path) as out:
            rows = _write(out, model, files, memory)
    terminal.note("Notes", files.notes, gap=False)
    terminal.note("Saved", [f"{plural(rows, 'prediction')} in {path}"], gap=False)
    return DONE


def _write(out: TextIO, model: Model, files: TableFiles, memory: int | None) -> int:
    """A chunk at a time, so that a file of any length fits in memory."""
    rows = 0
    for chunk in pieces_to_predict(files, model, memory):
        predictions, probabilities = model.predict_coded(chunk), model.probabilities(chunk)
        write_predictions(out, model.target, predictions, probabilities, header=not rows)
        rows += chunk.rows
    return rows


def _require_harmless(path: Path, inputs: Iterable[Path]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'predictions.csv'}.")
    if path.is_file() and any(os.path.samestat(path.stat(), each) for each in _identities(inputs)):
        raise InputError(f"{path} is an input, which --out would destroy. Choose another name.")
    if is_part_of_run(path.resolve()):
        raise InputError(f"{path} is part of a saved run. Choose another name for --out.")
    if path.suffix.lower() in _NOT_CSV:
        raise InputError(f"Predictions are plain CSV, not {path.suffix}. End the name with .csv.")


def _identities(inputs: Iterable[Path]) -> Iterator[os.stat_result]:
    """Of the files that exist, and of the one behind standard input."""
    for look in (*(path.stat for path in inputs), lambda: os.fstat(sys.stdin.fileno())):
        with suppress(OSError, ValueError):
            yield look()


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """A file is replaced whole or not at all; a device or a pipe is written to as it is."""
    if path.exists() and (
        not path.is_file()
        or path.absolute().is_relative_to("/dev/fd")
        or path == Path("/dev/stdout")
    ):
        with path.open("a", encoding="utf-8", newline="") as out:
            yield out
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(path.resolve(), "csv") as draft,
        draft.open("x", encoding="utf-8", newline="") as out,
    ):
        atexit.register(draft.unlink, missing_ok=True)  # should Ctrl-C have to force the exit
        yield out
