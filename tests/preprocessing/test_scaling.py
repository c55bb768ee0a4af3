import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from skmlx import AutoClassifier, LabelEmbeddingClassifier, LabelTreeClassifier, LinearClassifier
from skmlx.preprocessing import FeatureEncoder, Scaling

COLUMNS = {
    "normal": lambda rng, n: rng.normal(50, 3, n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "binary": lambda rng, n: rng.binomial(1, 0.3, n).astype(float),
    "mostly zero": lambda rng, n: rng.exponential(5, n) * (rng.random(n) < 0.2),
}


def scattered(seed, density, shape=(20, 8)):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-3, 4, shape[1])
    return rng.standard_cauchy(shape) * units * (rng.random(shape) < density)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_scaling_ignores_the_storage_format(seed, density):
    X = scattered(seed, density)
    compressed = sparse.csr_array(X)
    found = Scaling.learn(compressed).apply(compressed).toarray()
    np.testing.assert_allclose(found, Scaling.learn(X).apply(X), atol=1e-9)


@given(st.integers(0, 1000), st.floats(0, 1), st.sampled_from([8, 120]), st.booleans())
def test_encoding_ignores_the_storage_format(seed, density, width, as_counts):
    X = scattered(seed, density, (20, width))
    X = np.abs(X).clip(max=3).round() if as_counts else X
    found = sparse.csr_array(FeatureEncoder().fit_transform(sparse.csr_array(X))).toarray()
    np.testing.assert_allclose(found, FeatureEncoder().fit_transform(X), atol=1e-6)


def test_weights_count_as_repeated_rows():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(60, 4)), rng.integers(1, 4, 60)
    expected = StandardScaler().fit(X.repeat(weight, axis=0)).transform(X)
    np.testing.assert_allclose(Scaling.learn(X, weight.astype(float)).apply(X), expected)


def test_a_memory_map_of_bytes_is_scaled_as_its_floats(tmp_path):
    X = np.memmap(tmp_path / "pixels", np.uint8, "w+", shape=(300, 20))
    X[:] = np.random.default_rng(0).integers(1, 256, X.shape)
    floats = np.array(X, float)
    expected = StandardScaler().fit_transform(floats)
    np.testing.assert_allclose(Scaling.learn(X).apply(floats), expected, atol=1e-12)


def test_tf_idf_is_left_alone():
    X = np.hstack([np.eye(50) * 0.8, np.full((50, 1), 0.6)])
    np.testing.assert_allclose(Scaling.learn(X).apply(X), X)


@pytest.mark.parametrize("wild", [999999, -1e30])
@pytest.mark.parametrize(("kind", "n_wild"), [*((kind, 1) for kind in COLUMNS), ("normal", 40)])
def test_wild_cells_do_not_crush_their_column(kind, wild, n_wild):
    rng = np.random.default_rng(0)
    X = np.column_stack([COLUMNS[kind](rng, 4000), rng.normal(size=(4000, 4))])
    y = (X[:, 0] > X[:, 0].mean()) ^ (rng.random(4000) < 0.1)
    spoilt = X[:2000].copy()
    spoilt[:n_wild, 0] = wild

    def auc(train):
        model = make_pipeline(FeatureEncoder(), LogisticRegression()).fit(train, y[:2000])
        return roc_auc_score(y[2000:], model.decision_function(X[2000:]))

    assert auc(spoilt) > auc(X[:2000]) - 0.01 > 0.75
    scaled = Scaling.learn(spoilt).apply(spoilt)[:, 0]
    assert scaled[n_wild:].std() > 0.02 and np.abs(scaled).max() < 50


def test_measurements_beside_counts_do_not_crush_them():
    rng = np.random.default_rng(0)
    counts, income = rng.poisson(0.05, (200, 300)), rng.normal(5e4, 1e4, (200, 1))
    encoder = FeatureEncoder()
    X = encoder.fit_transform(sparse.csr_array(np.hstack([income, counts])))
    assert encoder.kinds_ == ["number"] + ["sparse"] * 300
    np.testing.assert_allclose(sparse.linalg.norm(X[:, 1:-1], axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1e4])
