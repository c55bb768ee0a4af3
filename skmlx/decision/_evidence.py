"""How much a set of held-out rows can prove."""

import numpy as np
from scipy.special import betaincinv, ndtri

from skmlx.decision._sets import between
from skmlx.metrics import Curve


def precision_threshold(
    curve: Curve, min_precision: float, confidence: float, rows_per_weight: float = 1.0
) -> float:
    """Return the threshold of best recall whose precision is, with `confidence`, high enough.

    The bound is Clopper and Pearson's. Infinity means that no threshold will do.
    """
    hits, predicted = curve.hits * rows_per_weight, curve.predicted * rows_per_weight
    # The exact bound is slow, so first drop the points that fail a more lenient one.
    spread = np.sqrt(predicted * min_precision * (1 - min_precision))
    plausible = np.flatnonzero(hits >= min_precision * predicted + ndtri(confidence) * spread / 2)
    for stop in range(len(plausible), 0, -1024):
        at = plausible[max(0, stop - 1024) : stop]
        bound = betaincinv(hits[at], predicted[at] - hits[at] + 1, 1 - confidence)
        if len(passing := at[bound >= min_precision]):
            return float(between(curve.score[passing[-1]], curve.below[passing[-1]]))
    return np.inf
