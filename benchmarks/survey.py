"""Every estimator through each interface: ``python -m benchmarks.survey [SET...]``."""

import os
import sys
import warnings
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import skmlx
from benchmarks._contest import measure
from benchmarks._data import prepared
from benchmarks._measure import print_table

# Small and dense, and large and sparse. No default was tuned for speed on either.
SETS = ["birds", "tmc2007_500"]


def peers(C):
    """scikit-learn's counterpart of each estimator that has one, at skmlx's C."""
    logistic = LogisticRegression(C=C)
    each = partial(OneVsRestClassifier, n_jobs=2)
    return {
        "BinaryRelevance": each(logistic),
        "BRkNN": KNeighborsClassifier(10, n_jobs=2),
        "CalibratedClassifier": each(CalibratedClassifierCV(logistic, cv=3, ensemble=False)),
        "ClassifierChain": ClassifierChain(logistic),
        "NeuralClassifier": MLPClassifier(early_stopping=True, random_state=0),
        "TunedThresholdClassifier": each(TunedThresholdClassifierCV(logistic, scoring="f1", cv=3)),
    }


def interfaces(model, X, Y, X_test, in_search):
    """Measure fit, predict, one row, and a two-fold search over a pipeline."""
    runs = {
        "fit": measure(partial(model.fit, X, Y), seconds=0.3),
        "predict": measure(partial(model.predict, X_test), seconds=0.1),
        "one row": measure(partial(model.predict, X_test[:1]), seconds=0.1),
    }
    if in_search:
        pipeline = Pipeline([("same", FunctionTransformer()), ("model", clone(model))])
        search = GridSearchCV(pipeline, {}, cv=KFold(2), refit=False, scoring="f1_micro")
        runs["search"] = measure(partial(search.fit, X, Y), seconds=0.3)
    return runs


def survey(name):
    """Each time is followed by its ratio to the peer; micro-F1 and MB by the peer's own."""
    X, Y, X_test, Y_test = prepared(name)
    # The peers' inner folds need a few rows of each label.
    Y, Y_test = (part[:, Y.sum(axis=0) >= 10] for part in (Y, Y_test))
    counterparts, rows = peers(skmlx.LinearClassifier().fit(X, Y).C_), []
    for title, cls in skmlx.all_estimators():
        if title == "NeuralTextClassifier":  # takes only text; see benchmarks.neural
            continue
        model = cls()
        settings = {"random_state": 0, "n_jobs": 2}
        model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})
        clone(model).fit(X[:60], Y[:60]).predict(X_test[:9])  # compile
        peer = counterparts.get(title)
        ours = interfaces(model, X, Y, X_test, in_search=peer is not None)
        theirs = {}
        if peer is not None:
            with threadpool_limits(1):
                clone(peer).fit(X[:300], Y[:300, np.argsort(Y.sum(axis=0))[-2:]])  # start workers
                theirs = interfaces(peer, X, Y, X_test, in_search=True)
        cells = {"estimator": title}
        for interface in ("fit", "predict", "one row", "search"):
            text = f"{1000 * ours[interface].seconds:.4g}" if interface in ours else ""
            if theirs:
                text += f" ({theirs[interface].seconds / ours[interface].seconds:.1f}x)"
            cells[f"{interface}, ms"] = text
        both = [runs for runs in (ours, theirs) if runs]
        scores = (f1_score(Y_test, runs["predict"].result, average="micro") for runs in both)
        cells["micro-F1"] = " / ".join(f"{score:.3f}" for score in scores)
        cells["fit, MB"] = " / ".join(f"{runs['fit'].megabytes:.0f}" for runs in both)
        rows.append(cells)
    print(name)
    print_table(rows)


def main(*names):
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    for name in names or SETS:
        survey(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
