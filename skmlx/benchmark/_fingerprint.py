"""Digests that change whenever a model's settings or code do.

`joblib.hash` alone would refuse lambdas, and like Dask's `tokenize` it knows an imported class by
name only, so a run would resume with the scores of code that has since been edited.
"""

import io
import pickle
import re
import sys
import uuid
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np

_FIXED = type | FunctionType | int | float | str | tuple | frozenset | re.Pattern
_COLLECTIONS = list | dict | set | np.ndarray


def fingerprint(value: Any) -> str:
    """Digest estimators alike in every process; what cannot be digested never matches."""
    content = io.BytesIO()
    try:
        _Describer(content).dump(value)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError):
        return uuid.uuid4().hex
    return joblib.hash(content.getvalue())


class _Describer(pickle.Pickler):
    """Stands library code in by name and version, and the user's own code by its content."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self._seen: set[int] = set()

    def persistent_id(self, obj: Any) -> Any:
        # Pickles differ by which equal strings are one object, and by the order within sets.
        if isinstance(obj, str):
            return obj.encode(errors="surrogatepass")
        if isinstance(obj, set | frozenset):
            return sorted(obj, key=repr)
        if isinstance(obj, ModuleType):
            return [obj.__name__, _version(obj.__name__)]
        if isinstance(obj, CodeType):
            return [obj.co_code, obj.co_consts, obj.co_names]
        if not isinstance(obj, type | FunctionType):
            return None
        name = [obj.__module__, obj.__qualname__]
        # A function that a library makes on demand holds its settings in its closure.
        version = None if "<locals>" in obj.__qualname__ else _version(obj.__module__ or "")
        if version or id(obj) in self._seen:
            return [*name, version]
        self._seen.add(id(obj))
        if isinstance(obj, type):
            return [*name, obj.__bases__, _only(_FIXED, vars(obj))]
        used = {key: obj.__globals__.get(key) for key in _names(obj.__code__)}
        # A plain function takes its settings from anywhere. An estimator has parameters for
        # them, so a list that one of its methods uses is more likely a log or a cache.
        is_method = obj.__code__.co_varnames[:1] in (("self",), ("cls",))
        defaults = [obj.__defaults__, obj.__kwdefaults__]
        used = _only(_FIXED if is_method else _FIXED | _COLLECTIONS, used)
        captured = [cell.cell_contents for cell in obj.__closure__ or ()]
        return [*name, obj.__code__, defaults, captured, used]


def _version(module: str) -> str | None:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return "standard library"
    version = getattr(sys.modules.get(package), "__version__", None)
    return str(version) if version and package != "__main__" else None


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for part in inner for name in _names(part))]


def _only(kinds: Any, names: Any) -> dict[str, Any]:
    unwrapped = {name: getattr(value, "__func__", value) for name, value in names.items()}
    return {name: value for name, value in unwrapped.items() if isinstance(value, kinds)}
