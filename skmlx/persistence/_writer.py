"""Turn a model into a table of nodes, without changing the model."""

import io
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import partial
from inspect import signature
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from skmlx.metrics import Scorer, get_scorer
from skmlx.persistence._names import SKLEARN_PARTS, check_findable, is_ours, name_of
from skmlx.persistence._state import (
    OUTPUT,
    REQUESTS,
    annotations,
    is_state,
    parameters,
    part_classes,
    requests_of,
)
from skmlx.persistence._walk import PLACEHOLDER, SCALARS, children, with_children

# skops gives every item a record of its own, which takes minutes for a large vocabulary.
_MANY_ITEMS = 64


class Writer:
    """Fills `nodes`, hands arrays to `add_member`, and leaves in `foreign` what skops must store.

    A `path` says where in the model a value lies, for errors. An `annotation` says which parts
    (dataclasses) may lie there, since their names are not stored.
    """

    def __init__(self, add_member: Callable[[str, bytes], None]) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.foreign: list[Any] = []
        self._add_member = add_member
        # Both hold the originals too, so that their ids are not used again.
        self._numbers: dict[int, tuple[Any, Any]] = {}
        self._copies: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any, path: str, annotation: Any = None) -> Any:
        """Return `value` as JSON: a scalar, a list, or a reference to a node."""
        if type(value) in SCALARS:
            return value
        if type(value) is list:
            return self._each(value, path, annotation)
        return {"node": self._number(value, path, annotation)}

    def _each(self, items: Any, path: str, annotation: Any = None) -> list[Any]:
        return [
            item if type(item) in SCALARS else self.encode(item, f"{path}[{at}]", annotation)
            for at, item in enumerate(items)
        ]

    def _number(self, value: Any, path: str, annotation: Any = None) -> int:
        def add() -> int:
            self.nodes.append(self._node(value, path, annotation))
            return len(self.nodes) - 1

        return _once(self._numbers, value, path, add)

    def _node(self, value: Any, path: str, annotation: Any) -> dict[str, Any]:
        if isinstance(value, pd.DataFrame):
            raise TypeError(f"Cannot save {path}, a DataFrame. Use an array or a dict.")
        if isinstance(value, pd.Series):
            return {"series": self._each([value.to_numpy(), value.index, value.name], path)}
        if type(value) in (np.ndarray, np.memmap) or isinstance(value, pd.Index):
            return self._array(np.asarray(value), path)
        if isinstance(value, np.number | np.bool_ | np.str_) and type(value.item()) in SCALARS:
            return {"scalar": value.item(), "dtype": value.dtype.str}
        if isinstance(value, Path):
            return {"path": value.as_posix()}
        if sparse.issparse(value):
            return {"sparse": self._member("npz", sparse.save_npz, value)}
        if type(value) in (list, tuple, set):
            return {type(value).__name__: self._each(value, path, annotation)}
        if type(value) is dict:
            # scikit-learn's vocabularies may count in NumPy integers, which would each be a node.
            items = [int(item) if isinstance(item, np.integer) else item for item in value.values()]
            values = self._each(items, path, annotation)
            return {"keys": self._each(value, path), "values": values}
        if type(value) is partial:
            return {"partial": self._each([value.func, value.args, value.keywords], path)}
        if is_dataclass(value) and type(value) in part_classes(annotation).values():
            state = {field.name: getattr(value, field.name) for field in fields(value)}
            kind = getattr(type(value), "kind", None)
            return {"part": self._attributes(type(value), state, path), "kind": kind}
        if not _is_stored_by_name(value):
            self.foreign.append(self._for_skops(value, path, bulk_as_nodes=True))
            return {"foreign": len(self.foreign) - 1}
        if isinstance(value, type | FunctionType):
            check_findable(value, path)
            return {"code": name_of(value)}
        return self._estimator(value, path)

    def _array(self, array: np.ndarray, path: str) -> dict[str, Any]:
        if array.dtype == object:
            return {"objects": self._each(array.flat, path), "shape": array.shape}
        return {"array": self._member("npy", partial(np.save, allow_pickle=False), array)}

    def _member(self, ending: str, write: Callable[[Any, Any], None], value: Any) -> str:
        name, content = f"arrays/{len(self.nodes)}.{ending}", io.BytesIO()
        write(content, value)
        self._add_member(name, content.getvalue())
        return name

    def _attributes(self, cls: type, values: dict[str, Any], path: str) -> dict[str, Any]:
        return {
            name: self.encode(value, f"{path}.{name}", annotations(cls).get(name))
            for name, value in values.items()
        }

    def _estimator(self, model: Any, path: str) -> dict[str, Any]:
        cls, is_scorer = type(model), isinstance(model, Scorer)
        constructor = get_scorer if is_scorer else cls
        check_findable(constructor, path)
        arguments = signature(constructor).parameters
        state = {}
        # __getstate__ leaves out what no file can hold, such as a network's callbacks.
        for name, value in model.__getstate__().items():
            if name.endswith("_") and not is_state(cls, name) and not name.startswith("_"):
                raise TypeError(
                    f"Cannot save {path}.{name}: {cls.__name__} does not declare it. "
                    "Annotate it in the class, or keep it in metadata=."
                )
            if is_state(cls, name) and name not in arguments:
                state[name] = value
        node = {
            "type": name_of(constructor),
            "version": getattr(cls, "state_version", 1),
            "params": self._attributes(cls, parameters(model, constructor), path),
            "state": self._attributes(cls, state, path),
        }
        routing = model.get_metadata_routing() if is_scorer else vars(model).get(REQUESTS)
        if routing:
            node["requests"] = requests_of(model, routing)
        if OUTPUT in vars(model):
            node["output"] = vars(model)[OUTPUT]
        return node

    def _for_skops(self, value: Any, path: str, bulk_as_nodes: bool) -> Any:
        """A foreign object, or a shallow copy with placeholders for what is stored as nodes.

        With `bulk_as_nodes`, that includes its arrays and long collections.
        """
        check_findable(value if isinstance(value, type | FunctionType) else type(value), path)
        # A copy of an object with __del__, such as a booster, would free the original's memory.
        if hasattr(value, "__del__") or isinstance(value, type | FunctionType):
            return value
        inner = children(value)
        is_container = isinstance(value, dict | list | tuple | np.ndarray)
        if inner and not is_container:
            # Only what the object itself would store, and not, say, an open file.
            state = value.__getstate__()
            stored = state if isinstance(state, dict) else {}
            inner = {name: item for name, item in inner.items() if stored.get(name) is item}
            bulk_as_nodes = bulk_as_nodes and _is_pickled_plainly(type(value))
        new = {}
        for key, item in inner.items():
            if key == "owner" and type(value).__name__.endswith("MetadataRequest"):
                # It refers back to its estimator, but only to name it in messages.
                new[key] = item if isinstance(item, str) else type(item).__name__
            elif type(item) not in SCALARS:
                place = f"{path}[{key!r}]" if is_container else f"{path}.{key}"
                new[key] = self._inside_foreign(item, place, bulk_as_nodes)
        return with_children(value, new)

    def _inside_foreign(self, value: Any, path: str, bulk_as_nodes: bool) -> Any:
        beyond_skops = isinstance(value, pd.DataFrame | pd.Series | pd.Index | np.memmap | partial)
        is_slow = bulk_as_nodes and _is_slow_in_skops(value)
        if beyond_skops or is_slow or _is_stored_by_name(value):
            return f"{PLACEHOLDER}{self._number(value, path)}"
        return _once(self._copies, value, path, lambda: self._for_skops(value, path, bulk_as_nodes))


def _once(done: dict[int, tuple[Any, Any]], value: Any, path: str, make: Callable) -> Any:
    """What `make` gave when `value` was first met, so that shared objects stay shared."""
    if id(value) not in done:
        done[id(value)] = value, None  # under way, so meeting it again means a cycle
        done[id(value)] = value, make()
    elif done[id(value)][1] is None:
        raise TypeError(f"Cannot save {path}: it refers back to an object that holds it.")
    return done[id(value)][1]


def _is_stored_by_name(value: Any) -> bool:
    if isinstance(value, type | FunctionType):
        return is_ours(value)
    return any(map(is_ours, type(value).__mro__)) or name_of(type(value)) in SKLEARN_PARTS


def _is_slow_in_skops(value: Any) -> bool:
    is_long = type(value) in (list, set, dict) and len(value) >= _MANY_ITEMS
    return is_long or type(value) is np.ndarray or sparse.issparse(value)


def _is_pickled_plainly(cls: type) -> bool:
    """A class's own hooks may need its arrays and collections, and would find placeholders."""
    return all(
        getattr(cls, hook, None) in (getattr(object, hook, None), getattr(BaseEstimator, hook))
        for hook in ("__getstate__", "__setstate__", "__reduce__")
    )
