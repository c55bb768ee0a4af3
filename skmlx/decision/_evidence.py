"""What precision a set of held-out rows can prove."""

import numpy as np
import pandas as pd
from scipy.special import betainc

from skmlx.decision._rules import HeldOut
from skmlx.decision._sets import between
from skmlx.decision._sweep import best_cells
from skmlx.metrics import Curve

_MOST_STARTS = 6


def precision_threshold(
    curve: Curve, min_precision: float, confidence: float, trials_per_weight: float
) -> float:
    """Return the threshold of best recall whose precision is, with `confidence`, high enough.

    This is fixed-sequence testing with several starts (Learn then Test, Angelopoulos et al. 2021).
    From each start the threshold is lowered until an exact binomial test first fails, and the
    starts share the risk. Infinity means that no threshold will do.
    """
    hits, predicted = curve.hits * trials_per_weight, curve.predicted * trials_per_weight
    p_values = betainc(hits, np.maximum(predicted - hits, 0) + 1, min_precision)
    n_passed = 0
    for size, level in _starts(curve.n_true * trials_per_weight, min_precision, 1 - confidence):
        start = int(predicted.searchsorted(size))
        passes = np.append(p_values[start:] <= level, False)
        if passes[0]:
            n_passed = max(n_passed, start + int(passes.argmin()))
    if n_passed == 0:
        return np.inf
    return float(between(curve.score[n_passed - 1], curve.below[n_passed - 1]))


def trials_per_weight(held_out: HeldOut, per_label: bool) -> float:
    """How many independent trials a unit of weight is worth: the inverse of Kish's design effect.

    The cells of a row or a group, copies above all, tend to be right or wrong together. The
    variance of the precision among the best cells, summed by group, shows by how much.
    """
    truth = held_out.truth
    weight = np.ones(len(truth)) if held_out.weight is None else held_out.weight
    if_independent = weight.sum() / (weight @ weight)
    cells = best_cells(held_out.scores, truth, max(1, truth.on.nnz))
    cell_weight = weight[cells.row]
    if not cell_weight.any():
        return float(if_independent)
    cluster = cells.row if held_out.groups is None else held_out.groups[cells.row]
    if per_label:
        cluster = cluster * truth.shape[1] + cells.column
    residuals = cells.is_true - (cell_weight @ cells.is_true + 1) / (cell_weight.sum() + 2)
    by_cluster = np.bincount(pd.factorize(cluster)[0], cell_weight * residuals)
    variance = max(by_cluster @ by_cluster, 1e-300)
    return float(min(if_independent, cell_weight @ residuals**2 / variance))


def _starts(n_true: float, min_precision: float, risk: float) -> list[tuple[float, float]]:
    """The number of predictions at which each sequence starts, and its share of the risk.

    The sizes fall by thirds from half of the true cells, as long as a test of that size can pass.
    """

    def fewest(level: float) -> float:
        return np.log(level) / np.log(min_precision)

    sizes = [max(n_true / 2, fewest(risk))]
    while len(sizes) < _MOST_STARTS and sizes[-1] / 3 >= fewest(risk / 2 ** len(sizes)):
        sizes.append(sizes[-1] / 3)
    levels = [risk / 2 ** min(at + 1, len(sizes) - 1) for at in range(len(sizes))]
    return list(zip(sizes, levels, strict=True))
