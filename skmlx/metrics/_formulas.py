"""Each metric, as a function of a `Comparison`."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skmlx._runtime.checks import check_integer, check_option
from skmlx.metrics._comparison import Comparison, Counts
from skmlx.metrics._ranks import Curve

AVERAGES = ("micro", "macro", "weighted", "samples")

# Overlap of sets: hits / (a * true + b * predicted + c * hits), for these (a, b, c).
Overlap = tuple[float, float, float]
PRECISION: Overlap = (0, 1, 0)
RECALL: Overlap = (1, 0, 0)
JACCARD: Overlap = (1, 1, -1)


def f_beta(beta: float) -> Overlap:
    return beta**2 / (1 + beta**2), 1 / (1 + beta**2), 0


def ratio(top: Any, bottom: Any, otherwise: Any = 0.0) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(bottom > 0, np.true_divide(top, bottom), otherwise)


def overlap_of(counts: Counts, kind: Overlap, if_empty: float = 1.0) -> np.ndarray:
    """Score each count: `if_empty` where both sides are empty, and 0 where one is."""
    hits, true, predicted = counts
    size = kind[0] * true + kind[1] * predicted + kind[2] * hits
    return ratio(hits, size, np.where(true + predicted > 0, 0.0, if_empty))


def overlap(c: Comparison, kind: Overlap, average: str | None) -> Any:
    check_option("average", average, (*AVERAGES, None))
    if average == "samples":
        return c.row_mean(overlap_of(c.per_row, kind))
    if average == "micro":
        return float(overlap_of(Counts(*map(np.sum, c.per_label)), kind))
    values = overlap_of(c.per_label, kind, np.nan)
    if average is None:
        return values
    used = ~np.isnan(values)
    if not used.any():
        return 1.0
    weight = c.per_label.true[used] if average == "weighted" else np.ones(used.sum())
    return float(ratio(values[used] @ weight, weight.sum()))


def _wrong_cells(c: Comparison) -> np.ndarray:
    return c.per_row.true + c.per_row.predicted - 2 * c.per_row.hits


def subset_accuracy(c: Comparison) -> float:
    return c.row_mean(_wrong_cells(c) == 0)


def hamming_loss(c: Comparison) -> float:
    if c.truth.space.is_classes:
        return 1 - subset_accuracy(c)
    return c.row_mean(_wrong_cells(c)) / c.row_mean(c.annotated)


# Rankings of the labels within each row


def _n_true(c: Comparison) -> np.ndarray:
    return np.diff(c.truth.on.indptr)


def _row_sums(c: Comparison, values: np.ndarray) -> np.ndarray:
    return np.bincount(c.ranks.row, values, len(c.truth))


def _row_average_precision(c: Comparison, if_empty: float) -> np.ndarray:
    return ratio(_row_sums(c, c.ranks.true_rank / c.ranks.rank), _n_true(c), if_empty)


def ranking_average_precision(c: Comparison) -> float:
    return c.row_mean(_row_average_precision(c, 1.0))


def _n_pairs(c: Comparison) -> np.ndarray:
    return _n_true(c) * (c.annotated - _n_true(c))


def ranking_loss(c: Comparison) -> float:
    return c.row_mean(ratio(_row_sums(c, c.ranks.rank - c.ranks.true_rank), _n_pairs(c)))


def coverage_error(c: Comparison) -> float:
    worst, tagged = np.zeros(len(c.truth)), _n_true(c) > 0
    worst[tagged] = np.maximum.reduceat(c.ranks.rank, c.truth.on.indptr[:-1][tagged])
    return c.row_mean(worst)


def one_error(c: Comparison) -> float:
    return 1 - c.row_mean(_gain(c, _reach(c, 1, False)), _n_true(c) > 0)


def at_k(c: Comparison, measure: str, k: int, propensity: np.ndarray | None = None) -> float:
    """Precision, recall or nDCG at `k`; with propensities, as a share of the best possible."""
    check_integer("k", k)
    reach, n_true = _reach(c, k, measure == "ndcg"), _n_true(c)
    if measure == "precision":
        scale = np.full(len(n_true), k)
    else:
        scale = n_true if measure == "recall" else reach[n_true]
    if propensity is None:
        return c.row_mean(ratio(_gain(c, reach), scale), scale > 0)
    worth = 1 / propensity[c.ranks.column]
    place = np.arange(len(worth)) - c.truth.on.indptr[c.ranks.row]
    best = _row_sums(c, worth[np.lexsort((-worth, c.ranks.row))] * np.diff(reach)[place])
    gain = _gain(c, reach, worth)
    return float(ratio(c.row_mean(ratio(gain, scale)), c.row_mean(ratio(best, scale)), np.nan))


def _reach(c: Comparison, k: int, discounted: bool) -> np.ndarray:
    """Total worth of the first 0, 1, 2... places of a ranking that is cut at `k`."""
    place = np.arange(1, c.truth.shape[1] + 1)
    return np.concatenate(
        [[0], np.cumsum((place <= k) / (np.log2(place + 1) if discounted else 1))]
    )


def _gain(c: Comparison, reach: np.ndarray, worth: Any = 1.0) -> np.ndarray:
    """Each row's gain from its true labels that have a score; tied labels share their places."""
    above, rank = c.ranks.above, c.ranks.rank
    return _row_sums(c, worth * c.ranks.scored * (reach[rank] - reach[above]) / (rank - above))


# Rankings of the rows for each label


def area_under_roc(curve: Curve) -> float:
    n_false = curve.n_cells - curve.n_true
    if curve.n_true == 0 or n_false <= 1e-12 * curve.n_cells:
        return np.nan
    # Cells that outrank a true one, ties counting half; the true among them add n_true**2 / 2.
    outranking = curve.gained @ (curve.predicted - curve.tied / 2) - curve.n_true**2 / 2
    return float(1 - outranking / n_false / curve.n_true)


def area_under_precision(curve: Curve) -> float:
    if curve.n_true == 0:
        return np.nan
    return float(curve.gained @ (curve.hits / curve.predicted) / curve.n_true)


def roc_auc(c: Comparison, average: str | None) -> Any:
    if average == "samples":
        outranking = _row_sums(c, (c.ranks.rank + c.ranks.above) / 2) - _n_true(c) ** 2 / 2
        return 1 - c.row_mean(ratio(outranking, _n_pairs(c)), _n_pairs(c) > 0)
    return _area(c, area_under_roc, average, "ROC AUC", "are always on or always off")


def average_precision(c: Comparison, average: str | None) -> Any:
    if average == "samples":
        return c.row_mean(_row_average_precision(c, 0.0), _n_true(c) > 0)
    return _area(c, area_under_precision, average, "Average precision", "are never on")


def _area(c: Comparison, area: Any, average: str | None, name: str, undefined: str) -> Any:
    check_option("average", average, (*AVERAGES, None))
    if average == "micro":
        return area(c.pooled_curve)
    values = np.array([area(curve) for curve in c.curves])
    if average is None:
        return values
    used = ~np.isnan(values)
    if not used.all():
        warnings.warn(
            f"{name} leaves out {np.sum(~used)} of {len(used)} labels, which {undefined}.",
            UndefinedMetricWarning,
            stacklevel=4,
        )
    weight = np.array([curve.n_true if average == "weighted" else 1 for curve in c.curves])[used]
    return float(ratio(values[used] @ weight, weight.sum(), np.nan))
