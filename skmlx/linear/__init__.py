"""The joint linear solver and its estimators."""

from skmlx.linear._classifier import LinearClassifier
from skmlx.linear._path import LinearClassifierCV

__all__ = ["LinearClassifier", "LinearClassifierCV"]
