"""The features behind the predictions of a linear model or of boosted trees."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier

from skmlx._data.features import Features, as_rows, count_rows
from skmlx._estimator import (
    AdditiveModel,
    FittedModel,
    transformers,
    unwrap,
)
from skmlx._meta import (
    ConstantClassifier,
)
from skmlx._runtime.checks import check_integer
from skmlx.decision import Decider
from skmlx.inspection._names import predict_labels
from skmlx.strategies import BinaryRelevance


class _Terms(NamedTuple):
    """What a margin is made of. Only a model without weights has a `baseline`."""

    features: Any
    values: np.ndarray
    weights: np.ndarray
    contributions: np.ndarray
    baseline: float | None = None

    def times(self, sign: int) -> "_Terms":
        baseline = None if self.baseline is None else sign * self.baseline
        return _Terms(
            self.features, self.values, sign * self.weights, sign * self.contributions, baseline
        )


def explain(model: Any, row: Any, *, labels: Any = None, n_features: int | None = 10) -> Any:
    """List the named features that pushed a linear model or boosted trees to each label.

    In a linear model a feature's contribution is its value times its weight. All of them, with
    the intercept, add up to the label's margin. In trees it is the change that the splits on the
    feature make in the expected margin, and there is no weight. With ``n_features=None`` a last
    row, "(baseline)", then holds the mean margin, so that the contributions add up to the row's.

    Parameters
    ----------
    model : fitted estimator
        A linear model or `BoostedTreesClassifier`, or one of those per label. It may be inside
        pipelines, searches, frozen estimators and the threshold, calibration and set-decoding
        wrappers.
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
    names = FittedModel.probed(model, X).space.names.tolist()
    records = []
    for label in labels:
        if label not in names:
            raise ValueError(f"The model has no label {label!r}; its labels begin {names[:5]}.")
        terms = _terms(model, X, None, names.index(label), len(names))
        features, values, weights, push, baseline = terms
        used = np.flatnonzero(push)
        used = used[np.argsort(-np.abs(push[used]), kind="stable")[:n_features]]
        for at in used[np.argsort(-push[used], kind="stable")]:
            feature = f"x{at}" if features is None else features[at]
            records.append((label, feature, values[at], weights[at], push[at]))
        if baseline is not None and n_features is None:
            records.append((label, "(baseline)", np.nan, np.nan, baseline))
    return pd.DataFrame(records, columns=["label", "feature", "value", "weight", "contribution"])


def _one_row(row: Any) -> Features:
    if isinstance(row, str):
        return [row]
    if isinstance(row, Mapping) or (isinstance(row, pd.Series) and len(row) > 1):
        return as_rows(dict(row))
    if np.ndim(row) == 1 and not isinstance(next(iter(row)), str | Mapping):
        row = row.reshape(1, -1) if sparse.issparse(row) else np.reshape(row, (1, -1))
    if count_rows(row) != 1:
        raise ValueError(f"explain takes one row, not {count_rows(row)}. Pass, say, X[:1].")
    return row


def _terms(model: Any, X: Features, features: Any, column: int, width: int) -> _Terms:
    """Return the terms of one of a model's `width` columns."""
    for step in transformers(model):
        features = _names_after(step, features)
    model, X = unwrap(model, X)
    if features is None:
        features = getattr(model, "feature_names_in_", None)
    constant = _Terms(None, np.zeros(0), np.zeros(0), np.zeros(0))
    if isinstance(model, Decider):
        fitted = model.fitted_
        if fitted.learnt is not None:
            if column not in fitted.learnt:
                return constant
            column, width = fitted.learnt.tolist().index(column), len(fitted.learnt)
        return _terms(fitted.model, X, features, column, width)
    if isinstance(model, AdditiveModel):
        at, sign = _place(column, width, model.label_space_.n_columns)
        parts, baseline = model.contributions(X, at)
        values = np.asarray(X, dtype=object)[0] if hasattr(X, "columns") else _flat(X)
        return _Terms(features, values, np.full(len(parts), np.nan), parts, baseline).times(sign)
    if hasattr(model, "coef_"):
        coef = model.coef_ if model.coef_.ndim == 2 else model.coef_[None]
        at, sign = _place(column, width, coef.shape[0])
        values, weights = _flat(X), sign * _flat(coef[[at]])
        if len(values) == len(weights) and coef.shape[0] in (1, width):
            return _Terms(features, values, weights, values * weights)
    elif isinstance(model, BinaryRelevance | OneVsRestClassifier | MultiOutputClassifier):
        at, sign = _place(column, width, len(model.estimators_))
        if _is_constant(model.estimators_[at]):
            return constant
        return _terms(model.estimators_[at], X, features, 1, 2).times(sign)
    raise TypeError(
        f"explain needs boosted trees or one linear model per label, which {type(model).__name__} "
        "does not have. Use BoostedTreesClassifier, LinearClassifier, "
        "or BinaryRelevance over a linear model."
    )


def _is_constant(model: Any) -> bool:
    # One-against-the-rest keeps a label that never varied in a private class, as its y_.
    return isinstance(model, ConstantClassifier | DummyClassifier) or hasattr(model, "y_")


def _place(column: int, width: int, n_models: int) -> tuple[int, int]:
    """Which model scores a column, and with what sign: two classes share one."""
    return (0, 2 * column - 1) if (width, n_models) == (2, 1) else (column, 1)


def _names_after(step: Any, features: Any) -> Any:
    try:
        return step.get_feature_names_out(features)
    except AttributeError:  # a step, such as HashingVectorizer, does not name its output
        return None


def _flat(row: Any) -> np.ndarray:
    return np.asarray(row.toarray() if sparse.issparse(row) else row, dtype=np.float64).ravel()
