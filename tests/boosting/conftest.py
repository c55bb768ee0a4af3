import numpy as np
import pytest

from skmlx import BoostedTreesClassifier, RandomizedForestClassifier


@pytest.fixture(params=[BoostedTreesClassifier, RandomizedForestClassifier])
def trees(request):
    return request.param


@pytest.fixture(scope="session")
def rules():
    """Make a table whose labels each follow a noisy rule on two features."""

    def make(n_rows=600, n_labels=4, n_features=8, noise=0.05):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_rows, n_features))
        first, second = (np.arange(n_labels) + [[0], [1]]) % n_features  # noqa: RUF005
        Y = (X[:, first] > 0) & (X[:, second] > -0.5)
        return X, (Y ^ (rng.random(Y.shape) < noise)).astype(int)

    return make
