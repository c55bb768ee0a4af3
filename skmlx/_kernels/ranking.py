"""The best few labels of each row."""

import numpy as np


def top_k(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of each row's `k` highest scores, best first.

    Of equal scores, the one in the earlier column wins.
    """
    n_rows, width = scores.shape
    if 4 * k >= width:
        columns = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return columns, np.take_along_axis(scores, columns, axis=1)
    lowest = np.partition(scores, width - k, axis=1)[:, width - k, None]
    rows, columns = np.divmod(np.flatnonzero(scores >= lowest), width)
    values = scores[rows, columns]
    order = np.lexsort((-values, rows))
    best = order[np.searchsorted(rows, np.arange(n_rows))[:, None] + np.arange(k)]
    return columns[best], values[best]
