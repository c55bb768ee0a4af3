"""ML-kNN and BRkNN beside their peers: python -m benchmarks.neighbors [SET ...]"""

import sys
from functools import partial

import numpy as np
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks._data import prepared
from benchmarks._measure import best_time, print_table, run_peer
from skmlx import BRkNN, MLkNN

SETS = ["emotions", "scene", "yeast", "medical", "enron", "bibtex", "reuters"]
JOBS = [1, 2]


def measure(model, X_train, Y_train, X_test):
    """Return the seconds of fit plus predict, and the predictions."""
    model.fit(X_train[:50], Y_train[:50]).predict(X_test[:1])
    return best_time(lambda: model.fit(X_train, Y_train).predict(X_test))


def multilearn(n_jobs, X_train, Y_train, X_test):
    data = {"X_train": X_train, "Y_train": Y_train, "X_test": X_test}
    result = run_peer("multilearn_ng", "mlknn", n_jobs=n_jobs, **data)
    return result["fit"] + result["predict"], result["predictions"]


def compare(name, model, peer):
    """One row of the table; each side runs with the number of jobs that suits it best."""
    *data, Y_test = prepared(name)
    seconds, predicted = min((measure(model(n_jobs=n), *data) for n in JOBS), key=lambda r: r[0])
    peer_seconds, peer_predicted = min((peer(n, *data) for n in JOBS), key=lambda r: r[0])
    micro_f1 = partial(f1_score, Y_test, average="micro", zero_division=np.nan)
    return {
        "set": name,
        "skmlx, s": seconds,
        "peer, s": peer_seconds,
        "ratio": peer_seconds / seconds,
        "skmlx micro-F1": micro_f1(predicted),
        "peer micro-F1": micro_f1(peer_predicted),
        "skmlx Hamming loss": np.mean(predicted != Y_test),
        "peer Hamming loss": np.mean(peer_predicted != Y_test),
    }


def scikit_learn(n_jobs, *data):
    return measure(KNeighborsClassifier(10, n_jobs=n_jobs), *data)


if __name__ == "__main__":
    names = sys.argv[1:] or SETS
    print("MLkNN against scikit-multilearn-ng, fit + predict\n")
    print_table([compare(name, MLkNN, multilearn) for name in names])
    print("BRkNN against scikit-learn's KNeighborsClassifier, fit + predict\n")
    print_table([compare(name, BRkNN, scikit_learn) for name in names])
