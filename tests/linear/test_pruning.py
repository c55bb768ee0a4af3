"""Pruned linear models, against the formulas in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax

import skmlx
from skmlx import LinearClassifier
from skmlx._data.features import SparseDense
from skmlx.datasets import make_multilabel
from skmlx.linear import linear_margins, presence_margins

X, Y = make_multilabel(300, 120, 20, sparse=True, random_state=0)
Y = Y.toarray() if sparse.issparse(Y) else Y
DENSE = X.toarray().astype(np.float64)
FORMS = {
    "sparse": X,
    "dense": DENSE + 3,
    "two parts": SparseDense.join(X[:, :100], DENSE[:, 100:] + 0.1),
}


def as_array(matrix):
    return matrix.copy().toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("has_classes", [False, True])
def test_the_weights_of_highest_saliency_stay_and_intercepts_make_up_for_the_rest(
    form, has_classes
):
    features, target = FORMS[form], Y.argmax(axis=1) if has_classes else Y
    weight = np.random.default_rng(0).integers(0, 4, 300)
    full = LinearClassifier().fit(features, target, sample_weight=weight)
    small = LinearClassifier(max_weights=200).fit(features, target, sample_weight=weight)

    rows, margins = as_array(features).astype(np.float64), full.decision_function(features)
    proba = softmax(margins, axis=1) if has_classes else expit(margins)
    curvature = weight[:, None] * proba * (1 - proba)
    means = curvature.T @ rows / curvature.sum(axis=0)[:, None]
    spread = np.einsum("ik,ikj->kj", curvature, (rows[:, None] - means) ** 2)
    saliency, coef = full.coef_**2 * spread, small.coef_.toarray()
    assert small.coef_.nnz == 200
    assert saliency[coef != 0].min() >= 0.999 * saliency[coef == 0].max()
    np.testing.assert_allclose(coef[coef != 0], full.coef_[coef != 0], rtol=2**-8)
    change = small.decision_function(features) - margins
    np.testing.assert_allclose(np.average(change, axis=0, weights=curvature), 0, atol=1e-3)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from(list(FORMS)), st.integers(1, 9), st.floats(0, 1), st.integers(0, 3))
def test_margins_of_sparse_weights_are_the_matrix_product(form, n_rows, density, n_links):
    rows = FORMS[form][:n_rows]
    coef = sparse.csc_array(sparse.random(40, 120 + n_links, density, dtype="f", random_state=0))
    expected = as_array(rows).astype(float) @ coef.toarray()[:, :120].T + np.arange(40)
    np.testing.assert_allclose(linear_margins(rows, coef, np.arange(40.0)), expected, 1e-6, 1e-6)


def test_presence_margins_take_each_stored_value_as_one():
    X = sparse.random(30, 50, 0.2, "csr", random_state=0)
    coef = sparse.random(20, 50, 0.3, "csc", random_state=1)
    expected = (X.toarray() != 0) @ coef.toarray().T
    np.testing.assert_allclose(presence_margins(X, coef), expected, 1e-6)


@pytest.mark.parametrize("size", [1, 50, 700])
def test_threads_and_equal_saliencies_do_not_change_what_is_kept(size, monkeypatch):
    monkeypatch.setattr("skmlx.linear._binary._WORTH_THREADS", 0)
    twice, labels = sparse.hstack([X, X], format="csr"), np.tile(Y, 4)
    one, two = (LinearClassifier(max_weights=size, n_jobs=n).fit(twice, labels) for n in (1, 2))
    assert one.coef_.nnz == size
    np.testing.assert_array_equal(one.coef_.toarray(), two.coef_.toarray())


def test_a_sample_of_the_rows_keeps_much_the_same_weights(monkeypatch):
    kept = LinearClassifier(max_weights=200).fit(X, Y).coef_.toarray() != 0
    monkeypatch.setattr("skmlx.linear._pruning._MOST_ROWS", 270)
    kept_from_sample = LinearClassifier(max_weights=200).fit(X, Y).coef_.toarray() != 0
    assert 0.8 < kept_from_sample[kept].mean() < 1


def test_labels_that_never_vary_keep_their_constant_margins():
    model = LinearClassifier(max_weights=5).fit(X, np.tile([0, 1], (300, 1)))
    assert model.decision_function(X[:1]).tolist() == [[-20, 20]]


def test_a_model_without_intercepts_gets_none():
    model = LinearClassifier(fit_intercept=False, max_weights=30).fit(X, Y[:, Y.any(axis=0)])
    assert not model.intercept_.any()


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_of_the_features_does_not_change_what_is_kept(unit):
    model = LinearClassifier(max_weights=100, tol=1e-6)
    kept = model.fit(DENSE, Y).coef_.toarray() != 0
    assert (model.fit(DENSE * unit, Y).coef_.toarray()[kept] != 0).mean() > 0.97


@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda base: base,
        skmlx.BinaryRelevance,
        skmlx.ClassifierChain,
        lambda base: skmlx.LabelPowerset(base, max_sets=20),
        lambda base: skmlx.OutputCodeClassifier(base, random_state=0),
    ],
)
def test_a_generous_limit_changes_next_to_nothing_and_survives_a_file(wrap, loss, tmp_path):
    expected = wrap(LinearClassifier(loss)).fit(X, Y).predict(X)
    model = wrap(LinearClassifier(loss, max_weights=10**6)).fit(X, Y)
    assert (model.predict(X) != expected).mean() < 0.002
    skmlx.save(model, tmp_path / "model")
    loaded = skmlx.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_top_k(X, 3), model.predict_top_k(X, 3))


def test_a_file_takes_few_bytes_for_each_weight(tmp_path):
    features, labels = make_multilabel(1000, 2000, 60, sparse=True, random_state=0)
    skmlx.save(LinearClassifier(max_weights=20_000).fit(features, labels), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 4.5 * 20_000


@pytest.mark.parametrize("wrap", [lambda base: base, skmlx.BinaryRelevance])
def test_contributions_of_a_pruned_model_add_up_to_its_margin(wrap):
    model = wrap(LinearClassifier(max_weights=800)).fit(X, Y)
    label = int(Y[0].argmax())
    parts = skmlx.explain(model, X[:1], labels=label, n_features=None)["contribution"]
    assert len(parts) > 0
    margin = model.decision_function(X[:1])[0, label]
    assert parts.sum() + model.intercept_[label] == pytest.approx(margin)


def test_features_beyond_float32_are_refused():
    with pytest.raises(ValueError, match="Scale the features"):
        LinearClassifier(max_weights=9).fit(DENSE * 1e20, Y)


@pytest.mark.parametrize("limit", [0, -1, 0.03])
def test_max_weights_must_be_a_positive_integer(limit):
    with pytest.raises((ValueError, TypeError), match="max_weights"):
        LinearClassifier(max_weights=limit).fit(X, Y)
