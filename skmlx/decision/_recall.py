"""What recall a set of held-out rows can promise, by conformal risk control.

Angelopoulos et al. 2022, with the group as the exchangeable unit. Group g has the weight w_g, of
which a threshold misses m_g. The highest threshold is taken that would do even if one more group,
of weight v, were missed altogether:

    sum(m) + v <= (1 - min_recall) * (sum(w) + v),    v = sum(w^2) / sum(w).

For groups of equal weight this is the paper's bound. Otherwise it is that bound at Kish's effective
number of groups; v = max(w) would let one large group forbid every promise.

A row weighs 1 in the mean over rows, and the number of its labels in the micro average. Rows with
many labels are the harder ones, so a threshold that keeps the first tends to miss the second.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from skmlx._data.features import rows_of
from skmlx.decision._promise import Shortfall
from skmlx.decision._rules import HeldOut
from skmlx.metrics import label_columns

AVERAGES = ("both", "samples", "micro")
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


class RecallEvidence(NamedTuple):
    """The same true cells, weighted for each of the averages that must hold."""

    averages: list[TrueCells]

    def threshold(self, min_recall: float) -> float:
        return min(cells.threshold(min_recall) for cells in self.averages)

    def shortfall(self, min_recall: float) -> Shortfall:
        return Shortfall.worst([cells.shortfall(min_recall) for cells in self.averages])

    def with_scores(self, score: np.ndarray) -> "RecallEvidence":
        """Replace the scores of the first cells: those of the labels that the model knows."""
        score = np.append(score, self.averages[0].score[len(score) :])
        return RecallEvidence([cells._replace(score=score) for cells in self.averages])


def recall_evidence(
    held_out: HeldOut, per_label: bool, average: str, n_unknown: np.ndarray
) -> Iterator[RecallEvidence]:
    """Yield the evidence for each label, or else for all of them together.

    No threshold finds the `n_unknown` true labels of each row that have no column.
    """
    scores, on = held_out.scores, held_out.truth.on
    weight = np.ones(len(scores)) if held_out.weight is None else held_out.weight
    groups = np.arange(len(scores)) if held_out.groups is None else held_out.groups
    if per_label:
        for column, rows, _ in label_columns(scores, held_out.truth):
            yield RecallEvidence([TrueCells(column[rows], weight[rows], groups[rows])])
        return
    score = np.append(scores[rows_of(on), on.indices], np.full(n_unknown.sum(), -np.inf))
    rows = np.append(rows_of(on), np.arange(len(scores)).repeat(n_unknown))
    weights = {"samples": weight[rows] / np.bincount(rows)[rows], "micro": weight[rows]}
    names = list(weights) if average == "both" else [average]
    yield RecallEvidence([TrueCells(score, weights[name], groups[rows]) for name in names])
