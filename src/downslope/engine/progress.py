"""How long work tells an onlooker where it is. An onlooker cancels the work by raising."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from downslope.engine.record import Record


class Progress(NamedTuple):
    task: str  # "training", "landscape", ...
    done: int
    total: int
    loss: float | None = None
    snapshot: "Callable[[], Record] | None" = None  # the run so far; valid during the call only
    stages: tuple[str, ...] = ()  # what the task is a part of, outermost first
    rows: float = 0  # how many have been gone through, if it is known


_onlookers: ContextVar[tuple[Callable[[Progress], None], ...]] = ContextVar("onlookers", default=())
_stages: ContextVar[tuple[str, ...]] = ContextVar("stages", default=())


@contextmanager
def _pushed(stack: ContextVar, item: object) -> Iterator[None]:
    token = stack.set((*stack.get(), item))
    try:
        yield
    finally:
        stack.reset(token)


def watching(onlooker: Callable[[Progress], None]) -> AbstractContextManager[None]:
    """Within this block, call the onlooker several times a second, from any working thread."""
    return _pushed(_onlookers, onlooker)


def stage(name: str) -> AbstractContextManager[None]:
    """Name what the work in this block is for, such as "trying rates"."""
    return _pushed(_stages, name)


def report(
    task: str,
    done: int,
    total: int,
    loss: float | None = None,
    snapshot: "Callable[[], Record] | None" = None,
    rows: float = 0,
) -> None:
    for onlooker in _onlookers.get():
        onlooker(Progress(task, done, total, loss, snapshot, _stages.get(), rows))
