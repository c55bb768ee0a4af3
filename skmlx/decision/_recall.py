"""What recall a set of held-out rows can promise, by conformal risk control.

Angelopoulos et al. 2022, with the group as the exchangeable unit. Group g has the weight w_g, of
which a threshold misses m_g. The highest threshold is taken that would do even if one more group,
of weight v, were missed altogether:

    sum(m) + v <= (1 - min_recall) * (sum(w) + v),    v = sum(w^2) / sum(w).

For groups of equal weight this is the paper's bound. Otherwise it is that bound at Kish's effective
number of groups; v = max(w) would let one large group forbid every promise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from skmlx._data.features import rows_of
from skmlx.decision._promise import Shortfall
from skmlx.decision._rules import HeldOut
from skmlx.metrics import label_columns

_ROUNDING = 1e-9


class TrueCells(NamedTuple):
    """The scores of cells that are on, what a miss of each weighs, and their groups."""

    score: np.ndarray
    weight: np.ndarray
    group: np.ndarray

    def threshold(self, min_recall: float) -> float:
        """The highest threshold that keeps the promise; minus infinity if none is proved."""
        order = np.argsort(self.score)
        extra = self._one_more_group()
        allowed = (1 - min_recall) * (self.weight.sum() + extra) - extra
        allowed += _ROUNDING * extra
        if allowed < 0 or extra == 0:
            return -np.inf
        n_missed = np.cumsum(self.weight[order]).searchsorted(allowed, "right")
        lowest_kept = np.float64(self.score[order[min(n_missed, len(order) - 1)]])
        return float(np.nextafter(lowest_kept, -np.inf))

    def shortfall(self, min_recall: float) -> Shortfall:
        extra, total = self._one_more_group(), self.weight.sum()
        if extra == 0:
            return Shortfall(0.0, np.inf)
        within_reach = self.weight[self.score > -np.inf].sum()
        provable = np.floor(100 * within_reach / (total + extra) + _ROUNDING) / 100
        spare = within_reach - min_recall * total
        return Shortfall(float(provable), min_recall * extra / spare if spare > 0 else np.inf)

    def _one_more_group(self) -> float:
        weights = np.bincount(pd.factorize(self.group)[0], self.weight)
        return float(weights @ weights / weights.sum()) if weights.any() else 0.0


def true_cells(held_out: HeldOut, per_label: bool) -> Iterator[TrueCells]:
    """Yield each label's true cells, or else all of them, with each row's weight shared out."""
    scores, on = held_out.scores, held_out.truth.on
    weight = np.ones(len(scores)) if held_out.weight is None else held_out.weight
    groups = np.arange(len(scores)) if held_out.groups is None else held_out.groups
    if per_label:
        for column, rows, _ in label_columns(scores, held_out.truth):
            yield TrueCells(column[rows], weight[rows], groups[rows])
    else:
        rows = rows_of(on)
        share = weight[rows] / np.diff(on.indptr)[rows]
        yield TrueCells(scores[rows, on.indices], share, groups[rows])
