"""LibMultiLabel's linear models; runs in the environment of ``libmultilabel.txt``."""

import numpy as np
from libmultilabel import linear
from scipy import sparse

from benchmarks._measure import best_time


def one_vs_rest(X, Y, options):
    """Time a plain fit with liblinear's `options`.

    The weights have shape (n_features, n_labels), with one more row last under ``-B``.
    """
    seconds, model = _timed(linear.train_1vsrest, X, Y, options)
    return {"seconds": seconds, "weights": np.asarray(model.weights)}


def thresholding(X, Y, X_test, options):
    """Time a fit with cross-validated thresholds, and predict `X_test`."""
    np.random.seed(0)  # noqa: NPY002 (it draws its folds from the global state)
    seconds, model = _timed(linear.train_thresholding, X, Y, options)
    return {"seconds": seconds, "predicted": model.predict_values(_csr(X_test)) > 0}


def _timed(train, X, Y, options):
    X, Y = _csr(X), _csr(Y)
    return best_time(lambda: train(Y, X, options=options, verbose=False))


def _csr(matrix):
    return sparse.csr_matrix(matrix, dtype=np.float64)
