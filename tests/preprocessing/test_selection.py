import numpy as np
import pytest
from scipy import sparse
from sklearn import feature_selection

from skmlx.preprocessing import chi2


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return rng.poisson(2, (80, 6)), rng.integers(0, 2, (80, 3))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("n_labels", [1, 3])
def test_full_labels_give_scikit_learns_statistic(data, form, n_labels):
    X, Y = data[0], data[1][:, :n_labels]
    np.testing.assert_allclose(chi2(form(X), Y), feature_selection.chi2(X, Y)[0])


def test_cells_that_are_not_annotated_are_left_out(data):
    X, Y = data[0], data[1].astype(float)
    Y[:30, 0] = Y[50:, 1] = np.nan
    expected = 0
    for y in Y.T:
        known = ~np.isnan(y)
        by_chance = y[known].mean() * X[known].sum(axis=0)
        expected += (y[known] @ X[known] - by_chance) ** 2 / by_chance
    np.testing.assert_allclose(chi2(X, Y), expected)


def test_negative_features_are_refused(data):
    with pytest.raises(ValueError, match="holds -1"):
        chi2(data[0] - 1, data[1])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_sparse_features_of_any_dtype_score_as_their_floats(dtype):
    rng = np.random.default_rng(0)
    X, Y = rng.poisson(0.3, (40, 20)), rng.binomial(1, 0.3, (40, 3))
    np.testing.assert_allclose(chi2(sparse.csr_matrix(X, dtype=dtype), Y), chi2(X.astype(float), Y))
