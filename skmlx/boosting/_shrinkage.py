"""Platt scaling of the sum of trees, with slopes that are drawn towards their mean over the labels.

With b the margin of a label's prior, s its out-of-fold sum of trees and m the mean of s, the margin
becomes ``b + c + a (s - m)``. The slopes a and the intercepts c minimise::

    log loss + sum((a - mean(a))**2) / (2 * 0.2**2) + sum(c**2) / (2 * 3**2)

A label of pure noise so gets its prior back, and a rare one takes the slope of the others.
"""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from skmlx._data.training import TrainingSet

_SLOPE_DEVIATION, _INTERCEPT_DEVIATION = 0.2, 3.0
# A positive slope keeps the order of the rows, and one of at most 1 never adds confidence.
_LEAST_SLOPE, _FIRST_SLOPE = 0.02, 0.5


def cell_weights(rows: TrainingSet, by_class: np.ndarray) -> np.ndarray:
    """The weight of each cell, which is 0 where it is not annotated and 1 on average elsewhere."""
    labels, weight = rows.labels, rows.weight
    on_weight, off_weight = by_class.astype(np.float32)
    weights = np.where(labels.on.toarray(), on_weight, off_weight)
    if weight is not None:
        weights *= weight.reshape(len(weights), -1)
    if labels.missing is not None:
        weights[labels.missing.nonzero()] = 0
    return weights / weights.mean(where=weights > 0)


def fit_lines(
    sums: np.ndarray, on: np.ndarray, weights: np.ndarray, prior: np.ndarray, softmax: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's slope and new baseline. `sums` is NaN where a fold grew it no trees."""
    is_scored = ~np.isnan(sums)
    centre = sums.sum(axis=0, where=is_scored) / np.maximum(is_scored.sum(axis=0), 1)
    # If one fold holds all rows of a label, the others' scores say nothing about its slope.
    centred = np.where(is_scored.all(axis=0), sums - centre, 0).astype(np.float32)
    truth, loss_of = on.astype(np.float32), _softmax_loss if softmax else _logistic_loss
    precision = np.array([[_SLOPE_DEVIATION], [_INTERCEPT_DEVIATION]]) ** -2

    def cell_losses(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope, intercept = line
        margins = centred * slope.astype(np.float32) + (prior + intercept).astype(np.float32)
        return loss_of(margins, truth)

    # In units of the standard errors at the start, L-BFGS needs only a few steps.
    start = np.repeat([[_FIRST_SLOPE], [0]], len(prior), axis=1)
    _, proba = cell_losses(start)
    curvature = weights * proba * (1 - proba)
    information = np.array([(curvature * centred**2).sum(axis=0), curvature.sum(axis=0)])
    unit = (precision + information) ** -0.5

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        line = point.reshape(2, -1) * unit
        losses, proba = cell_losses(line)
        errors = weights * (proba - truth)
        gradient = np.array([np.einsum("ij,ij->j", errors, centred), np.einsum("ij->j", errors)])
        deviations = line - [[line[0].mean()], [0]]
        loss = (weights * losses).sum(dtype=np.float64) + (precision * deviations**2).sum() / 2
        return loss, ((gradient + precision * deviations) * unit).ravel()

    lowest, highest = np.array([[[_LEAST_SLOPE], [-np.inf]], [[1], [np.inf]]]) / unit
    found = minimize(
        objective,
        (start / unit).ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lowest.ravel(), highest.ravel()),
        options={"gtol": 0.02, "maxfun": 100},
    )
    slope, intercept = found.x.reshape(2, -1) * unit
    return slope, prior + intercept - slope * centre


def _logistic_loss(margins: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    odds = np.exp(np.minimum(margins, 40))
    return np.maximum(np.log(1 + odds), margins) - truth * margins, odds / (1 + odds)


def _softmax_loss(margins: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_proba = log_softmax(margins, axis=1)
    return -truth * log_proba, np.exp(log_proba)
