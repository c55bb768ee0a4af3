"""ML-kNN: Bayes' rule on the number of neighbours that carry each label."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import check_real
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.neighbors._base import NeighborClassifier
from skmlx.neighbors._search import Metric


class MLkNN(NeighborClassifier):
    """Multilabel k-nearest neighbours (Zhang and Zhou, 2007).

    If ``c`` of a row's neighbours carry a label, its probability is ::

        P(on) P(c | on) / (P(on) P(c | on) + P(off) P(c | off))

    Each term is a smoothed frequency over the training rows, none of which is its own neighbour.

    Parameters
    ----------
    n_neighbors : int, default=10
        Neighbours of each row, or all other training rows if there are fewer. The search is
        exact, and of rows at equal distance the earlier is taken.
    smoothing : float, default=1.0
        Added to every count; 1 is Laplace smoothing.
    metric : str or callable, default="euclidean"
        "euclidean" and "cosine" are the fast ones. Also "manhattan", "chebyshev", "canberra",
        "hamming", "jaccard", or a function of two rows.
    n_jobs : int, default=None
        Threads for the search; -1 uses all cores.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    n_neighbors_ : int
        The number of neighbours in use.
    posteriors_ : ndarray of shape (n_labels, n_neighbors + 1)
        P(label on | c neighbours carry it).

    Notes
    -----
    `sample_weight` weighs a row in the frequencies, but a neighbour counts once whatever its
    weight. Rows of weight 0 are left out altogether.

    Distances that agree to ten digits are equal, so the neighbours do not depend on the storage, on
    `n_jobs` or on the batch. A row's duplicates are its neighbours. Up to eight dense features use
    a k-d tree; otherwise a search takes time in proportion to the training rows. Metrics other than
    "euclidean", "cosine" and "manhattan" make `X` dense. A loaded model rebuilds its index at the
    first prediction.

    Examples
    --------
    >>> from skmlx import MLkNN
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> Y = [[1, 0], [1, 0], [1, 0], [1, 1], [1, 1], [1, 1]]
    >>> MLkNN(n_neighbors=2).fit(X, Y).predict([[0.3], [0.9]])
    array([[1, 0],
           [1, 1]])
    """

    posteriors_: np.ndarray

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        smoothing: float = 1.0,
        metric: Metric = "euclidean",
        n_jobs: int | None = None,
        sparse_output: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing
        self.metric = metric
        self.n_jobs = n_jobs
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet[Matrix]) -> None:
        check_real("smoothing", self.smoothing)
        labels, weight = self._remember(data)
        self.n_neighbors_ = min(self.n_neighbors, len(labels) - 1)
        joint = []
        for table in self._count_tables(labels, weight):
            total, s = table.sum(axis=1, keepdims=True), self.smoothing
            # The prior's denominator is the same for on and off, so it cancels.
            joint.append((s + total) * ((s + table) / (s * table.shape[1] + total)))
        on, off = joint
        self.posteriors_ = on / (on + off)

    def _count_tables(self, labels: Labels, weight: np.ndarray) -> np.ndarray:
        """Weight of the rows with label l on, and off, of which c neighbours carry l."""
        k = self.n_neighbors_
        neighbors = self.search_.nearest_others(k, self.n_jobs)
        tables = np.zeros((2, labels.shape[1], k + 1))
        step = max(1, BATCH_CELLS * len(labels) // ((k + 1) * labels.on.nnz + 1))
        for start in range(0, len(labels), step):
            rows = slice(start, start + step)
            counts = self._tally(neighbors[rows])
            on = counts.multiply(labels.on[rows])
            for table, part in zip(tables, (on.tocoo(), (counts - on).tocoo()), strict=True):
                cells = part.col.astype(np.intp) * (k + 1) + part.data.astype(np.intp)
                table += np.bincount(cells, weight[rows][part.row], table.size).reshape(-1, k + 1)
        # Counts of zero are not stored: they are whatever is left.
        tables[:, :, 0] = np.maximum(0, labels.counts(weight) - tables[:, :, 1:].sum(axis=2))
        return tables

    def _carried(self, X: Matrix) -> sparse.csr_array:
        neighbors, _ = self.search_.nearest(X, max(1, self.n_neighbors_))
        counts = self._tally(neighbors[:, : self.n_neighbors_])
        counts.data = self.posteriors_[counts.indices, counts.data.astype(np.intp)]
        return counts

    def _baseline(self) -> np.ndarray:
        return self.posteriors_[:, 0]
