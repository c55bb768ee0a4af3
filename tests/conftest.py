"""Settings and fixtures that every test shares."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which lies beside the repository and is not part of it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def pretrained_model():
    """The name of the default text model, which is downloaded unless the hub's cache has it."""
    from skmlx.preprocessing import TextEmbedder
    from skmlx.pretrained import DEFAULT_MODEL

    try:
        TextEmbedder(DEFAULT_MODEL).fit()
    except ConnectionError as error:
        pytest.skip(f"no model hub answers: {error}")
    return DEFAULT_MODEL
