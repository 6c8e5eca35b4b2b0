"""What a run leaves behind: where it stands, how it got there, and why it stopped."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from downslope.engine.native.memory import SLACK, Array, aligned, whole_lines
from downslope.engine.objective import Objective
from downslope.engine.settings import Settings
from downslope.errors import InputError

# "finished": the steps ran out. "settled": the tolerance was met, or L-BFGS could gain no more.
# "patience": validation stopped improving. "blew_up": a loss was not finite, or above the ceiling.
Stop = Literal["finished", "settled", "patience", "blew_up", "interrupted"]

HISTORY_BINS = 100_000  # past this many steps, neighbours are averaged
PATH_POINTS = range(12, 1025)
PATH_BYTES = range(2**19, 2**25)


@dataclass
class State:
    """All that the next step depends on."""

    params: Array
    memories: Array  # the optimiser's, one row each
    buffers: Array
    step: int = 0
    epoch_origin: int = 0  # the step at which these rows were first seen; later, for a new chunk

    def __post_init__(self) -> None:
        """Take copies, laid out for kernels: each row starts a cache line, and zeros follow it."""
        (size,), dtype = self.params.shape, self.params.dtype
        if self.memories.shape[1:] != (size,):
            raise ValueError("its arrays do not fit the model")
        apart = whole_lines(size, dtype) + SLACK // dtype.itemsize
        rows = aligned((1 + len(self.memories)) * apart, dtype).reshape(-1, apart)[:, :size]
        rows[0], rows[1:] = self.params, self.memories
        self.params, self.memories, self.buffers = rows[0], rows[1:], self.buffers.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return State, tuple(vars(self).values())

    @classmethod
    def at(cls, params: Array, objective: Objective, settings: Settings) -> Self:
        """A standing start."""
        memories = np.zeros((len(settings.optimizer.memories), params.size), params.dtype)
        return cls(params, memories, objective.start_buffers)

    def copy(self) -> Self:
        return replace(self)


@dataclass
class Trace:
    """A run's history and path in bounded memory: when either is full, it is thinned by half."""

    sums: Array  # loss, rate and gradient size, each summed over the steps of a bin
    points: Array  # the parameters before every `stride`-th step
    bin_steps: int = 1
    stride: int = 1

    @classmethod
    def empty(cls, objective: Objective, settings: Settings) -> Self:
        start, data = objective.start, objective.data_bytes
        budget = 2**23 if data is None else _within(data // 4, PATH_BYTES)
        points = settings.path_points or _within(budget // start.nbytes, PATH_POINTS)
        points = min(points, settings.steps + 2) // 2 * 2 or 2
        bins = min(settings.steps, HISTORY_BINS)
        return cls(np.zeros((bins, 3)), np.empty((points, start.size), start.dtype))

    def continued(self, step: int, objective: Objective, settings: Settings) -> Self:
        """A copy of the first steps, with room for those that the settings ask for."""
        old, new = self.until(step), self.empty(objective, settings)
        if len(new.points) < len(old.points):
            new.points = np.empty(
                (len(old.points) // 2 * 2 + 2, old.points.shape[1]), old.points.dtype
            )
        new.sums[: len(old.sums)], new.points[: len(old.points)] = old.sums, old.points
        return replace(new, bin_steps=self.bin_steps, stride=self.stride)

    def until(self, step: int) -> Self:
        """A view of the part that is filled."""
        bins, points = -(-step // self.bin_steps), -(-step // self.stride)
        return replace(self, sums=self.sums[:bins], points=self.points[:points])

    def make_room(self, step: int) -> int:
        """Thin out what is full at this step. Gives the step at which that is next needed."""
        if step == len(self.sums) * self.bin_steps:
            half = len(self.sums) // 2
            self.sums[:half] = self.sums[::2] + self.sums[1::2]
            self.sums[half:] = 0
            self.bin_steps *= 2
        if step == len(self.points) * self.stride:
            for kept in range(1, len(self.points) // 2):
                self.points[kept] = self.points[2 * kept]
            self.stride *= 2
        return min(len(self.sums) * self.bin_steps, len(self.points) * self.stride)

    def add(self, step: int, params: Array, loss: float, rate: float, gradient_norm: float) -> None:
        """Note a step that was taken outside the compiled loop, with the parameters before it."""
        self.make_room(step)
        self.sums[step // self.bin_steps] += loss, rate, gradient_norm
        if step % self.stride == 0:
            self.points[step // self.stride] = params

    def latest_loss(self, step: int) -> float:
        """The mean loss of the bin that holds the last of this many steps."""
        index, before = divmod(step - 1, self.bin_steps)
        return float(self.sums[index, 0]) / (before + 1) if step else math.nan


@dataclass
class Validation:
    """Losses on held-out rows, and the state at the best of them."""

    steps: list[int] = field(default_factory=list)  # how many had been taken at each check
    losses: list[float] = field(default_factory=list)
    best_step: int = 0
    best_loss: float = math.inf
    best_params: Array | None = None
    best_buffers: Array | None = None

    def add(self, loss: float, state: State) -> None:
        if len(self.steps) == HISTORY_BINS:
            del self.steps[::2], self.losses[::2]
        self.steps.append(state.step)
        self.losses.append(loss)
        if loss < self.best_loss:
            self.best_step, self.best_loss = state.step, loss
            self.best_params, self.best_buffers = state.params.copy(), state.buffers.copy()

    def copy(self) -> Self:
        return replace(self, steps=self.steps.copy(), losses=self.losses.copy())


@dataclass(frozen=True, eq=False)
class Record:
    """One run of the engine. Nothing changes it afterwards; resuming makes another."""

    objective: Objective
    settings: Settings
    state: State
    trace: Trace
    stop: Stop
    fingerprint: str
    held_out: Objective | None = None
    validation: Validation = field(default_factory=Validation)

    @property
    def steps(self) -> int:
        return self.state.step

    @property
    def epochs(self) -> float:
        return self.steps / self.objective.steps_per_epoch(self.settings.batch_size)

    @cached_property
    def params(self) -> Array:
        """The last weights, or the best by validation if those were asked for."""
        best = self.validation.best_params if self.settings.keep_best else None
        return (self.state.params if best is None else best).copy()

    @cached_property
    def trained(self) -> Objective:
        """The objective with the buffers that go with `params`: the one to evaluate them on."""
        best = self.validation.best_buffers if self.settings.keep_best else None
        return self.objective.with_buffers(self.state.buffers if best is None else best)

    @cached_property
    def step_numbers(self) -> Array:
        """The first step of each entry in `losses`, `rates` and `gradient_norms`."""
        return np.arange(0, self.steps, self.trace.bin_steps)

    @property
    def losses(self) -> Array:
        """The loss on each step's batch, before its update. A step that blew up is not taken."""
        return self._history[0]

    @property
    def rates(self) -> Array:
        return self._history[1]

    @property
    def gradient_norms(self) -> Array:
        """The length of each step's gradient, before any clipping."""
        return self._history[2]

    @cached_property
    def path_steps(self) -> Array:
        """How many steps had been taken at each point of `path`."""
        return np.append(np.arange(0, self.steps, self.trace.stride), self.steps)

    @cached_property
    def path(self) -> Array:
        """An even sample of the parameters, a row each, from the start to the last step."""
        return np.vstack([self.trace.until(self.steps).points, self.state.params])

    @property
    def start(self) -> Array:
        return self.trace.points[0] if self.steps else self.state.params

    @cached_property
    def _history(self) -> Array:
        counts = np.minimum(self.steps - self.step_numbers, self.trace.bin_steps)
        return np.ascontiguousarray(self.trace.sums[: len(counts)].T / counts)

    def require_unchanged(self) -> None:
        """Refuse to go on from a run whose data or model has changed since."""
        self.objective.known_fingerprint = self.objective.fingerprint()
        if self.objective.known_fingerprint != self.fingerprint:
            raise InputError(
                "The data or the model has changed since this run, so the run cannot be continued "
                "or tried again. Restore them, or start a new run."
            )

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Everything but the objectives, as JSON values and named arrays."""
        arrays: dict[str, Array] = {}
        facts: dict[str, Any] = {
            "settings": self.settings.to_json(),
            "stop": self.stop,
            "fingerprint": self.fingerprint,
        }
        parts = {
            "state": self.state,
            "trace": self.trace.until(self.steps),
            "validation": self.validation,
        }
        for part, values in parts.items():
            for name, value in vars(values).items():
                if isinstance(value, int):
                    facts[f"{part}_{name}"] = value
                elif value is not None:
                    arrays[f"{part}_{name}"] = np.array(value)
        return facts, arrays

    @classmethod
    def from_stored(
        cls,
        facts: Mapping[str, Any],
        arrays: Mapping[str, Array],
        objective: Objective,
        held_out: Objective | None = None,
    ) -> Self:
        """The reverse of `to_stored`. Unfit parts raise KeyError, TypeError or ValueError."""

        def part(prefix: str) -> dict[str, Any]:
            stored = {**facts, **arrays}.items()
            return {
                name.removeprefix(prefix): value
                for name, value in stored
                if name.startswith(prefix)
            }

        checks = part("validation_")
        plain = {name: checks[name].tolist() for name in ("steps", "losses", "best_loss")}
        state, trace = State(**part("state_")), Trace(**part("trace_"))
        settings, validation = Settings.from_json(facts["settings"]), Validation(**checks | plain)
        record = cls(
            objective,
            settings,
            state,
            trace,
            facts["stop"],
            facts["fingerprint"],
            held_out,
            validation,
        )
        record._require_consistent()
        return record

    def _require_consistent(self) -> None:
        """Kernels trust these sizes, so stored ones are checked before any kernel sees them."""
        state, trace, size = self.state, self.trace, self.objective.start.size
        if min(trace.bin_steps, trace.stride) < 1 or not 0 <= state.epoch_origin <= state.step:
            raise ValueError("its step counts make no sense")
        shapes = state.params.shape, state.memories.shape, trace.sums.shape, trace.points.shape
        memories = len(self.settings.optimizer.memories)
        bins, points = -(-state.step // trace.bin_steps), -(-state.step // trace.stride)
        if shapes != ((size,), (memories, size), (bins, 3), (points, size)):
            raise ValueError("its arrays do not fit the model")


def _within(value: int, span: range) -> int:
    return min(max(value, span[0]), span[-1])
