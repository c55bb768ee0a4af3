import pytest

from skmlx.datasets import make_multilabel


@pytest.fixture(scope="session")
def data():
    return make_multilabel(240, 12, 5, random_state=0)
