"""Pull in the cells that lie far from the rest of their column, and would crush it."""

from typing import Any, NamedTuple

import numpy as np

# Cells are outliers if they are this few, and this many times as far from the median as any other.
_OUTLIER_SHARE, _GAP = 0.05, 3
# Up to this many different values are slips or codes. More are a tail, whose order may matter.
_MAX_WILD_VALUES = 4
# Just past the others, wild cells stay apart and get little leverage.
_MARGIN = 1.25
# A tail is compressed to this many times the reach of the bulk.
_TAIL_LENGTH = 6


class Limits(NamedTuple):
    """Values are clipped to `low` and `high`, and move at `slope` outside the bulk."""

    low: float = -np.inf
    high: float = np.inf
    bulk_low: float = -np.inf
    bulk_high: float = np.inf
    slope: float = 1.0


def find_limits(values: np.ndarray, median: float) -> Limits:
    """Clip the wild cells of a column, and compress a detached tail without changing its order."""
    distances = np.abs(values - median)
    distances = np.sort(distances[distances > 0])
    top = np.unique(distances[-2 - int(_OUTLIER_SHARE * len(distances)) :])
    jumps = np.flatnonzero(top[1:] > _GAP * top[:-1])
    if not len(jumps):
        return Limits()
    is_wild = len(top) - 1 - jumps <= _MAX_WILD_VALUES
    reach, farthest = np.inf, top[-1]
    if is_wild.any():
        farthest = top[jumps[is_wild][0]]
        reach = _MARGIN * farthest
    if is_wild[0]:
        return Limits(median - reach, median + reach)
    bulk = _MARGIN * top[jumps[0]]
    slope = min(1, _TAIL_LENGTH * bulk / (farthest - bulk))
    return Limits(median - reach, median + reach, median - bulk, median + bulk, slope)


def may_have_outliers(sample: np.ndarray, median: float, farthest: float) -> bool:
    """Whether a column must be searched, judging by a sample of it."""
    distances = np.abs(sample - median)
    distances = np.sort(distances[distances > 0])
    if len(distances) < 200:
        return True
    return farthest > _GAP * distances[int((1 - 2 * _OUTLIER_SHARE) * len(distances))]


def compress_tails(values: np.ndarray, bulk_low: Any, bulk_high: Any, slope: Any) -> np.ndarray:
    bulk = values.clip(bulk_low, bulk_high)
    return bulk + slope * (values - bulk)
