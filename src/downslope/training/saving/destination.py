"""Where a command's run goes: the folder that was asked for, or a fresh one under `runs`."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from downslope.training.saving.atomic import writing
from downslope.training.saving.folder import require_room

RUNS = Path("runs")


class Destination:
    """It is checked at once, and created only when there is something to save."""

    def __init__(self, chosen: Path | None, subject: str = "run") -> None:
        self.chosen = chosen and chosen.expanduser()
        self._stem = "-".join(re.findall(r"[^\W_]+", subject))[:40] or "run"
        require_room(self.chosen or RUNS / self._stem)

    @cached_property
    def folder(self) -> Path:
        return self.chosen or self._fresh()

    def _fresh(self) -> Path:
        """`stem-1`, `stem-2` and so on: the newest has the highest number."""
        with writing(RUNS):
            RUNS.mkdir(exist_ok=True)
            ends = [path.name.removeprefix(f"{self._stem}-") for path in RUNS.iterdir()]
            numbers = count(1 + max((int(end) for end in ends if end.isdecimal()), default=0))
            while True:
                with suppress(FileExistsError):  # another process came first
                    (folder := RUNS / f"{self._stem}-{next(numbers)}").mkdir()
                    return folder
