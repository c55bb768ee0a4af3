"""The words, columns or features behind a prediction."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline

from skmlx._data.features import Features, as_rows, count_rows
from skmlx._estimator import (
    AdditiveModel,
    FittedModel,
    final_estimator,
    reads_raw_rows,
    score_method,
    transformers,
)
from skmlx._meta import ConstantClassifier
from skmlx._runtime.checks import check_integer
from skmlx.auto import AutoClassifier
from skmlx.decision import Decider
from skmlx.inspection._names import predict_labels
from skmlx.inspection._shapley import shapley_values
from skmlx.inspection._sources import Sources, find_sources, flat
from skmlx.preprocessing import FeatureEncoder
from skmlx.strategies import BinaryRelevance
from skmlx.text import LabelTextClassifier

Scores = Callable[[Any], np.ndarray]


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


_CONSTANT = _Terms(None, np.zeros(0), np.zeros(0), np.zeros(0))
# Keeps the log odds of a sure model finite.
_SUREST = 1e-9


def explain(model: Any, row: Any, *, labels: Any = None, n_features: int | None = 10) -> Any:
    """List the words, columns or features that pushed a model to each label.

    For `AutoClassifier`, `LabelTextClassifier` and any pipeline that begins with `FeatureEncoder`,
    they are whole words as they are written and original columns. Their contributions are Shapley
    values of the log odds, against a row without words whose cells are average. They cover all
    members of a blend, and are exact for a linear model and otherwise estimated from random orders.

    Other models are explained by their own features. In a linear model a feature's contribution
    is its value times its weight. In boosted trees it is the change that the splits on the feature
    make in the expected margin.

    All contributions, with a linear model's intercept, add up to the label's margin. For other
    models and `AutoClassifier`, ``n_features=None`` adds a last row, "(baseline)", in its place.

    Parameters
    ----------
    model : fitted estimator
        `AutoClassifier`; any model after a `FeatureEncoder`; or a linear model or
        `BoostedTreesClassifier`, or one of those per label. It may be inside pipelines, searches,
        frozen estimators and the decision wrappers.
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
        label, the strongest push towards it comes first. A word's value is its count. A column's
        is its cell, and like a feature of trees it has no weight. ``attrs["coverage"]`` gives, for
        each label, the share of all absolute contributions that is listed.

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
    labels = list(dict.fromkeys(labels))
    if unknown := [label for label in labels if label not in names]:
        raise ValueError(f"The model has no label {unknown[0]!r}; its labels begin {names[:5]}.")
    found = _terms(model, X, None, [names.index(label) for label in labels], len(names))
    records, coverage = [], {}
    for label, (features, values, weights, push, baseline) in zip(labels, found, strict=True):
        used = np.flatnonzero(push)
        used = used[np.argsort(-np.abs(push[used]), kind="stable")[:n_features]]
        for at in used[np.argsort(-push[used], kind="stable")]:
            feature = f"x{at}" if features is None else features[at]
            records.append((label, feature, values[at], weights[at], push[at]))
        if baseline is not None and n_features is None:
            records.append((label, "(baseline)", np.nan, np.nan, baseline))
        coverage[label] = float(abs(push[used]).sum() / abs(push).sum()) if len(used) else 1.0
    table = pd.DataFrame(records, columns=["label", "feature", "value", "weight", "contribution"])
    table.attrs["coverage"] = coverage
    return table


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


def _terms(model: Any, X: Features, features: Any, columns: list[int], width: int) -> list[_Terms]:
    """Return the terms of some of a model's `width` columns."""
    steps, model = transformers(model), final_estimator(model)
    for at, step in enumerate(steps):
        if isinstance(step, FeatureEncoder):
            rest = make_pipeline(*steps[at + 1 :], model) if steps[at + 1 :] else model
            return _terms_of_sources(step, rest, X, columns, width)
        features, X = _names_after(step, features), step.transform(X)
    if isinstance(model, AutoClassifier):
        return _terms_of_auto(model, X, columns)
    if isinstance(model, LabelTextClassifier):
        return _terms_of_stack(model, X, columns)
    if features is None:
        features = getattr(model, "feature_names_in_", None)
    if isinstance(model, Decider):
        fitted = model.fitted_
        learnt = list(range(width)) if fitted.learnt is None else fitted.learnt.tolist()
        varied = [column for column in columns if column in learnt]
        inner = [learnt.index(column) for column in varied]
        found = _terms(fitted.model, X, features, inner, len(learnt)) if varied else []
        by_column = dict(zip(varied, found, strict=True))
        return [by_column.get(column, _CONSTANT) for column in columns]
    return [_own_terms(model, X, features, column, width) for column in columns]


