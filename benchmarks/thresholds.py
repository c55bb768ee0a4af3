"""Tuned thresholds, whole fit, against LibMultiLabel's ``train_thresholding``."""

import sys
from functools import partial

from benchmarks._data import prepared
from benchmarks._measure import best_time, print_table, run_peer
from skmlx import LinearClassifier, TunedThresholdClassifier
from skmlx.metrics import evaluate

SETS = ["bibtex", "reuters", "goemotions"]
METRICS = ["f1_micro", "f1_macro"]


def compare(name):
    X, Y, X_test, Y_test = prepared(name)
    peer = run_peer("libmultilabel", "thresholding", X=X, Y=Y, X_test=X_test, options="-s 2 -m 2")
    scores = evaluate(Y_test, peer["predicted"], metrics=METRICS)
    yield {"set": name, "model": "LibMultiLabel", "fit s": peer["seconds"], "speed-up": 1, **scores}
    for loss in ("squared_hinge", "log"):
        row = {"set": name, "model": f"skmlx, {loss}"}
        times, scores = [], {}
        for metric in METRICS:
            model = TunedThresholdClassifier(LinearClassifier(loss), scoring=metric, n_jobs=2)
            model.fit(X[:200], Y[:200])
            times.append(best_time(partial(model.fit, X, Y), seconds=2, repeats=3)[0])
            scores |= evaluate(Y_test, model.predict(X_test), metrics=metric)
        yield row | {"fit s": max(times), "speed-up": peer["seconds"] / max(times), **scores}


if __name__ == "__main__":
    print_table([row for name in sys.argv[1:] or SETS for row in compare(name)])
