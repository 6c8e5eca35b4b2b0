"""An objective whose rows stay on the workers of a cluster."""

import copy
from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine.cluster import Cluster
from downslope.engine.native.memory import Array
from downslope.engine.objective import Objective
from downslope.engine.record import State, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import Stepper, python_stepper
from downslope.errors import InputError
from downslope.objectives.curve.objective import Curve
from downslope.objectives.partitions.base import SAMPLE_ROWS, Partitioned
from downslope.objectives.partitions.local_steps import LocalSteps, most_parts
from downslope.objectives.partitions.sending import send_rows
from downslope.objectives.partitions.streamed import Streamed
from downslope.objectives.partitions.streamed_steps import InParts
from downslope.objectives.supervised.objective import Supervised

FEWEST_ROWS = 32  # of a part


class Clustered(Partitioned):
    """A `Supervised` or a `Curve` whose rows are dealt out to the threads of Dask's workers, once.

    Whatever takes all the rows is done there, and only parameters and gradients travel. Whatever
    takes a few is left to `home`, the objective that was given; so are its subsets and splits.
    A network that is to take batches of `batch_size` goes to no more threads than that can feed.
    """

    def __init__(self, home: Objective, client: Any, batch_size: int | None = None) -> None:
        if not isinstance(home, Supervised | Curve | Streamed):
            raise InputError(
                f"A cluster trains on the rows of a Supervised or a Curve, and this is a "
                f"{type(home).__name__}. Leave client out, or give it to compare or landscape."
            )
        self._take_after(home, home.n_rows)
        self.cluster, self.data_bytes = Cluster(client), home.data_bytes
        most = most_parts(batch_size) if batch_size and self._is_network else self.n_rows
        places = self.cluster.places[: min(max(self.n_rows // FEWEST_ROWS, 1), most)]
        self.parts, sizes = send_rows(self.cluster, home, places)
        self.shares = np.divide(sizes, self.n_rows).tolist()

    @property
    def home(self) -> Any:
        return self.like

    @property
    def _is_network(self) -> bool:
        return hasattr(self, "network") and not self.network.is_linear

    def each(self, work: Callable[[Any], Any]) -> Iterator[tuple[float, Any]]:
        return zip(self.shares, self.cluster.run(work, self.parts), strict=True)

    def on_rows(self, method: str, params: ArrayLike, rows: Array) -> Any:
        return getattr(self.home, method)(params, rows)

    def sample(self, count: int = SAMPLE_ROWS) -> Any:
        return self.home if isinstance(self.home, Supervised) else self.home.sample(count)

    def stepper(self, settings: Settings, state: State, trace: Trace) -> Stepper:
        if self.steps_per_epoch(settings.batch_size) == 1:
            return python_stepper(InParts(self, lambda _: self), settings, state, trace)
        if self._is_network:
            return LocalSteps(self, settings, state, trace)
        # Such a step takes microseconds, and here it gives the very result of one process.
        return self.home.stepper(settings, state, trace)

    def replace(self, **changes: Any) -> Self:
        return self._changed(methodcaller("replace", **changes))

    def precise(self) -> Self:
        return self if self.start.dtype == np.float64 else self._changed(methodcaller("precise"))

    def _changed(self, change: Callable[[Any], Any]) -> Self:
        other = copy.copy(self)
        vars(other).pop("known_fingerprint", None)
        other._take_after(change(self.home), self.n_rows)
        other.parts = [self.cluster.derive(change, part) for part in self.parts]
        return other

    # All else is as at home

    def split(self, share: float, seed: int = 0) -> tuple[Objective, Objective]:
        return self.home.split(share, seed)

    def with_data(self, data: Any) -> Objective:
        return self.home.with_data(data)

    def shortcut(self, params: Array) -> Sequence[tuple[Array, float, Array]]:
        return super().shortcut(params) if self.smooth else self.home.shortcut(params)

    def facts(self, params: Array) -> dict[str, Any]:
        return self.home.facts(params)

    def fingerprint(self) -> str:
        return self.home.fingerprint()

    @property
    def lowest(self) -> float | None:
        return self.home.lowest

    @property
    def targets(self) -> Array:
        return self.home.targets

    @property
    def weights(self) -> Array | None:
        return self.home.weights