def _own_terms(model: Any, X: Features, features: Any, column: int, width: int) -> _Terms:
    if isinstance(model, AdditiveModel):
        at, sign = _place(column, width, model.label_space_.n_columns)
        parts, baseline = model.contributions(X, at)
        values = np.asarray(X, dtype=object)[0] if hasattr(X, "columns") else flat(X)
        return _Terms(features, values, np.full(len(parts), np.nan), parts, baseline).times(sign)
    if hasattr(model, "coef_"):
        coef = model.coef_ if model.coef_.ndim == 2 else model.coef_[None]
        at, sign = _place(column, width, coef.shape[0])
        values, weights = flat(X), sign * flat(coef[[at]])
        if len(values) == len(weights) and coef.shape[0] in (1, width):
            return _Terms(features, values, weights, values * weights)
    elif isinstance(model, BinaryRelevance | OneVsRestClassifier | MultiOutputClassifier):
        at, sign = _place(column, width, len(model.estimators_))
        if _is_constant(model.estimators_[at]):
            return _CONSTANT
        return _terms(model.estimators_[at], X, features, [1], 2)[0].times(sign)
    raise TypeError(
        f"explain needs boosted trees or one linear model per label, which {type(model).__name__} "
        "does not have. Use BoostedTreesClassifier, LinearClassifier or BinaryRelevance over a "
        "linear model, or put skmlx.preprocessing.FeatureEncoder() before the model in a pipeline."
    )


def _terms_of_sources(
    encoder: FeatureEncoder, model: Any, X: Features, columns: list[int], width: int
) -> list[_Terms]:
    """Sum a linear model's terms by source, and ask any other model for its scores."""
    sources, encoded = find_sources(encoder, X), encoder.transform(X)
    try:
        own = _terms(model, encoded, None, columns, width)
    except TypeError:
        own = []
    if own and all(_weighs(terms, encoded) for terms in own):
        return [
            terms if terms is _CONSTANT else _named(sources, sources.parts @ terms.weights)
            for terms in own
        ]
    method = "decision_function" if hasattr(model, "decision_function") else score_method(model)
    score: Scores = partial(FittedModel.probed(model, encoded).named_scores, method=method)
    if method == "predict_proba":
        score = _log_odds_of(score)
    return _shapley_terms(sources, score, columns, width)


def _weighs(terms: _Terms, encoded: Any) -> bool:
    """Whether `terms` are weights of the encoded row itself, with no further step between."""
    if terms is _CONSTANT:
        return True
    return terms.baseline is None and np.array_equal(terms.values, flat(encoded))


def _terms_of_auto(model: AutoClassifier, X: Features, columns: list[int]) -> list[_Terms]:
    pipeline = model.best_estimator_
    proba = FittedModel(pipeline[1:], model.label_space_).named_scores
    with config_context(transform_output="default"):
        sources = find_sources(pipeline[0], X)
        return _shapley_terms(sources, _log_odds_of(proba), columns, model.n_labels_)


def _terms_of_stack(model: LabelTextClassifier, X: Features, columns: list[int]) -> list[_Terms]:
    """Unlike the other wrappers, this one adds evidence from the words to its model's scores."""
    if model.encoder_ is None or reads_raw_rows(model.estimator_):
        raise TypeError(
            "explain needs a LabelTextClassifier that encodes raw rows for its estimator. Fit it "
            "on the texts, with an estimator that takes numbers."
        )

    def proba(rows: Any) -> np.ndarray:
        return model.label_space_.probabilities(model.stack_(model.fitted_.scores(rows), rows))

    with config_context(transform_output="default"):
        sources = find_sources(model.encoder_, X)
        return _shapley_terms(sources, _log_odds_of(proba), columns, model.n_labels_)


def _log_odds_of(proba: Scores) -> Scores:
    return lambda rows: logit(proba(rows).astype(np.float64).clip(_SUREST, 1 - _SUREST))


def _shapley_terms(sources: Sources, score: Scores, columns: list[int], width: int) -> list[_Terms]:
    values, baselines = shapley_values(
        lambda is_kept: score(sources.rows(is_kept))[:, columns].astype(np.float64),
        sizes=abs(sources.parts).sum(axis=1) + 1e-12,
        row_cells=max(sources.parts.nnz, width),
    )
    return [_named(sources, *each) for each in zip(values.T, baselines.tolist(), strict=True)]


def _named(sources: Sources, contributions: np.ndarray, baseline: float | None = None) -> _Terms:
    values = np.fromiter(sources.values, object, len(contributions))
    weights = np.full(len(values), np.nan)
    weights[sources.is_word] = contributions[sources.is_word] / values[sources.is_word]
    return _Terms(sources.names, values, weights, contributions, baseline)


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
