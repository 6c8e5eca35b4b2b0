"""Work on a thread, answered as lines of JSON: progress while it lasts, then the outcome.

A page cancels by hanging up. A refusal is an outcome like any other, for the page to show.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

import numpy as np
from fastapi.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from downslope.engine import progress
from downslope.errors import DownslopeError
from downslope.views.pages import to_json

HEARTBEAT_SECONDS = 0.2
MEDIA_TYPE = "application/x-ndjson"


class Cancelled(BaseException):
    """Nobody is waiting for the answer. Like Ctrl-C, it passes code that catches errors."""


class Job(Response):
    """A reply that does its own work. However the reply ends, the work is called off."""

    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__()
        self.work = work
        self.is_wanted = True
        self.progress: dict[str, Any] = {"task": "working", "share": None}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._reply()
            await reply(scope, receive, send)
        finally:
            self.is_wanted = False

    async def _reply(self) -> Response:
        """Quick work is answered in one piece, which reaches the page a good deal sooner."""
        outcome = asyncio.ensure_future(asyncio.to_thread(self._outcome))
        await asyncio.wait([outcome], timeout=HEARTBEAT_SECONDS)
        if outcome.done():
            return Response(_line(outcome.result()), media_type=MEDIA_TYPE)
        return StreamingResponse(self._lines(outcome), media_type=MEDIA_TYPE)

    async def _lines(self, outcome: asyncio.Future[dict[str, Any]]) -> AsyncIterator[str]:
        while not outcome.done():
            yield _line({"progress": self.progress})
            await asyncio.wait([outcome], timeout=HEARTBEAT_SECONDS)
        yield _line(outcome.result())

    def _outcome(self) -> dict[str, Any]:
        try:
            # Overflow is one of the things that people come here to see.
            with progress.watching(self._hear), np.errstate(all="ignore"):
                return {"answer": self.work()} if self.is_wanted else {}
        except Cancelled:
            return {}
        except DownslopeError as error:
            return {"refusal": str(error)}
        except Exception as error:  # a user's own objective may raise anything
            logging.getLogger("downslope.lab").exception("The lab could not answer.")
            return {"refusal": f"{type(error).__name__}: {error}\nThe terminal has the details."}

    def _hear(self, news: progress.Progress) -> None:
        if not self.is_wanted:
            raise Cancelled
        task = news.stages[0] if news.stages else news.task
        self.progress = {"task": task, "share": news.done / max(news.total, 1)}


def _line(message: dict[str, Any]) -> str:
    return to_json(message) + "\n"
