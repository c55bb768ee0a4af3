"""What precision a set of held-out rows can prove."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betainc

from skmlx.decision._promise import Shortfall
from skmlx.decision._rules import HeldOut
from skmlx.decision._sets import between
from skmlx.decision._sweep import best_cells
from skmlx.metrics import Curve, label_curves, pooled_curve

_MOST_STARTS = 6
# The best few predictions may be right by luck, and say nothing about what more rows would show.
_FEWEST_PREDICTIONS = 5
_GROWTHS = 1.1 ** np.arange(1, 74)  # up to a thousand times the rows


@dataclass(frozen=True)
class PrecisionEvidence:
    """Hits and predictions at each threshold, of which a unit of weight is `worth` trials."""

    curve: Curve
    worth: float
    confidence: float

    def threshold(self, min_precision: float, fewest_predicted: float = 0) -> float:
        """Return the threshold of best recall whose precision is, with confidence, high enough.

        This is fixed-sequence testing with several starts (Learn then Test, Angelopoulos et al.
        2021). From each start the threshold is lowered until an exact binomial test first fails,
        and the starts share the risk. Infinity means that no threshold will do.
        """
        curve = self.curve
        p_values = self.p_values(curve.hits, curve.predicted, min_precision)
        predicted = np.maximum.accumulate(curve.predicted) * self.worth
        n_passed = 0
        for size, level in _starts(curve.n_true * self.worth, min_precision, 1 - self.confidence):
            start = int(predicted.searchsorted(max(size, fewest_predicted * self.worth)))
            passes = np.append(p_values[start:] <= level, False)
            if passes[0]:
                n_passed = max(n_passed, start + int(passes.argmin()))
        if n_passed == 0:
            return np.inf
        return float(between(curve.score[n_passed - 1], curve.below[n_passed - 1]))

    def p_values(self, hits: np.ndarray, predicted: np.ndarray, min_precision: float) -> np.ndarray:
        """The chance of so many hits or more, were the precision only `min_precision`."""
        misses = np.maximum(predicted - hits, 0)
        chance = betainc(hits * self.worth, misses * self.worth + 1, min_precision)
        return np.where(hits > 0, chance, 1.0)

    def shortfall(self, min_precision: float) -> Shortfall:
        """What can be said in place of a `min_precision` that no threshold proves."""

        def is_proved(level: float) -> bool:
            return self.threshold(level) < np.inf

        def is_enough(growth: float) -> bool:
            grown = replace(self, worth=self.worth * growth)
            fewest = min(_FEWEST_PREDICTIONS / self.worth, self.curve.n_true)
            return grown.threshold(min_precision, fewest) < np.inf

        levels = np.arange(np.ceil(100 * min_precision - 1e-9) - 1, 0, -1) / 100
        provable = np.append(levels, 0)[bisect_left(levels, True, key=is_proved)]
        growth = np.append(_GROWTHS, np.inf)[bisect_left(_GROWTHS, True, key=is_enough)]
        return Shortfall(float(provable), float(growth))


def precision_evidence(
    held_out: HeldOut, confidence: float, per_label: bool
) -> list[PrecisionEvidence]:
    """The evidence for each label, or else for all predictions together."""
    scores, truth, weight = held_out.scores, held_out.truth, held_out.weight
    curves = (
        label_curves(scores, truth, weight) if per_label else [pooled_curve(scores, truth, weight)]
    )
    worth = _trials_per_weight(held_out, per_label)
    return [PrecisionEvidence(curve, worth, confidence) for curve in curves]


def _trials_per_weight(held_out: HeldOut, per_label: bool) -> float:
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
