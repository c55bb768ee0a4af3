import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from skmlx.neighbors._search import NeighborSearch


def brute_force(queries, X, k):
    distances = cdist(queries, X, "sqeuclidean")
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def counts(rng, n_rows, n_features, density):
    """Small whole numbers, which tie often and exactly; the first features are common."""
    share = np.minimum(1, density * np.linspace(2, 0.1, n_features) ** 3 / 2)
    return rng.integers(-2, 3, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < share)


@given(
    seed=st.integers(0, 1000),
    n_rows=st.sampled_from([1, 7, 60, 2100]),
    n_features=st.sampled_from([1, 3, 8, 50]),
    density=st.sampled_from([0.0, 0.02, 0.1, 5.0]),
    k=st.integers(1, 12),
    stored=st.sampled_from([np.asarray, sparse.csr_array]),
    asked=st.sampled_from([np.asarray, sparse.csr_matrix]),
    unit=st.sampled_from([1.0, 0.1, 1e-60, 1e60]),
)
def test_ties_go_to_the_earlier_row(seed, n_rows, n_features, density, k, stored, asked, unit):
    rng, k = np.random.default_rng(seed), min(k, n_rows)
    X, queries = counts(rng, n_rows, n_features, density), counts(rng, 40, n_features, density)
    rows, _ = NeighborSearch.of(stored(X * unit), "euclidean").nearest(asked(queries * unit), k)
    assert_array_equal(rows, brute_force(queries, X, k))


@pytest.mark.parametrize("n_rows, n_features", [(300, 20), (2500, 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances_far_below_single_precision_are_told_apart(n_rows, n_features, dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n_rows, n_features)) + rng.choice([-1e6, 1e6], (n_rows, 1))).astype(dtype)
    rows, distances = NeighborSearch.of(X[50:], "euclidean").nearest(X[:50], 5)
    assert_array_equal(rows, brute_force(X[:50], X[50:], 5))
    assert_allclose(distances, np.sort(cdist(X[:50], X[50:]))[:, :5], rtol=1e-9)


@pytest.mark.parametrize("density", [0.05, 1.0])
@pytest.mark.parametrize("size", [1e45, 1e300])
def test_a_query_beyond_single_precision_gets_valid_neighbours(density, size):
    X = sparse.random_array((50, 30), density=density, random_state=0).toarray()
    rows, _ = NeighborSearch.of(X, "euclidean").nearest(np.full((1, 30), size), 3)
    assert_array_equal(rows, [[0, 1, 2]])


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("density", [0.08, 0.6])
@pytest.mark.parametrize(
    "metric",
    ["cosine", "manhattan", "chebyshev", "canberra", "hamming", "jaccard", lambda a, b: a @ b],
)
def test_distances_are_those_of_scikit_learn(metric, density):
    X = sparse.random_array((90, 40), density=density, random_state=0).toarray()
    X[[30, 31]] = 0
    X, queries = X[20:], X[:20][X[:20].any(axis=1)]
    expected = pairwise_distances(queries, X, metric=metric)
    search = NeighborSearch.of(sparse.csr_array(X), metric)
    rows, distances = search.nearest(sparse.csr_array(queries), 30)
    assert_allclose(distances, np.sort(expected)[:, :30], atol=1e-8)
    assert_allclose(distances, np.take_along_axis(expected, rows, axis=1), atol=1e-8)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_row_is_not_its_own_neighbour_even_among_duplicates(metric):
    rows = NeighborSearch.of(np.ones((600, 2)), metric).nearest_others(3, n_jobs=2)
    assert_array_equal(rows[:4], [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])
    assert (rows[4:] == [0, 1, 2]).all()


def test_unsorted_and_repeated_entries_are_summed_and_left_as_they_were():
    parts = np.array([1.0, 2.0, 3.0, 4.0]), np.array([40, 3, 40, 3]), np.array([0, 3, 4])
    X = sparse.csr_array(parts, shape=(2, 50))
    _, distances = NeighborSearch.of(X, "euclidean").nearest(X, 2)
    assert_allclose(distances, [[0, np.sqrt(20)]] * 2)
    assert X.indices.tolist() == [40, 3, 40, 3]


def test_a_pickle_holds_the_rows_once():
    X = np.random.default_rng(0).random((3000, 5))
    saved = pickle.dumps(NeighborSearch.of(X, "euclidean"))
    assert len(saved) < 1.1 * X.nbytes
    assert_array_equal(pickle.loads(saved).nearest(X[:9], 4)[0], brute_force(X[:9], X, 4))


def test_bad_metrics_are_refused():
    with pytest.raises(ValueError, match="metric must be one of 'euclidean'"):
        NeighborSearch.of(np.eye(3), "nearby")
    with pytest.raises(ValueError, match="metric returned NaN"):
        NeighborSearch.of(np.eye(3), lambda a, b: np.nan).nearest(np.eye(3), 1)
