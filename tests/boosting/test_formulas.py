"""Trees against plain NumPy versions of their formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.metrics import log_loss

from skmlx import BoostedTreesClassifier
from skmlx.boosting._binning import Binned

PLAIN = {"subsample": 1.0, "max_features": 1.0, "max_bins": 255, "early_stopping": False}


def candidates(X, rows):
    for x in X[rows].T:
        for threshold in np.unique(x[~np.isnan(x)]):
            yield x <= threshold
            yield (x <= threshold) | np.isnan(x)


def reference_tree(X, G, H, n_leaves, min_rows, l2):
    """The value of every row's leaf: best-first growth, then Newton steps drawn to the parent's."""

    def score(rows):
        return (G[rows].sum(axis=0) ** 2).sum() / (H[rows].mean(axis=1).sum() + l2)

    def leaf(rows, parent):
        value = (l2 * parent - G[rows].sum(axis=0)) / (H[rows].sum(axis=0) + l2)
        sides = [(rows[left], rows[~left]) for left in candidates(X, rows)]
        allowed = [pair for pair in sides if min(map(len, pair)) >= min_rows]
        gains = [score(left) + score(right) - score(rows) for left, right in allowed]
        best = allowed[np.argmax(gains)] if allowed else None
        return {"rows": rows, "value": value, "gain": max(gains, default=0), "sides": best}

    leaves = [leaf(np.arange(len(X)), 0)]
    while len(leaves) < n_leaves:
        parent = leaves.pop(np.argmax([each["gain"] for each in leaves]))
        leaves += [leaf(rows, parent["value"]) for rows in parent["sides"]]
    values = np.empty_like(G)
    for each in leaves:
        values[each["rows"]] = each["value"]
    return values


def table(n_labels, density=1.0, gaps=0.0):
    rng = np.random.default_rng(n_labels)
    X = rng.integers(-4, 6, (400, 6)) * (rng.random((400, 6)) < density).astype(float)
    Y = X @ rng.normal(size=(6, n_labels)) + rng.normal(size=(400, n_labels)) > 0.5
    X[rng.random(X.shape) < gaps] = np.nan
    return X, Y.astype(float), rng


@pytest.mark.parametrize("n_labels", [1, 3, 14])
@pytest.mark.parametrize(("density", "gaps"), [(1, 0), (1, 0.2), (0.1, 0.02)])
def test_two_trees_equal_the_formulas(n_labels, density, gaps):
    X, Y, rng = table(n_labels, density, gaps)
    weight = rng.uniform(0.5, 3, Y.shape)
    known = rng.random(Y.shape) > 0.1
    model = BoostedTreesClassifier(
        0.5, max_iter=2, max_leaf_nodes=6, min_samples_leaf=7, l2_regularization=2, **PLAIN
    ).fit(X, np.where(known, Y, np.nan), sample_weight=weight)

    weight = weight * known
    margins = np.tile(logit(np.average(Y, axis=0, weights=weight)), (len(Y), 1))
    for _ in range(2):
        p = expit(margins)
        margins += 0.5 * reference_tree(X, weight * (p - Y), weight * p * (1 - p), 6, 7, 2)
    assert_allclose(model.decision_function(X), margins, atol=1e-4)
    losses = np.logaddexp(0, margins) - Y * margins
    assert model.history_["loss"][-1] == pytest.approx(np.average(losses, weights=weight), 1e-4)


def test_trees_for_classes_equal_the_formulas_of_the_softmax():
    X, Y, rng = table(2)
    y = (Y @ [1, 2]).astype(int)
    Y, weight = np.eye(4)[y], rng.uniform(1, 2, (len(y), 1))
    model = BoostedTreesClassifier(0.5, max_iter=2, max_leaf_nodes=5, min_samples_leaf=7, **PLAIN)
    model.fit(X, y, sample_weight=weight[:, 0])
    margins = np.tile(np.log((weight * Y).sum(axis=0) / weight.sum()), (len(y), 1))
    for _ in range(2):
        p = softmax(margins, axis=1)
        margins += 0.5 * reference_tree(X, weight * (p - Y), weight * p * (1 - p), 5, 7, 1)
    assert_allclose(model.decision_function(X), margins, atol=1e-4)
    expected = log_loss(y, softmax(margins, axis=1), sample_weight=weight[:, 0])
    assert model.history_["loss"][-1] == pytest.approx(expected, 1e-4)


def test_every_label_of_a_sketched_tree_takes_its_own_newton_step():
    X, Y, _ = table(40)
    model = BoostedTreesClassifier(1.0, max_iter=1, max_leaf_nodes=4, l2_regularization=0, **PLAIN)
    margins, prior = model.fit(X, Y).decision_function(X), Y.mean(axis=0)
    leaf = np.unique(margins, axis=0, return_inverse=True)[1].ravel()
    assert leaf.max() == 3
    means = pd.DataFrame(Y).groupby(leaf).transform("mean")
    assert_allclose(margins, logit(prior) + (means - prior) / (prior * (1 - prior)), atol=1e-4)


def test_a_categorical_split_is_the_best_of_all_subsets():
    shares = np.array([0.9, 0.1, 0.7, 0.2, 0.4, 0.85, 0.05])
    category = np.arange(700) % 7
    y = np.arange(700) // 7 < 100 * shares[category]
    model = BoostedTreesClassifier(max_iter=1, max_leaf_nodes=2, categorical_features=[0], **PLAIN)
    margins = model.fit(category[:, None], y).decision_function(np.arange(7)[:, None])

    def gain(subset):
        left = subset[category]
        return (y[left] - y.mean()).sum() ** 2 * (1 / left.sum() + 1 / (~left).sum())

    subsets = [(number >> np.arange(7)) % 2 == 1 for number in range(1, 127, 2)]
    assert_array_equal(margins == margins[0], max(subsets, key=gain))


CELLS = st.sampled_from([0.0, 0.0, np.nan, np.inf, -np.inf]) | st.floats()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(CELLS, min_size=1, max_size=60), st.integers(0, 400), st.integers(2, 12))
def test_bins_keep_the_order_of_values_and_mean_the_same_when_sparse(cells, n_zeros, max_bins):
    X = np.array(cells + [0.0] * n_zeros)[:, None]
    binning = Binned.of(X, max_bins).binning
    x, bins = X[:, 0], binning.codes(X)[:, 0]
    assert_array_equal(bins, np.where(np.isnan(x), 0, 1 + np.searchsorted(binning.edges, x)))
    assert (binning.edges[1:] > binning.edges[:-1]).all()
    assert bins.max() <= max_bins
    assert len(set(bins[bins > 0])) >= min(2, len(set(x[bins > 0])))
    assert_array_equal(Binned.of(sparse.csr_array(X), max_bins).binning.edges, binning.edges)
    assert_array_equal(binning.codes(sparse.csr_array(X))[:, 0], bins)


def test_bins_of_a_continuous_feature_are_of_equal_size():
    X = np.random.default_rng(0).lognormal(size=(3200, 1))
    sizes = np.bincount(Binned.of(X, 32).codes[:, 0])[1:]
    assert len(sizes) == 32
    assert_allclose(sizes, 100, atol=2)
