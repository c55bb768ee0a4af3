import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from skmlx import BRkNN, MLkNN


def paper_mlknn(X, Y, weight, queries, k, s):
    """Figure 1 of Zhang and Zhou, with loops."""

    def carriers(point, label, skip=None):
        order = np.argsort(cdist([point], X, "sqeuclidean")[0], kind="stable")
        return sum(Y[row, label] for row in [row for row in order if row != skip][:k])

    result = np.empty((len(queries), Y.shape[1]))
    for label in range(Y.shape[1]):
        prior = (s + weight @ Y[:, label]) / (2 * s + weight.sum())
        c = np.zeros((2, k + 1))
        for row, point in enumerate(X):
            c[Y[row, label], carriers(point, label, skip=row)] += weight[row]
        likelihood = (s + c) / (s * (k + 1) + c.sum(axis=1, keepdims=True))
        for index, point in enumerate(queries):
            off, on = likelihood[:, carriers(point, label)] * [1 - prior, prior]
            result[index, label] = on / (on + off)
    return result


def problem(seed, n_rows=80, n_labels=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    scores = X @ rng.normal(size=(5, n_labels)) + rng.normal(size=(n_rows, n_labels))
    return X, (scores > np.linspace(-4, 4, n_labels)).astype(int)


@given(
    seed=st.integers(0, 1000),
    n_rows=st.integers(1, 40),
    k=st.integers(1, 12),
    s=st.sampled_from([0.1, 1.0, 3.0]),
    weighted=st.booleans(),
)
def test_mlknn_follows_the_paper_on_rows_with_duplicates(seed, n_rows, k, s, weighted):
    X, Y = problem(seed, n_rows + 8)
    X = np.sign(X)
    queries, X, Y = X[:8], X[8:], Y[8:]
    weight = np.random.default_rng(seed).uniform(0.1, 3, n_rows) if weighted else np.ones(n_rows)
    model = MLkNN(k, smoothing=s).fit(X, Y, sample_weight=weight)
    expected = paper_mlknn(X, Y, weight, queries, min(k, n_rows - 1), s)
    assert_allclose(model.predict_proba(queries), expected, rtol=1e-9)
    assert_array_equal(model.predict(queries), model.predict_proba(queries) > 0.5)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_brknn_votes_as_scikit_learn_does(weights, metric):
    X, Y = problem(0, 300)
    settings = {"n_neighbors": 6, "weights": weights, "metric": metric}
    ours = BRkNN(**settings).fit(X[:200], Y[:200])
    theirs = KNeighborsClassifier(**settings).fit(X[:200], Y[:200])
    expected = np.column_stack([part[:, 1] for part in theirs.predict_proba(X[190:])])
    assert_allclose(ours.predict_proba(X[190:]), expected, atol=1e-8)
    assert_array_equal(ours.predict(X[190:]), theirs.predict(X[190:]))


def test_brknn_multiplies_votes_by_sample_weight():
    model = BRkNN(2).fit([[0.0], [1.0], [9.0]], np.eye(3), sample_weight=[1, 3, 5])
    assert_allclose(model.predict_proba([[0.0]]), [[0.25, 0.75, 0]], atol=1e-12)


@pytest.mark.parametrize("model", [MLkNN, BRkNN])
def test_rows_of_zero_weight_are_left_out(model):
    X, Y = problem(1)
    weighted = model().fit(X, Y, sample_weight=np.arange(80) % 2)
    assert_array_equal(weighted.predict_proba(X), model().fit(X[1::2], Y[1::2]).predict_proba(X))


@pytest.mark.parametrize("model", [MLkNN, BRkNN])
@pytest.mark.parametrize("k", [1, 5, 60])
def test_top_k_and_sets_agree_with_the_probabilities(model, k):
    X, Y = problem(2, n_labels=60)
    Y[:, 3:] *= np.random.default_rng(0).random((80, 57)) < 0.03
    fitted = model(3).fit(X, Y)
    probabilities = fitted.predict_proba(X[:4])
    indices, scores = fitted.predict_top_k(X[:4], k)
    assert_array_equal(indices, np.argsort(-probabilities, axis=1, kind="stable")[:, :k])
    assert_array_equal(scores, np.take_along_axis(probabilities, indices, axis=1))
    assert_array_equal(fitted.predict(X), fitted.predict_proba(X) > 0.5)


@pytest.mark.parametrize("model", [MLkNN, BRkNN])
def test_changing_the_training_array_later_does_not_change_the_model(model):
    X, Y = problem(3)
    queries, fitted = X.copy(), model().fit(X, Y)
    before = fitted.predict_proba(queries)
    X[:] = 0
    assert_array_equal(fitted.predict_proba(queries), before)


@pytest.mark.parametrize("model", [MLkNN, BRkNN])
def test_a_hundred_thousand_labels_stay_sparse(model):
    X = np.random.default_rng(0).random((20_000, 2))
    cells = (X[:, 0] * 20).astype(int) * 5000 + (X[:, 1] * 20).astype(int)
    Y = sparse.csr_array((np.ones(len(X)), cells, np.arange(len(X) + 1)), (len(X), 100_000))
    model().fit(X[:50], Y[:50]).predict(X[:1])  # compiling is not what is measured
    tracemalloc.start()
    fitted = model(sparse_output=True).fit(X, Y)
    predicted, (best, _) = fitted.predict(X[:2000]), fitted.predict_top_k(X[:2000], 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # 2,000 dense rows of bytes would be 200 MB
    assert predicted.multiply(Y[:2000]).sum() > 1700
    assert (best[:, 0] == cells[:2000]).mean() > 0.85


@pytest.mark.parametrize(
    "model", [MLkNN(0), MLkNN(smoothing=0), BRkNN(2.5), BRkNN(weights="rank"), BRkNN(metric="l7")]
)
def test_bad_parameters_are_named(model):
    with pytest.raises(ValueError, match=r"(n_neighbors|smoothing|weights|metric) must be"):
        model.fit(*problem(0))
