"""Validation data among the fit parameters, with which boosters stop early."""

from collections.abc import Callable
from typing import Any

from skmlx._data.features import Features

# LightGBM's and scikit-learn's names for a single pair; both boosters also take a list of pairs.
_FEATURES_OF = {"eval_y": "eval_X", "y_val": "X_val"}


def is_about_validation(name: str) -> bool:
    """Whether a fit parameter describes validation rows, and so has no entry per training row."""
    own_name = name.rpartition("__")[2]
    return own_name.startswith(("eval_", "validation_")) or own_name.endswith(("_val", "_eval_set"))


def map_eval_sets(
    params: dict[str, Any], convert: Callable[[Features, Any], tuple[Features, Any]]
) -> dict[str, Any]:
    """Return `params` with each pair of validation features and target converted."""
    converted = dict(params)
    for name, value in params.items():
        steps, separator, own_name = name.rpartition("__")
        if value is not None and own_name == "eval_set":
            pairs = [value] if isinstance(value, tuple) else value
            converted[name] = [convert(features, target) for features, target in pairs]
        elif value is not None and own_name in _FEATURES_OF:
            features = steps + separator + _FEATURES_OF[own_name]
            converted[features], converted[name] = convert(params.get(features), value)
    return converted


def refuse_eval_sets(params: dict[str, Any], model: Any) -> None:
    def refuse(features: Features, target: Any) -> tuple[Features, Any]:
        raise ValueError(
            f"{type(model).__name__} recodes the labels, and cannot pass a validation set on. "
            "Use BinaryRelevance or ClassifierChain, or a base model that holds out its own rows."
        )

    map_eval_sets(params, refuse)
