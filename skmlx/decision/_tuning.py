"""Thresholds from held-out scores."""

import numpy as np

from skmlx._data.training import as_row_counts
from skmlx._kernels.ranking import top_k
from skmlx.decision._per_label import label_thresholds
from skmlx.decision._rules import HeldOut
from skmlx.decision._sweep import best_threshold, cardinality_threshold, two_class_threshold
from skmlx.metrics import Metric

STRATEGIES = ("auto", "global", "per_label", "cardinality")


def tune_thresholds(
    held_out: HeldOut,
    metric: Metric,
    *,
    strategy: str = "auto",
    shrinkage: float = 10.0,
    min_labels: int = 0,
    max_labels: int | None = None,
) -> np.ndarray:
    """Return the threshold of each column that is best for `metric`."""
    scores, truth, weight = held_out.scores, held_out.truth, held_out.weight
    n_labels = truth.shape[1]
    limited = with_limits(scores, min_labels, max_labels)
    if strategy == "cardinality":
        return np.full(n_labels, cardinality_threshold(limited, truth, weight))
    if truth.space.binary:
        return np.array([two_class_threshold(scores, truth, metric, weight)])
    shared = best_threshold(limited, truth, metric, weight)
    if strategy == "auto":
        # Only the global sweep knows of the limits on a row's size.
        strategy = "per_label" if limited is scores and n_labels > 1 else "global"
    if strategy == "global":
        return np.full(n_labels, shared)
    weight = np.ones(len(truth)) if weight is None else as_row_counts(weight)
    return label_thresholds(scores, truth, metric, weight, shared, shrinkage, held_out.are_margins)


def with_limits(scores: np.ndarray, min_labels: int, max_labels: int | None) -> np.ndarray:
    """Give infinite scores to the cells that the limits on a row's size force on or off."""
    if min_labels == 0 and max_labels is None:
        return scores
    columns, values = top_k(scores, min(max_labels or min_labels, scores.shape[1]))
    values[:, :min_labels] = np.inf
    limited = scores.copy() if max_labels is None else np.full_like(scores, -np.inf)
    np.put_along_axis(limited, columns, values, axis=1)
    return limited
