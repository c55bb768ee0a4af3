"""From scores and thresholds to label sets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._kernels.ranking import top_k
from skmlx.decision._allowed import repaired
from skmlx.decision._rules import Output


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The rule that turns on the labels above their thresholds, within limits on their number."""

    values: np.ndarray
    min_labels: int = 0
    max_labels: int | None = None

    def apply(self, output: Output) -> Output:
        return replace(output, decided=lambda: self._sets(output))

    def _sets(self, output: Output) -> Any:
        cut, most = self.values, self.max_labels
        if output.constraints is not None:
            scores = output.scores()
            sets = _within_limits(scores > cut, scores, self.min_labels, most)
            return repaired(output.constraints, sets, scores - cut, self.min_labels, most)
        if output.top_k is None or most is None or most >= len(cut) or (cut != cut[0]).any():
            scores = output.scores()
            return _within_limits(scores > cut, scores, self.min_labels, most)
        columns, scores = output.top_k(most)
        row, place = np.nonzero((scores > cut[0]) | (np.arange(most) < self.min_labels))
        cells = np.ones(len(row), bool), (row, columns[row, place])
        return sparse.csr_array(cells, (len(scores), len(cut)))


def _within_limits(
    sets: np.ndarray, scores: np.ndarray, min_labels: int, max_labels: int | None
) -> np.ndarray:
    """Fill up, or cut, each row by its scores."""
    if min_labels == 0 and max_labels is None:
        return sets
    sizes = sets.sum(axis=1)
    if min_labels and len(short := np.flatnonzero(sizes < min_labels)):
        columns, _ = top_k(np.where(sets[short], np.inf, scores[short]), min_labels)
        sets[short[:, None], columns] = True
    if max_labels is not None and len(long := np.flatnonzero(sizes > max_labels)):
        columns, _ = top_k(np.where(sets[long], scores[long], -np.inf), max_labels)
        sets[long] = False
        sets[long[:, None], columns] = True
    return sets


def between(score: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A threshold that lets `score` pass but not `below`, the next lower score if there is one."""
    score, below = np.asarray(score, np.float64), np.asarray(below, np.float64)
    just_under = np.nextafter(score, -np.inf)
    with np.errstate(invalid="ignore"):
        middle = score / 2 + below / 2
    return np.where(np.isfinite(middle), np.minimum(middle, just_under), just_under)
