"""`downslope fit`."""

import shlex
from dataclasses import replace
from pathlib import Path

from downslope.cli import settings
from downslope.cli.arguments import Fit
from downslope.cli.ending import end, summary
from downslope.cli.main import DIVERGED, DONE
from downslope.cli.parser import flag
from downslope.cli.recipes import recipe_of, subject
from downslope.cli.stopping import on_interrupt
from downslope.engine.cluster import connected
from downslope.errors import InputError
from downslope.training.saving.destination import Destination
from downslope.training.saving.job import Job
from downslope.training.saving.recipe import STANDARD_INPUT
from downslope.views.terminal.console import Terminal
from downslope.views.terminal.progress import showing_progress
from downslope.views.terminal.results import show_fit, show_problem

_WITH_RESUME = {"resume", "data", "out", "no_report", "json", "cluster"}


def run(arguments: Fit) -> int:
    terminal = Terminal()
    job = _resumed_job(arguments, arguments.resume) if arguments.resume else _new_job(arguments)
    with connected(arguments.cluster) as client:
        with showing_progress(terminal, "Reading"):
            problem = job.prepare()
        on_interrupt(lambda: _suspend(job, arguments.cluster))
        show_problem(terminal, problem)
        if job.journal.entries:
            terminal.note("Resuming", [f"From the checkpoint in {job.destination.folder}."])
        with showing_progress(terminal, "Training"):
            fit, written = job.finish(problem, client)
    on_interrupt(lambda: f"Interrupted. The fit had ended, and is saved in {written.folder}.")
    terminal.note("Notes", fit.notes[len(problem.notes) :])
    if arguments.json:
        terminal.json(summary(fit.summary(), fit.diagnosis, written))
    else:
        fix = dict(fit.diagnosis.fix)
        if "lr" in fix:  # it was tried with these, which are not chosen once a rate is given
            chosen = (name for name in ("l2", "dropout") if name in fit.chosen)
            fix |= {name: float(f"{getattr(fit.options, name):.3g}") for name in chosen}
        show_fit(terminal, fit, settings.fix_as_options(arguments, fit.run, fix))
    end(terminal, arguments, fit, written)
    return DIVERGED if fit.diverged else DONE


def _new_job(arguments: Fit) -> Job:
    if arguments.data is None:
        raise InputError("No data was given. Name a file, or try `downslope fit sample:line`.")
    destination = Destination(arguments.out, subject(arguments.data))
    return Job(recipe_of(arguments, arguments.data), destination)


def _resumed_job(arguments: Fit, folder: Path) -> Job:
    """The same options may be typed again, as when `--resume` is added to the first command."""
    job = Job.resumed(folder.expanduser())
    if arguments.out and arguments.out.expanduser().resolve() != job.destination.folder.resolve():
        raise InputError("A resumed run is saved in its own folder. Leave --out out.")
    if arguments.data is None and not job.recipe.is_repeatable:
        raise InputError(
            "This run read its data from a pipe. Send the same rows again, to "
            f"`downslope fit {STANDARD_INPUT} --resume {shlex.quote(str(folder))}`."
        )
    job.recipe = replace(job.recipe, data=arguments.data or job.recipe.data)
    if extra := sorted(settings.given(arguments).keys() - _WITH_RESUME):
        typed = recipe_of(arguments, job.recipe.data)
        if typed.options != job.recipe.options:
            raise InputError(
                "A resumed run keeps the options that it began with. "
                f"Leave out {', '.join(map(flag, extra))}, or start a new run."
            )
        job.recipe = replace(typed, streams=job.recipe.streams)
    return job


def _suspend(job: Job, cluster: str | None) -> str:
    try:
        job.save_checkpoint()
    except InputError as error:
        return f"Interrupted, and the run so far could not be saved. {error}"
    data = [] if job.recipe.is_repeatable else [STANDARD_INPUT]
    data += ["--cluster", cluster] if cluster else []
    command = shlex.join(["downslope", "fit", *data, "--resume", str(job.destination.folder)])
    return f"Interrupted. The run so far is saved. To finish it:\n  {command}"
