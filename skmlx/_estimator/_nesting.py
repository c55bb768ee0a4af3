"""See through pipelines, searches and frozen estimators to the model that predicts."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from skmlx._data.features import Features, densify, is_sparse
from skmlx._estimator._protocols import NativeModel

_SEARCH_SPACES = ("param_grid", "param_distributions", "search_spaces", "best_params_")


def layers(model: Any) -> list[Any]:
    """List `model` and what it holds, from the outside in."""
    if isinstance(model, NativeModel):
        return [model]
    if isinstance(model, Pipeline):
        inner = model.steps[-1][1]
    elif isinstance(model, FrozenEstimator):
        inner = model.estimator
    elif hasattr(model, "refit") and any(hasattr(model, name) for name in _SEARCH_SPACES):
        inner = getattr(model, "best_estimator_", model.estimator)
    else:
        return [model]
    return [model, *layers(inner)]


def final_estimator(model: Any) -> Any:
    return layers(model)[-1]


def transformers(model: Any) -> list[Any]:
    """The steps that `X` passes when `model` predicts; a sampler acts only in training."""
    return [step for step in _early_steps(model) if not hasattr(step, "fit_resample")]


def resamples(model: Any) -> bool:
    return len(transformers(model)) < len(_early_steps(model))


def loses_groups(model: Any) -> bool:
    """Whether a sampler changes the rows, and the final estimator cannot tell their origins."""
    samplers = [step for step in _early_steps(model) if hasattr(step, "fit_resample")]
    if not isinstance(final_estimator(model), NativeModel):
        return bool(samplers)
    return not all(hasattr(sampler, "marks_origins") for sampler in samplers)


def unwrap(model: Any, X: Features) -> tuple[Any, Features]:
    """Return the final estimator of a fitted `model`, and `X` as it reaches it."""
    for step in transformers(model):
        X = step.transform(X)
    return final_estimator(model), X


def call(model: Any, method: str, X: Features) -> Any:
    """The result of a fitted model's `method`, such as "predict", for `X`."""
    if type(model) is Pipeline and isinstance(model.steps[-1][1], NativeModel):
        # A pipeline gathers all its parts' tags in each call, which outlasts predicting a row.
        model, X = unwrap(model, X)
    return getattr(model, method)(acceptable_features(model, X))


def tags_of(model: Any) -> Tags | None:
    """scikit-learn's tags, which a model from another library may lack."""
    return get_tags(model) if hasattr(model, "__sklearn_tags__") else None


def is_pairwise(model: Any) -> bool:
    """Whether the columns of `X` stand for training rows, as in a precomputed kernel."""
    tags = tags_of(model)
    return tags is not None and tags.input_tags.pairwise


def takes_one_target(model: Any) -> bool:
    """Whether `model` is a classifier that takes no matrix of labels."""
    tags = tags_of(final_estimator(model))
    if tags is None or tags.classifier_tags is None:
        return False
    return not (tags.classifier_tags.multi_label or tags.target_tags.multi_output)


def reads_raw_rows(model: Any) -> bool:
    """Whether `model` takes text or a mixed frame as it is."""
    return isinstance(model, Pipeline) or getattr(model, "takes_raw_features", False)


def releases_gil(model: Any) -> bool:
    """Whether `model` is made of skmlx's kernels alone, so that threads serve it."""
    inner = getattr(model, "estimator", None)
    return isinstance(model, NativeModel) and (inner is None or releases_gil(inner))


def acceptable_features(model: Any, X: Features) -> Features:
    """Return `X` as it came, unless it is sparse and the model's tags refuse that."""
    if isinstance(model, NativeModel) or not is_sparse(X):
        return X
    # A pipeline reports no sparse support if any step lacks it, even one that never sees X.
    if any(isinstance(layer, Pipeline) for layer in layers(model)):
        return X
    tags = tags_of(model)
    if tags is None or tags.input_tags.sparse:
        return X
    return densify(X, type(final_estimator(model)).__name__)


def _early_steps(model: Any) -> list[Any]:
    pipelines = [layer for layer in layers(model) if isinstance(layer, Pipeline)]
    steps = [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]
    return [step for step in steps if step not in (None, "passthrough")]
