import pytest

from tests.pretrained.tiny import write_model, write_settings


@pytest.fixture
def folder(tmp_path):
    """A tiny model with mean pooling and windows of five tokens."""
    write_settings(tmp_path / "model")
    return write_model(tmp_path / "model")