@pytest.mark.parametrize("offset", [0, 10])
@pytest.mark.parametrize("filled", [1, 0.3])
def test_the_unit_of_a_column_beside_indicators_does_not_matter(unit, offset, filled):
    rng = np.random.default_rng(0)
    numbers = rng.normal(offset, 1, (400, 3)) * (rng.random((400, 3)) < filled)
    indicators = np.eye(150)[rng.integers(0, 150, 400)]
    X, rescaled = np.hstack([numbers, indicators]), np.hstack([numbers * unit, indicators])
    for encode in FeatureEncoder().fit_transform, lambda X: Scaling.learn(X).apply(X):
        np.testing.assert_allclose(encode(rescaled), encode(X), atol=1e-5)


def test_common_terms_stay_in_their_bag_and_a_small_measurement_does_not():
    rng = np.random.default_rng(0)
    counts = sparse.csr_matrix(rng.poisson(4 / np.arange(1, 1501) ** 0.9, (300, 1500)))
    for bag in counts, TfidfTransformer().fit_transform(counts):
        encoder = FeatureEncoder().fit(sparse.hstack([rng.uniform(0, 1e-4, (300, 1)), bag]))
        assert encoder.kinds_ == ["number"] + ["sparse"] * 1500
        terms = FeatureEncoder().fit_transform(bag)[:, :1500]
        np.testing.assert_allclose(terms.toarray(), normalize(bag).toarray())


def held_out_precision(model, X, Y):
    half = len(Y) // 2
    scores = model.fit(X[:half], Y[:half]).predict_proba(X[half:])
    return average_precision_score(Y[half:], scores, average=None).min()


def test_the_size_of_a_row_of_counts_can_be_learnt():
    rng = np.random.default_rng(1)
    X = (rng.random((2000, 120)) < 0.1) * rng.integers(1, 6, (2000, 120))
    Y = X.sum(axis=1)[:, None] > [36, 50]
    assert held_out_precision(make_pipeline(FeatureEncoder(), LinearClassifier()), X, Y) > 0.83


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("height", "wild"), [(1, 0), (1, 1e9), (-1000, 0)])
def test_spikes_keep_their_order_and_do_not_crush_the_rest(form, height, wild):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 5))
    X[::33, 0] = height * rng.uniform(20, 100, 61)
    Y = np.column_stack([X[:, 0] / height > 60, X[:, 1] > 0])
    X[1, 0] = wild
    model = make_pipeline(FeatureEncoder(), LinearClassifier())
    assert held_out_precision(model, form(X), Y) > 0.9
    if height == 1:
        assert held_out_precision(LabelTreeClassifier(random_state=0), form(X), Y) > 0.9
    scaled = sparse.csr_array(Scaling.learn(form(X)).apply(form(X))).toarray()[:, 0]
    np.testing.assert_array_equal(scaled.argsort(), X[:, 0].argsort())
    assert scaled[np.abs(X[:, 0]) < 5].std() > 0.15


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("method", ["plst", "cplst"])
def test_the_default_label_embedding_passes_a_wild_cell(form, method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    Y = X[:, :2] + rng.normal(0, 0.6, (1000, 2)) > 0
    spoilt = X.copy()
    spoilt[0, 0] = 999999

    def auc(train, regressor=None):
        model = LabelEmbeddingClassifier(regressor, method=method).fit(form(train), Y)
        return roc_auc_score(Y[:, 0], model.predict_proba(form(X))[:, 0])

    assert auc(spoilt) > auc(X) - 0.01 > 0.9
    assert auc(spoilt, Ridge()) < 0.7  # a regressor that the user gives sees X as it is


@pytest.fixture
def measurements():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    Y = (X[:, :1] * [2, -2] + X[:, 1:3] + rng.logistic(size=(1500, 2)) > 0).astype(int)
    return X * [1, 10, 100, 1, 1000] + 20, Y


def auto_auc(X, Y):
    model = AutoClassifier(effort="fast", n_jobs=1, random_state=0).fit(X[:750], Y[:750])
    return roc_auc_score(Y[750:], model.predict_proba(X[750:]))


def test_auto_is_moved_by_neither_a_wild_cell_nor_sparse_storage(measurements):
    X, Y = measurements
    clean = auto_auc(X, Y)
    assert clean > 0.8
    assert auto_auc(sparse.csr_array(X), Y) == pytest.approx(clean)
    X[0, 0] = 999999
    assert auto_auc(X, Y) == pytest.approx(clean, abs=0.01)
