"""Loss functions. Each takes raw scores, and describes its own targets and output.

>>> MSE()([1.0, 2.0, 5.0], [1.0, 2.0, 3.0])
1.3333333333333333
"""

from downslope.engine.losses.base import Loss, ValueAndSlope, row_weights
from downslope.engine.losses.classification import BinaryCrossEntropy, CrossEntropy, Hinge
from downslope.engine.losses.regression import MAE, MSE, Huber, LogCosh, Poisson, Quantile

__all__ = [
    "MAE",
    "MSE",
    "BinaryCrossEntropy",
    "CrossEntropy",
    "Hinge",
    "Huber",
    "LogCosh",
    "Loss",
    "Poisson",
    "Quantile",
    "ValueAndSlope",
    "row_weights",
]
