"""The inputs of the two stages of the stack, each with the prior mean of its weight."""

from typing import Any

import numpy as np

from skmlx._kernels.product import sigmoid
from skmlx.text._evidence import LabelEvidence
from skmlx.text._logistic import Feature

N_SCORE_FEATURES = 3
# Of `row_features`, those that grow with the cell's own log-odds.
N_RISING_ROW_FEATURES = 4
# It is large, so that the prior hardly holds its weight back.
_INTERCEPT: Feature = (np.float32(10), 0.0)
_SUREST_LOGIT = 16.0
_UNLIKELY_LOGIT = -2


def as_logits(scores: np.ndarray, are_margins: bool) -> np.ndarray:
    if not are_margins:
        scores = np.log((scores + 1e-9) / (1 - scores + 1e-9))
    # np.clip takes several times as long on one row.
    return np.minimum(np.maximum(scores, -_SUREST_LOGIT), _SUREST_LOGIT).astype(np.float32)


def spline_knots(logits: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Given the cells that are on, a point near the lowest and one in their upper half."""
    if not weight.any():
        return np.array([-2.0, 0.0])
    mean = np.average(logits, weights=weight)
    deviation = np.sqrt(np.average((logits - mean) ** 2, weights=weight))
    return mean + deviation * np.array([-1, 0.4])


def score_features(logits: np.ndarray, knots: np.ndarray) -> list[Feature]:
    """A linear spline: three parts that sum to `logits`, below, between and above the knots."""
    low, high = np.minimum(logits, knots[0]), np.minimum(logits, knots[1])
    return [(low, 1.0), (high - low, 1.0), (logits - high, 1.0)]


def text_features(
    evidence: LabelEvidence | None, measures: np.ndarray, labels: Any = slice(None)
) -> list[Feature]:
    """The evidence for cells in the columns `labels`, and last the intercept."""
    features = [] if evidence is None else evidence.features(measures, labels)
    return [*features, _INTERCEPT]


def row_features(logits: np.ndarray) -> list[Feature]:
    """A cell's log-odds in two parts, its rank in its row, and how many other labels to expect."""
    proba, low = sigmoid(logits), np.minimum(logits, _UNLIKELY_LOGIT)
    gap = logits - logits.max(axis=1, keepdims=True)
    others = np.log(proba.sum(axis=1, keepdims=True) - proba + 0.05)
    return [(low, 1), (logits - low, 1), (gap, 0), (gap == 0, 0), (others, 0), _INTERCEPT]


def weighted_sum(features: list[Feature], weights: np.ndarray) -> np.ndarray:
    """Sum features of shape (n_rows, n_labels), with a weight for each, or for each and a label."""
    terms = np.empty((len(features), *features[0][0].shape), np.float32)
    for at, (values, _) in enumerate(features):
        terms[at] = values
    terms *= weights.reshape(len(features), 1, -1)
    return np.add.reduce(terms)


def row_blocks(n_rows: int, n_labels: int, n_cells: int) -> list[slice]:
    """Runs of rows that hold about `n_cells` cells each."""
    step = max(1, n_cells // n_labels)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
