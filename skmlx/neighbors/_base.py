"""What the neighbour classifiers share: the training rows, and scores that stay sparse."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, as_csr, rows_of
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._kernels.ranking import top_k
from skmlx._runtime.checks import check_integer
from skmlx.base import MultilabelClassifier
from skmlx.neighbors._search import Metric, NeighborSearch


class NeighborClassifier(MultilabelClassifier):
    """A classifier that has to score only the labels that a row's neighbours carry.

    Every other label has the probability that `_baseline` gives it, whatever the row.
    """

    n_neighbors: int
    metric: Metric

    search_: NeighborSearch
    labels_: sparse.csr_array
    n_neighbors_: int

    def check_state(self) -> None:
        shape = len(self.search_), self.label_space_.n_columns
        if as_csr(self.labels_, "labels_").shape != shape or not 0 <= self.n_neighbors_ <= shape[0]:
            raise ValueError("The stored labels and neighbours do not fit the stored rows.")

    def _carried(self, X: Matrix) -> sparse.csr_array:
        """The probabilities of the labels that each row's neighbours carry."""
        raise NotImplementedError

    def _baseline(self) -> np.ndarray:
        raise NotImplementedError

    def _remember(self, data: TrainingSet[Matrix]) -> tuple[Labels, np.ndarray]:
        """Index the rows that have weight, and return their labels and weights."""
        check_integer("n_neighbors", self.n_neighbors)
        data = data.counted()
        self.search_ = NeighborSearch.of(data.X, self.metric)
        self.labels_ = data.labels.on.astype(np.float64)
        return data.labels, np.ones(len(data)) if data.weight is None else data.weight.copy()

    def _tally(self, neighbors: np.ndarray, votes: np.ndarray | None = None) -> sparse.csr_array:
        """For each row and label, sum the votes of the neighbours that carry the label."""
        n_rows, k = neighbors.shape
        votes = np.ones(neighbors.shape) if votes is None else votes
        # With wider indices here, SciPy would widen those of all the labels for every batch.
        index = self.labels_.indices.dtype
        parts = (
            votes.ravel(),
            neighbors.ravel().astype(index),
            k * np.arange(n_rows + 1, dtype=index),
        )
        return sparse.csr_array(parts, shape=(n_rows, len(self.search_))) @ self.labels_

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return _spread(self._carried(X), self._baseline())

    def _sets(self, X: Matrix) -> sparse.csr_array:
        carried, usual = self._carried(X), self._baseline() > 0.5
        # Mark where the neighbours overturn a label's usual verdict, and flip those.
        carried.data = (carried.data > 0.5) != usual[carried.indices]
        if not usual.any():
            carried.eliminate_zeros()
            return carried
        return carried != sparse.csr_array(usual[None])[np.zeros(X.shape[0], np.intp)]

    def _top_k(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.label_space_.is_classes:
            return super()._top_k(X, k)
        carried, baseline = self._carried(X), self._baseline()
        # Among this many of the likeliest labels, every row has k that it does not carry.
        spare = min(len(baseline), k + np.diff(carried.indptr).max())
        columns = np.union1d(carried.indices, top_k(baseline[None], spare)[0])
        scores = _spread(carried[:, columns], baseline[columns])
        best, scores = top_k(self.label_space_.probabilities(scores), k)
        return columns[best], scores

    def _batch_rows(self) -> int:
        return min(super()._batch_rows(), self.search_.batch_rows)


def _spread(carried: sparse.csr_array, baseline: np.ndarray) -> np.ndarray:
    dense = np.tile(baseline, (carried.shape[0], 1))
    dense[rows_of(carried), carried.indices] = carried.data
    return dense
