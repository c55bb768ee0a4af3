"""Ten times the data, and Ctrl-C in the middle of it: ``python -m benchmarks.load [PART]``."""

import os
import signal
import sys
import threading
import time
from functools import partial

import numpy as np
from scipy import sparse

import skmlx
from benchmarks._contest import measure
from benchmarks._measure import print_table
from skmlx.datasets import make_multilabel
from skmlx.metrics import evaluate
from skmlx.model_selection import MultilabelStratifiedKFold

# The shape of IMDB, which has the most rows of the public sets.
ROWS, FEATURES, LABELS = 120_919, 1001, 28


def growth():
    def fit(model):
        return lambda X, Y: model.fit(X, Y).predict(X)

    jobs = {
        "BinaryRelevance": fit(skmlx.BinaryRelevance(n_jobs=2)),
        "ClassifierChain": fit(skmlx.ClassifierChain(n_jobs=2)),
        "LabelPowerset, 100 sets": fit(skmlx.LabelPowerset(max_sets=100, n_jobs=2)),
        "LabelTreeClassifier": fit(skmlx.LabelTreeClassifier(n_children=16, n_jobs=2)),
        "TunedThresholdClassifier": fit(skmlx.TunedThresholdClassifier(n_jobs=2)),
        "five folds": lambda X, Y: list(MultilabelStratifiedKFold(5).split(X, Y)),
        "evaluate": lambda X, Y: evaluate(Y, Y, X[:, :LABELS].toarray()),
    }
    X, Y = make_multilabel(10 * ROWS, FEATURES, LABELS, sparse=True, random_state=0)
    rows = []
    for name, job in jobs.items():
        job(X[:500], Y[:500])  # compile
        small, large = (measure(partial(job, X[:n], Y[:n]), seconds=0.3) for n in (ROWS, 10 * ROWS))
        rows.append(
            {
                "work": name,
                "1x, s": small.seconds,
                "10x, s": large.seconds,
                "1x, MB": round(small.megabytes),
                "10x, MB": round(large.megabytes),
            }
        )
    print_table(rows)


def interruption():
    """Seconds from Ctrl-C, one second into a long fit, until the fit has raised."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    X, Y = make_multilabel(100_000, 20_000, 500, sparse=True, random_state=0)
    dense = np.exp(3 * make_multilabel(30_000, 300, random_state=0).X)
    models = {name: (cls(), X) for name, cls in skmlx.all_estimators() if "Text" not in name}
    models["LabelPowerset"][0].set_params(max_sets=1000)
    models["LinearClassifier, unscaled"] = skmlx.LinearClassifier(C=1), dense
    rows = []
    for name, (model, features) in models.items():
        labels = sparse.csr_array(Y)[: features.shape[0]]
        model.fit(features[:100], labels[:100, :9])  # compile
        timer = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
        start = time.perf_counter()
        try:
            timer.start()
            while True:
                model.fit(features, labels)
        except KeyboardInterrupt:
            rows.append({"estimator": name, "seconds": time.perf_counter() - start - 1})
    print_table(sorted(rows, key=lambda row: -row["seconds"]))


PARTS = {"growth": growth, "interruption": interruption}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
