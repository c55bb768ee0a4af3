"""Predictions by name, and the features behind them."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, as_rows, count_rows, take_rows
from skmlx._data.labels import LabelSpace
from skmlx._estimator import acceptable_features, is_ours, label_space, layers, unwrap
from skmlx._kernels.ranking import top_k
from skmlx._runtime.checks import check_integer, check_real
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.metrics import predicted_sets, scores_in
from skmlx.model_selection import FittedModel


def predict_labels(
    model: Any, X: Features, k: int | None = None, threshold: float | None = None
) -> list[dict[Any, float]]:
    """Predict labels by name, with their scores.

    Parameters
    ----------
    model : fitted estimator
        Any multilabel classifier; it may be inside a pipeline, a search or a frozen estimator.
        Labels without names go by their positions.
    X : anything with n_rows rows that `model` takes
        Features.
    k : int, default=None
        Give each row's `k` best labels.
    threshold : float, default=None
        Give the labels that score above this; with `k`, at most `k` of them. Without either,
        the labels are those of ``model.predict``.

    Returns
    -------
    list of dict
        For each row ``{name: score}``, best first. The scores are probabilities if the model
        has them, and margins otherwise.

    Examples
    --------
    >>> from skmlx import LinearClassifier
    >>> model = LinearClassifier(C=10).fit([[1, 0], [0, 1]], [["python"], ["sql"]])
    >>> predict_labels(model, [[0, 1]])
    [{'sql': 0.8...}]
    """
    if k is not None:
        check_integer("k", k)
    if threshold is not None:
        check_real("threshold", threshold, -np.inf, np.inf, ends="[]")
    check_is_fitted(model)
    model, X = unwrap(model, as_rows(X))
    X = as_rows(X)
    space = _column_space(model, X)
    step = max(1, BATCH_CELLS // len(space.names))
    result = []
    for start in range(0, count_rows(X), step):
        batch = take_rows(X, slice(start, start + step))
        rows, columns, scores = _chosen_cells(model, batch, space, k, threshold)
        names, values = space.names[columns].tolist(), scores.tolist()
        bounds = np.searchsorted(rows, np.arange(count_rows(batch) + 1)).tolist()
        result += [dict(zip(names[a:b], values[a:b], strict=True)) for a, b in pairwise(bounds)]
    return result


def _column_space(model: Any, X: Features) -> LabelSpace:
    if (space := label_space(model)) is not None:
        return space
    first = model.predict(acceptable_features(model, take_rows(X, slice(0, 1))))
    if first.ndim == 1:
        return LabelSpace(np.asarray(model.classes_), "classes")
    return LabelSpace(np.arange(first.shape[1]), "matrix")


def _chosen_cells(
    model: Any, X: Features, space: LabelSpace, k: int | None, threshold: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, columns and scores of the labels to give, row by row and best first."""
    if k is not None:
        k = min(k, len(space.names))
        best = model.predict_top_k(X, k) if is_ours(model) else top_k(scores_in(space, model, X), k)
        rows, places = np.nonzero(best[1] > (-np.inf if threshold is None else threshold))
        return rows, best[0][rows, places], best[1][rows, places]
    scores = scores_in(space, model, X)
    chosen = predicted_sets(model, X, space).on if threshold is None else scores > threshold
    rows, columns = chosen.nonzero()
    order = np.lexsort((-scores[rows, columns], rows))
    rows, columns = rows[order], columns[order]
    return rows, columns, scores[rows, columns]


