import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skmlx import AutoClassifier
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
    np.testing.assert_allclose(sparse.linalg.norm(X[:, 1:], axis=1), 1, atol=1e-6)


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
