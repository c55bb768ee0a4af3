"""Build a model from its table of nodes. Every name in the table must be trusted already."""

import io
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx import __version__
from skmlx.persistence._foreign import VersionError
from skmlx.persistence._names import find
from skmlx.persistence._state import annotations, part_classes, restore
from skmlx.persistence._walk import PLACEHOLDER, SCALARS, children, with_children


class Reader:
    """The reverse of `Writer`; `foreign` is the list that skops has loaded."""

    def __init__(self, archive: ZipFile, nodes: list[dict[str, Any]], foreign: list[Any]) -> None:
        self._archive = archive
        self._nodes = nodes
        self._foreign = foreign
        self._built: dict[int, Any] = {}
        self._filled: dict[int, Any] = {}

    def decode(self, value: Any, annotation: Any = None) -> Any:
        if type(value) is list:
            return [self.decode(item, annotation) for item in value]
        if type(value) is not dict:
            return value
        if (number := value["node"]) not in self._built:
            self._built[number] = self._build(self._nodes[number], annotation)
        return self._built[number]

    def _build(self, node: dict[str, Any], annotation: Any) -> Any:
        match node:
            case {"type": name}:
                return self._estimator(find(name), node)
            case {"code": name}:
                return find(name)
            case {"part": state, "kind": kind}:
                cls = part_classes(annotation)[kind]
                return cls(**self._attributes(cls, state))
            case {"foreign": number}:
                return self._fill_in(self._foreign[number])
            case {"array": member}:
                return np.lib.format.read_array(self._archive.open(member), allow_pickle=False)
            case {"sparse": member}:
                return sparse.load_npz(io.BytesIO(self._archive.read(member)))
            case {"objects": items, "shape": shape}:
                return np.fromiter(self.decode(items), object).reshape(shape)
            case {"scalar": item, "dtype": dtype}:
                return np.dtype(dtype).type(item)
            case {"path": name}:
                return Path(name)
            case {"series": [values, index, name]}:
                return pd.Series(self.decode(values), self.decode(index), name=self.decode(name))
            case {"partial": [function, args, keywords]}:
                return partial(self.decode(function), *self.decode(args), **self.decode(keywords))
            case {"keys": keys, "values": values}:
                return dict(zip(self.decode(keys), self.decode(values, annotation), strict=True))
        [(kind, items)] = node.items()
        return {"list": list, "tuple": tuple, "set": set}[kind](self.decode(items, annotation))

    def _attributes(self, cls: type, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(values[name], annotations(cls).get(name)) for name in values}

    def _estimator(self, constructor: Any, node: dict[str, Any]) -> Any:
        if node["version"] != getattr(constructor, "state_version", 1):
            raise VersionError(
                f"holds version {node['version']} of {node['type']}, which skmlx {__version__} "
                "cannot read. Install the versions that wrote it."
            )
        model = constructor(**self._attributes(constructor, node["params"]))
        state = self._attributes(type(model), node["state"])
        return restore(model, state, node.get("requests", {}), node.get("output", {}))

    def _fill_in(self, value: Any) -> Any:
        """Replace the placeholders in a foreign object by the nodes that they stand for."""
        if type(value) is str and value.startswith(PLACEHOLDER):
            return self.decode({"node": int(value.removeprefix(PLACEHOLDER))})
        if type(value) in SCALARS:
            return value
        if id(value) not in self._filled:
            self._filled[id(value)] = value
            new = {key: self._fill_in(item) for key, item in children(value).items()}
            self._filled[id(value)] = with_children(value, new)
        return self._filled[id(value)]
