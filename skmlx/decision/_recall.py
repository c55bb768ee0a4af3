"""What recall a set of held-out rows can promise, by conformal risk control.

Angelopoulos et al. 2022, with the group as the exchangeable unit. Group g has the weight w_g, of
which a threshold misses m_g. The highest threshold with

    sum(m) + max(w) <= (1 - min_recall) * (sum(w) + max(w))

keeps E[m] <= (1 - min_recall) * E[w] for a new group: it would do even if the next group were as
heavy as any, and all missed. For single rows of equal weight this is the paper's formula.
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
        heaviest = self._heaviest_group()
        allowed = (1 - min_recall) * (self.weight.sum() + heaviest) - heaviest
        allowed += _ROUNDING * heaviest
        if allowed < 0 or heaviest == 0:
            return -np.inf
        n_missed = np.cumsum(self.weight[order]).searchsorted(allowed, "right")
        lowest_kept = np.float64(self.score[order[min(n_missed, len(order) - 1)]])
        return float(np.nextafter(lowest_kept, -np.inf))

    def shortfall(self, min_recall: float) -> Shortfall:
        heaviest, total = self._heaviest_group(), self.weight.sum()
        if heaviest == 0:
            return Shortfall(0.0, np.inf)
        within_reach = self.weight[self.score > -np.inf].sum()
        provable = np.floor(100 * within_reach / (total + heaviest) + _ROUNDING) / 100
        spare = within_reach - min_recall * total
        return Shortfall(float(provable), min_recall * heaviest / spare if spare > 0 else np.inf)

    def _heaviest_group(self) -> float:
        return float(np.bincount(pd.factorize(self.group)[0], self.weight).max(initial=0))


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
