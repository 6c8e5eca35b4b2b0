"""How `fit`, `compare` and `minimize` end: the result is out, and the report comes last."""

from typing import Any

from downslope.cli.arguments import Output
from downslope.cli.stopping import on_interrupt
from downslope.errors import InputError
from downslope.instruments.diagnosis import Diagnosis
from downslope.training.saving.folder import Written, add_report
from downslope.views.terminal.console import Line, Terminal, plain
from downslope.views.terminal.progress import showing_progress


def summary(facts: dict[str, Any], diagnosis: Diagnosis, written: Written) -> dict[str, Any]:
    """What `--json` prints of one run."""
    stored = diagnosis.to_json()
    told = {name: stored[name] for name in ("explanation", "fix", "advice", "findings")}
    return facts | told | {"folder": str(written.folder)}


def end(terminal: Terminal, arguments: Output, thing: Any, written: Written) -> None:
    """Say where the result is, and add its report. If that fails, the result still stands."""
    if written.mark:
        remark = " (no model, as it diverged)" * getattr(thing, "diverged", False)
        terminal.note("Saved", [plain(f"{written.folder}{remark}")], gap=False)
    if arguments.no_report:
        return
    on_interrupt(lambda: "Interrupted, so there is no report.")
    news: Line = "Not written: another run has taken this one's place."
    try:
        with showing_progress(terminal, "Writing the report"):
            from downslope.views.report import write_report

            if path := add_report(written, lambda draft: write_report(thing, draft)):
                news = plain(str(path))
    except InputError as error:
        news = f"Not written. {error}"
    terminal.note("Report", [news], gap=False)