def explain(model: Any, row: Any, *, labels: Any = None, n_features: int | None = 10) -> Any:
    """List the named features that pushed a linear model to each label.

    A feature's contribution is its value times its weight. All of them, with the intercept, add
    up to the label's margin.

    Parameters
    ----------
    model : fitted estimator
        A linear model, or one linear model per label. It may be inside pipelines, searches,
        frozen estimators and the threshold, calibration and set-decoding wrappers.
    row : str, vector, Series, dict, or matrix or frame of one row
        One row, as `model` takes it.
    labels : name or list of names, default=None
        The labels to explain. By default those predicted, or the best one if there are none.
    n_features : int or None, default=10
        How many features to list for each label: those that contribute most, for or against.

    Returns
    -------
    DataFrame
        Columns ``label``, ``feature``, ``value``, ``weight`` and ``contribution``; for each
        label, the strongest push towards it comes first.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from skmlx import LinearClassifier
    >>> model = make_pipeline(CountVectorizer(), LinearClassifier(C=10))
    >>> _ = model.fit(["slow join", "slow import"], [["sql"], ["python"]])
    >>> explain(model, "a slow join", n_features=1)[["label", "feature"]]
      label feature
    0   sql    join
    """
    if n_features is not None:
        check_integer("n_features", n_features)
    X = _one_row(row)
    if labels is None:
        labels = predict_labels(model, X)[0] or predict_labels(model, X, k=1)[0]
    elif isinstance(labels, str) or not isinstance(labels, Iterable):
        labels = [labels]
    names = _column_space(*unwrap(model, X)).names.tolist()
    records = []
    for label in labels:
        if label not in names:
            raise ValueError(f"The model has no label {label!r}; its labels begin {names[:5]}.")
        features, values, weights = _terms(model, X, None, names.index(label), len(names))
        push = values * weights
        used = np.flatnonzero(push)
        used = used[np.argsort(-np.abs(push[used]), kind="stable")[:n_features]]
        for at in used[np.argsort(-push[used], kind="stable")]:
            feature = f"x{at}" if features is None else features[at]
            records.append((label, feature, values[at], weights[at], push[at]))
    return pd.DataFrame(records, columns=["label", "feature", "value", "weight", "contribution"])


def _one_row(row: Any) -> Features:
    if isinstance(row, str):
        return [row]
    if isinstance(row, Mapping) or (isinstance(row, pd.Series) and len(row) > 1):
        return pd.DataFrame([row]).infer_objects()
    if np.ndim(row) == 1 and not isinstance(next(iter(row)), str | Mapping):
        row = row.reshape(1, -1) if sparse.issparse(row) else np.reshape(row, (1, -1))
    if count_rows(row) != 1:
        raise ValueError(f"explain takes one row, not {count_rows(row)}. Pass, say, X[:1].")
    return row


def _terms(
    model: Any, X: Features, features: Any, column: int, width: int
) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the feature names, values and weights of one of a model's `width` columns."""
    for layer in layers(model):
        if isinstance(layer, Pipeline) and len(layer) > 1:
            features = _names_after(layer[:-1], features)
    model, X = unwrap(model, X)
    if features is None:
        features = getattr(model, "feature_names_in_", None)
    constant = None, np.zeros(0), np.zeros(0)
    if isinstance(fitted := getattr(model, "fitted_", None), FittedModel):
        if fitted.learnt is not None:
            if column not in fitted.learnt:
                return constant
            column, width = fitted.learnt.tolist().index(column), len(fitted.learnt)
        return _terms(fitted.model, X, features, column, width)
    if hasattr(model, "coef_"):
        coef = model.coef_ if model.coef_.ndim == 2 else model.coef_[None]
        at, sign = _place(column, width, coef.shape[0])
        values, weights = _flat(X), sign * _flat(coef[[at]])
        if len(values) == len(weights) and coef.shape[0] in (1, width):
            return features, values, weights
    elif _has_a_model_per_label(model):
        at, sign = _place(column, width, len(model.estimators_))
        if type(model.estimators_[at]).__name__.strip("_").startswith(("Constant", "Dummy")):
            return constant
        features, values, weights = _terms(model.estimators_[at], X, features, 1, 2)
        return features, values, sign * weights
    raise TypeError(
        f"explain needs one linear model per label, which {type(model).__name__} does not have. "
        "Use LinearClassifier, or BinaryRelevance over a linear model."
    )


def _has_a_model_per_label(model: Any) -> bool:
    ours = type(model).__name__ == "BinaryRelevance"  # which lies in a layer above this one
    return ours or isinstance(model, OneVsRestClassifier | MultiOutputClassifier)


def _place(column: int, width: int, n_models: int) -> tuple[int, int]:
    """Which model scores a column, and with what sign: two classes share one."""
    return (0, 2 * column - 1) if (width, n_models) == (2, 1) else (column, 1)


def _names_after(steps: Pipeline, features: Any) -> Any:
    try:
        return steps.get_feature_names_out(features)
    except AttributeError:  # a step, such as HashingVectorizer, does not name its output
        return None


def _flat(row: Any) -> np.ndarray:
    return np.asarray(row.toarray() if sparse.issparse(row) else row, dtype=np.float64).ravel()
