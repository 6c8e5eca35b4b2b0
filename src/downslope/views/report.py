"""One self-contained HTML page about a run, a comparison, a fit or a landscape."""

import base64
import gzip
import html
from collections.abc import Iterable, Iterator
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from downslope.training.saving.atomic import replacing, writing
from downslope.views.contents import Page, page_about
from downslope.views.pages import plotly_script, templates


def write_report(thing: Any, path: str | PathLike[str], *, loss_unit: float = 1.0) -> Path:
    """Write a page that works offline, with the verdict and the fix on top.

    Losses are multiplied by `loss_unit`; a fit brings its own.

    >>> import tempfile, downslope as ds
    >>> run = ds.descend(ds.Formula("bowl"), lr=0.1, steps=50)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(run, f"{folder}/bowl.html").name
    'bowl.html'
    """
    target = Path(path)
    with writing(target), replacing(target.resolve(), "report") as draft:
        draft.touch()  # a place that cannot be written to is found before anything is measured
        page = page_about(thing, loss_unit)
        with (
            plotly_script().open(encoding="utf-8") as script,
            draft.open("w", encoding="utf-8", errors="replace") as out,
        ):  # in pieces: as one string, the script's 5 MB would take ten times that
            out.writelines(_render(page, iter(partial(script.read, 2**16), ""), embedded=False))
    return target


def notebook_html(thing: Any) -> str:
    """The verdict and the main picture, in a frame that needs no network and no extension."""
    page = page_about(thing, brief=True)
    inner = html.escape("".join(_render(page, [_packed_plotly()], embedded=True)))
    height = 540 + 150 * bool(page.diagnosis) + 40 * len(page.ranking)  # until it fits itself
    style = f"width: 100%; height: {height}px; border: 0; border-radius: 12px"
    return f'<iframe title="Downslope" style="{style}" srcdoc="{inner}"></iframe>'


def _render(page: Page, plotly: Iterable[str], embedded: bool) -> Iterator[str]:
    template = templates("downslope.views").get_template("report.html")
    return template.generate(page=page, plotly=plotly, embedded=embedded)


@cache
def _packed_plotly() -> str:
    """A notebook stores each output whole, so the script is compressed to under half."""
    return base64.b64encode(gzip.compress(plotly_script().read_bytes(), mtime=0)).decode()
