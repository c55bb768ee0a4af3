"""Prepare a model for skops, without changing the model."""

import json
import sys
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_MANY = 64
_PLAIN = {str, int, float, bool, type(None)}


class Packed:
    """Stands in the file for a long collection of names, and turns into it on loading.

    skops gives every item a record of its own, which takes minutes for a large vocabulary.
    """

    arguments: tuple[str, bytes]

    def __new__(cls, kind: str, content: bytes) -> Any:
        items = json.loads(content)
        if kind == "array":
            return np.fromiter(items, dtype=object)
        return {"list": list, "set": set, "dict": dict}[kind](items)

    @classmethod
    def of(cls, kind: str, items: list[Any]) -> "Packed":
        packed = object.__new__(cls)
        packed.arguments = kind, json.dumps(items).encode()
        return packed

    def __reduce__(self) -> tuple[type, tuple[str, bytes]]:
        return Packed, self.arguments


def storable(model: Any) -> Any:
    """Return `model`, or a shallow copy in which what skops stores badly is replaced."""
    return _Rewriter().rewrite(model, "model")


class _Rewriter:
    def __init__(self) -> None:
        # The originals are kept, so that their ids are not used again.
        self._done: dict[int, tuple[Any, Any]] = {}

    def rewrite(self, value: Any, path: str) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) not in self._done:
            self._done[id(value)] = value, None
            self._done[id(value)] = value, self._replacement(value, path)
        elif self._done[id(value)][1] is None:
            raise TypeError(f"Cannot save {path}: it refers back to an object that holds it.")
        return self._done[id(value)][1]

    def _replacement(self, value: Any, path: str) -> Any:
        if isinstance(value, pd.Index):
            value = value.to_numpy()
        if isinstance(value, np.memmap):
            return np.asarray(value)
        if isinstance(value, pd.DataFrame | pd.Series):
            raise TypeError(
                f"Cannot save {path}, a {type(value).__name__}. Use an array or a dict."
            )
        _check_importable(value if isinstance(value, FunctionType | type) else type(value), path)
        if packed := _packed(value):
            return packed
        if type(value) in (list, tuple):
            return type(value)(self.rewrite(item, f"{path}[{at}]") for at, item in enumerate(value))
        if type(value) is dict:
            return {key: self.rewrite(item, f"{path}[{key!r}]") for key, item in value.items()}
        is_leaf = isinstance(value, type | FunctionType | np.ndarray | dict) or sparse.issparse(
            value
        )
        # A copy of an object with __del__, such as a booster, would free the original's memory.
        if is_leaf or not hasattr(value, "__dict__") or hasattr(value, "__del__"):
            return value
        state, attributes = value.__getstate__(), dict(vars(value))
        if type(value).__name__.endswith("MetadataRequest") and not isinstance(value.owner, str):
            # It refers back to its estimator, but only to name it in messages.
            attributes["owner"] = type(value.owner).__name__
        for name, item in attributes.items():
            # Only what the object itself would store, and not, say, a model's callbacks.
            if isinstance(state, dict) and state.get(name) is item:
                attributes[name] = self.rewrite(item, f"{path}.{name}")
        if all(attributes[name] is item for name, item in vars(value).items()):
            return value
        copy = value.__new__(type(value))
        vars(copy).update(attributes)
        return copy


def _check_importable(code: Any, path: str) -> None:
    """skops stores the name of a class or function, so that name must lead back to it."""
    is_nested = "." in code.__qualname__ or code.__name__ == "<lambda>"
    if is_nested and getattr(sys.modules.get(code.__module__), code.__name__, None) is not code:
        raise TypeError(
            f"Cannot save {path}: a model file holds no code, so {code.__qualname__} could not "
            "be found again. Define it, with a name, at the top level of a module."
        )


def _packed(value: Any) -> Packed | None:
    is_array = type(value) is np.ndarray and value.dtype == object and value.ndim == 1
    if not (is_array or type(value) in (list, set, dict)) or len(value) < _MANY:
        return None
    if not all(type(item) in _PLAIN for item in value):
        return None
    if type(value) is not dict:
        return Packed.of("array" if is_array else type(value).__name__, list(value))
    # scikit-learn's vocabularies may count in NumPy integers.
    pairs = [(k, int(item) if isinstance(item, np.integer) else item) for k, item in value.items()]
    return Packed.of("dict", pairs) if all(type(item) in _PLAIN for _, item in pairs) else None
