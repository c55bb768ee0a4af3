"""The joint solver beside one-vs-rest: ``python -m benchmarks.linear [PART [SET...]]``."""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    label_ranking_average_precision_score,
    make_scorer,
    precision_recall_curve,
)
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks._contest import Run, fastest, measure, row
from benchmarks._data import prepared
from benchmarks._measure import best_time, geometric_mean, print_table, run_peer
from skmlx import BinaryRelevance, LinearClassifier, LinearClassifierCV, save
from skmlx.datasets import make_multilabel
from skmlx.metrics import ranking_average_precision
from skmlx.preprocessing import FeatureEncoder

SPARSE = ["bibtex", "reuters", "goemotions", "imdb", "delicious", "stackexchange"]
DENSE = ["emotions", "scene", "yeast", "embeddings"]
OTHERS = ["tmc2007_500", "cooking"]
TEXTS = ["stackoverflow", "cooking", "goemotions", "reuters"]


def training_data(name):
    if name != "embeddings":
        return prepared(name)[:2]
    X, Y = make_multilabel(50_000, 384, 100, noise=2, random_state=0)
    return scale(X), Y


def peer_settings(loss, C):
    """scikit-learn's solvers, and liblinear's options for LibMultiLabel."""
    if loss == "squared_hinge":
        models = {f"dual={dual}": LinearSVC(C=C, dual=dual) for dual in (True, False)}
        return models, [f"-s {solver} -c {C} -B 1" for solver in (1, 2)]
    solvers = ["lbfgs", "newton-cg", "liblinear"]
    models = {solver: LogisticRegression(C=C, solver=solver) for solver in solvers}
    models["liblinear, dual"] = LogisticRegression(C=C, solver="liblinear", dual=True)
    return models, [f"-s {solver} -c {C} -B 1" for solver in (0, 7)]


