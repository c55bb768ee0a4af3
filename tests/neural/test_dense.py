"""The compiled dense layer, against NumPy in double precision."""

import numpy as np
import pytest
from scipy import sparse

from skmlx._data.features import SparseDense
from skmlx.neural._dense import dense_layer

FORMS = {
    "dense": np.asarray,
    "by column": np.asfortranarray,
    "sparse": sparse.csr_array,
    "in parts": lambda X: SparseDense.join(sparse.csr_array(X[:, :6]), X[:, 6:]),
}


def layer(n_rows, n_units):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 19)) * (rng.random((n_rows, 19)) < 0.5)
    X[n_rows // 2 + 1 :: 3] = 0
    weights = rng.standard_normal((20, n_units), np.float32)
    return X, weights[:-1], weights[-1]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_units", [1, 31, 32, 33, 128, 300])
def test_a_layer_is_the_product_plus_the_bias(form, n_units):
    for n_rows in (1, 4, 11):
        X, kernel, bias = layer(n_rows, n_units)
        rows, expected = FORMS[form](X), X @ kernel + bias
        np.testing.assert_allclose(dense_layer(rows, kernel, bias, False), expected, atol=1e-5)
        found = dense_layer(rows, kernel, bias, True)
        np.testing.assert_allclose(found, np.maximum(expected, 0), atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_a_row_is_rounded_alike_in_any_batch(form):
    X, kernel, bias = layer(11, 170)
    alone = [dense_layer(FORMS[form](row[None]), kernel, bias, False) for row in X]
    together = dense_layer(FORMS[form](X), kernel, bias, False)
    np.testing.assert_array_equal(together, np.vstack(alone))


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_relu_does_not_hide_an_overflow(form):
    X, kernel = FORMS[form](np.full((1, 2), np.inf)), np.repeat([[1.0], [-1.0]], 40, axis=1)
    assert np.isnan(dense_layer(X, kernel, np.zeros(40), True)).all()
