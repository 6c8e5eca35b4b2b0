"""Putting an objective, or its rows in parts, on the workers."""

import copy
from itertools import pairwise
from typing import Any

import numpy as np

from downslope.engine.cluster import Cluster
from downslope.objectives.partitions.rows import Rows, holding, rows_of
from downslope.objectives.partitions.spool import identity
from downslope.objectives.partitions.streamed import Streamed


def send(cluster: Cluster, objective: Any, place: str | None = None) -> Any:
    """The future of an objective, or of anything else. Workers that can see a spool read it."""
    if not isinstance(objective, Streamed):
        return cluster.keep(objective, place, getattr(objective, "data_bytes", None) or 0)
    path = objective.rows.X.path
    if cluster.all_agree(identity, path):
        return cluster.keep(objective, place)
    spans = objective.spans(4 * objective.part_rows)
    pieces = [cluster.keep(objective.read(span), place) for span in spans]
    empty = copy.copy(objective)
    empty.rows, empty.first, empty.heft = Rows(None, None), 0, 1.0
    size = objective.n_rows * objective.rows.X.row_bytes
    return cluster.derive(_filled, cluster.keep(empty, place), *pieces, place=place, size=size)


def send_rows(cluster: Cluster, objective: Any, places: list[str]) -> tuple[list[Any], list[int]]:
    """A fair sample of the rows for each place: the futures of those parts, and their sizes."""
    ends = np.linspace(0, objective.n_rows, len(places) + 1).round().astype(int).tolist()
    spans = [slice(*pair) for pair in pairwise(ends)]
    if isinstance(objective, Streamed):
        parts = map(objective.stretch, spans)
    else:
        order = np.random.default_rng(0).permutation(objective.n_rows)
        parts = (_own_rows(objective, np.sort(order[span])) for span in spans)  # type: ignore[assignment]
    futures = [send(cluster, part, place) for part, place in zip(parts, places, strict=True)]
    return futures, np.diff(ends).tolist()


def _own_rows(objective: Any, rows: Any) -> Any:
    part = holding(objective, rows_of(objective, rows))
    part.data_bytes = objective.data_bytes * len(rows) // objective.n_rows
    return part


def _filled(empty: Streamed, *pieces: Rows) -> Streamed:
    full = copy.copy(empty)
    columns = zip(*pieces, strict=True)
    full.rows = Rows(*(None if each[0] is None else np.concatenate(each) for each in columns))
    return full
