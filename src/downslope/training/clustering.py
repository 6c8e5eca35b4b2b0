"""Runs that are made on a cluster, and come back with no tie to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from downslope.engine.cluster import Cluster
from downslope.engine.driver import Interrupted
from downslope.engine.objective import Objective
from downslope.engine.optimizers import LBFGS
from downslope.objectives.partitions.clustered import Clustered
from downslope.objectives.partitions.sending import send
from downslope.training.automatic.choices import usual_batch
from downslope.training.descend import fulfil
from downslope.training.request import Request
from downslope.training.run import Run


@contextmanager
def clustered(objective: Objective, client: Any, request: Request) -> Iterator[Clustered]:
    """The objective with its rows on the workers. A run that Ctrl-C ends is brought home."""
    is_full = request.batch_size == "full" or isinstance(request.optimizer, LBFGS)
    batch_size = None if is_full else request.rows_per_step or usual_batch(objective.n_rows)
    try:
        yield Clustered(objective, client, batch_size)
    except Interrupted as interrupt:
        interrupt.record = at_home(Run(interrupt.record)).record
        raise


def at_home(run: Run) -> Run:
    """The same run, of the objective that was given: it outlives the client."""
    objective = getattr(run.objective, "home", run.objective)
    return replace(run, record=replace(run.record, objective=objective))


def fulfil_on(client: Any, objective: Objective, request: Request) -> Run:
    """One run, on partitions of the rows. Those to validate on stay here."""
    training, held_out = request.parts(objective)
    batch_size = request.batch_size or ("full" if request.optimizer else None)
    with clustered(training, client, replace(request, batch_size=batch_size)) as partitioned:
        return at_home(fulfil(partitioned, replace(request, validation=held_out)))


def fulfil_all(client: Any, objective: Objective, requests: list[Request]) -> list[Run]:
    """Each run, and its diagnosis, on a worker. The requests share their seed and validation."""
    cluster, parts = Cluster(client), requests[0].parts(objective)
    kept = [send(cluster, each) for each in parts]
    bare = [replace(request, validation=None) for request in requests]
    found = cluster.spread("comparing", [partial(_fulfil, request) for request in bare], *kept)
    return [_joined(run, known, *parts) for run, known in found]


def _fulfil(request: Request, objective: Objective, held_out: Objective | None) -> tuple[Run, dict]:
    """The run without its rows, and what a ranking will ask of it."""
    run = fulfil(objective, replace(request, validation=held_out))
    known = {"diagnosis": run.diagnosis, "loss": run.loss}
    trace = run.record.trace.until(run.steps)
    record = replace(run.record, objective=None, held_out=None, trace=trace)  # type: ignore[arg-type]
    return replace(run, record=record), known


def _joined(run: Run, known: dict, objective: Objective, held_out: Objective | None) -> Run:
    whole = replace(run, record=replace(run.record, objective=objective, held_out=held_out))
    vars(whole).update(known)
    return whole
