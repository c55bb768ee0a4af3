"""The ensembles at their defaults, and RAkEL beside its peer: python -m benchmarks.ensembles"""

import sys

import numpy as np
from sklearn.metrics import f1_score

import skmlx
from benchmarks._data import prepared
from benchmarks._measure import best_time, print_table, run_peer

SETS = ["emotions", "scene", "yeast", "medical", "enron", "bibtex"]
MODELS = [
    "BinaryRelevance",
    "ChainEnsemble",
    "RAkEL",
    "LabelPartitionClassifier",
    "StackingClassifier",
    "VotingClassifier",
    "LabelEmbeddingClassifier",
]


def quality(name):
    """Micro-F1 and subset accuracy on each set, and their means."""
    model, scores = getattr(skmlx, name)(), []
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    for X_train, Y_train, X_test, Y_test in map(prepared, SETS):
        predicted = model.fit(X_train, Y_train).predict(X_test)
        exact = (predicted == Y_test).all(axis=1).mean()
        scores.append([f1_score(Y_test, predicted, average="micro"), exact])
    cells = (f"{f1:.3f} / {exact:.3f}" for f1, exact in [*scores, np.mean(scores, axis=0)])
    return {"model": name} | dict(zip([*SETS, "mean"], cells, strict=True))


def rakel_speed(name):
    """Disjoint triples over logistic regression, with the same C on both sides."""
    X_train, Y_train, X_test, Y_test = prepared(name)
    C = skmlx.LinearClassifier().fit(X_train, Y_train).C_
    model = skmlx.RAkEL(skmlx.LinearClassifier(C=C), overlap=False, random_state=0)
    model.fit(X_train[:100], Y_train[:100]).predict(X_test)
    fit = np.inf
    for n_jobs in (2, 1):
        model.set_params(n_jobs=n_jobs)
        fit = min(fit, best_time(lambda: model.fit(X_train, Y_train))[0])
    predict, predicted = best_time(lambda: model.predict(X_test))
    data = {"X_train": X_train, "Y_train": Y_train, "X_test": X_test}
    peer = run_peer("multilearn_ng", "strategy", name="rakel", C=C, **data)
    return {
        "set": name,
        "fit, s": fit,
        "fit ratio": peer["fit"] / fit,
        "predict, s": predict,
        "predict ratio": peer["predict"] / predict,
        "skmlx micro-F1": f1_score(Y_test, predicted, average="micro"),
        "peer micro-F1": f1_score(Y_test, peer["predictions"], average="micro"),
    }


if __name__ == "__main__":
    parts = sys.argv[1:] or ["quality", "speed"]
    if "quality" in parts:
        print("Default arguments: micro-F1 / subset accuracy\n")
        print_table([quality(name) for name in MODELS])
    if "speed" in parts:
        print("RAkEL(overlap=False) against scikit-multilearn-ng's RakelD\n")
        print_table([rakel_speed(name) for name in SETS])
