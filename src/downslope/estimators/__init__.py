"""scikit-learn estimators, over the same path from table to model as `downslope fit`."""

from downslope.estimators.classifier import Classifier
from downslope.estimators.regressor import Regressor

__all__ = ["Classifier", "Regressor"]
