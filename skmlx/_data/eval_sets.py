"""Validation sets among the fit parameters, with which boosters and networks stop early."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from skmlx._data.labels import read_labels
from skmlx._data.training import TrainingSet

# The parameter that holds the validation target; its features, unless it holds (X, y) pairs; and
# the parameters with a value for each validation row.
_BOOSTER_ROWS = (
    "eval_sample_weight", "eval_init_score", "sample_weight_eval_set", "base_margin_eval_set"
)  # fmt: skip
_SPELLINGS = {
    "eval_set": (None, _BOOSTER_ROWS),  # LightGBM, XGBoost and CatBoost
    "eval_y": ("eval_X", _BOOSTER_ROWS),  # LightGBM
    "y_val": ("X_val", ("sample_weight_val",)),  # scikit-learn
    "validation_data": (None, ()),  # Keras
}


def convert_with_eval_sets(
    data: TrainingSet, convert: Callable[[TrainingSet], TrainingSet]
) -> TrainingSet:
    """Apply `convert` to the training rows, and to each validation set in their parameters.

    The validation targets come back as `Labels`.
    """
    converted = convert(data)
    params = dict(converted.params)
    for name in _target_parameters(data):
        params |= _convert_parameters(data, name, convert)
    return replace(converted, params=params)


def refuse_eval_sets(data: TrainingSet, model: Any) -> None:
    if _target_parameters(data):
        raise ValueError(
            f"{type(model).__name__} recodes the labels, and cannot pass a validation set on. "
            "Use BinaryRelevance or ClassifierChain, or a base model that holds out its own rows."
        )


def _target_parameters(data: TrainingSet) -> list[str]:
    return [name for name in data.params if name.rpartition("__")[2] in _SPELLINGS]


def _convert_parameters(
    data: TrainingSet, name: str, convert: Callable[[TrainingSet], TrainingSet]
) -> dict[str, Any]:
    """Convert the sets of one target parameter, and return all parameters that describe them."""
    steps, separator, spelling = name.rpartition("__")
    features_name, row_names = _SPELLINGS[spelling]
    prefix, given = steps + separator, data.params[name]
    if features_name is None:
        is_single = spelling == "validation_data" or isinstance(given, tuple)
        pairs = [given] if is_single else given
    else:
        features: Any = data.params.get(prefix + features_name)
        is_single = not isinstance(features, tuple)
        pairs = [(features, given)] if is_single else list(zip(features, given, strict=True))
    if not isinstance(pairs, list) or not all(isinstance(pair, tuple | list) for pair in pairs):
        return {}  # a library's own container, such as CatBoost's Pool
    per_row = {prefix + n: data.params[prefix + n] for n in row_names if prefix + n in data.params}
    if spelling == "y_val":  # the boosters list these values set by set, scikit-learn does not
        per_row = {key: [values] for key, values in per_row.items()}

    sets = []
    for at, (X, y) in enumerate(pairs):
        labels = read_labels(y).align(data.labels.space)[0].model_columns()
        own = {str(index): values[at] for index, values in enumerate(per_row.values())}
        sets.append(convert(TrainingSet(X, labels, params=own)))

    result: dict[str, Any] = {
        key: [s.params[str(index)] for s in sets] for index, key in enumerate(per_row)
    }
    if spelling == "y_val":
        result = {key: values[0] for key, values in result.items()}
    if features_name is None:
        pairs = [(s.X, s.labels) for s in sets]
        return result | {name: pairs[0] if spelling == "validation_data" else pairs}
    features, targets = tuple(s.X for s in sets), tuple(s.labels for s in sets)
    if is_single:
        return result | {prefix + features_name: features[0], name: targets[0]}
    return result | {prefix + features_name: features, name: targets}
