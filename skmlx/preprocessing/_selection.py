"""Score features for ``SelectKBest``."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skmlx._data.features import Matrix, check_numeric, is_sparse
from skmlx._data.labels import read_labels


def chi2(X: Matrix, Y: Any) -> np.ndarray:
    """Return each non-negative feature's chi-squared statistic, summed over the labels.

    scikit-learn's ``chi2`` gives NaN for every feature once a single label is never on, as
    happens in most folds. This one leaves out such labels, and the cells that are not annotated.

    Examples
    --------
    >>> chi2([[3, 1], [0, 1]], [[1, 0, 0], [0, 1, 0]]).tolist()
    [3.0, 0.0]
    """
    X, labels = check_numeric(X), read_labels(Y)
    if (least := (X.data if is_sparse(X) else X).min(initial=0)) < 0:
        raise ValueError(f"chi2 needs non-negative features, but X holds {least:g}.")
    X = X.astype(np.float64, copy=False)
    labels = labels.columns(np.flatnonzero(labels.counts()[0]))

    def sums(rows: sparse.csr_array) -> np.ndarray:
        return safe_sparse_dot(rows.T.astype(np.float64), X, dense_output=True)

    observed, totals = sums(labels.on), X.T @ np.ones(len(labels))
    if labels.missing is not None:
        totals = totals - sums(labels.missing)
    expected = labels.prior()[:, None] * totals
    if labels.shape[1] == 1:
        # As in scikit-learn, a lone label is two classes.
        observed = np.vstack([observed, totals - observed])
        expected = np.vstack([expected, totals - expected])
    return ((observed - expected) ** 2 / np.where(expected > 0, expected, np.inf)).sum(axis=0)
