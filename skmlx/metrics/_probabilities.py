"""Metrics of probabilities, each label taken as its own yes-or-no question."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skmlx._runtime.checks import check_integer, check_option
from skmlx.metrics._comparison import Comparison
from skmlx.metrics._formulas import ratio

_BLOCK_CELLS = 2**17


def log_loss(c: Comparison, average: str | None = "micro") -> Any:
    eps = np.finfo(c.dense_scores.dtype).eps
    return _mean_loss(c, average, lambda error: -np.log(np.clip(1 - error, eps, 1 - eps)))


def brier_score(c: Comparison, average: str | None = "micro") -> Any:
    return _mean_loss(c, average, np.square)


def calibration_error(c: Comparison, average: str | None = "macro", n_bins: int = 10) -> Any:
    check_option("average", average, ("micro", "macro", None))
    check_integer("n_bins", n_bins)
    n_labels = c.truth.shape[1]
    excess: np.ndarray = np.zeros(n_labels * n_bins)
    for rows, proba, residual in _blocks(c):
        bins = np.minimum((proba * n_bins).astype(np.intp), n_bins - 1)
        bins += np.arange(n_labels) * n_bins
        excess += np.bincount(bins.ravel(), (residual * c.weight[rows, None]).ravel(), len(excess))
    excess = excess.reshape(n_labels, n_bins)
    if average == "micro":
        excess = excess.sum(axis=0, keepdims=True)
    return _average(c, np.abs(excess).sum(axis=1), average)


def _mean_loss(c: Comparison, average: str | None, loss: Callable[[np.ndarray], Any]) -> Any:
    check_option("average", average, ("micro", "macro", None))
    totals = sum(c.weight[rows] @ loss(np.abs(residual)) for rows, _, residual in _blocks(c))
    if c.truth.missing is not None:
        totals = totals - loss(np.zeros(())) * c.label_totals(c.truth.missing)
    return _average(c, totals, average)


def _average(c: Comparison, totals: Any, average: str | None) -> Any:
    annotated = np.add(*c.truth.counts(c.sample_weight))
    if average == "micro":
        return float(totals.sum() / annotated.sum())
    values = ratio(totals, annotated, np.nan)
    return values if average is None else float(np.nanmean(values))


def _blocks(c: Comparison) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield rows, their probabilities, and those minus the truth (0 where it is not known)."""
    step = max(1, _BLOCK_CELLS // c.truth.shape[1])
    for start in range(0, len(c.truth), step):
        rows = slice(start, start + step)
        proba, truth = c.dense_scores[rows].astype(np.float64), c.truth[rows]
        if proba.min() < 0 or proba.max() > 1:
            proba[proba == -np.inf] = 0  # a label that was given no score
            for row, column in np.argwhere((proba < 0) | (proba > 1))[:1]:
                raise ValueError(
                    f"This metric needs probabilities, but row {start + row} holds "
                    f"{proba[row, column]:g}. CalibratedClassifier turns margins into them."
                )
        residual = proba - truth.on.toarray()
        if truth.missing is not None:
            residual[truth.missing.nonzero()] = 0
        yield rows, proba, residual
