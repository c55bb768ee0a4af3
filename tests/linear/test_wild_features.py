"""Wild cells, large offsets and mixed scales cost neither the optimum nor the accuracy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from skmlx import ClassifierChain, LabelTreeClassifier, LinearClassifier, LinearClassifierCV
from tests.linear.test_optimum import LOSSES, objective, reference

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
STORAGE = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "CSR"])
MODELS = pytest.mark.parametrize(
    "model",
    [
        LinearClassifier(),
        LinearClassifier("squared_hinge"),
        LinearClassifierCV(cv=3),
        LabelTreeClassifier(n_children=2, random_state=0),
    ],
    ids=repr,
)


def make(n_rows, n_features, n_labels, seed=0):
    """Every label rises with feature 0, and row 0 has them all."""
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(n_rows, n_features)), rng.normal(size=(n_features, n_labels))
    weights[0] = 2
    Y = 2 * X @ weights / n_features**0.5 + rng.logistic(size=(n_rows, n_labels)) > 0
    Y[0] = True
    return X, Y


def with_cell(X, value):
    X = X.copy()
    X[0, 0] = value
    return X


def assert_as_low(loss, C, X, y, model, peer, weight=1.0):
    reached = objective(loss, C, X, y, model.coef_[0], model.intercept_[0], weight)
    assert reached <= 1.001 * objective(loss, C, X, y, peer.coef_[0], peer.intercept_[0], weight)


def auc(model, X_train, Y_train, X, Y):
    model = clone(model).fit(X_train, Y_train)
    score = getattr(model, "decision_function", None) or model.predict_proba
    return roc_auc_score(Y, score(X))


@settings(max_examples=100)
@given(
    loss=st.sampled_from(LOSSES),
    log_C=st.floats(-2, 2),
    wild=st.sampled_from([1e2, 1e4, 999999, 1e9]),
    agrees=st.booleans(),
    scales=st.sampled_from([0, 2]),
    as_sparse=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_a_wild_cell_does_not_stop_the_solver(
    loss, log_C, wild, agrees, scales, as_sparse, weighted, seed
):
    (X, Y), rng, C = make(200, 5, 3, seed), np.random.default_rng(seed), 10**log_C
    X *= 10 ** rng.uniform(-scales, scales, 5)
    weight = rng.integers(1, 4, 200) if weighted else np.ones(200)
    # scikit-learn is given a tame problem whose optimum is nearly that of the wild one: without
    # the row if the cell agrees with its label, and without the column if it does not.
    if agrees:
        peer = reference(loss, X[1:], Y[1:, 0], weight[1:], C=C)
    else:
        peer = reference(loss, X * [0, 1, 1, 1, 1], Y[:, 0], weight, C=C)
    X = with_cell(X, wild if agrees else -wild)
    model = LinearClassifier(loss, C=C).fit(sparse.csr_array(X) if as_sparse else X, Y, weight)
    assert_as_low(loss, C, X, Y[:, 0], model, peer, weight)


@STORAGE
@pytest.mark.parametrize("wild", [999999, 1e9])
def test_softmax_regression_passes_a_wild_cell(store, wild):
    X, Y = make(500, 5, 2)
    y = Y.sum(axis=1)
    peer, X = reference("log", X[1:], y[1:]), with_cell(X, wild)

    def softmax_objective(model):
        margins = model.decision_function(X)
        margins -= margins[np.arange(len(y)), y, None]
        return np.sum(model.coef_**2) / 2 + logsumexp(margins, axis=1).sum()

    assert softmax_objective(LinearClassifier(C=1).fit(store(X), y)) <= 1.001 * softmax_objective(
        peer
    )


@STORAGE
@pytest.mark.parametrize("loss", LOSSES)
def test_the_links_of_a_chain_pass_a_wild_cell(store, loss):
    X, Y = make(500, 5, 2)
    peer, X = reference(loss, np.hstack([X, Y[:, :1]])[1:], Y[1:, 1]), with_cell(X, 1e9)
    chain = ClassifierChain(LinearClassifier(loss, C=1), order=[0, 1]).fit(store(X), Y)
    assert_as_low(loss, 1, np.hstack([X, Y[:, :1]]), Y[:, 1], chain.estimators_[1], peer)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_path_of_C_passes_a_wild_cell(loss):
    X, Y = make(600, 5, 1)
    path = LinearClassifierCV(loss, Cs=[1e-2, 1, 100], cv=3, tol=1e-6)
    clean = clone(path).fit(X, Y).scores_
    assert_allclose(path.fit(with_cell(X, 1e9), Y).scores_, clean, atol=0.01)


@pytest.mark.parametrize(
    ("loss", "offset"), [("log", 1e3), ("log", 1e9), ("squared_hinge", 1e3), ("squared_hinge", 1e6)]
)
def test_sparse_features_with_a_large_offset_reach_the_optimum(loss, offset):
    X, Y = make(500, 5, 1)
    shifts = offset * np.array([1, 1, 0, 0, 0])
    if loss == "log":
        peer = reference(loss, X, Y[:, 0])
        peer.intercept_ -= peer.coef_ @ shifts
    else:
        # The intercept is penalised, so the two large columns must cancel: fit their difference.
        basis = np.eye(5)[1:]
        basis[0, :2] = np.array([1, -1]) / 2**0.5
        peer = reference(loss, X @ basis.T, Y[:, 0])
        peer.coef_ = peer.coef_ @ basis
    model = LinearClassifier(loss, C=1).fit(sparse.csr_array(X + shifts), Y)
    assert_as_low(loss, 1, X + shifts, Y[:, 0], model, peer)


@MODELS
@STORAGE
@pytest.mark.parametrize(("n_features", "wild"), [(2, 999999), (5, 999999), (5, 1e9)])
def test_a_wild_cell_costs_no_accuracy(model, store, n_features, wild):
    X, Y = make(2000, n_features, 4)
    clean = auc(model, store(X[:1000]), Y[:1000], X[1000:], Y[1000:])
    assert auc(model, store(with_cell(X[:1000], wild)), Y[:1000], X[1000:], Y[1000:]) > clean - 0.01


@STORAGE
def test_the_tree_also_survives_a_wild_cell_that_goes_against_its_labels(store):
    (X, Y), tree = make(2000, 5, 4), LabelTreeClassifier(random_state=0)
    clean = auc(tree, store(X[:1000]), Y[:1000], X[1000:], Y[1000:])
    assert auc(tree, store(with_cell(X[:1000], -1e6)), Y[:1000], X[1000:], Y[1000:]) > clean - 0.01


@MODELS
@STORAGE
@pytest.mark.parametrize(("n_large", "factor"), [(12, 1000), (12, 10), (17, 1000)])
def test_large_columns_do_not_silence_the_others(model, store, n_large, factor):
    X, Y = make(2000, 20, 4)
    X[:, :n_large] *= factor
    parts = store(X[:1000]), Y[:1000], X[1000:], Y[1000:]
    assert auc(model, *parts) > auc(LinearClassifier(C=1), *parts) - 0.02


def test_tiny_columns_of_noise_do_not_weaken_the_penalty():
    X, Y = make(500, 12, 4)
    noise = np.random.default_rng(1).normal(size=(500, 8)) / 1000
    assert LinearClassifier().fit(np.hstack([X, noise]), Y).C_ < 2 * LinearClassifier().fit(X, Y).C_
