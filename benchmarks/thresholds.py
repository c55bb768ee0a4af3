"""Tuned thresholds against LibMultiLabel's, calibration against scikit-learn's, and decoding."""

import warnings
from functools import partial

from sklearn.calibration import CalibratedClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from benchmarks._data import prepared
from benchmarks._measure import best_time, print_table, run_peer
from skmlx import (
    CalibratedClassifier,
    LinearClassifier,
    SetDecodingClassifier,
    TunedThresholdClassifier,
)
from skmlx.metrics import evaluate, f1_score, log_loss

SETS = ["bibtex", "reuters", "goemotions"]
METRICS = ["f1_micro", "f1_macro"]


def thresholds(name):
    X, Y, X_test, Y_test = prepared(name)
    peer = run_peer("libmultilabel", "thresholding", X=X, Y=Y, X_test=X_test, options="-s 2 -m 2")
    scores = evaluate(Y_test, peer["predicted"], metrics=METRICS)
    yield {
        "set": name,
        "model": "LibMultiLabel",
        "fit s": peer["seconds"],
        "speed-up": "",
        **scores,
    }
    for loss in ("squared_hinge", "log"):
        row = {"set": name, "model": f"skmlx, {loss}"}
        times, scores = [], {}
        for metric in METRICS:
            model = TunedThresholdClassifier(LinearClassifier(loss), scoring=metric, n_jobs=2)
            model.fit(X[:200], Y[:200])
            times.append(best_time(partial(model.fit, X, Y), seconds=2, repeats=3)[0])
            scores |= evaluate(Y_test, model.predict(X_test), metrics=metric)
        yield row | {"fit s": max(times), "speed-up": peer["seconds"] / max(times), **scores}


def calibration(name):
    X, Y, X_test, Y_test = prepared(name)
    # scikit-learn refuses a label with fewer true rows than folds.
    common = Y.sum(axis=0) >= 3
    Y, Y_test = Y[:, common], Y_test[:, common]
    per_label = CalibratedClassifierCV(LinearSVC(), cv=3, ensemble=False)
    models = {
        "scikit-learn": OneVsRestClassifier(per_label, n_jobs=2),
        "skmlx": CalibratedClassifier(LinearClassifier("squared_hinge", C=1), n_jobs=2),
    }
    row = {"set": name}
    for who, model in models.items():
        model.fit(X, Y[:, :2])
        row[f"{who} s"], _ = best_time(partial(model.fit, X, Y), seconds=2, repeats=3)
        row[f"{who} log loss"] = log_loss(Y_test, model.predict_proba(X_test))
    return row | {"speed-up": row["scikit-learn s"] / row["skmlx s"]}


def sample_f1(name):
    X, Y, X_test, Y_test = prepared(name)
    models = {
        "cut-off 0.5": LinearClassifier(),
        "tuned": TunedThresholdClassifier(scoring="f1_samples"),
        "decoded": SetDecodingClassifier(),
    }
    predictions = {who: model.fit(X, Y).predict(X_test) for who, model in models.items()}
    scores = {who: f1_score(Y_test, sets, average="samples") for who, sets in predictions.items()}
    return {"set": name, **scores}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table([row for name in SETS for row in thresholds(name)])
    print_table([calibration(name) for name in SETS])
    print_table([sample_f1(name) for name in SETS])
