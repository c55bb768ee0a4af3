"""Make today's objects from the attributes that a file of format 1 holds."""

import json
from inspect import signature
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skmlx.metrics import get_scorer
from skmlx.persistence._foreign import is_since_1_10
from skmlx.persistence._format1._upgrades import ESTIMATORS, KINDS, PARTS, Part
from skmlx.persistence._names import is_ours
from skmlx.persistence._state import (
    OUTPUT,
    REQUESTS,
    annotations,
    part_classes,
    requests_of,
    restore,
)


def estimator(cls: type, attributes: dict[str, Any]) -> Any:
    """An estimator or splitter, made by its constructor so that new parameters take defaults."""
    state = dict(attributes)
    sklearn_version = state.pop("_sklearn_version", None)
    if cls is Pipeline:
        # Its default changed in 1.10, and earlier versions cannot fit with the new one.
        default = ("X_val",) if is_since_1_10(sklearn_version) else None
        if state["transform_input"] == default:
            del state["transform_input"]
    routing, output = state.pop(REQUESTS, None), state.pop(OUTPUT, {})
    is_fitted = any(name.endswith("_") for name in state)
    if is_fitted:
        for base in filter(is_ours, cls.__mro__):
            if base.__name__ in ESTIMATORS:
                ESTIMATORS[base.__name__](state)
    params = {name: state.pop(name) for name in signature(cls).parameters if name in state}
    if cls.__module__.startswith("sklearn."):
        state = {name: value for name, value in state.items() if name.endswith("_")}
    model = cls(**params)
    requests = {} if routing is None else requests_of(model, routing)
    return restore(model, _with_parts(cls, state), requests, output)


def scorer(attributes: dict[str, Any]) -> Any:
    made = get_scorer(attributes["name"], propensity=attributes["propensity"])
    return made.set_score_request(sample_weight=attributes["_weight_request"])


def unpack(kind: str, content: bytes) -> Any:
    """A long collection of names, which was stored as one piece of JSON."""
    items = json.loads(content)
    if kind == "array":
        return np.fromiter(items, dtype=object)
    return {"list": list, "set": set, "dict": dict}[kind](items)


def _with_parts(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    return {name: _built(value, annotations(cls).get(name)) for name, value in state.items()}


def _built(value: Any, annotation: Any) -> Any:
    """Turn each `Part` into the dataclass that the annotation names, as format 2 does."""
    if type(value) in (list, tuple):
        return type(value)(_built(item, annotation) for item in value)
    if not isinstance(value, Part):
        return value
    if value.built is None:
        fields = PARTS[value.name](value.fields)
        cls = part_classes(annotation)[KINDS.get(value.name)]
        value.built = cls(**_with_parts(cls, fields))
    return value.built
