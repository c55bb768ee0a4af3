import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _needs_tensorflow():
    pytest.importorskip("skmlx.neural._backend", exc_type=ImportError)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 6))
    return X, (X[:, :3] + 0.3 * rng.normal(size=(120, 3)) > [0, 0.5, 1]).astype(int)
