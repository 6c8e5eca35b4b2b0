"""Every command's arguments, as typed. Nothing heavy is imported here, so `--help` is quick."""

# ruff: noqa: RUF009 (the calls that stand as defaults each make a `field`)

from dataclasses import MISSING, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

SECTIONS = ("Arguments", "Data", "Model", "Training", "Output")


def _entry(section: str, value: str, help: str, default: Any = None) -> Any:
    """A field with its place in the help page. `value` is what stands for its value there."""
    return field(default=default, metadata={"section": section, "value": value, "help": help})


def _flag(section: str, help: str) -> Any:
    return _entry(section, "", help, False)


_argument, _data, _model, _training, _output = (partial(_entry, title) for title in SECTIONS)

_DATA = (
    "A CSV, Excel or Parquet file, a folder or pattern of files, - for standard input, or one of "
    "sample:line, sample:digits, sample:diabetes and sample:wine."
)
_sheet = partial(_data, "NAME", "The workbook's sheet, by name or position.")
_memory = partial(_data, "SIZE", "Such as 4GB; more is streamed. Default: half of what is free.")
_start = partial(_model, "a=1,b=2", "Where the formula's parameters start.")


@dataclass(kw_only=True)
class Output:
    command: ClassVar[str]
    out: Path | None = _output("DIR", "Where to save. Default: a fresh name in runs/.")
    no_report: bool = _flag("Output", "Do not write report.html.")
    json: bool = _flag("Output", "Print the result as one JSON object.")


@dataclass(kw_only=True)
class Training(Output):
    optimizer: str | None = _training("NAME", "One of {optimizers}. With settings: adam:beta1=0.8.")
    lr: str | None = _training("RATE", "The learning rate. Alone, it means sgd at a constant rate.")
    schedule: str | None = _training("NAME", "One of {schedules}. Or cosine:warmup=100.")
    steps: int | None = _training("N", "Take exactly this many steps.")
    clip: float | None = _training("LENGTH", "Shorten longer gradients to this.")


@dataclass(kw_only=True)
class Learning(Training):
    target: list[str] | None = _data(
        "COLUMN", "What to predict: a name, a position (0: the first, -1: the last), or several."
    )
    drop: list[str] | None = _data("A,B", "Columns to leave out.")
    task: str | None = _data("TASK", "regression or classification. Default: by the target.")
    sheet: str | None = _sheet()
    memory: str | None = _memory()
    validation: str | None = _data("SHARE|FILE", "Rows to score on. Default: 0.2; 0 for none.")
    weight: str | None = _data("COLUMN", "A column that says how much each row counts.")
    class_weight: str | None = _data("WEIGHTS", "balanced, or such as no=1,yes=5.")
    no_scale: bool = _flag("Data", "Do not standardise the columns.")
    hidden: str | None = _model("64,64", "A network's layer sizes. Default: a linear model.")
    activation: str | None = _model("NAME", "relu (the default), tanh or sigmoid.")
    formula: str | None = _model("TEXT", "Your own model, such as 'a*exp(-b*x)+c'.")
    start: str | None = _start()
    loss: str | None = _model(
        "NAME",
        "One of {losses}. With settings: huber:delta=2, quantile:0.9. Or a formula, such as "
        "'abs(prediction - target)^1.5'.",
    )
    l2: float | None = _model("SIZE", "Add SIZE/2 * sum(w^2) to the loss.")
    dropout: float | None = _model("SHARE", "Of the hidden units, dropped in training.")
    no_intercept: bool = _flag("Model", "Leave the biases out.")
    cluster: str | None = _training("local|ADDRESS", "Use Dask workers: started here, or your own.")
    batch_size: str | None = _training("N|full", "Rows in each step.")
    epochs: int | None = _training("N", "Make exactly this many passes over the rows.")
    early_stopping: bool = _flag("Training", "Stop when validation stops improving; keep the best.")
    patience: int | None = _training("N", "Epochs to wait for that. Default: 10.")
    seed: int | None = _training("N", "Of the start, hold-out and row order. Default: 0.")


@dataclass(kw_only=True)
class Fit(Learning):
    """Train a model on a table, and save it.

    What you set is obeyed exactly; what you leave out is chosen, and shown.

    \b
      downslope fit sample:line
      downslope fit penguins.csv --target species --hidden 32 --out run
      downslope fit decay.csv --target y --formula 'a*exp(-b*x)' --start a=1,b=1
    """

    command = "fit"
    data: str | None = _argument("[DATA]", _DATA)
    resume: Path | None = _training("DIR", "Finish the fit that was cut short there.")


@dataclass(kw_only=True)
class Predict:
    """Write a saved model's predictions, as CSV.

    Columns are matched by name, and there is one row for each row of DATA.

    \b
      downslope predict run penguins.csv --out predictions.csv
    """

    command: ClassVar[str] = "predict"
    folder: Path = _argument("DIR", "The folder that fit wrote.", MISSING)
    data: str = _argument("DATA", _DATA, MISSING)
    sheet: str | None = _sheet()
    memory: str | None = _memory()
    out: Path | None = _output("FILE", "Where to write. Default: standard output.")


@dataclass(kw_only=True)
class Compare(Learning):
    """Train with several settings, and rank them.

    Give lists to --lr, --optimizer, --batch-size and --schedule. Every combination runs from the
    same start, on the same order of rows.

    \b
      downslope compare sample:line --optimizer sgd --lr 0.001,0.1,0.9 --steps 200
    """

    command = "compare"
    data: str = _argument("DATA", _DATA, MISSING)


@dataclass(kw_only=True)
class Minimize(Training):
    """Find a minimum of a formula.

    \b
      downslope minimize 'x^2 + 10y^2' --start x=-4,y=1
      downslope minimize rosenbrock --optimizer adam
    """

    command = "minimize"
    formula: str = _argument("FORMULA", "Typed text, or one of {surfaces}.", MISSING)
    start: str | None = _start()


@dataclass(kw_only=True)
class Lab:
    """Explore gradient descent in the browser.

    \b
      downslope lab
      downslope lab runs/penguins-1
    """

    command: ClassVar[str] = "lab"
    source: str | None = _argument("[DIR|DATA]", "A saved run or a table.")
    port: int | None = _output("N", "The port to listen on. Default: 8642, or any free one.")
    no_browser: bool = _flag("Output", "Only print the address.")


COMMANDS = (Fit, Predict, Compare, Minimize, Lab)
