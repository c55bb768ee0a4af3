import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from skmlx import LabelTreeClassifier, LinearClassifier
from skmlx.datasets import make_multilabel
from skmlx.tree._clustering import cluster_labels

X, Y = make_multilabel(1500, 400, 70, sparse=True, random_state=0)


def path_products(tree, X):
    proba = expit((X @ tree.weights.T).toarray() + tree.intercepts)
    proba[:, 0] = 1
    for node in range(len(tree.first_child) - 1):
        proba[:, tree.first_child[node] : tree.first_child[node + 1]] *= proba[:, [node]]
    return proba[:, -len(tree.leaves) :][:, np.argsort(tree.leaves)]


@pytest.mark.parametrize(("n_estimators", "n_children"), [(1, 2), (1, 20), (3, 5)])
@pytest.mark.parametrize("is_large", [False, True])
def test_searches_agree_with_the_products_along_all_paths(
    n_estimators, n_children, is_large, monkeypatch
):
    if is_large:
        monkeypatch.setattr("skmlx.tree._tree._MOST_SPREAD", 0)
    model = LabelTreeClassifier(n_estimators, n_children=n_children, beam_width=70, random_state=0)
    expected = np.mean([path_products(tree, X) for tree in model.fit(X, Y).trees_], axis=0)
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert_allclose(model.predict_proba(X[:1]), expected[:1], atol=1e-5)
    assert_allclose(model.predict_top_k(X, 4)[1], -np.sort(-expected)[:, :4], atol=1e-5)
    assert np.mean(model.predict(X) != (expected > 0.5)) < 1e-4


@pytest.mark.parametrize("k", [1, 5, 15, 16, 17])
def test_the_beam_holds_the_best_labels_of_a_flat_tree(k):
    model = LabelTreeClassifier(beam_width=1).fit(X, Y[:, np.arange(70) // 2])  # with ties
    expected = -np.sort(-model.predict_proba(X))[:, :k]
    assert_allclose(model.predict_top_k(X, k)[1], expected, atol=1e-6)


def test_a_tree_of_one_level_is_logistic_regression():
    tree = LabelTreeClassifier(n_children=70, loss="log", C=5, prune=0, tol=1e-5).fit(X, Y)
    flat = LinearClassifier(C=5, tol=1e-5).fit(X, Y)
    assert_allclose(tree.predict_proba(X), flat.predict_proba(X), atol=1e-4)


def test_hinge_nodes_rank_as_an_svm_and_give_usable_probabilities():
    train, test = slice(1000), slice(1000, None)
    tree = LabelTreeClassifier(n_children=70, C=0.5, prune=0, tol=1e-5).fit(X[train], Y[train])
    svm = LinearClassifier("squared_hinge", C=0.5, tol=1e-5).fit(X[train], Y[train])
    assert np.mean(tree.predict_top_k(X[test], 3)[0] == svm.predict_top_k(X[test], 3)[0]) > 0.99
    assert 0.7 < tree.predict_proba(X[test]).sum() / Y[test].sum() < 1.4


def test_a_deep_tree_predicts_about_as_many_labels_as_a_flat_one():
    models = (LabelTreeClassifier(n_children=width, random_state=0) for width in (2, 70))
    deep, flat = (model.fit(X[:1000], Y[:1000]).predict(X[1000:]).sum() for model in models)
    assert deep > 0.75 * flat


def test_pruning_and_a_narrow_beam_keep_the_best_label():
    whole = LabelTreeClassifier(n_children=4, prune=0, random_state=0).fit(X, Y)
    lean = LabelTreeClassifier(n_children=4, beam_width=3, random_state=0).fit(X, Y)
    assert lean.trees_[0].weights.nnz < 0.8 * whole.trees_[0].weights.nnz
    assert np.mean(lean.predict_top_k(X, 1)[0][:, 0] == whole.predict_proba(X).argmax(axis=1)) > 0.9


@given(n_labels=st.integers(1, 90), n_children=st.integers(2, 9))
def test_trees_are_balanced_and_hold_each_label_once(n_labels, n_children):
    rng = np.random.default_rng(0)
    profiles = sparse.csr_array(rng.random((n_labels, 5), dtype=np.float32))
    layout = cluster_labels(profiles, n_children, rng, None)
    assert_array_equal(np.sort(layout.leaves), np.arange(n_labels))
    for parents, children in zip(layout.levels, layout.levels[1:], strict=False):
        for siblings in np.split(np.diff(children), np.searchsorted(children, parents[1:-1])):
            assert len(siblings) <= n_children
            assert np.ptp(siblings) <= 1


def test_like_labels_share_a_node():
    topic = np.arange(8) % 2
    layout = cluster_labels(sparse.csr_array(np.eye(2)[topic]), 4, np.random.default_rng(0), None)
    assert len(set(topic[layout.leaves[:4]])) == 1


def test_very_many_labels_need_no_dense_matrix():
    X, Y = make_multilabel(20_000, 20_000, 10_000, sparse=True, random_state=0)
    model = LabelTreeClassifier(n_children=16, sparse_output=True, random_state=0)
    model.fit(X[:50], Y[:50, :99]).predict_top_k(X[:5], 5)  # compile outside the measurement
    tracemalloc.start()
    model.fit(X, Y).predict(X), model.predict_top_k(X, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 10_000
