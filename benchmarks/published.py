"""Two published tables, rerun by their protocols: python -m benchmarks.published

Every split of every cell is cached, so a run can be stopped and taken up again.
"""

import argparse
import json
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score, jaccard_score
from sklearn.model_selection import RepeatedKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skmlx
from benchmarks._data import CACHE, prepared
from benchmarks._measure import print_table

N_SPLITS = 10


class PrunedTree(ClassifierMixin, BaseEstimator):
    """scikit-learn's tree, cut back as C4.5 does, to show what the lack of that pruning costs.

    A subtree becomes a leaf if that does not raise the upper confidence limit of its errors,
    or if its split of a continuous feature gains fewer bits than naming the threshold costs.
    """

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.grown_ = tree(self.random_state).fit(X, y)
        self.classes_, nodes = self.grown_.classes_, self.grown_.tree_
        left, right, size = nodes.children_left, nodes.children_right, nodes.n_node_samples
        wrong = np.rint(size * (1 - nodes.value[:, 0].max(axis=1)))
        errors = size * stats.beta.ppf(0.75, wrong + 1, size - wrong)
        bits, continuous = size * nodes.impurity, not sparse.issparse(X)
        is_leaf = left < 0
        inner = np.flatnonzero(~is_leaf)  # parents come before their children
        for node in inner[::-1]:
            below = errors[left[node]] + errors[right[node]]
            gain = bits[node] - bits[left[node]] - bits[right[node]]
            unpaid = continuous and gain <= np.log2(size[node] - 1)
            is_leaf[node] = unpaid or errors[node] <= below
            errors[node] = errors[node] if is_leaf[node] else below
        self.stand_in_ = np.arange(nodes.node_count)
        for node in inner:
            if is_leaf[self.stand_in_[node]]:
                self.stand_in_[[left[node], right[node]]] = self.stand_in_[node]
        return self

    def predict(self, X):
        shares = self.grown_.tree_.value[self.stand_in_[self.grown_.apply(X)], 0]
        return self.classes_[shares.argmax(axis=1)]

    def __sklearn_tags__(self):
        return tree(None).__sklearn_tags__()


def tree(seed):
    """The nearest to C4.5's defaults: splits by information, two rows or more in a leaf."""
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=seed)


def svm(seed):
    """The objective of Weka's SMO at its defaults, but for a slight penalty on the intercept."""
    return LinearSVC(loss="hinge", C=1, intercept_scaling=3, tol=0.01, random_state=seed)


def to_unit_range(X_train, X_test):
    """Weka does this inside its distance and its SVM. The sparse sets hold only 0 and 1."""
    if sparse.issparse(X_train):
        return X_train, X_test
    # Centring changes neither, and keeps the intercept of LinearSVC small.
    scaler = make_pipeline(MinMaxScaler(), StandardScaler(with_std=False)).fit(X_train)
    return scaler.transform(X_train), scaler.transform(X_test)


def predict_with_trees(method, X_train, Y_train, X_test, seed, base=tree):
    if method == "ML-kNN":
        X_train, X_test = to_unit_range(X_train, X_test)
        model = skmlx.MLkNN(10)
    elif method == "RAkEL":
        model = skmlx.RAkEL(base(seed), labelset_size=3, random_state=seed)
    else:
        model = (skmlx.LabelPowerset if method == "powerset" else skmlx.BinaryRelevance)(base(seed))
    return model.fit(X_train, Y_train).predict(X_test)


def predict_with_pruned_trees(*arguments):
    return predict_with_trees(*arguments, base=PrunedTree)


def predict_with_svms(method, X_train, Y_train, X_test, seed):
    X_train, X_test = to_unit_range(X_train, X_test)
    if method == "relevance":
        return skmlx.BinaryRelevance(svm(seed)).fit(X_train, Y_train).predict(X_test)
    if method == "chain":
        model = skmlx.ClassifierChain(svm(seed), order="random", random_state=seed)
        return model.fit(X_train, Y_train).predict(X_test)
    model = skmlx.ChainEnsemble(svm(seed), n_estimators=10, max_samples=0.67, random_state=seed)
    scores = model.fit(X_train, Y_train).decision_function(X_test)
    # The threshold that brings the test rows' mean number of labels nearest to the training rows'.
    thresholds, counts = np.unique(scores, return_counts=True)
    cardinalities = counts[::-1].cumsum()[::-1] / len(scores)
    return scores >= thresholds[np.abs(cardinalities - Y_train.sum(axis=1).mean()).argmin()]


