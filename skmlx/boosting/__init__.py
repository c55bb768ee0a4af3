"""Ensembles of trees that serve many labels at once."""

from skmlx.boosting._classifier import BoostedTreesClassifier
from skmlx.boosting._forest import RandomizedForestClassifier

__all__ = ["BoostedTreesClassifier", "RandomizedForestClassifier"]
