"""One function for each metric."""

from typing import Any

from skmlx.metrics import _formulas as formulas
from skmlx.metrics._comparison import compare


def ranking_average_precision(Y_true: Any, Y_score: Any, *, sample_weight: Any = None) -> float:
    """For each true label, the share of true labels among those ranked as high; then the mean."""
    return formulas.ranking_average_precision(compare(Y_true, None, Y_score, sample_weight))
