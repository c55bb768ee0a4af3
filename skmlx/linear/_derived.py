"""Fitted linear models that are made from others, without another fit."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from skmlx._data.features import Features, check_numeric
from skmlx.linear._classifier import LinearClassifier


def with_weights(model: LinearClassifier, coef: Any, intercept: np.ndarray) -> LinearClassifier:
    """A copy of the fitted `model` with other weights, (n_columns, n_features), and intercepts."""
    other = copy(model)
    # Prediction reads the weights of one feature at a time.
    other.coef_ = np.asfortranarray(coef) if isinstance(coef, np.ndarray) else coef.tocsc()
    other.intercept_ = np.asarray(intercept, np.float64)
    other.n_features_in_ = coef.shape[1]
    other.check_state()
    return other


def merge_linear(models: Sequence[LinearClassifier], shares: Sequence[float]) -> LinearClassifier:
    """The model whose margins are the weighted mean of those of `models`.

    They must have the same features and labels. The result has the parameters of the first.
    """
    fractions = (np.asarray(shares) / np.sum(shares)).tolist()
    coef, intercept = fractions[0] * models[0].coef_, fractions[0] * models[0].intercept_
    for model, fraction in zip(models[1:], fractions[1:], strict=True):
        coef += fraction * model.coef_
        intercept += fraction * model.intercept_
    return with_weights(models[0], coef, intercept)


def prune_linear(
    model: LinearClassifier, X: Features, sizes: Sequence[int], weight: np.ndarray | None = None
) -> list[LinearClassifier]:
    """The fitted `model` under each of these ``max_weights``, given its training rows `X`."""
    pruned = model.pruning(check_numeric(X), weight).run(sizes, model.n_jobs)
    return [
        with_weights(model, *weights).set_params(max_weights=size)
        for size, weights in zip(sizes, pruned, strict=True)
    ]
