"""`descend`: minimise any objective."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from downslope.engine.driver import Interrupted, train
from downslope.engine.objective import Objective
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.errors import InputError
from downslope.training.request import Request
from downslope.training.run import Run


def descend(
    objective: Objective,
    *,
    optimizer: str | Optimizer | None = None,
    lr: float | None = None,
    schedule: str | Schedule | None = None,
    batch_size: int | Literal["full"] | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    clip: float | None = None,
    seed: int = 0,
    shuffle: bool = True,
    start: ArrayLike | None = None,
    validation: Any = None,
    early_stopping: bool = False,
    patience: int | None = None,
    keep_best: bool | None = None,
    path_points: int | None = None,
    client: Any = None,
) -> Run:
    """Minimise an objective. What you give is obeyed exactly; what you leave out is chosen.

    A rate alone means plain descent at that constant rate on the full batch. A run that blows up
    is a result like any other: see `run.diagnosis`. Ctrl-C raises `KeyboardInterrupt`, whose `run`
    is the run so far.

    - `clip`: a longer gradient is shortened to this length.
    - `seed`, `shuffle`: the order of the rows in each epoch, and dropout.
    - `start`: parameters to begin at, in the place of the objective's.
    - `validation`: a share of the rows, data such as `(X, y)`, or an objective. Its loss is taken
      after each epoch. `keep_best` returns the weights of the best epoch; `early_stopping` also
      stops after `patience` (10) epochs without a new best. Both hold out a tenth by default.
    - `path_points`: how many points of the path to keep, at most.
    - `client`: a Dask client, among whose workers the rows are shared out.

    >>> import downslope as ds
    >>> line = ds.Supervised([[0.0], [1.0], [2.0]], [2.0, 5.0, 8.0])
    >>> ds.descend(line, lr=0.1, steps=200).params.round(3)
    array([3., 2.])
    """
    arguments = locals()
    if not isinstance(arguments.pop("objective"), Objective):
        raise InputError(
            f"descend needs an objective, not a {type(objective).__name__}. "
            "Make one with Supervised, Formula, Curve, Function or TorchModel."
        )
    del arguments["client"]
    request = Request.of(**arguments)
    try:
        if client is None:
            return fulfil(objective, request)
        from downslope.training.clustering import fulfil_on

        return fulfil_on(client, objective, request)
    except Interrupted as interrupt:
        interrupt.run = Run(interrupt.record)  # type: ignore[attr-defined]
        raise


def fulfil(objective: Objective, request: Request) -> Run:
    """Carry out a checked request."""
    if not request.is_complete:
        from downslope.training.automatic.choices import descend_automatically

        return descend_automatically(objective, request)
    training, held_out = request.parts(objective)
    return Run(train(training, request.settings(training), start=request.start, held_out=held_out))
