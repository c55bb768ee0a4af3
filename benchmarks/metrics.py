"""Metrics against scikit-learn's, on a linear model's scores for the test rows."""

import warnings
from functools import partial

from sklearn import metrics as theirs

from benchmarks._data import prepared
from benchmarks._measure import best_time, print_table
from skmlx import LinearClassifier
from skmlx import metrics as ours

SETS = ["emotions", "imdb", "delicious"]
OF_SCORES = {
    "ranking average precision": (
        ours.ranking_average_precision,
        theirs.label_ranking_average_precision_score,
    ),
    "ranking loss": (ours.ranking_loss, theirs.label_ranking_loss),
    "macro AUC": (ours.roc_auc_score, theirs.roc_auc_score),
    "macro average precision": (ours.average_precision_score, theirs.average_precision_score),
    "micro AUC": [partial(m.roc_auc_score, average="micro") for m in (ours, theirs)],
    "coverage": (ours.coverage_error, theirs.coverage_error),
    "nDCG at 5": [partial(f, k=5) for f in (ours.ndcg_at_k, theirs.ndcg_score)],
}
OF_SETS = {
    "micro-F1": [partial(m.f1_score, average="micro") for m in (ours, theirs)],
    "Hamming loss": (ours.hamming_loss, theirs.hamming_loss),
}


def compare(name):
    X_train, Y_train, X_test, Y = prepared(name)
    scores = LinearClassifier(n_jobs=2).fit(X_train, Y_train).predict_proba(X_test).astype(float)
    # Only where every metric is defined, so that the values can be compared.
    rows, labels = Y.any(axis=1), Y.any(axis=0)
    Y, scores = Y[rows][:, labels].copy(), scores[rows][:, labels].copy()
    for functions, output in ((OF_SCORES, scores), (OF_SETS, (scores > 0.5).astype(Y.dtype))):
        for metric, pair in functions.items():
            (own_time, own), (peer_time, peer) = (
                best_time(partial(function, Y, output), seconds=0.3) for function in pair
            )
            yield {
                "set": f"{name}, {Y.shape[0]} x {Y.shape[1]}",
                "metric": metric,
                "scikit-learn ms": f"{1000 * peer_time:.1f}",
                "skmlx ms": 1000 * own_time,
                "speed-up": peer_time / own_time,
                "difference": abs(own - peer),
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table([row for name in SETS for row in compare(name)])
