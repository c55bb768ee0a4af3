"""Every feature on small and large inputs: ``python -m benchmarks.survey [PART...] [NAME...]``.

The parts are models, text, growth and commands. A name selects a set, an estimator, a function or
a command. A ratio is the time of scikit-learn's counterpart over ours. Peers from other libraries,
and those of boosted trees, are timed by the script of each topic.
"""

import os
import sys
import tempfile
import warnings
from functools import cache, partial
from operator import methodcaller
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from threadpoolctl import threadpool_limits

import skmlx
from benchmarks._contest import measure
from benchmarks._data import label_names, prepared
from benchmarks._measure import print_table
from benchmarks.shipping import SKMLX, run
from skmlx import model_selection, preprocessing, review, sampling
from skmlx.datasets import make_multilabel
from skmlx.metrics import evaluate

JOBS = 2
# Small and dense, and large and sparse. No default was tuned for speed on either.
SETS = ["birds", "tmc2007_500"]
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 10_000, 3_000
POSTS, POST_COUNTS = "reuters_top20", (400, 4_000)
GROWTH_ROWS = (4_000, 40_000)
TEXT_ONLY = ["LabelTextClassifier", "NeuralTextClassifier"]
INTERFACES = ["fit", "predict", "one row", "pipeline row", "search"]
# On Linux a process's peak memory starts at that of its parent, so a small parent is put between.
WITH_PEAK_MEMORY = [
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)",
]


def chosen(options, names):
    """Those of `options` that are among `names`, or all if none is."""
    return [option for option in options if option in names] or list(options)


def at_defaults(name):
    model = getattr(skmlx, name)()
    settings = {"random_state": 0, "n_jobs": JOBS}
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def with_common_labels(X, Y, X_test, Y_test):
    """The peers' inner folds need a few rows of each label."""
    is_common = np.asarray(Y.sum(axis=0) >= 10)
    Y = Y.loc[:, is_common] if isinstance(Y, pd.DataFrame) else Y[:, is_common]
    return X, Y, X_test, Y_test[:, is_common]


@cache
def posts(n_rows):
    """News stories with named labels, taken at even steps from the whole year."""
    texts, Y, test_texts, Y_test = prepared(POSTS, raw=True)
    rows = np.linspace(0, len(Y) - 1, n_rows).astype(int)
    Y = pd.DataFrame(Y[rows], columns=label_names(POSTS))
    return [texts[row] for row in rows], Y, test_texts[:1000], Y_test[:1000]


def fastest_one_vs_rest(X, Y):
    """Logistic regression for each label at skmlx's C, with its fastest solver and jobs."""
    C = skmlx.LinearClassifier().fit(X, Y).C_
    solvers = [{"solver": "lbfgs"}, {"solver": "liblinear", "dual": sparse.issparse(X)}]
    options = [
        OneVsRestClassifier(LogisticRegression(C=C, **solver), n_jobs=n_jobs)
        for solver in solvers
        for n_jobs in {1, JOBS}
    ]
    with threadpool_limits(1):
        clone(options[-1]).fit(X, Y)  # start workers
        return min(options, key=lambda peer: measure(partial(peer.fit, X, Y), seconds=0.3).seconds)


def peers(X, Y):
    """scikit-learn's counterpart of each estimator that has one."""
    plain = fastest_one_vs_rest(X, Y)
    logistic, each = plain.estimator, partial(OneVsRestClassifier, n_jobs=plain.n_jobs)
    n_trees = skmlx.RandomizedForestClassifier().n_estimators
    return {
        "BinaryRelevance": plain,
        "BRkNN": KNeighborsClassifier(10, n_jobs=JOBS if sparse.issparse(X) else None),
        "CalibratedClassifier": each(CalibratedClassifierCV(logistic, cv=3, ensemble=False)),
        "ClassifierChain": ClassifierChain(logistic),
        "LinearClassifier": plain,
        "NeuralClassifier": MLPClassifier(early_stopping=True, random_state=0),
        "RandomizedForestClassifier": ExtraTreesClassifier(n_trees, n_jobs=JOBS, random_state=0),
        "TunedThresholdClassifier": each(TunedThresholdClassifierCV(logistic, scoring="f1", cv=3)),
    }


def interfaces(model, X, Y, X_test, in_search):
    """Measure fit, predict, one row alone and in a pipeline, and a two-fold search over that."""
    pipeline = make_pipeline(FunctionTransformer(), model)
    runs = {
        "fit": measure(partial(model.fit, X, Y), seconds=0.2),
        "predict": measure(partial(model.predict, X_test), seconds=0.1),
        "one row": measure(partial(model.predict, X_test[:1]), seconds=0.05),
        "pipeline row": measure(partial(pipeline.predict, X_test[:1]), seconds=0.05),
    }
    if in_search:
        folds = list(model_selection.MultilabelStratifiedKFold(2).split(X, Y))
        search = GridSearchCV(
            pipeline, {}, cv=folds, refit=False, scoring="f1_micro", error_score="raise"
        )
        runs["search"] = measure(partial(search.fit, X, Y), seconds=0.2)
    return runs


