"""How a run was trained: a line for each setting, with the reason for one that was chosen."""

from collections.abc import Mapping

from rich.text import Text

from downslope.engine.optimizers import LBFGS
from downslope.training.run import Run
from downslope.views.labels import number
from downslope.views.terminal.console import Terminal, plain
from downslope.views.terminal.words import ON_STANDARDISED, described

_TITLES = {"lr": "rate"}
_CUT_SHORT = {
    "patience": "until the validation loss stopped falling",
    "blew_up": "until the numbers stopped being finite",
}


def show_training(
    terminal: Terminal, run: Run, is_scaled: bool, model: Mapping[str, float | None] | None = None
) -> None:
    """`model` holds settings of the objective, such as its penalty."""
    values = _values(run, is_scaled)
    values |= {name: number(value, 3) for name, value in (model or {}).items() if value}
    rows = {}
    for name in values | dict(run.chosen):
        chosen, _, reason = run.chosen.get(name, "").partition(", ")
        if name == "steps":
            reason = _CUT_SHORT.get(run.stop, reason)
        title = _TITLES.get(name, name.replace("_", " "))
        rows[title] = Text.assemble(
            plain(values.get(name, chosen)), plain(f", {reason}" * bool(reason), "dim")
        )
    terminal.say("Training", terminal.titled(rows))


def _values(run: Run, is_scaled: bool) -> dict[str, str]:
    values, settings = {"optimizer": described(run.optimizer)}, run.settings
    if not isinstance(run.optimizer, LBFGS):
        rate = number(run.lr, 3 if "lr" in run.chosen else 7)
        values["lr"] = f"{rate} {ON_STANDARDISED}" if is_scaled else rate
        values["schedule"] = described(run.schedule)
    if run.objective.n_rows:
        values["batch_size"] = f"{run.batch_size:,}" if run.batch_size else "full"
    epochs = number(run.epochs, 3)
    length = f" ({epochs} epoch{'s' * (epochs != '1')})" if run.batch_size else ""
    values["steps"] = f"{run.steps:,}{length}"
    if settings.clip:
        values["clip"] = f"gradients longer than {settings.clip:g}"
    if settings.keep_best and (checks := run.record.validation).best_params is not None:
        values["kept"] = f"the weights of step {checks.best_step:,}, which validated best"
    return values
