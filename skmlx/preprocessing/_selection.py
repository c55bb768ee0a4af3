"""Score features for ``SelectKBest``."""

from typing import Any

import numpy as np
from sklearn import feature_selection

from skmlx._data.features import Matrix
from skmlx._data.labels import read_labels


def chi2(X: Matrix, Y: Any) -> np.ndarray:
    """Return each non-negative feature's chi-squared statistic, summed over the labels.

    scikit-learn's ``chi2`` gives NaN for every feature once a single label is never on, as
    happens in most folds. This one leaves such labels out.

    Examples
    --------
    >>> chi2([[3, 1], [0, 1]], [[1, 0, 0], [0, 1, 0]]).tolist()
    [3.0, 0.0]
    """
    labels = read_labels(Y)
    seen = np.flatnonzero(labels.counts()[0])
    if len(seen) == 0:
        return np.zeros(np.shape(X)[1])
    return np.nan_to_num(feature_selection.chi2(X, labels.columns(seen).on.toarray())[0])
