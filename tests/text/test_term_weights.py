import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import mutual_info_score
from sklearn.svm import LinearSVC

from skmlx import TermWeightedClassifier
from skmlx._data.features import SparseDense
from skmlx._data.labels import read_labels
from skmlx.text._term_weights import term_weights


def sample(seed, n_rows=60, rate=0.15):
    rng = np.random.default_rng(seed)
    X = (rng.random((n_rows, 12)) < 0.2) * rng.uniform(0.8, 1, (n_rows, 12))
    Y = ((X[:, :3] > 0) ^ (rng.random((n_rows, 3)) < rate)).astype(float)
    return sparse.csr_matrix(X), Y


def by_the_formula(X, Y):
    weights = []
    for present in X.toarray().T > 0:
        gains = [0]
        for label in Y.T:
            known = ~np.isnan(label)
            x, y = present[known], label[known] == 1
            is_enriched = x.any() and y[x].mean() > y.mean()
            if is_enriched or y.mean() >= 0.25:
                gains.append(len(y) * mutual_info_score(x, y))
        gain = max(gains)
        weights.append(max(gain, 3) ** 0.15 * (gain / (present.sum() + 5) + 0.1) ** 0.3)
    return np.array(weights)


@given(st.integers(0, 1000), st.booleans())
def test_weights_follow_scikit_learns_mutual_information(seed, has_gaps):
    X, Y = sample(seed)
    if has_gaps:
        Y[np.random.default_rng(seed).random(Y.shape) < 0.2] = np.nan
    assert_allclose(term_weights(X, read_labels(Y), np.ones(len(Y))), by_the_formula(X, Y), 1e-5)


def test_the_model_is_a_linear_svm_on_the_scaled_terms():
    X, Y = sample(0, 200)
    scaled = X.toarray() * by_the_formula(X, Y)
    scaled /= np.sqrt((scaled**2).sum(axis=1).mean())
    margins = TermWeightedClassifier(C=2, tol=1e-10).fit(X, Y).decision_function(X)
    for column, label in zip(margins.T, Y.T, strict=True):
        svm = LinearSVC(C=2, tol=1e-10).fit(scaled, label)
        assert_allclose(column, 5 * svm.decision_function(scaled), atol=1e-3)


@pytest.mark.parametrize("max_weights", [None, 30])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_scale_and_offset_of_vectors_do_not_matter(share, max_weights):
    X, Y = sample(1, 200)
    vectors = np.hstack([Y, Y]) + np.random.default_rng(0).normal(size=(200, 6))
    model = TermWeightedClassifier(vector_share=share, max_weights=max_weights, tol=1e-6)
    plain, moved = SparseDense.join(X, vectors), SparseDense.join(X, 3 * vectors + 2)
    expected = model.fit(plain, Y).predict_proba(plain)
    assert_allclose(model.fit(moved, Y).predict_proba(moved), expected, atol=0.01)
    assert bool(abs(model.coef_[:, -6:]).sum()) == (share > 0)
    assert moved.parts is not None
