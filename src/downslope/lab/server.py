"""The lab's web application: one page, its files, and a route for each question."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from downslope.errors import InputError
from downslope.lab import answers, exports, lessons, limits
from downslope.lab.bench import Bench
from downslope.lab.catalogue import catalogue
from downslope.lab.guard import Guard
from downslope.lab.jobs import Job
from downslope.lab.scene import Message, Scene
from downslope.lab.shelf import TOO_LARGE, Shelf
from downslope.views import pages

_ABOUT_A_SCENE: list[Callable[[Bench, Scene], Any]] = [
    answers.paths,
    answers.start,
    answers.landscape,
    answers.model,
    answers.step,
    answers.diagnoses,
    answers.rate,
    answers.rivals,
    exports.script,
    exports.history,
]
_LESSONS: dict[Callable[[Any], Any], type[Message]] = {
    lessons.line: lessons.Scatter,
    lessons.outlier: lessons.Scatter,
    lessons.confidence: lessons.Belief,
    lessons.one_step: lessons.Move,
    lessons.batches: lessons.Batching,
}
_TOO_LONG = f"A request may have {limits.MAX_REQUEST_BYTES:,} bytes at most."


def application(shelf: Shelf, token: str, port: int) -> Guard:
    # An address may hold the token, so no request is passed to a process's tracing.
    app, routes = (
        FastAPI(openapi_url=None, telemetry={"exclude": lambda _: True}),
        _routes(Bench(shelf)),
    )
    page = pages.templates("downslope.lab").get_template("page.html")

    @app.get("/")
    def index() -> HTMLResponse:
        return HTMLResponse(page.render())

    @app.get("/plotly.js")
    def plotly() -> FileResponse:
        return FileResponse(pages.plotly_script())

    @app.post("/api/upload")
    async def upload(request: Request, name: str = "") -> Job:
        return await _answer(
            request, partial(shelf.upload, name), limits.MAX_UPLOAD_BYTES, TOO_LARGE
        )

    @app.post("/api/{route}")
    async def ask(request: Request, route: str) -> Job:
        if route not in routes:
            raise HTTPException(404)
        return await _answer(request, routes[route], limits.MAX_REQUEST_BYTES, _TOO_LONG)

    app.mount("/static/shared", StaticFiles(directory=pages.STATIC))
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return Guard(app, token, port)


def _routes(bench: Bench) -> dict[str, Callable[[bytes], Any]]:
    def about_scene(answer: Callable[[Bench, Scene], Any], body: bytes) -> Any:
        scene = Scene.read(body)
        with bench.turn(scene):
            return answer(bench, scene)

    def lesson(answer: Callable[[Any], Any], body: bytes) -> Any:
        return answer(_LESSONS[answer].read(body))

    return {
        "catalogue": lambda _: catalogue(bench.shelf),
        "scene": lambda body: Scene.read(body).model_dump(exclude={"time", "aspect"}),
        **{answer.__name__: partial(about_scene, answer) for answer in _ABOUT_A_SCENE},
        **{answer.__name__: partial(lesson, answer) for answer in _LESSONS},
    }


async def _answer(request: Request, work: Callable[[bytes], Any], most: int, too_large: str) -> Job:
    """Read no more of the body than the limit allows, then work on a thread."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            break

    def checked() -> Any:
        if len(body) > most:
            raise InputError(too_large)
        return work(bytes(body))

    return Job(checked)
