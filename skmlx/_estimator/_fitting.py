"""Hand a `TrainingSet` to any model's ``fit``, in the words that this model understands."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import has_fit_parameter

from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator._grouping import whole_groups
from skmlx._estimator._nesting import (
    acceptable_features,
    final_estimator,
    layers,
    loses_groups,
    tags_of,
)
from skmlx._estimator._protocols import JointLearner, NativeModel


def fit_model(model: Any, data: TrainingSet, target: Any = None) -> Any:
    """Fit `model` in place and return it. A `target` takes the place of the labels."""
    if isinstance(model, NativeModel):
        return model.fit(data.X, data.labels, **fit_arguments(model, data))
    inner = final_estimator(model)
    target = _plain(data.labels, inner) if target is None else target
    with whole_groups(model, data, target):
        params = {name: _plain(value, inner) for name, value in fit_arguments(model, data).items()}
        model.fit(acceptable_features(model, data.X), target, **params)
    return model


def prepare_for(model: Any, data: TrainingSet) -> TrainingSet:
    """Do once the work that every clone of the unfitted `model` would repeat."""
    if isinstance(model, JointLearner):
        return model.prepare(data)
    return data.with_features(acceptable_features(model, data.X))


def share_for(model: Any, data: TrainingSet) -> TrainingSet:
    """Do once the work that clones of `model` can share even across folds."""
    return model.share(data) if isinstance(model, JointLearner) else data


def fit_arguments(model: Any, data: TrainingSet, method: str = "fit") -> dict[str, Any]:
    """The weights, groups and parameters for `model`; under metadata routing, those it requests."""
    is_routed = get_config()["enable_metadata_routing"] and hasattr(model, "get_metadata_routing")
    pipelines = [] if is_routed else [each for each in layers(model) if isinstance(each, Pipeline)]
    prefix = "".join(f"{pipeline.steps[-1][0]}__" for pipeline in pipelines)
    params = dict(data.params)
    if data.weight is not None:
        params[f"{prefix}sample_weight"] = data.weight
    if data.groups is not None and not loses_groups(model):
        keyword = "groups" if is_routed else _groups_keyword(model)
        if keyword is not None:
            params[prefix + keyword] = data.groups
    if not (is_routed and params):
        return params
    mapping = MethodMapping().add(caller=method, callee=method)
    router = MetadataRouter(owner="skmlx").add(estimator=model, method_mapping=mapping)
    return dict(router.route_params(caller=method, params=params)["estimator"][method])


def as_requested(model: Any, data: TrainingSet) -> TrainingSet:
    """What `model`, one of ours, would make of the arguments that `fit_model` gives it."""
    params = fit_arguments(model, data)
    weight, groups = params.pop("sample_weight", None), params.pop("groups", None)
    weight = None if weight is None else np.asarray(weight, np.float64)
    return replace(data, weight=weight, groups=groups, params=params)


def missing_labels_error(model: Any) -> ValueError:
    return ValueError(
        f"Y has cells that are not annotated (NaN), which {type(model).__name__} cannot leave "
        "out. Use BinaryRelevance, ClassifierChain, LinearClassifier or NeuralClassifier, or "
        "drop those rows."
    )


def _groups_keyword(model: Any) -> str | None:
    *outer, inner = layers(model)
    # Without routing, a search keeps `groups` for its own folds and passes on any other name.
    in_search = bool(outer) and not isinstance(outer[-1], Pipeline)
    if isinstance(inner, NativeModel):
        return "inner_groups" if in_search else "groups"
    return "groups" if has_fit_parameter(inner, "groups") and not in_search else None


def _plain(value: Any, inner: Any) -> Any:
    """Replace `Labels`, also those of validation sets, by what scikit-learn's models take."""
    if type(value) in (list, tuple):
        return type(value)(_plain(item, inner) for item in value)
    if not isinstance(value, Labels):
        return value
    is_native = isinstance(inner, NativeModel)
    if value.missing is not None and not is_native:
        raise missing_labels_error(inner)
    if is_native and value.space.form in ("frame", "tags"):  # its parameters may name labels
        return pd.DataFrame(value.dense(), columns=value.space.names, copy=False)
    if value.shape[1] == 1 and not value.space.is_classes:
        tags = tags_of(inner)
        if is_native or (tags is not None and not tags.target_tags.single_output):
            return value.dense()
    target = value.plain()
    if is_native and target.dtype.kind in "OU":
        return pd.Series(target, dtype="category")  # known to be classes, not joined tags
    return target
