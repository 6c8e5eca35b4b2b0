"""Training a `Supervised` model without leaving compiled code."""

from typing import TYPE_CHECKING

from downslope.engine import cores
from downslope.engine.driver import STINT_SECONDS
from downslope.engine.optimizers import SGD
from downslope.engine.record import State, Stop, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import CompiledStepper, Stepper, python_stepper
from downslope.objectives.supervised.kernels.crew import assembled
from downslope.objectives.supervised.kernels.job import GRADIENT
from downslope.objectives.supervised.kernels.layers import BLOCK
from downslope.objectives.supervised.matrices import filled, is_sparse

if TYPE_CHECKING:
    from downslope.objectives.supervised.objective import Supervised

_WORTH_SHARING = 12e-6  # seconds of a block's work that each core must get, to repay the meetings
_WORTH_THREADS = 2e-3  # seconds of work that repay starting threads
_UPDATE_SECONDS = 2e-10  # for each parameter


def stepper(objective: "Supervised", settings: Settings, state: State, trace: Trace) -> Stepper:
    rows = min(settings.batch_size or objective.n_rows, objective.n_rows)
    if rows > 4 * BLOCK and rows * objective.row_seconds > _WORTH_THREADS:
        return python_stepper(objective, settings, state, trace)  # it goes in parts: see `passes`
    return _Stepper(objective, settings, state, trace, rows)


class _Stepper(CompiledStepper):
    def __init__(
        self, objective: "Supervised", settings: Settings, state: State, trace: Trace, rows: int
    ) -> None:
        space = self.space = objective.passes.borrow()
        self.idle, is_lazy = objective.passes.idle, _is_lazy(objective, settings, rows)
        space.job.set(goal=GRADIENT, is_training=True, is_lazy=is_lazy, l2=objective.l2)
        space.job.set(first_row=0, first_place=0, batch_size=0)
        updating = 0 if is_lazy else objective.network.size * _UPDATE_SECONDS
        self.seconds = rows * objective.row_seconds + updating
        is_compiled = objective.loss.is_built_in()
        stint = max(int(STINT_SECONDS / self.seconds), 1) if is_compiled else None
        super().__init__(
            objective, settings, state, trace, space.kernel, space.model, objective.ids, stint
        )
        self.workers, self.alone_for, self.back_off = 1, 0, 1
        if is_compiled and space.model is not space.job:
            block = min(rows, BLOCK) * objective.row_seconds + updating
            self.workers = min(space.workers, cores.available(), int(block / _WORTH_SHARING))

    def advance(self, count: int) -> Stop | None:
        self.alone_for -= 1
        if self.workers < 2 or count * self.seconds < _WORTH_THREADS or self.alone_for > 0:
            return super().advance(count)
        with assembled(self.space.model.held["crew"], self.workers) as shares:
            stop = super().advance(count)
        # On a busy machine a helper that loses its core mid-task holds everyone up.
        self.back_off = min(2 * self.back_off, 32) if min(shares) < 0.7 else 1
        self.alone_for = self.back_off - 1
        return stop

    def __del__(self) -> None:
        if hasattr(self, "idle"):  # Ctrl-C may have come before there was anything to give back
            self.idle.append(self.space)


def _is_lazy(objective: "Supervised", settings: Settings, rows: int) -> bool:
    """Whether a step is best applied to just the weights that its sparse rows touch."""
    X = objective.X
    return (
        is_sparse(X)
        and type(settings.optimizer) is SGD
        and settings.clip is None
        and objective.network.sizes[1:] == (1,)
        and settings.lr * objective.l2 < 0.5
        and 8 * rows * filled(X) < X.shape[1]
    )
