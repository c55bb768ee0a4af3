"""Fit and read any multilabel model alike: ours, scikit-learn's, or either inside a pipeline."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skmlx._data.features import Features, count_rows, densify, take_rows
from skmlx._data.labels import Labels, LabelSpace


def layers(model: Any) -> list[Any]:
    """List `model` and what it holds, through pipelines, searches and frozen estimators."""
    if isinstance(model, Pipeline):
        inner = model.steps[-1][1]
    elif isinstance(model, FrozenEstimator):
        inner = model.estimator
    elif hasattr(model, "refit") and hasattr(model, "estimator"):
        inner = getattr(model, "best_estimator_", model.estimator)
    else:
        return [model]
    return [model, *layers(inner)]


def unwrap(model: Any, X: Features) -> tuple[Any, Features]:
    """Return the estimator at the heart of a fitted `model`, and `X` as it reaches it."""
    nested = layers(model)
    for layer in nested:
        if isinstance(layer, Pipeline) and len(layer) > 1:
            X = layer[:-1].transform(X)
    return nested[-1], X


def is_ours(model: Any) -> bool:
    return hasattr(type(model), "predict_top_k")


def releases_gil(model: Any) -> bool:
    """Whether `model` is made of skmlx's kernels alone, so that threads serve it."""
    inner = getattr(model, "estimator", None)
    return is_ours(model) and (inner is None or releases_gil(inner))


def is_pairwise(model: Any) -> bool:
    """Whether the columns of `X` stand for training rows, as in a precomputed kernel."""
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise


def label_space(model: Any) -> LabelSpace | None:
    """Return what a fitted model's columns mean, or None if it only knows their positions."""
    inner = layers(model)[-1]
    if is_ours(inner):
        return inner.label_space_
    classes = getattr(inner, "classes_", None)
    if not isinstance(classes, np.ndarray) or classes.ndim != 1:
        return None
    # A multilabel model may number its labels in classes_, so 0, 1, 2... settles nothing.
    numbered = classes.dtype.kind in "iu" and np.array_equal(classes, np.arange(len(classes)))
    if numbered and get_tags(inner).classifier_tags.multi_label and len(classes) > 2:
        return None
    return None if numbered and _is_multilabel(inner) else LabelSpace(classes, "classes")


def _is_multilabel(model: Any) -> bool:
    logistic_outputs = getattr(model, "out_activation_", "") == "logistic"
    return getattr(model, "multilabel_", False) or (logistic_outputs and model.n_outputs_ > 1)


def score_method(model: Any) -> str:
    """Name the best scores that `model` offers: probabilities, margins, or bare predictions."""
    offered = (name for name in ("predict_proba", "decision_function") if hasattr(model, name))
    return next(offered, "predict")


def label_scores(model: Any, X: Features, method: str | None = None) -> np.ndarray:
    """Return a fitted model's scores as one dense matrix, with a column per label or class.

    Two classes give two columns, and so does one label that a scikit-learn model was given as
    a vector; ``[:, -n_columns:]`` is right in every case.
    """
    method = method or score_method(model)
    scores = getattr(model, method)(acceptable_features(model, X))
    if isinstance(scores, list):
        # Forests give a matrix per label, with one column if the label never varied.
        per_label = zip(scores, model.classes_, strict=True)
        return np.column_stack([part @ (classes == 1) for part, classes in per_label])
    scores = scores.toarray() if sparse.issparse(scores) else np.asarray(scores)
    if method == "predict_proba" and not is_ours(layers(model)[-1]) and scores.shape[1] == 1:
        # Given one label that never varied, a scikit-learn model knows only that one class.
        return np.where(np.array_equal(getattr(model, "classes_", 1), [0]), 0.0, scores)
    if scores.ndim == 2:
        return scores if scores.dtype.kind == "f" else scores.astype(np.float64)
    if method == "predict":
        return (scores[:, None] == model.classes_).astype(np.float64)
    return np.column_stack([-scores, scores])


def acceptable_features(model: Any, X: Features) -> Features:
    """Return `X` as it came, unless it is sparse and the model's tags refuse that."""
    if not sparse.issparse(X) or not hasattr(model, "__sklearn_tags__"):
        return X
    # A pipeline reports no sparse support if any step lacks it, even one that never sees X.
    nested = layers(model)
    if any(isinstance(layer, Pipeline) for layer in nested) or get_tags(model).input_tags.sparse:
        return X
    return densify(X, type(nested[-1]).__name__)


def fit_model(
    model: Any, X: Features, y: Any, sample_weight: np.ndarray | None = None, **params: Any
) -> Any:
    """Fit `model` in place and return it; `y` is a `Labels` or a plain vector."""
    if sample_weight is not None:
        params[_weight_keyword(model)] = sample_weight
    if not isinstance(y, Labels) or is_ours(model):
        return model.fit(acceptable_features(model, X), y, **params)
    inner = layers(model)[-1]
    if y.missing is not None and not is_ours(inner):
        raise missing_labels_error(inner)
    tagged = hasattr(inner, "__sklearn_tags__")
    wants_matrix = is_ours(inner) or (tagged and not get_tags(inner).target_tags.single_output)
    one_label = wants_matrix and y.shape[1] == 1 and not y.space.is_classes
    target = y.dense() if one_label else y.plain()
    if is_ours(inner) and target.dtype.kind in "OU":
        target = pd.Series(target, dtype="category")  # known to be classes, not joined tags
    model.fit(acceptable_features(model, X), target, **params)
    return model


def missing_labels_error(model: Any) -> ValueError:
    return ValueError(
        f"Y has cells that are not annotated (NaN), which {type(model).__name__} cannot leave "
        "out. Use BinaryRelevance, ClassifierChain, LinearClassifier or NeuralClassifier, or "
        "drop those rows."
    )


def _weight_keyword(model: Any) -> str:
    if get_config()["enable_metadata_routing"]:
        return "sample_weight"
    steps = [layer.steps[-1][0] for layer in layers(model) if isinstance(layer, Pipeline)]
    return "__".join([*steps, "sample_weight"])


def take_params(params: dict[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Select `rows` of those fit parameters that have one entry for each of `n_rows` rows."""

    def per_row(value: Any) -> bool:
        sized = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
        return sized and count_rows(value) == n_rows

    return {name: take_rows(v, rows) if per_row(v) else v for name, v in params.items()}
