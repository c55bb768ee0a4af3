"""Figures. Each function takes ``ax=`` and returns the axes that it drew on."""

from skmlx.plot._comparison import critical_difference, label_f1, quality_against_time, scores
from skmlx.plot._diagnosis import calibration, confusion, precision_recall, threshold
from skmlx.plot._history import training_history
from skmlx.plot._labels import cooccurrence, label_frequencies
from skmlx.plot._selection import accuracy_coverage

__all__ = [
    "accuracy_coverage",
    "calibration",
    "confusion",
    "cooccurrence",
    "critical_difference",
    "label_f1",
    "label_frequencies",
    "precision_recall",
    "quality_against_time",
    "scores",
    "threshold",
    "training_history",
]
