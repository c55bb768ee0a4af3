"""Multilabel metrics, scorers and error analysis."""

from skmlx.metrics._comparison import UnseenLabelsWarning
from skmlx.metrics._functions import ranking_average_precision
from skmlx.metrics._names import evaluate, get_scorer_names
from skmlx.metrics._scorers import get_scorer

__all__ = [
    "UnseenLabelsWarning",
    "evaluate",
    "get_scorer",
    "get_scorer_names",
    "ranking_average_precision",
]
