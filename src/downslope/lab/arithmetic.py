"""One step of a run, worked through with the engine's own numbers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine.driver import train
from downslope.engine.native.memory import Array
from downslope.engine.objective import Batch, Objective
from downslope.engine.optimizers import LBFGS, Optimizer
from downslope.engine.record import Record, State
from downslope.errors import InputError
from downslope.views.labels import number

SHOWN = 2  # parameters; of more, those that move furthest

# What each rule works out, in order: its memories (as {first} and {second}), then the weight.
_SQUARE = "{gradient}²"
_VELOCITY = "{momentum} * {first} + {gradient}"
_DIVIDED = "{weight} - {rate} * {gradient} / (√{new_first} + {eps})"
_AVERAGES = [
    "{beta1} * {first} + (1 - {beta1}) * {gradient}",
    "{beta2} * {second} + (1 - {beta2}) * " + _SQUARE,
]
_ADAM = (
    " - {rate} * {new_first} / (1 - {beta1}^{t}) / (√({new_second} / (1 - {beta2}^{t})) + {eps})"
)
_WORKINGS = {
    "sgd": ["{weight} - {rate} * {gradient}"],
    "momentum": [_VELOCITY, "{weight} - {rate} * {new_first}"],
    "nesterov": [_VELOCITY, "{weight} - {rate} * ({gradient} + {momentum} * {new_first})"],
    "adagrad": ["{first} + " + _SQUARE, _DIVIDED],
    "rmsprop": ["{alpha} * {first} + (1 - {alpha}) * " + _SQUARE, _DIVIDED],
    "adam": [*_AVERAGES, "{weight}" + _ADAM],
    "adamw": [*_AVERAGES, "(1 - {rate} * {weight_decay}) * {weight}" + _ADAM],
}
_ANY_RULE = ["{weight} + {change}"]
_TYPESET = str.maketrans("*-", "\N{MULTIPLICATION SIGN}\N{MINUS SIGN}")


class Step(NamedTuple):
    before: State
    after: State
    loss: float
    gradient: Array  # as the rule received it: on the step's batch, and clipped
    rate: float


def worked_step(record: Record, index: int) -> dict[str, Any]:
    """The sums of the step with this index, and arrows for what went into it."""
    if not record.steps:
        raise InputError("This run took no step.")
    index = min(index, record.steps - 1)
    optimizer = record.settings.optimizer
    step = _searched(record, index) if isinstance(optimizer, LBFGS) else _replayed(record, index)
    change = step.after.params - step.before.params
    shown = np.sort(np.argsort(-np.abs(change), kind="stable")[:SHOWN])
    return {
        "step": step.before.step,
        "loss": number(step.loss),
        "size": change.size,
        "rule": _lines(optimizer, _names(optimizer)),
        "parameters": [
            {"name": record.objective.name_of(int(i)), **_worked(optimizer, step, i)} for i in shown
        ],
        "at": step.before.params[shown],
        "arrows": _arrows(optimizer, step) if change.size <= 2 else {},
    }


class _Listener(Objective):
    """Passes a training step on to an objective, and notes what comes back."""

    def __init__(self, inner: Objective) -> None:
        self.inner, self.start, self.n_rows = inner, inner.start, inner.n_rows
        self.known_fingerprint = inner.known_fingerprint

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        return self.inner.value_and_gradient(params, rows)

    def steps_per_epoch(self, batch_size: int | None) -> int:
        return self.inner.steps_per_epoch(batch_size)

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        self.heard = self.inner.training_gradient(params, batch)
        return self.heard


def _replayed(record: Record, index: int) -> Step:
    """A record keeps neither memories nor gradients, so walk there again and take the step."""
    settings, listener = replace(record.settings, path_points=2), _Listener(record.objective)
    before = train(record.objective, settings, start=record.start, until=index)
    kept = record.path[record.path_steps == index]
    if len(kept) and not np.allclose(kept[0], before.state.params, rtol=1e-4, atol=0):
        raise InputError("This run's steps cannot be retraced. Change a setting to make a new one.")
    after = train(listener, settings, resume=before, until=index + 1)
    loss, gradient = listener.heard
    length = float(np.linalg.norm(gradient))
    used = (
        gradient * settings.clip / length if settings.clip and length > settings.clip else gradient
    )
    rate = settings.lr * settings.schedule.factors(np.array([index]), settings.steps)[0]
    return Step(before.state, after.state, loss, used, rate)


def _searched(record: Record, index: int) -> Step:
    """L-BFGS has no rule to apply: its step is the way from one point of the path to the next."""
    at = int(np.searchsorted(record.path_steps, index, "right")) - 1
    before, after = (
        replace(record.state, params=record.path[i], step=int(record.path_steps[i]))
        for i in (at, at + 1)
    )
    return Step(before, after, *record.objective(before.params), rate=1.0)


def _names(optimizer: Optimizer) -> dict[str, str]:
    names = {
        name: name for name in ("weight", "gradient", "rate", "t", "change", *optimizer.settings)
    }
    for slot, memory in zip(("first", "second"), optimizer.memories, strict=False):
        names |= {slot: memory, f"new_{slot}": f"new {memory}"}
    return names


def _lines(optimizer: Optimizer, terms: dict[str, str]) -> list[dict[str, str]]:
    workings = _WORKINGS.get(optimizer.name, _ANY_RULE)
    subjects = [*optimizer.memories[: len(workings) - 1], "weight"]
    return [
        {"subject": f"new {subject}", "sum": working.translate(_TYPESET).format(**terms)}
        for subject, working in zip(subjects, workings, strict=True)
    ]


def _worked(optimizer: Optimizer, step: Step, i: int) -> dict[str, Any]:
    weight, new_weight = step.before.params[i], step.after.params[i]
    values = optimizer.settings | {
        "weight": weight,
        "gradient": step.gradient[i],
        "rate": step.rate,
    }
    values |= {"t": step.before.step + 1, "change": new_weight - weight}
    for slot, old, new in zip(
        ("first", "second"), step.before.memories, step.after.memories, strict=False
    ):
        values |= {slot: old[i], f"new_{slot}": new[i]}
    terms = {
        name: f"({_shown(value)})" if value < 0 else _shown(value) for name, value in values.items()
    }
    lines = _lines(optimizer, terms)
    results = [*step.after.memories[: len(lines) - 1, i], new_weight]
    return {
        "gradient": step.gradient[i],
        "next": new_weight,
        "lines": [
            line | {"result": _shown(result)} for line, result in zip(lines, results, strict=True)
        ],
    }


def _shown(value: float) -> str:
    return number(value, 5).translate(_TYPESET)


def _arrows(optimizer: Optimizer, step: Step) -> dict[str, Array]:
    """For rules that do not divide the gradient, the first two add up to the step."""
    weights, taken = step.before.params, step.after.params - step.before.params
    downhill = -step.rate * step.gradient
    if optimizer.adaptive or isinstance(optimizer, LBFGS):  # only its direction can be compared
        downhill *= np.linalg.norm(taken) / (np.linalg.norm(downhill) or 1.0)
    arrows = {"gradient": downhill}
    if optimizer.memories[:1] in (("velocity",), ("mean",)):
        first, second, *_ = *step.before.memories, 0.0
        coasting = optimizer.rule(
            weights, 0 * weights, first, second, step.rate, step.before.step + 1
        )[0]
        arrows["momentum"] = coasting - weights if optimizer.adaptive else taken - downhill
    return arrows | {"step": taken}
