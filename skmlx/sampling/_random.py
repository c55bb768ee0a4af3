"""Random oversampling of rare labels."""

from collections import deque
from typing import Any

import numpy as np

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._runtime.checks import Seed, check_real
from skmlx.sampling._base import OverSampler, minority_bags, minority_labels
from skmlx.sampling._forms import with_copies


class RandomOverSampler(OverSampler):
    """Copy rows of the minority labels (ML-ROS, Charte et al. 2015).

    A minority label is one whose imbalance ratio, the count of the commonest label over its own,
    is above the mean ratio. These labels take turns to have one of their rows copied, each until
    its ratio has fallen to that mean. `X` may be anything with rows, raw text included.

    Parameters
    ----------
    max_growth : float, default=0.25
        The most rows to add, as a share of those given.
    random_state : int, Generator or RandomState, default=None
        Seed of the choice of rows.

    Attributes
    ----------
    minority_labels_ : ndarray
        Names of the labels that were oversampled.
    sample_indices_ : ndarray of shape (n_resampled,)
        For each row returned, its position among the rows given.
    groups_ : ndarray of shape (n_resampled,)
        Rows with the same number must stay on one side of a split.

    Examples
    --------
    >>> texts, tags = ["a", "b", "c", "d"], [["python"], ["python"], ["python"], ["sql"]]
    >>> RandomOverSampler().fit_resample(texts, tags)
    (['a', 'b', 'c', 'd', 'd'], [['python'], ['python'], ['python'], ['sql'], ['sql']])
    """

    def __init__(self, max_growth: float = 0.25, *, random_state: Seed = None) -> None:
        self.max_growth = max_growth
        self.random_state = random_state

    def _resample(
        self, X: Features, y: Any, labels: Labels, groups: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, Any, np.ndarray, np.ndarray]:
        check_real("max_growth", self.max_growth, ends="[)")
        rows = _rows_to_copy(labels, round(self.max_growth * len(labels)), rng)
        return with_copies(X, rows), with_copies(y, rows), rows, groups


def _rows_to_copy(labels: Labels, most: int, rng: np.random.Generator) -> np.ndarray:
    counts, on = labels.counts()[0], labels.on
    (_, mean_ratio), highest = minority_labels(counts), counts.max(initial=0)
    turns = deque(minority_bags(labels).items())
    copied: list[int] = []
    while turns and len(copied) < most:
        label, bag = turns.popleft()
        row = bag[rng.integers(len(bag))]
        copied.append(row)
        own = on.indices[on.indptr[row] : on.indptr[row + 1]]
        counts[own] += 1
        highest = max(highest, counts[own].max())
        if highest / counts[label] > mean_ratio:
            turns.append((label, bag))
    return np.array(copied, np.intp)