def contest(title, name, model, peer, data):
    """A row of times and ratios. Micro-F1 and MB are followed by the peer's own."""
    X, Y, X_test, Y_test = data
    clone(model).fit(X[:400], Y[:400]).predict(X_test[:9])  # compile
    ours, theirs = interfaces(model, X, Y, X_test, peer is not None or len(Y) < 1000), {}
    if peer is not None:
        with threadpool_limits(1):
            theirs = interfaces(peer, X, Y, X_test, in_search=True)
    cells = {"set": title, "model": name}
    for work in INTERFACES:
        cells[f"{work}, ms"] = f"{1000 * ours[work].seconds:.5g}" if work in ours else ""
        cells[f"{work} ratio"] = theirs[work].seconds / ours[work].seconds if theirs else ""
    both = [runs for runs in (ours, theirs) if runs]
    scores = (f1_score(Y_test, runs["predict"].result, average="micro") for runs in both)
    cells["micro-F1"] = " / ".join(f"{score:.3f}" for score in scores)
    for work in ("fit", "predict"):
        cells[f"{work}, MB"] = " / ".join(f"{runs[work].megabytes:.0f}" for runs in both)
    return cells


def numeric_estimators():
    return [name for name, _ in skmlx.all_estimators() if name not in TEXT_ONLY]


def models(names):
    for title in chosen(SETS, names):
        X, Y, X_test, Y_test = prepared(title)
        train, test = slice(MOST_TRAINING_ROWS), slice(MOST_TEST_ROWS)
        data = with_common_labels(X[train], Y[train], X_test[test], Y_test[test])
        counterparts = peers(*data[:2])
        for name in chosen(numeric_estimators(), names):
            yield contest(title, name, at_defaults(name), counterparts.get(name), data)


def text(names):
    """Models of raw text. The peer is tf-idf of words and their pairs, then a model a label."""
    terms = make_pipeline(
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2),
        # Or the peer's workers try to sort the read-only matrix that joblib gives them.
        FunctionTransformer(methodcaller("sorted_indices")),
    )
    entrants = {name: at_defaults(name) for name in ["AutoClassifier", *TEXT_ONLY]}
    for name in ("LinearClassifier", "TermWeightedClassifier"):
        entrants[name] = make_pipeline(preprocessing.FeatureEncoder(n_jobs=JOBS), at_defaults(name))
    for n_rows in POST_COUNTS:
        data = with_common_labels(*posts(n_rows))
        peer = make_pipeline(terms, fastest_one_vs_rest(terms.fit_transform(data[0]), data[1]))
        for name in chosen(entrants, names):
            own_peer = peer if name == "LinearClassifier" else None
            yield contest(f"{n_rows:,} posts", name, entrants[name], own_peer, data)


def functions(X, Y, folder):
    """What is not an estimator, as pairs of our call and scikit-learn's, on a sparse table."""
    model = at_defaults("LinearClassifier").fit(X, Y)
    sets, scores, dense = model.predict(X), model.predict_proba(X), X[:, :50].toarray()
    tags = [[f"tag{at}" for at in np.flatnonzero(row)] for row in Y]
    table = pd.DataFrame(dense[:, :9]).add_prefix("x").assign(kind=Y.argmax(axis=1).astype(str))
    path, kernel = folder / "model.skmlx", {"gamma": 0.1, "n_components": 300, "random_state": 0}
    skmlx.save(model, path)
    alone = {
        "label_errors": partial(review.label_errors, model, X, Y, n_jobs=JOBS),
        "conflicting_rows": partial(review.conflicting_rows, X, Y),
        "duplicate_labels": partial(review.duplicate_labels, Y),
        "next_to_label": partial(review.next_to_label, model, X, 100),
        "MLSMOTE": partial(sampling.MLSMOTE(random_state=0).fit_resample, X, Y),
        "RandomOverSampler": partial(sampling.RandomOverSampler(random_state=0).fit_resample, X, Y),
        "explain": partial(skmlx.explain, model, X[:1]),
        "predict_labels": partial(skmlx.predict_labels, model, X),
        "evaluate": partial(evaluate, Y, sets, scores),
        "cross_val_predict": partial(model_selection.cross_val_predict, model, X, Y),
        "train_test_split": partial(model_selection.train_test_split, X, Y, stratify=Y),
        "FeatureEncoder": partial(preprocessing.FeatureEncoder().fit_transform, table),
        "TableEncoder": partial(preprocessing.TableEncoder().fit_transform, table),
        "save": partial(skmlx.save, model, path),
        "load": partial(skmlx.load, path),
    }
    return {name: (call, None) for name, call in alone.items()} | {
        "encode_labels": (
            partial(preprocessing.encode_labels, tags),
            partial(MultiLabelBinarizer().fit_transform, tags),
        ),
        "KernelMap": (
            partial(preprocessing.KernelMap(**kernel).fit_transform, dense),
            partial(Nystroem(**kernel).fit_transform, dense),
        ),
    }


