"""LibMultiLabel's linear models; runs in the environment of ``libmultilabel.txt``."""

import numpy as np
from libmultilabel import linear
from scipy import sparse

from benchmarks._measure import best_time


def fastest_one_vs_rest(X, Y, few, options, to_beat):
    """Try liblinear's `options` on `few` labels, and time the fastest on all with two threads.

    Returns None if none fits those few within `to_beat` seconds. The weights have shape
    (n_features + 1, n_labels).
    """
    trials = {
        each: _timed(linear.train_1vsrest, X, few, f"{each} -m 1", 0.1)[0] for each in options
    }
    best = min(trials, key=trials.get)
    if trials[best] > to_beat:
        return None
    seconds, model = _timed(linear.train_1vsrest, X, Y, f"{best} -m 2")
    return {"seconds": seconds, "weights": np.asarray(model.weights), "options": best}


def thresholding(X, Y, X_test, options):
    """Time a fit with cross-validated thresholds, and predict `X_test`."""
    np.random.seed(0)  # noqa: NPY002 (it draws its folds from the global state)
    seconds, model = _timed(linear.train_thresholding, X, Y, options)
    return {"seconds": seconds, "predicted": model.predict_values(_csr(X_test)) > 0}


def _timed(train, X, Y, options, seconds=1.0):
    X, Y = _csr(X), _csr(Y)
    return best_time(lambda: train(Y, X, options=options, verbose=False), seconds)


def _csr(matrix):
    return sparse.csr_matrix(matrix, dtype=np.float64)
