"""What pytest collects; fixtures are in tests/conftest.py."""

from importlib.util import find_spec

NEED_TENSORFLOW = ["skmlx/neural", "skmlx/plot/_history.py", "tests/neural"]
collect_ignore = [] if find_spec("tensorflow") else NEED_TENSORFLOW