@dataclass
class Table:
    title: str
    predict: object
    splitter: object
    score: object
    methods: list
    published: dict


def micro_f1(Y_true, Y_predicted):
    return f1_score(Y_true, Y_predicted, average="micro")


def jaccard(Y_true, Y_predicted):
    return jaccard_score(Y_true, Y_predicted, average="samples", zero_division=1)


HOLDOUTS = ShuffleSplit(N_SPLITS, train_size=0.66, random_state=0)
TSOUMAKAS = {
    "medical": [79.34, 74.37, 79.34, 66.23],
    "scene": [62.36, 60.05, 69.58, 72.29],
    "yeast": [57.67, 53.04, 61.89, 63.93],
    "enron": [51.93, 41.33, 55.35, 44.42],
    "bibtex": [39.58, 29.32, 40.36, 20.56],
}
TABLES = {
    "trees": Table(
        "Tsoumakas, Katakis and Vlahavas (2011): micro-F1 %",
        predict_with_trees, HOLDOUTS, micro_f1,
        ["relevance", "powerset", "RAkEL", "ML-kNN"], TSOUMAKAS,
    ),
    "pruned": Table(
        "The same, with the trees pruned as in C4.5",
        predict_with_pruned_trees, HOLDOUTS, micro_f1,
        ["relevance", "powerset", "RAkEL"],
        # Pruning explains the gaps on the smaller sets; bibtex would take hours.
        {name: figures for name, figures in TSOUMAKAS.items() if name != "bibtex"},
    ),
    "svms": Table(
        "Read, Pfahringer, Holmes and Frank (2009): Jaccard %",
        predict_with_svms, RepeatedKFold(n_splits=2, n_repeats=5, random_state=0), jaccard,
        ["relevance", "chain", "chain ensemble"],
        {
            "medical": [73.0, 75.1, 77.6],
            "scene": [59.1, 67.3, 70.8],
            "yeast": [49.6, 51.5, 53.3],
            "enron": [38.6, 39.5, 44.6],
        },
    ),
}  # fmt: skip


@cache
def whole(name):
    X_train, Y_train, X_test, Y_test = prepared(name, raw=True)
    stack = sparse.vstack if sparse.issparse(X_train) else np.vstack
    return stack([X_train, X_test]), np.vstack([Y_train, Y_test])


def cell(key, name, method, n_splits):
    """Return a cell's cached scores, after adding to them until there are `n_splits`."""
    table, path = TABLES[key], CACHE / "published" / f"{key}-{name}-{method}.json"
    scores = json.loads(path.read_text()) if path.exists() else []
    for index in range(len(scores), n_splits):
        X, Y = whole(name)
        train, test = list(table.splitter.split(Y))[index]
        predicted = table.predict(method, X[train], Y[train], X[test], index)
        scores.append(100 * table.score(Y[test], predicted))
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(scores))
    return scores


def describe(scores, published):
    if not scores:
        return f"not run ({published:.1f})"
    short = f", {len(scores)} of {N_SPLITS} splits" * (len(scores) < N_SPLITS)
    return f"{np.mean(scores):.1f} ({published:.1f}){short}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=N_SPLITS, choices=range(N_SPLITS + 1))
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--sets", nargs="+", help="compute only these; show all that is cached")
    parser.add_argument("--methods", nargs="+", help="likewise")
    options = parser.parse_args()
    for key in options.tables:
        table, rows = TABLES[key], []
        for name, figures in table.published.items():
            rows.append({"set": name})
            for method, published in zip(table.methods, figures, strict=False):
                wanted = name in (options.sets or [name]) and method in (
                    options.methods or [method]
                )
                scores = cell(key, name, method, options.splits * wanted)
                rows[-1][method] = describe(scores, published)
        print(f"{table.title}; the published figure is in brackets\n")
        print_table(rows)


if __name__ == "__main__":
    main()