def fastest_peer(X, Y, loss, C):
    """Try every setting on a few labels, then run the promising ones on all."""
    models, options = peer_settings(loss, C)
    X = X.sorted_indices() if sparse.issparse(X) else X  # or liblinear fails in the workers
    n_tried = int(np.clip(8e6 // X.size, 1, min(8, Y.shape[1])))
    few = Y[
        :, np.argsort(Y.sum(axis=0))[(np.arange(1, 2 * n_tried, 2) * Y.shape[1]) // (2 * n_tried)]
    ]
    with threadpool_limits(1):
        trials = {
            name: best_time(lambda m=model: [m.fit(X, y) for y in few.T], 0.1)[0]
            for name, model in models.items()
        }
        best = min(trials, key=trials.get)
        jobs = [2] if trials[best] * Y.shape[1] / n_tried > 0.5 else [1, 2]
        peers = {f"{best}, {n} jobs": OneVsRestClassifier(models[best], n_jobs=n) for n in jobs}
        run = fastest({name: partial(peer.fit, X, Y) for name, peer in peers.items()})
    fitted = run.result.estimators_
    run = run._replace(result=np.array([np.append(m.coef_, m.intercept_) for m in fitted]).T)
    other = run_peer(
        "libmultilabel", "fastest_one_vs_rest",
        X=X, Y=Y, few=few, options=options, to_beat=1.5 * trials[best],
    )  # fmt: skip
    if other and other["seconds"] < run.seconds:
        return Run(other["seconds"], other["weights"], name=f"LibMultiLabel {other['options'][:4]}")
    return run


def objective(weights, X, Y, loss, C):
    """Of `LogisticRegression` or `LinearSVC`, summed over up to 200 labels."""
    step = 1 + Y.shape[1] // 200
    weights = weights[:, ::step].astype(np.float64)
    margins = (X @ weights[:-1] + weights[-1]) * (2.0 * Y[:, ::step] - 1)
    if loss == "log":
        return np.square(weights[:-1]).sum() / 2 + C * np.logaddexp(0, -margins).sum()
    return np.square(weights).sum() / 2 + C * np.square(np.maximum(1 - margins, 0)).sum()


def fit(*names):
    """Quality is the objective as a share of the peer's. ``bibtex:log`` runs just one loss."""
    rows = []
    for request in names or [*SPARSE, *DENSE, *OTHERS]:
        name, _, only_loss = request.partition(":")
        X, Y = training_data(name)
        Y = Y[:, Y.any(axis=0)]
        for loss, C in [("log", 10), ("squared_hinge", 1)]:
            if only_loss not in ("", loss):
                continue
            C = C if sparse.issparse(X) else 0.03
            model = BinaryRelevance(LinearClassifier(loss, C=C), n_jobs=2)
            ours = measure(partial(model.fit, X, Y))
            peer = fastest_peer(X, Y, loss, C)
            weights = np.vstack([model.coef_.T, model.intercept_])
            share = objective(weights, X, Y, loss, C) / objective(peer.result, X, Y, loss, C)
            rows.append(row(f"{name}, {loss}", ours, peer) | {"quality": f"{share:.4f}"})
            print(*rows[-1].values(), file=sys.stderr, flush=True)
    print_table(rows)
    for loss in ("log", "squared_hinge"):
        six = [r["ratio"] for r in rows if r["work"] in [f"{name}, {loss}" for name in SPARSE]]
        if six:
            print(f"{loss}: geometric mean {geometric_mean(six):.1f} on {len(six)} sparse sets")


def predict():
    X, Y, X_test, _ = prepared("bibtex")
    ours = BinaryRelevance(LinearClassifier(C=10), n_jobs=2).fit(X, Y)
    peer = OneVsRestClassifier(LogisticRegression(C=10), n_jobs=2).fit(X, Y)
    rows = [
        row(work, *(measure(partial(m.predict_proba, part), "lbfgs") for m in (ours, peer)))
        for work, part in [("bibtex, predict_proba", X_test), ("one row", X_test[:1])]
    ]
    print_table(rows)


def path():
    """Eight values of C and five folds; quality is ranking average precision."""
    X, Y, X_test, Y_test = prepared("enron")
    Cs, folds = np.geomspace(0.3, 300, 8), KFold(5, shuffle=True, random_state=0)
    ours = measure(partial(LinearClassifierCV(Cs=Cs, cv=folds, n_jobs=2).fit, X, Y))
    scorer = make_scorer(label_ranking_average_precision_score, response_method="predict_proba")
    searches = {
        solver: GridSearchCV(
            OneVsRestClassifier(LogisticRegression(solver=solver)),
            {"estimator__C": Cs}, cv=folds, scoring=scorer, n_jobs=2,
        )
        for solver in ("lbfgs", "liblinear")
    }  # fmt: skip
    peer = fastest({name: partial(search.fit, X, Y) for name, search in searches.items()})

    def quality(model):
        return ranking_average_precision(Y_test, model.predict_proba(X_test))

    rows = [row("enron, 8 values of C, 5 folds", ours, peer, quality)]
    print_table(rows)


def automatic(*names):
    """Test ranking average precision under ``C="auto"``, less that of the cross-validated C."""
    small = ["emotions", "scene", "yeast", "birds", "flags", "enron", "medical", "bibtex"]
    rows = []
    for name in names or [*small, *(f"{n}-raw" for n in small), "genbase", "reuters", "goemotions"]:
        X, Y, X_test, Y_test = prepared(name.removesuffix("-raw"), raw=name.endswith("-raw"))
        cells = {"set": name}
        for loss in ("log", "squared_hinge"):
            auto = LinearClassifier(loss, n_jobs=2).fit(X, Y)
            tuned = LinearClassifierCV(loss, cv=3, n_jobs=2).fit(X, Y)
            a, b = (
                ranking_average_precision(Y_test, m.decision_function(X_test))
                for m in (auto, tuned)
            )
            cells[f"{loss}: C_"], cells[f"{loss}: gain"] = auto.C_, f"{a - b:+.3f}"
        rows.append(cells)
    print_table(rows)


def pruning(*names):
    """Micro-F1 at the best threshold on a fifth of the training texts, and the file's size."""
    rows = []
    for name in names or TEXTS:
        texts, Y = prepared(name, raw=True)[:2]
        texts, held_out, Y, Y_held_out = train_test_split(texts, Y, test_size=0.2, random_state=0)
        encoder = FeatureEncoder().fit(texts)
        X, X_held_out = encoder.transform(texts), encoder.transform(held_out)
        cells = {"set": name}
        for share in (1, 0.03, 0.01, 0.003):
            size = None if share == 1 else int(share * X.shape[1] * Y.shape[1])
            model = LinearClassifier(tol=0.01, max_weights=size, n_jobs=2).fit(X, Y)
            margins = model.decision_function(X_held_out)
            precision, recall, _ = precision_recall_curve(Y_held_out.ravel(), margins.ravel())
            f1 = np.nanmax(2 * precision * recall / (precision + recall))
            with tempfile.TemporaryDirectory() as folder:
                save(model, file := os.path.join(folder, "model"))
                cells[f"{share:.1%}"] = f"{f1:.3f}, {os.path.getsize(file) / 1e6:.2g} MB"
        rows.append(cells)
    print_table(rows)


_FIRST_FIT = """
import time, skmlx, skmlx.datasets
X, Y = skmlx.datasets.make_multilabel(sparse=True, random_state=0)
for _ in range(2):
    start = time.perf_counter()
    skmlx.BinaryRelevance().fit(X, Y).predict(X)
    print(time.perf_counter() - start)
"""


def start():
    """What the first fit and prediction of a process cost beyond a warm one, imports included."""
    with tempfile.TemporaryDirectory() as cache:
        for state in ("empty", "filled"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            output = subprocess.check_output([sys.executable, "-c", _FIRST_FIT], env=environment)
            first, warm = map(float, output.split())
            print(f"First fit with the kernel cache {state}: {first - warm:.2f} s more")


PARTS = {part.__name__: part for part in (fit, predict, path, automatic, pruning, start)}


def main(part=None, *names):
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    X, Y = make_multilabel(200, random_state=0)
    for features in (X, sparse.csr_matrix(X)):  # compile, and start the workers
        LinearClassifierCV(cv=2).fit(features, Y).predict(features)
    OneVsRestClassifier(LogisticRegression(), n_jobs=2).fit(X, Y)
    for name in [part] if part else PARTS:
        PARTS[name](*names)


if __name__ == "__main__":
    main(*sys.argv[1:])
