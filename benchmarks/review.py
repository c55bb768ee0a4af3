"""Label errors against cleanlab, and chosen rows against random ones.

``python -m benchmarks.review [errors | active] [SET...]``
"""

import sys
import time
import warnings

import numpy as np
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks._data import prepared
from benchmarks._measure import print_table, run_peer
from skmlx import LinearClassifier, TunedThresholdClassifier
from skmlx._data.features import take_rows
from skmlx.metrics import f1_score
from skmlx.preprocessing import FeatureEncoder
from skmlx.review import label_errors, next_to_label

ERROR_SETS = ["bibtex", "reuters", "stackoverflow"]
ACTIVE_SETS = ["stackoverflow", "reuters", "goemotions", "cooking", "bibtex"]
PEER_C = [1, 10, 100]
SIZES = np.arange(200, 1001, 100)
SEEDS = range(5)


def spoil(Y, rng):
    """Drop 5% of the labels, and give half of those rows a label drawn uniformly instead."""
    spoilt, (rows, columns) = Y.copy(), Y.nonzero()
    for at in rng.choice(len(rows), len(rows) // 20, replace=False):
        spoilt[rows[at], columns[at]] = 0
        if rng.random() < 0.5:
            spoilt[rows[at], rng.choice(np.flatnonzero(Y[rows[at]] == 0))] = 1
    return spoilt


def errors(name):
    X, Y, _, _ = prepared(name)
    spoilt = spoil(Y, np.random.default_rng(0))
    is_error = spoilt != Y

    def precisions(cells, rows):
        by_cell = average_precision_score(is_error.ravel(), cells.ravel())
        return by_cell, average_precision_score(is_error.any(axis=1), rows)

    label_errors(None, X[:500], spoilt[:500])
    start = time.process_time()
    found = label_errors(None, X, spoilt, n_jobs=1)
    seconds = time.process_time() - start
    scores = np.zeros(Y.shape)
    scores[found["row"], found["label"].astype(int)] = found["score"]
    cells, rows = precisions(scores, scores.max(axis=1))
    # The peer gets, in hindsight, the best C for each figure, and its shortest time.
    runs = [run_peer("cleanlab", "label_quality", X=X, Y=spoilt, C=C) for C in PEER_C]
    peer_cells, peer_rows = np.max([precisions(-r["cells"], -r["rows"]) for r in runs], axis=0)
    peer_seconds = min(run["seconds"] for run in runs)
    return {
        "set": name,
        "cleanlab AP, cells": peer_cells,
        "skmlx AP, cells": cells,
        "cleanlab AP, rows": peer_rows,
        "skmlx AP, rows": rows,
        "cleanlab CPU s": peer_seconds,
        "skmlx CPU s": seconds,
        "time ratio": peer_seconds / seconds,
    }


def learning_curve(data, seed, is_active, sizes=SIZES):
    """Test micro-F1 at each size. The threshold is tuned on inner folds of the labelled rows."""
    X, Y, X_test, Y_test = data
    shuffled = np.random.default_rng(seed).permutation(len(Y))
    labelled, curve = shuffled[: sizes[0]], []
    model = make_pipeline(FeatureEncoder(), TunedThresholdClassifier(LinearClassifier(tol=0.01)))
    for size in sizes:
        if size > len(labelled):
            pool, n = shuffled[~np.isin(shuffled, labelled)], size - len(labelled)
            chosen = next_to_label(model, take_rows(X, pool), n) if is_active else np.arange(n)
            labelled = np.append(labelled, pool[chosen])
        model.fit(take_rows(X, labelled), Y[labelled])
        curve.append(f1_score(Y_test, model.predict(X_test), average="micro"))
    return curve


def rows_to_reach(curve, goal):
    """Where the line through the curve's points first reaches `goal`."""
    if curve.max() < goal:
        return f"over {SIZES[-1]}"
    at = max(1, np.argmax(curve >= goal))
    return round(np.interp(goal, curve[at - 1 : at + 1], SIZES[at - 1 : at + 1]))


def active(name):
    data = prepared(name, raw=True)
    chosen = np.mean([learning_curve(data, seed, True) for seed in SEEDS], axis=0)
    random = np.mean([learning_curve(data, seed, False, SIZES[[0, -1]]) for seed in SEEDS], axis=0)
    return {
        "set": name,
        "random, 1000 rows": random[-1],
        "chosen, 700 rows": chosen[SIZES == 700].item(),
        "chosen, 1000 rows": chosen[-1],
        "rows to equal random": rows_to_reach(chosen, random[-1]),
    }


def main(part=None, *names):
    if part in (None, "errors"):
        print_table(errors(name) for name in names or ERROR_SETS)
    if part in (None, "active"):
        print_table(active(name) for name in names or ACTIVE_SETS)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(*sys.argv[1:])