def growth_row(name, sizes, ours, theirs=()):
    """Runs on some rows and on ten times as many, so that linear growth is 10."""
    small, large = ours
    cells = {"work": name, "rows": " / ".join(f"{size:,}" for size in sizes)}
    cells |= {"small, s": small.seconds, "large, s": large.seconds}
    cells["growth"] = large.seconds / small.seconds
    cells["MB"] = f"{small.megabytes:.0f} / {large.megabytes:.0f}"
    for at, size in enumerate(["small", "large"]):
        cells[f"{size} ratio"] = theirs[at].seconds / ours[at].seconds if theirs else ""
    return cells


def embedding():
    """Every call gets new texts, because an embedder remembers those that it has seen."""
    titles, sizes = prepared("stackoverflow", raw=True)[0], (200, 2_000)
    embedder = preprocessing.TextEmbedder(n_jobs=JOBS).fit()
    embedder.transform(titles[:50])
    calls = (partial(embedder.transform, titles[size : 2 * size]) for size in sizes)
    return growth_row("TextEmbedder", sizes, [measure(call, seconds=1e-9) for call in calls])


def growth(names):
    """Every estimator's fit, and every function, on generated rows."""
    X, Y = make_multilabel(GROWTH_ROWS[-1], 1000, 20, sparse=True, random_state=0)
    Y = Y.toarray()
    with tempfile.TemporaryDirectory() as folder:
        works = [
            {
                name: (partial(at_defaults(name).fit, X[:n], Y[:n]), None)
                for name in numeric_estimators()
            }
            | functions(X[:n], Y[:n], Path(folder))
            for n in (300, *GROWTH_ROWS)
        ]
        for name in chosen([*works[0], "TextEmbedder"], names):
            if name == "TextEmbedder":
                yield embedding()
                continue
            (warm_up, _), *pairs = (work.pop(name) for work in works)
            warm_up()
            ours = [measure(call, seconds=0.3) for call, _ in pairs]
            theirs = [measure(call, seconds=0.3) for _, call in pairs if call]
            yield growth_row(name, GROWTH_ROWS, ours, theirs)


def command_lines(folder, n_rows):
    """Write a file of posts, and return the arguments of each command, in an order that works."""
    texts, Y, _, _ = posts(n_rows)
    file, model = folder / f"{n_rows}.csv", folder / f"{n_rows}.skmlx"
    tags = [",".join(Y.columns[row]) for row in Y.to_numpy(bool)]
    pd.DataFrame({"text": texts, "tags": tags}).to_csv(file, index=False)
    pool = folder / f"{n_rows}-unlabelled.csv"
    pd.DataFrame({"text": texts}).to_csv(pool, index=False)
    labelled = [file, "--labels", "tags", "--untagged", "off"]
    return {
        "describe": labelled,
        "train": [*labelled, "--jobs", JOBS, "--out", model, "--overwrite"],
        "predict": [model, pool],
        "evaluate": [model, file],
        "explain": [model, file],
        "suggest": [model, pool],
        "audit": [*labelled, "--jobs", JOBS],
        "benchmark": [*labelled, "--jobs", JOBS],
    }


def commands(names):
    """Each in a new process. The memory is that of the largest process, without the others'."""
    with tempfile.TemporaryDirectory() as folder:
        lines = [command_lines(Path(folder), n_rows) for n_rows in POST_COUNTS]
        wanted = [*chosen(lines[0], names), "train"]  # others need its model
        for name in chosen(lines[0], wanted):
            cells = {"command": f"skmlx {name}"}
            run(*SKMLX, name, *lines[0][name])  # compile
            for n_rows, arguments in zip(POST_COUNTS, lines, strict=True):
                seconds, _, errors = run(*WITH_PEAK_MEMORY, *SKMLX, name, *arguments[name])
                cells[f"{n_rows:,} posts, s"] = seconds
                cells[f"{n_rows:,} posts, MB"] = int(errors.split()[-1]) // 1000
            yield cells


def main(*names):
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    parts = {part.__name__: part for part in (models, text, growth, commands)}
    for part in chosen(parts, names):
        print_table(parts[part](names))


if __name__ == "__main__":
    main(*sys.argv[1:])
