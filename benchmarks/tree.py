"""The label tree beside its peers, and at scale: ``python -m benchmarks.tree [PART]``."""

import sys
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks._contest import Run, measure, row
from benchmarks._data import prepared
from benchmarks._measure import print_table, run_peer
from skmlx import LabelTreeClassifier
from skmlx.datasets import make_multilabel


def peers():
    """Quality is precision at 1, 3 and 5, in percent: ours, then the peer's."""
    rows = []
    for name in ["stackexchange", "bibtex", "delicious"]:
        X, Y, X_test, Y_test = prepared(name)
        Y = sparse.csr_matrix(Y)
        model = LabelTreeClassifier(n_jobs=2, random_state=0)
        fit = measure(partial(model.fit, X, Y), seconds=2)
        predict = measure(partial(model.predict_top_k, X_test, 5))
        for peer in ("omikuji", "napkinxc"):
            theirs = run_peer(peer, "tree", X=X, Y=Y, X_test=X_test)
            hits = (
                np.take_along_axis(Y_test, top, 1) for top in (predict.result[0], theirs["top"])
            )
            quality = " / ".join(
                ", ".join(f"{100 * h[:, :k].mean():.1f}" for k in (1, 3, 5)) for h in hits
            )
            rows.append(row(f"tree, {name}, fit", fit, Run(theirs["fit"], name=peer)))
            top = row(f"tree, {name}, top 5", predict, Run(theirs["predict"], name=peer))
            rows.append(top | {"quality": quality})
    print_table(rows)


def scale():
    table = []
    for tenths in (1, 10):
        sizes = 50_000 * tenths, 20_000 * tenths, 10_000 * tenths
        X, Y = make_multilabel(*sizes, sparse=True, random_state=0)
        model = LabelTreeClassifier(n_jobs=2, random_state=0)
        fit = measure(partial(model.fit, X, Y))
        predict = measure(partial(model.predict_top_k, X[:10_000], 5))
        table.append(
            {
                "rows x features x labels": " x ".join(f"{size:,}" for size in sizes),
                "fit, s": fit.seconds,
                "fit, MB": round(fit.megabytes),
                "top 5 of 10,000 rows, s": predict.seconds,
            }
        )
    print_table(table)


PARTS = {"peers": peers, "scale": scale}


def main(*parts):
    X, Y = make_multilabel(300, 100, 99, sparse=True, random_state=0)
    LabelTreeClassifier().fit(X, Y).predict_top_k(X, 5)  # compile
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
