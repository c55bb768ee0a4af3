"""Chains, powersets and codes beside their peers: ``python -m benchmarks.strategies [PART]``."""

import os
import sys
import warnings
from functools import partial

import numpy as np
from sklearn import multiclass, multioutput
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

import skmlx
from benchmarks._contest import Run, fastest, measure, row
from benchmarks._data import prepared
from benchmarks._measure import print_table, run_peer
from skmlx import LinearClassifier

SOLVERS = ["lbfgs", "liblinear"]


def micro_f1(Y_test):
    return lambda predicted: f1_score(Y_test, predicted, average="micro")


def fit_and_predict(work, ours, peers, data, quality=None):
    X, Y, X_test, Y_test = data
    fits = (
        measure(partial(ours.fit, X, Y)),
        fastest({n: partial(p.fit, X, Y) for n, p in peers.items()}),
    )
    predictions = [measure(partial(run.result.predict, X_test), run.name) for run in fits]
    quality = quality or micro_f1(Y_test)
    return [row(f"{work}, fit", *fits), row(f"{work}, predict", *predictions, quality)]


class TenChains:
    def __init__(self, base):
        self.chains = [
            multioutput.ClassifierChain(base, order="random", random_state=seed)
            for seed in range(10)
        ]

    def fit(self, X, Y):
        self.chains = Parallel(2)(delayed(chain.fit)(X, Y) for chain in self.chains)
        return self

    def predict(self, X):
        return np.mean(Parallel(2)(delayed(c.predict_proba)(X) for c in self.chains), axis=0) > 0.5


def chains():
    data, base = prepared("bibtex"), LinearClassifier(C=10)
    bases = {solver: LogisticRegression(C=10, solver=solver) for solver in SOLVERS}
    peers = {name: multioutput.ClassifierChain(model) for name, model in bases.items()}
    rows = fit_and_predict("chain, bibtex", skmlx.ClassifierChain(base, n_jobs=2), peers, data)
    best = rows[0]["peer's setting"]
    ten = skmlx.ChainEnsemble(base, n_jobs=2, random_state=0)
    peers = {f"{best}, 2 jobs": TenChains(bases[best])}
    return rows + fit_and_predict("ten chains, bibtex", ten, peers, data)


def powerset():
    X, Y, X_test, Y_test = prepared("bibtex")
    model = skmlx.LabelPowerset(LinearClassifier(C=10), n_jobs=2)
    model.fit(X[:99], Y[:99]).predict_proba(X[:99])
    fit = measure(partial(model.fit, X, Y))._replace(result=model.predict(X_test))
    data = {"X_train": X, "Y_train": Y, "X_test": X_test}
    peer = run_peer("multilearn_ng", "strategy", name="powerset", C=10, proba_rows=100, **data)
    name = "scikit-multilearn-ng"
    return [
        row(
            "powerset, bibtex, fit",
            fit,
            Run(peer["fit"], peer["predictions"], name=name),
            micro_f1(Y_test),
        ),
        row(
            "powerset, predict_proba, 100 rows",
            measure(partial(model.predict_proba, X_test[:100])),
            Run(peer["predict_proba"], name=name),
        ),
    ]


def class_codes():
    """The rarest tag of each Stack Overflow title as its class; quality is accuracy."""
    X, Y, X_test, Y_test = prepared("stackoverflow")
    X = X.sorted_indices()  # or liblinear fails in the peer's workers
    y, y_test = (np.argmax(part / Y.sum(axis=0), axis=1) for part in (Y, Y_test))
    ours = skmlx.OutputCodeClassifier(
        LinearClassifier(C=10), code_size=1.5, n_jobs=2, random_state=0
    )
    peers = {
        f"{solver}, 2 jobs": multiclass.OutputCodeClassifier(
            LogisticRegression(C=10, solver=solver), code_size=1.5, n_jobs=2, random_state=0
        )
        for solver in SOLVERS
    }
    work = f"codes, {len(set(y))} classes"
    return fit_and_predict(
        work, ours, peers, (X, y, X_test, y_test), partial(accuracy_score, y_test)
    )


def user_models():
    """The same base model on both sides, each at its better number of jobs."""
    rows = []
    for name, base in [
        ("emotions", LogisticRegression(C=0.1)),
        ("bibtex", LogisticRegression(C=10)),
        ("enron", MultinomialNB(alpha=0.1)),
        ("emotions", RandomForestClassifier(30, random_state=0)),
    ]:
        X, Y, X_test, Y_test = prepared(name)
        varied = Y.any(axis=0)
        Y, Y_test = Y[:, varied], Y_test[:, varied]

        def run(model, X=X, Y=Y, X_test=X_test):
            return model.fit(X, Y).predict(X_test)

        def by_jobs(cls, base=base):
            return fastest({f"{n} jobs": partial(run, cls(base, n_jobs=n)) for n in (1, 2)})

        chain = measure(partial(run, multioutput.ClassifierChain(base)), "1 job")
        for work, ours, peer in [
            ("relevance", by_jobs(skmlx.BinaryRelevance), by_jobs(multiclass.OneVsRestClassifier)),
            ("chain", by_jobs(skmlx.ClassifierChain), chain),
        ]:
            rows.append(
                row(f"{work} over {type(base).__name__}, {name}", ours, peer, micro_f1(Y_test))
            )
    return rows


def code_quality():
    """Subset accuracy and micro-F1 of output codes and binary relevance, at the same C."""
    table = []
    for name in ["emotions", "scene", "yeast", "enron", "medical", "bibtex", "reuters"]:
        X, Y, X_test, Y_test = prepared(name)
        cells = {"set": name}
        for model in (skmlx.BinaryRelevance(), skmlx.OutputCodeClassifier(random_state=0)):
            predicted = model.fit(X, Y).predict(X_test)
            scores = accuracy_score(Y_test, predicted), micro_f1(Y_test)(predicted)
            cells |= {
                "C_": model.estimators_[0].C_,
                type(model).__name__: "{:.3f} / {:.3f}".format(*scores),
            }
        table.append(cells)
    print_table(table)
    return []


PARTS = {part.__name__: part for part in (chains, powerset, class_codes, user_models, code_quality)}


def main(*parts):
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    X, Y, _, _ = prepared("medical")
    skmlx.ChainEnsemble().fit(X, Y).predict(X)  # compile, and start the workers
    multiclass.OneVsRestClassifier(LogisticRegression(), n_jobs=2).fit(X, Y)
    with threadpool_limits(1):  # a second BLAS thread slows the peers' small fits
        rows = [r for part in parts or PARTS for r in PARTS[part]()]
    if rows:
        print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
