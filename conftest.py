"""What pytest collects; fixtures are in tests/conftest.py."""

from importlib.util import find_spec

NEED_TENSORFLOW = ["skmlx/neural", "skmlx/plot/_history.py", "tests/neural"]
collect_ignore = ["tests/import_contract.py"]
if not find_spec("tensorflow"):
    collect_ignore += NEED_TENSORFLOW
