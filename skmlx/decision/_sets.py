"""From scores and thresholds to label sets."""

import numpy as np

from skmlx._kernels.ranking import top_k


def apply_thresholds(
    scores: np.ndarray, thresholds: np.ndarray, min_labels: int = 0, max_labels: int | None = None
) -> np.ndarray:
    """Mark the scores above their thresholds; then fill up, or cut, each row by its scores."""
    sets = scores > thresholds
    if min_labels == 0 and max_labels is None:
        return sets
    sizes = sets.sum(axis=1)
    if min_labels and len(short := np.flatnonzero(sizes < min_labels)):
        columns, _ = top_k(np.where(sets[short], np.inf, scores[short]), min_labels)
        sets[short[:, None], columns] = True
    if max_labels is not None and len(long := np.flatnonzero(sizes > max_labels)):
        columns, _ = top_k(np.where(sets[long], scores[long], -np.inf), max_labels)
        sets[long] = False
        sets[long[:, None], columns] = True
    return sets


def between(score: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A threshold that lets `score` pass but not `below`, the next lower score if there is one."""
    score, below = np.asarray(score, np.float64), np.asarray(below, np.float64)
    just_under = np.nextafter(score, -np.inf)
    with np.errstate(invalid="ignore"):
        middle = score / 2 + below / 2
    return np.where(np.isfinite(middle), np.minimum(middle, just_under), just_under)
