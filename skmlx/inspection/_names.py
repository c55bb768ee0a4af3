"""Predictions by name."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, as_rows, count_rows, take_rows
from skmlx._estimator import FittedModel, unwrap
from skmlx._runtime.checks import check_integer, check_real
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.decision import Output, Thresholds, constraints_of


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
        the labels are those of ``model.predict``. If the model keeps rules among its labels, the
        result is the best set that they allow.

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
    fitted = FittedModel.probed(model, X)
    space = fitted.space
    step = max(1, BATCH_CELLS // len(space.names))
    result = []
    for start in range(0, count_rows(X), step):
        batch = take_rows(X, slice(start, start + step))
        rows, columns, scores = _chosen_cells(fitted, batch, k, threshold)
        names, values = space.names[columns].tolist(), scores.tolist()
        bounds = np.searchsorted(rows, np.arange(count_rows(batch) + 1)).tolist()
        result += [dict(zip(names[a:b], values[a:b], strict=True)) for a, b in pairwise(bounds)]
    return result


def _chosen_cells(
    fitted: FittedModel, X: Features, k: int | None, threshold: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, columns and scores of the labels to give, row by row and best first."""
    constraints = None if threshold is None else constraints_of(fitted.model)
    if k is not None and constraints is None:
        columns, scores = fitted.top_k(X, min(k, len(fitted.space.names)))
        is_chosen = scores > (-np.inf if threshold is None else threshold)
        is_chosen[:, 1:] &= np.diff(columns) != 0  # a row that its rules cut short repeats a label
        rows, places = np.nonzero(is_chosen)
        return rows, columns[rows, places], scores[rows, places]
    if threshold is None:
        chosen, scores = fitted.sets_and_scores(X)
    else:
        scores = fitted.named_scores(X)
        output = replace(Output.of(scores), constraints=constraints)
        chosen = Thresholds(np.full(scores.shape[1], threshold), 0, k).apply(output).sets()
    rows, columns = chosen.nonzero()
    order = np.lexsort((-scores[rows, columns], rows))
    rows, columns = rows[order], columns[order]
    return rows, columns, scores[rows, columns]
