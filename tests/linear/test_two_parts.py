"""Sparse terms beside dense vectors, against the same features in one CSR matrix."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, normalize
from sklearn.svm import LinearSVC

import skmlx
from skmlx import LinearClassifier, LinearClassifierCV
from skmlx._data.features import SparseDense, parts_of

RNG = np.random.default_rng(0)
TERMS = sparse.random(150, 60, 0.1, "csr", np.float32, random_state=0)
VECTORS = (RNG.normal(0.1, 0.2, (150, 21)) * (RNG.random((150, 1)) > 0.05)).astype(np.float32)
STACKED = sparse.hstack([TERMS, sparse.csr_matrix(VECTORS)], format="csr")
SIGNAL = STACKED @ RNG.normal(size=(81, 20)) + RNG.normal(0, 0.3, (150, 20))
Y = (np.median(SIGNAL, axis=0) < SIGNAL).astype(int)[:, :4]


def joined():
    return SparseDense.join(TERMS.copy(), VECTORS.copy())


def is_in_parts(X):
    return len(parts_of(X)) == 2


@pytest.mark.parametrize("tol", [1e-5, 1e-8], ids=["ascent", "newton"])
@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("log", LogisticRegression(tol=1e-10, max_iter=2000)),
        ("squared_hinge", LinearSVC(tol=1e-10, max_iter=100_000)),
    ],
)
def test_weights_are_scikit_learns_on_the_stacked_matrix(loss, peer, tol):
    X = joined()
    model = LinearClassifier(loss, C=1, tol=tol).fit(X, Y)
    expected = OneVsRestClassifier(peer).fit(STACKED.astype(float), Y).decision_function(STACKED)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.02)
    assert is_in_parts(X)


@pytest.mark.parametrize("tol", [1e-5, 1e-8], ids=["ascent", "newton"])
@pytest.mark.parametrize("n_classes", [3, 20])
def test_softmax_is_scikit_learns_on_the_stacked_matrix(n_classes, tol):
    X, y = joined(), SIGNAL[:, :n_classes].argmax(axis=1)
    peer = LogisticRegression(tol=1e-10, max_iter=2000).fit(STACKED.astype(float), y)
    proba = LinearClassifier(C=1, tol=tol).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(proba, peer.predict_proba(STACKED), atol=0.005)
    assert is_in_parts(X)


def test_automatic_C_is_that_of_the_stacked_matrix():
    expected = LinearClassifier().fit(STACKED, Y).C_
    np.testing.assert_allclose(LinearClassifier().fit(joined(), Y).C_, expected, rtol=1e-4)


@pytest.mark.parametrize("tol", [1e-5, 1e-8], ids=["ascent", "newton"])
@pytest.mark.parametrize(
    "make",
    [
        skmlx.BinaryRelevance,
        skmlx.ClassifierChain,
        skmlx.LabelPowerset,
        lambda base: skmlx.OutputCodeClassifier(base, random_state=0),
        lambda base: skmlx.ClassifierChain(LinearClassifierCV(Cs=[1], cv=KFold(2), tol=base.tol)),
    ],
)
def test_strategies_work_on_the_parts(make, tol):
    X, model = joined(), make(LinearClassifier(tol=tol))
    expected = model.fit(STACKED, Y).predict_proba(STACKED)
    np.testing.assert_allclose(model.fit(X, Y).predict_proba(X), expected, atol=0.02)
    assert is_in_parts(X)


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        make_pipeline(MaxAbsScaler(), KNeighborsClassifier()),
        skmlx.BinaryRelevance(GaussianNB()),
        skmlx.ClassifierChain(LogisticRegression()),
    ],
)
def test_other_models_see_the_stacked_matrix(model):
    expected = model.fit(STACKED, Y).predict_proba(STACKED)
    np.testing.assert_allclose(model.fit(joined(), Y).predict_proba(joined()), expected, atol=1e-3)


def test_cross_validation_and_pickling_keep_the_parts():
    X = pickle.loads(pickle.dumps(joined()))
    scores = cross_val_score(
        LinearClassifier(), X, Y, cv=2, scoring=lambda model, rows, _: float(is_in_parts(rows))
    )
    assert scores.tolist() == [1, 1]
    assert (X.nnz, X.size, X.dtype) == (STACKED.nnz, STACKED.size, STACKED.dtype)
    assert is_in_parts(X)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.slices(150) | st.lists(st.integers(-150, 149)), st.integers(1, 81), st.booleans())
def test_indexing_is_that_of_the_stacked_matrix(rows, width, was_read):
    X = joined()
    if was_read:
        assert len(X.data) == STACKED.nnz
    for key in (rows, (rows, slice(None)), (rows, slice(width))):
        np.testing.assert_array_equal(X[key].toarray(), STACKED[key].toarray())


def test_a_change_in_place_reaches_the_solver():
    X = normalize(joined(), copy=False)
    model = LinearClassifier(tol=1e-5)
    expected = model.fit(normalize(STACKED), Y).decision_function(normalize(STACKED))
    np.testing.assert_allclose(model.fit(X, Y).decision_function(X), expected, atol=0.03)


def test_a_gap_in_the_dense_part_is_refused():
    with pytest.raises(ValueError, match="a number in every cell"):
        LinearClassifier().fit(SparseDense.join(TERMS, VECTORS * np.nan), Y)
