"""What precision a set of held-out rows can prove."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv

from skmlx.decision._promise import Shortfall
from skmlx.decision._rules import HeldOut
from skmlx.decision._sets import between
from skmlx.decision._sweep import best_cells
from skmlx.metrics import Curve, label_columns, label_curves, pooled_curve

_MOST_STARTS = 6
_GROWTHS = 1.1 ** np.arange(1, 74)  # up to a thousand times the rows
# Rows that would only just pass fail every other time. Twice as many give the test a power of 0.8.
_FOR_POWER = 2


@dataclass(frozen=True)
class PrecisionEvidence:
    """Hits and predictions at each threshold, of which a unit of weight is `worth` trials."""

    curve: Curve
    worth: float
    confidence: float

    def threshold(self, min_precision: float) -> float:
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
            start = int(predicted.searchsorted(size))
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

        likely = self._without_luck()

        def is_enough(growth: float) -> bool:
            return replace(likely, worth=self.worth * growth).threshold(min_precision) < np.inf

        levels = np.arange(np.ceil(100 * min_precision - 1e-9) - 1, 0, -1) / 100
        provable = np.append(levels, 0)[bisect_left(levels, True, key=is_proved)]
        growth = np.append(_GROWTHS, np.inf)[bisect_left(_GROWTHS, True, key=is_enough)]
        return Shortfall(float(provable), _FOR_POWER * float(growth))

    def _without_luck(self) -> "PrecisionEvidence":
        """Each precision at its 50% lower bound: a short run of hits will not go on for ever."""
        hits, predicted = self.curve.hits, self.curve.predicted
        misses = np.maximum(predicted - hits, 0)
        median = betaincinv(hits * self.worth, misses * self.worth + 1, 0.5)
        likely_hits = np.where(hits > 0, median * predicted, 0)
        return replace(self, curve=self.curve._replace(hits=likely_hits))


def precision_evidence(
    held_out: HeldOut, confidence: float, per_label: bool
) -> list[PrecisionEvidence]:
    """The evidence for each label, or else for all predictions together."""
    scores, truth, weight = held_out.scores, held_out.truth, held_out.weight
    weight = np.ones(len(truth)) if weight is None else weight
    groups = np.arange(len(truth)) if held_out.groups is None else held_out.groups
    if_independent = float(weight.sum() / (weight @ weight))

    def evidence(curve: Curve, rows: np.ndarray, is_true: np.ndarray) -> PrecisionEvidence:
        worth = _trials_per_weight(is_true, weight[rows], groups[rows])
        return PrecisionEvidence(curve, min(if_independent, worth), confidence)

    if not per_label:
        cells = best_cells(scores, truth, max(1, truth.on.nnz))
        return [evidence(pooled_curve(scores, truth, held_out.weight), cells.row, cells.is_true)]
    # A rare label may keep to a few groups where the others do not.
    curves, columns = label_curves(scores, truth, held_out.weight), label_columns(scores, truth)
    return [evidence(c, *_best_rows(*column)) for c, column in zip(curves, columns, strict=True)]


def _best_rows(
    score: np.ndarray, on: np.ndarray, missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A label's best annotated rows, as many as are true, and whether each is."""
    score = score.astype(np.float64)
    score[missing] = -np.inf
    place = len(score) - max(1, len(on))
    rows = np.flatnonzero(score >= np.partition(score, place)[place])
    rows = rows[score[rows] > -np.inf]
    return rows, np.isin(rows, on)


def _trials_per_weight(is_true: np.ndarray, weight: np.ndarray, group: np.ndarray) -> float:
    """How many independent trials a unit of weight is worth: the inverse of Kish's design effect.

    The cells of a row or a group, copies above all, tend to be right or wrong together. The
    variance of the precision among the best cells, summed by group, shows by how much. A sample
    that lacks the groups on which the model fails looks both better and steadier than it is, so
    the variance is at least what one more group would cause that is wrong altogether.
    """
    if not weight.any():
        return np.inf
    group = pd.factorize(group)[0]
    totals = np.bincount(group, weight)
    usual = totals @ totals / totals.sum()
    precision = weight @ is_true / (weight.sum() + usual)
    if precision == 0:
        return float(1 / usual)
    residuals = is_true - precision
    by_group, if_independent = np.bincount(group, weight * residuals), weight @ residuals**2
    observed = if_independent / (by_group @ by_group)
    with_wrong_group = (if_independent + usual * precision**2) / (usual * precision) ** 2
    return float(min(observed, with_wrong_group))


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
