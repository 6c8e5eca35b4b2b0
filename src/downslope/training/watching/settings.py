"""A PyTorch optimiser and its rates in our terms, so that a watched run can be tried again."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from downslope.engine import optimizers as ours
from downslope.engine import schedules
from downslope.engine.native.memory import Array
from downslope.engine.objective import Batch
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.objectives.pytorch.copies import digest_of, trainable
from downslope.objectives.pytorch.network import Network
from downslope.objectives.pytorch.objective import TorchModel

_MEMORIES = {
    "velocity": ["momentum_buffer"],
    "sum of squares": ["sum"],
    "mean": ["exp_avg"],
    "mean square": ["exp_avg_sq", "square_avg"],
}
_EXACT = (
    torch.optim.SGD,
    torch.optim.Adam,
    torch.optim.AdamW,
    torch.optim.RMSprop,
    torch.optim.Adagrad,
)
_UNMATCHED = ("amsgrad", "centered", "dampening", "lr_decay", "initial_accumulator_value")


class Followed(TorchModel):
    """A model as its optimiser trains it: only the parameters that it holds, with its decay.

    It stands on a copy from the start of the loop, so further training does not count as a change.
    """

    def __init__(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, loss_fn: Any, data: Any
    ) -> None:
        groups = {id(p): group for group in optimizer.param_groups for p in group["params"]}
        theirs = {name: p for name, p in trainable(model).items() if id(p) in groups}
        if not theirs:
            raise InputError(
                "The optimiser holds none of this model's parameters, so the model would never "
                "learn. Make it from model.parameters(), after the model."
            )
        if any(group.get("maximize") for group in groups.values()):
            raise InputError("watch follows a loss that falls. Negate it, and leave maximize out.")
        self.decay: Array | None = None
        self._set_up(model, Network(model, loss_fn, theirs), data)
        self._first_digest = digest_of(model)
        self.originals = [theirs[name] for name in self.network.names]
        decays = [_coupled_decay(optimizer, groups[id(p)]) for p in self.originals]
        if any(decays):
            self.decay = np.repeat(decays, [p.numel() for p in self.originals])

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        loss, gradient = super().training_gradient(params, batch)
        return loss, gradient if self.decay is None else gradient + self.decay * params

    def _model_digest(self) -> str:
        return self._first_digest


def follow(
    optimizer: torch.optim.Optimizer, objective: Followed
) -> tuple[ours.Optimizer, list[str]]:
    """Our nearest update rule, with a note on each way in which it differs."""
    group, name = optimizer.param_groups[0], type(optimizer).__name__
    kind = _kind(optimizer, group)
    given = group | dict(zip(("beta1", "beta2"), group.get("betas", ()), strict=False))
    given["eps"] = given.get("eps") or None  # ours cannot be 0
    names = [f.name for f in fields(kind) if isinstance(given.get(f.name), int | float | Tensor)]
    rule = kind(**{setting: float(given[setting]) for setting in names})
    left_out = [option for option in _UNMATCHED if group.get(option)]
    if kind is ours.RMSProp and group.get("momentum"):
        left_out.append("momentum")
    notes = []
    if type(optimizer) not in _EXACT or left_out:
        options = f" with {' and '.join(left_out)}" if left_out else ""
        notes.append(f"Downslope has no {name}{options}, so its trials use {rule.name}.")
    if len({float(each["lr"]) for each in optimizer.param_groups}) > 1:
        notes.append(
            "The optimiser has several rates. The first group's is shown, and tried on all."
        )
    held = sum(p.requires_grad for each in optimizer.param_groups for p in each["params"])
    if held > len(objective.originals):
        notes.append("The optimiser also trains parameters outside the model. Trials do not.")
    return rule, notes


def remembered(
    optimizer: torch.optim.Optimizer, rule: ours.Optimizer, objective: Followed
) -> Array:
    """The optimiser's state, as the memories of our rule."""
    states = [optimizer.state.get(parameter, {}) for parameter in objective.originals]
    memories = np.zeros((len(rule.memories), objective.start.size), objective.start.dtype)
    for row, memory in zip(memories, rule.memories, strict=True):
        found = [
            next((state[k] for k in _MEMORIES[memory] if k in state), None) for state in states
        ]
        row[:] = objective.network.flat(found)
    return memories


def nearest_schedule(
    settings: Settings, rates: Array, bin_steps: int
) -> tuple[Settings, list[str]]:
    """The settings with the peak of these rates, and the schedule of ours that fits them best."""
    if isinstance(settings.optimizer, ours.LBFGS):
        return settings, []
    if not rates.max() > 0:
        raise InputError("The optimiser's rate was 0 at every step, so nothing was trained.")
    factors, steps = rates / rates.max(), np.arange(len(rates)) * bin_steps + bin_steps // 2

    def misfit(schedule: schedules.Schedule) -> float:
        return float(np.mean((schedule.factors(steps, settings.steps) - factors) ** 2) ** 0.5)

    best = min(_candidates(factors, steps, settings.steps), key=lambda s: round(misfit(s), 9))
    note = f"The rate followed a schedule of its own. Trials use the nearest of ours: {best.name}."
    fitted = replace(settings, lr=float(f"{rates.max():.14g}"), schedule=best)
    return fitted, [note] if misfit(best) > 0.02 else []


def _candidates(factors: Array, steps: Array, total: int) -> list[schedules.Schedule]:
    found: list[schedules.Schedule] = [schedules.Constant()]
    peak, last = int(steps[np.argmax(factors > 1 - 1e-9)]), float(factors[-1])
    falls = np.flatnonzero((factors[1:] < factors[:-1] * (1 - 1e-9)) & (factors[1:] > 0)) + 1
    for warmup in sorted({0, peak, peak and peak + 1}):
        found += [schedules.Constant(warmup=warmup)]
        for end in (0.0, last):
            found += [schedules.Cosine(end, warmup=warmup), schedules.Linear(end, warmup=warmup)]
        if len(falls) and (every := int(steps[falls[0]]) - warmup) > 1:
            gamma = float(factors[falls[0]] / factors[falls[0] - 1])
            found += [schedules.Step(every, gamma, warmup=warmup)]
        if last > 0:
            gamma = last ** (1 / max(steps[-1] - warmup, 1))
            found += [schedules.Exponential(gamma, warmup=warmup)]
    return [*found, schedules.OneCycle((peak + 1) / total)] if 1 < peak + 1 < total else found


def _kind(optimizer: torch.optim.Optimizer, group: dict[str, Any]) -> type[ours.Optimizer]:
    if isinstance(optimizer, torch.optim.LBFGS):
        return ours.LBFGS
    if isinstance(optimizer, torch.optim.Adagrad):
        return ours.AdaGrad
    if isinstance(optimizer, torch.optim.RMSprop):
        return ours.RMSProp
    if "betas" in group or "eps" in group:
        return ours.AdamW if _is_decoupled(optimizer, group) else ours.Adam
    if group.get("momentum"):
        return ours.Nesterov if group.get("nesterov") else ours.Momentum
    return ours.SGD


def _is_decoupled(optimizer: torch.optim.Optimizer, group: dict[str, Any]) -> bool:
    return isinstance(optimizer, torch.optim.AdamW) or bool(group.get("decoupled_weight_decay"))


def _coupled_decay(optimizer: torch.optim.Optimizer, group: dict[str, Any]) -> float:
    return 0.0 if _is_decoupled(optimizer, group) else float(group.get("weight_decay", 0))
