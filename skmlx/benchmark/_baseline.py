"""The score to beat: the best that can be done without looking at the features."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Features, count_rows
from skmlx._data.training import TrainingSet
from skmlx.base import MultilabelClassifier
from skmlx.metrics import parse_scoring

_MAX_ROWS = 2000
_MAX_CELLS = 2**19


class BaselineClassifier(MultilabelClassifier):
    """Score labels by their frequency, and give every row the same set.

    The set is the one that does best on the training rows, out of the labels that most rows
    have, the commonest set, and the commonest few labels. The first of those alone is often
    empty, and its F1 of 0 would make any guess look like learning.

    Parameters
    ----------
    scoring : str, default="f1_micro"
        The metric that chooses the set.
    sparse_output : bool, default=False
        Whether ``predict`` returns a CSR matrix.

    Examples
    --------
    >>> Y = [[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]
    >>> BaselineClassifier().fit([[0]] * 5, Y).predict([[7]]).tolist()
    [[1, 0, 0]]
    """

    takes_missing_labels = True

    prior_: np.ndarray
    set_: np.ndarray

    def __init__(self, scoring: str = "f1_micro", *, sparse_output: bool = False) -> None:
        self.scoring = scoring
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet) -> None:
        labels = data.labels
        self.prior_ = labels.prior(data.weight)
        self.set_ = self.prior_ > 0.5
        metric = parse_scoring(self.scoring)
        if metric.needs != "sets" or labels.space.is_classes:
            return
        n_labels = labels.shape[1]
        sample = labels[:: 1 + len(labels) // np.clip(_MAX_CELLS // n_labels, 50, _MAX_ROWS)]
        sets, set_of_row = sample.distinct()
        ranks = np.argsort(np.argsort(-self.prior_, kind="stable"))
        candidates = [self.set_, sets[[np.bincount(set_of_row).argmax()]].toarray()[0]]
        candidates += [ranks < k for k in np.unique(np.geomspace(1, n_labels, 16).round())]
        self.set_ = max(
            candidates,
            key=lambda chosen: metric.score(sample, _repeated(chosen, len(sample)), None, None),
        )

    def _check_features(self, X: Features) -> Features:
        return X

    def _probabilities(self, X: Any) -> np.ndarray:
        return np.tile(self.prior_, (count_rows(X), 1))

    def _sets(self, X: Any) -> Any:
        return _repeated(self.set_, count_rows(X))


def _repeated(chosen: np.ndarray, n_rows: int) -> sparse.csr_array:
    return sparse.csr_array(chosen[None])[np.zeros(n_rows, dtype=np.intp)]
