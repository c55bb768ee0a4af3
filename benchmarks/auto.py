"""AutoClassifier's test scores and fit times: ``python -m benchmarks.auto [SET...]``."""

import sys
import time

import numpy as np

from benchmarks._data import prepared
from benchmarks._measure import print_table
from skmlx import AutoClassifier, TunedThresholdClassifier
from skmlx.datasets import make_multilabel
from skmlx.metrics import get_scorer
from skmlx.preprocessing import FeatureEncoder

SETS = ["emotions", "scene", "yeast", "enron", "medical", "bibtex", "reuters", "goemotions"]
# These played no part in designing the portfolio.
OTHERS = ["flags", "genbase", "tmc2007_500", "stackoverflow"]


def measure(name):
    """``goemotions-text`` stands for raw text and macro-F1."""
    raw = name.endswith("-text")
    scoring = "f1_macro" if raw else "f1_micro"
    X, Y, X_test, Y_test = prepared(name.removesuffix("-text"), raw=raw)
    start = time.perf_counter()
    model = AutoClassifier(scoring, random_state=0).fit(X, Y)
    seconds = time.perf_counter() - start
    encoder, scorer = FeatureEncoder(), get_scorer(scoring)
    linear = TunedThresholdClassifier(scoring=scoring, n_jobs=-1).fit(encoder.fit_transform(X), Y)
    return {
        "set": name,
        "metric": scoring,
        "AutoClassifier": scorer(model, X_test, Y_test),
        "its own estimate": model.best_score_,
        "linear, tuned threshold": scorer(linear, encoder.transform(X_test), Y_test),
        "fit, s": seconds,
        "members": int((model.leaderboard_["weight"] > 0).sum()),
    }


def main(names=()):
    for as_sparse in (False, True):  # compile
        AutoClassifier().fit(*make_multilabel(100, sparse=as_sparse, random_state=0))
    rows = [measure(name) for name in names or [*SETS, "goemotions-text", *OTHERS]]
    print_table(rows)
    scores = [row["AutoClassifier"] for row in rows if row["set"] in SETS]
    if len(scores) == len(SETS):
        print(f"Mean of the first eight: {np.mean(scores):.4f}")


if __name__ == "__main__":
    main(sys.argv[1:])
