"""Every command's arguments, as typed. Nothing heavy is imported here, so `--help` is quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import typer

Text, Texts, Number, Count = str | None, list[str] | None, float | None, int | None


def _section(title: str) -> Any:
    def option(metavar: str | None, help: str, *names: str) -> Any:
        return typer.Option(
            *names, metavar=metavar, help=help, rich_help_panel=title, show_default=False
        )

    return option


data_, model_, training_, output_ = map(_section, ["Data", "Model", "Training", "Output"])

DATA_HELP = (
    "A CSV, Excel or Parquet file, a folder or pattern of files, - for standard input, or one of "
    "sample:line, sample:digits, sample:diabetes and sample:wine."
)
Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
Sheet = Annotated[Text, data_("NAME", "The workbook's sheet, by name or position.")]
Start = Annotated[Text, model_("a=1,b=2", "Where the formula's parameters start.")]


@dataclass(kw_only=True)
class Output:
    command: ClassVar[str]
    out: Annotated[
        Path | None, output_("DIR", "Where to save. Default: a fresh name in runs/.")
    ] = None
    no_report: Annotated[bool, output_(None, "Do not write report.html.", "--no-report")] = False
    json: Annotated[bool, output_(None, "Print the result as one JSON object.", "--json")] = False


@dataclass(kw_only=True)
class Training(Output):
    optimizer: Annotated[
        Text, training_("NAME", "One of: {optimizers}. With settings: adam:beta1=0.8.")
    ] = None
    lr: Annotated[
        Text, training_("RATE", "The learning rate. Alone, it means sgd at that constant rate.")
    ] = None
    schedule: Annotated[
        Text, training_("NAME", "One of: {schedules}. With a warm-up: cosine:warmup=100.")
    ] = None
    steps: Annotated[Count, training_("N", "Take exactly this many steps.")] = None
    clip: Annotated[Number, training_("LENGTH", "Shorten longer gradients to this.")] = None


@dataclass(kw_only=True)
class Learning(Training):
    target: Annotated[
        Texts, data_("COLUMN", "What to predict: a name, or a position (-1: the last). Or several.")
    ] = None
    drop: Annotated[Texts, data_("A,B", "Columns to leave out.")] = None
    task: Annotated[
        Text, data_("TASK", "regression or classification. Default: as the target suggests.")
    ] = None
    sheet: Sheet = None
    validation: Annotated[
        Text, data_("SHARE|FILE", "Rows to hold out for scoring. Default: 0.2; 0 for none.")
    ] = None
    weight: Annotated[Text, data_("COLUMN", "A column that says how much each row counts.")] = None
    class_weight: Annotated[Text, data_("WEIGHTS", "balanced, or such as no=1,yes=5.")] = None
    no_scale: Annotated[bool, data_(None, "Do not standardise the columns.", "--no-scale")] = False
    hidden: Annotated[Text, model_("64,64", "A network's layer sizes. Default: linear.")] = None
    activation: Annotated[Text, model_("NAME", "relu (the default), tanh or sigmoid.")] = None
    formula: Annotated[Text, model_("TEXT", "Your own model, such as 'a*exp(-b*x)+c'.")] = None
    start: Start = None
    loss: Annotated[
        Text,
        model_(
            "NAME",
            "One of: {losses}. With settings: huber:delta=2, quantile:0.9. Or a formula, such as "
            "'abs(prediction - target)^1.5'.",
        ),
    ] = None
    l2: Annotated[Number, model_("SIZE", "Add SIZE/2 * sum(w^2) to the loss.")] = None
    dropout: Annotated[Number, model_("SHARE", "Of hidden units, dropped in training.")] = None
    no_intercept: Annotated[bool, model_(None, "Leave the biases out.", "--no-intercept")] = False
    batch_size: Annotated[Text, training_("N|full", "Rows in each step.")] = None
    epochs: Annotated[Count, training_("N", "Make exactly this many passes over the rows.")] = None
    early_stopping: Annotated[
        bool,
        training_(None, "Stop when validation stops improving; keep the best.", "--early-stopping"),
    ] = False
    patience: Annotated[Count, training_("N", "Epochs to wait for that. Default: 10.")] = None
    seed: Annotated[Count, training_("N", "Of the start, hold-out and row order. Default: 0.")] = (
        None
    )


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
    data: Annotated[Text, typer.Argument(metavar="DATA", help=DATA_HELP, show_default=False)] = None
    resume: Annotated[Path | None, training_("DIR", "Finish the fit that was cut short there.")] = (
        None
    )


@dataclass(kw_only=True)
class Predict:
    """Write a saved model's predictions, as CSV.

    Columns are matched by name, and there is one row for each row of DATA.

    \b
      downslope predict run penguins.csv --out predictions.csv
    """

    command: ClassVar[str] = "predict"
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that fit wrote.")]
    data: Data
    sheet: Sheet = None
    out: Annotated[Path | None, output_("FILE", "Where to write. Default: standard output.")] = None


@dataclass(kw_only=True)
class Compare(Learning):
    """Train with several settings, and rank them.

    Give lists to --lr, --optimizer, --batch-size and --schedule. Every combination runs from the
    same start, on the same order of rows.

    \b
      downslope compare sample:line --optimizer sgd --lr 0.001,0.1,0.9 --steps 200
    """

    command = "compare"
    data: Data


@dataclass(kw_only=True)
class Minimize(Training):
    """Find a minimum of a formula.

    \b
      downslope minimize 'x^2 + 10y^2' --start x=-4,y=1
      downslope minimize rosenbrock --optimizer adam
    """

    command = "minimize"
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="Typed text, or a surface: {surfaces}.")
    ]
    start: Start = None


@dataclass(kw_only=True)
class Lab:
    """Explore gradient descent in the browser.

    \b
      downslope lab
      downslope lab runs/penguins-1
    """

    command: ClassVar[str] = "lab"
    source: Annotated[
        Text,
        typer.Argument(metavar="[DIR|DATA]", help="A saved run or a table.", show_default=False),
    ] = None
    port: Annotated[Count, output_("N", "The port to listen on. Default: a free one.")] = None
    no_browser: Annotated[bool, output_(None, "Only print the address.", "--no-browser")] = False


COMMANDS = (Fit, Predict, Compare, Minimize, Lab)
