"""Gradient descent that picks its rate, explains failed runs and shows the loss landscape.

>>> import downslope as ds
>>> line = ds.Supervised([[0.0], [1.0], [2.0]], [2.0, 5.0, 8.0])
>>> ds.descend(line).params.round(6)
array([3., 2.])
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use: nobody waits for a library that they do not need.
_MODULES = {
    "engine.losses.base": "Loss",
    "engine.losses.classification": "BinaryCrossEntropy CrossEntropy Hinge",
    "engine.losses.regression": "MAE MSE Huber LogCosh Poisson Quantile",
    "engine.objective": "Objective",
    "engine.optimizers": "LBFGS SGD AdaGrad Adam AdamW Momentum Nesterov Optimizer RMSProp",
    "engine.schedules": "Constant Cosine Exponential Linear OneCycle Schedule Step",
    "errors": "DivergedError DownslopeError InputError",
    "estimators": "Classifier Regressor",
    "instruments.curvature": "Curvature curvature",
    "instruments.diagnosis": "Diagnosis",
    "instruments.landscape.measure": "landscape",
    "instruments.landscape.data": "Landscape",
    "instruments.rates": "FoundRate find_lr",
    "objectives.curve.objective": "Curve",
    "objectives.formula": "Formula",
    "objectives.formula_loss": "FormulaLoss",
    "objectives.function": "Function",
    "objectives.partitions.clustered": "Clustered",
    "objectives.supervised.objective": "Supervised",
    "objectives.pytorch.objective": "TorchModel",
    "training.compare": "Comparison compare",
    "training.descend": "descend",
    "training.run": "Run",
    "training.saving.saved": "load_model",
    "training.watching.watch": "watch",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
