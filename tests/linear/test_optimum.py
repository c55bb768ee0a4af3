"""The solver reaches the optimum of scikit-learn's objectives."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp
from sklearn.datasets import load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from skmlx import LinearClassifier, LinearClassifierCV
from skmlx.datasets import load_file, make_multilabel

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
LOSSES = ["log", "squared_hinge"]


def reference(loss, X, y, sample_weight=None, exact=True, **params):
    if loss == "log":
        model = LogisticRegression(solver="newton-cg", tol=1e-10) if exact else LogisticRegression()
    else:
        model = LinearSVC(dual=False, tol=1e-10) if exact else LinearSVC()
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore")
        return model.set_params(**params).fit(X, y, sample_weight)


def objective(loss, C, X, y, weights, intercept, sample_weight=1.0):
    margins = (2.0 * y - 1) * (X @ weights + intercept)
    if loss == "log":
        return weights @ weights / 2 + C * np.sum(sample_weight * np.logaddexp(0, -margins))
    losses = np.maximum(1 - margins, 0) ** 2
    return (weights @ weights + intercept**2) / 2 + C * np.sum(sample_weight * losses)


def assert_within_a_thousandth(loss, C, X, Y, sample_weight=None, exact=True):
    ours = LinearClassifier(loss, C=C).fit(X, Y, sample_weight)
    weight = 1.0 if sample_weight is None else sample_weight
    for label in np.flatnonzero(Y.std(axis=0)):
        y = Y[:, label]
        peer = reference(loss, X, y, sample_weight, exact, C=C)
        reached = objective(loss, C, X, y, ours.coef_[label], ours.intercept_[label], weight)
        assert reached <= 1.001 * objective(
            loss, C, X, y, peer.coef_[0], peer.intercept_[0], weight
        )


@given(
    loss=st.sampled_from(LOSSES),
    log_C=st.floats(-4, 2),
    n_features=st.sampled_from([1, 7, 90]),
    scales=st.sampled_from([0, 1, 3]),
    offset=st.sampled_from([0, 2, 500]),
    as_sparse=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_problem_is_solved(loss, log_C, n_features, scales, offset, as_sparse, weighted, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, n_features))
    Y = X @ rng.normal(size=(n_features, 3)) / n_features**0.5 + rng.normal(size=(60, 3)) > [
        0,
        1,
        2,
    ]
    X = X * 10 ** rng.uniform(-scales, scales, n_features) + offset
    X = sparse.csr_array(X * (rng.random(X.shape) < 0.6)) if as_sparse else X
    assert_within_a_thousandth(loss, 10**log_C, X, Y, rng.random(60) * 3 if weighted else None)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", ["birds/birds-train.arff.gz", "flags/flags-train.arff"])
def test_unscaled_public_data_is_solved(shared_data, name, loss):
    data = load_file(shared_data / name)
    X = np.asarray(data.X, dtype=float)
    assert_within_a_thousandth(loss, 1.0, X, data.labels.dense(), exact=False)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("as_sparse", [False, True])
@pytest.mark.parametrize(
    "params",
    [{}, {"class_weight": "balanced"}, {"class_weight": {1: 4}}, {"fit_intercept": False}],
    ids=str,
)
def test_a_tight_tolerance_gives_scikit_learns_coefficients(loss, as_sparse, params):
    X, Y = make_multilabel(150, 10, 19, random_state=0)
    X = sparse.csr_array(X) if as_sparse else X
    ours = LinearClassifier(loss, C=0.5, tol=1e-11, **params).fit(X, Y)
    for label in [0, 7, 18]:
        peer = reference(loss, X, Y[:, label], C=0.5, **params)
        assert_allclose(ours.coef_[label], peer.coef_[0], atol=2e-4)
        assert_allclose(ours.intercept_[label], peer.intercept_, atol=2e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_cell_weights_and_missing_cells_act_on_their_own_label(loss):
    X, Y = make_multilabel(200, 8, 3, cardinality=1, random_state=0)
    rng = np.random.default_rng(0)
    weight, known = rng.random(Y.shape), rng.random(Y.shape) < 0.6
    ours = LinearClassifier(loss, C=1, tol=1e-11).fit(X, np.where(known, Y, np.nan), weight)
    for label, rows in enumerate(known.T):
        peer = reference(loss, X[rows], Y[rows, label], weight[rows, label])
        assert_allclose(ours.coef_[label], peer.coef_[0], atol=2e-4)


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("data", ["unscaled", "many classes", "wide", "sparse"])
def test_classes_get_softmax_regression(data, C):
    if data == "unscaled":
        X, y = load_wine(return_X_y=True)
    elif data == "wide":
        X, y = make_classification(300, 53, n_informative=12, n_classes=19, random_state=0)
        X /= 6
    else:
        X, y = make_classification(300, 30, n_informative=12, n_classes=20, random_state=0)
        X = sparse.csr_array(np.maximum(X, 0) / 8) if data == "sparse" else X / 4

    def softmax_objective(model):
        margins = model.decision_function(X)
        losses = logsumexp(margins, axis=1) - margins[np.arange(len(y)), y]
        return np.sum(model.coef_**2) / 2 + C * losses.sum()

    ours, peer = LinearClassifier(C=C).fit(X, y), reference("log", X, y, C=C, max_iter=1000)
    assert softmax_objective(ours) <= 1.001 * softmax_objective(peer)
    assert_allclose(ours.set_params(tol=1e-10).fit(X, y).coef_, peer.coef_, atol=1e-2)


@pytest.mark.parametrize("loss", LOSSES)
def test_balanced_classes_match_scikit_learn(loss):
    X, y = make_classification(
        200, n_informative=5, n_classes=3, weights=[0.7, 0.2], random_state=0
    )
    ours = LinearClassifier(loss, C=0.1, class_weight="balanced", tol=1e-11).fit(X, y)
    peer = reference(loss, X, y, C=0.1, class_weight="balanced")
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(("loss", "C"), [("log", 1.0), ("squared_hinge", 0.1)])
def test_momentum_finishes_a_slow_problem_in_few_sweeps(loss, C):
    # Without momentum these take over 70 sweeps.
    X, Y = make_multilabel(1000, 100, 5, noise=2, random_state=0)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    assert_within_a_thousandth(loss, C, X, Y)
    assert LinearClassifier(loss, C=C).fit(X, Y).n_iter_ < 50


def test_many_rows_sorted_by_their_labels_are_solved():
    X, Y = make_multilabel(70_001, 5, 3, cardinality=1, random_state=0)
    order = np.lexsort(Y.T)
    assert_within_a_thousandth("log", 0.1, X[order], Y[order])


def test_a_tiny_spread_on_a_huge_offset_is_learnt():
    seconds = np.random.default_rng(0).uniform(0, 100, (200, 1))
    X = 1.7e9 + seconds
    assert LinearClassifier().fit(X, seconds > 50).score(X, seconds > 50) > 0.95


def test_repeated_and_unsorted_sparse_entries_are_summed():
    X, Y = make_multilabel(80, 6, 3, random_state=0)
    columns = np.tile(np.repeat(np.arange(6)[::-1], 8), 80)
    split = sparse.csr_array((np.repeat(X[:, ::-1] / 8, 8), columns, np.arange(81) * 48))
    whole = LinearClassifier().fit(sparse.csr_array(X), Y)
    assert_allclose(LinearClassifier().fit(split, Y).coef_, whole.coef_, atol=1e-4)
    assert split.nnz == 80 * 48


@pytest.mark.parametrize("target", ["labels", "classes"])
def test_too_few_iterations_warn(target):
    X, Y = make_multilabel(200, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        LinearClassifier(C=10, max_iter=2).fit(X, Y if target == "labels" else Y.argmax(axis=1))


def test_a_fold_that_does_not_converge_warns():
    X, Y = make_multilabel(200, random_state=0)
    with pytest.warns(
        ConvergenceWarning,
    ) as caught:
        LinearClassifierCV(Cs=[1e6], cv=2, max_iter=2).fit(X, Y)
    assert any("tol=0.02" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_workers_give_the_very_same_weights(backend):
    X, Y = make_multilabel(6000, 500, 100, sparse=True, random_state=0)
    with parallel_config(backend=backend):
        parallel = LinearClassifier(n_jobs=2).fit(X, Y)
    assert_array_equal(parallel.coef_, LinearClassifier().fit(X, Y).coef_)
