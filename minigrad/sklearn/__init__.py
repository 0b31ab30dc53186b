"""Multi-layer perceptrons that scikit-learn can use in place of its own."""

from .estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
