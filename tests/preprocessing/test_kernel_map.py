import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.estimator_checks import parametrize_with_checks

from skmlx.preprocessing import KernelMap

X = np.random.default_rng(0).normal(1000, size=(400, 7))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_dot_products_with_the_landmarks_equal_the_kernel(kernel):
    mapping = KernelMap(kernel, gamma=0.2).fit(X[:300])
    products = mapping.transform(X) @ mapping.transform(X[:300]).T
    assert_allclose(products, pairwise_kernels(X, X[:300], metric=kernel, gamma=0.2), atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_landmarks_that_coincide_do_no_harm(dtype):
    rows = X[:, :1].round(1).repeat(4, axis=0).astype(dtype)
    features = KernelMap(gamma=0.5, n_components=1500, random_state=0).fit_transform(rows)
    expected = pairwise_kernels(rows.astype(float), metric="rbf", gamma=0.5)
    assert_allclose(features @ features.T, expected, atol=1e-2)


def test_a_state_that_the_kernel_could_not_trust_is_refused():
    mapping = KernelMap().fit(X[:10])
    mapping.landmarks_ = mapping.landmarks_[:3]
    with pytest.raises(ValueError, match="landmarks"):
        mapping.check_state()


@parametrize_with_checks([KernelMap(n_components=10, random_state=0)])
def test_it_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)
