"""What pytest leaves out where a package cannot run; other fixtures are in tests/conftest.py."""

from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

import pytest

NEED_TENSORFLOW = ["skmlx/neural", "skmlx/plot/_history.py", "tests/neural"]
collect_ignore = ["tests/import_contract.py"]
if not find_spec("tensorflow"):
    collect_ignore += NEED_TENSORFLOW


@pytest.fixture(scope="session")
def imblearn():
    """imbalanced-learn, which uses private parts of scikit-learn and so lags behind it."""
    try:
        return import_module("imblearn")
    except ImportError as error:
        if not str(error.name).startswith("sklearn"):
            raise
        pytest.skip(
            f"imbalanced-learn {version('imbalanced-learn')} cannot be imported under "
            f"scikit-learn {version('scikit-learn')}"
        )
