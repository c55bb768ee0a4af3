"""BRkNN: one neighbour search, and a vote on each label."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import check_option
from skmlx.neighbors._base import NeighborClassifier
from skmlx.neighbors._search import Metric


class BRkNN(NeighborClassifier):
    """Binary relevance over k-nearest neighbours (Spyromitros, Tsoumakas and Vlahavas, 2008).

    A label's probability is its share of the neighbours' votes, and it is on above one half.

    Parameters
    ----------
    n_neighbors : int, default=10
        Neighbours of each row, or all training rows if there are fewer. The search is exact,
        and of rows at equal distance the earlier is taken.
    weights : {"uniform", "distance"}, default="uniform"
        "distance" divides each vote by the neighbour's distance. If some neighbours are at
        distance 0, they alone vote.
    metric : str or callable, default="euclidean"
        As for `MLkNN`.
    n_jobs : int, default=None
        Threads for the search; -1 uses all cores.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    n_neighbors_ : int
        The number of neighbours in use.

    Notes
    -----
    `sample_weight` multiplies a row's vote. Rows of weight 0 are left out altogether.

    Examples
    --------
    >>> from skmlx import BRkNN
    >>> model = BRkNN(2, weights="distance").fit([[0.0], [4.0]], [[1, 0], [0, 1]])
    >>> model.predict_proba([[1.0]])
    array([[0.75, 0.25]])
    """

    row_weights_: np.ndarray

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        weights: str = "uniform",
        metric: Metric = "euclidean",
        n_jobs: int | None = None,
        sparse_output: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.n_jobs = n_jobs
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet[Matrix]) -> None:
        check_option("weights", self.weights, ["uniform", "distance"])
        labels, self.row_weights_ = self._remember(data)
        self.n_neighbors_ = min(self.n_neighbors, len(labels))

    def _carried(self, X: Matrix) -> sparse.csr_array:
        neighbors, distances = self.search_.nearest(X, self.n_neighbors_)
        votes = self.row_weights_[neighbors]
        if self.weights == "distance":
            nearest = distances[:, :1]
            votes *= np.divide(
                nearest, distances, out=np.ones_like(votes), where=distances > nearest
            )
        # Equal votes become exactly 1, so that an even split is exactly one half.
        votes /= votes.max(axis=1, keepdims=True)
        shares = self._tally(neighbors, votes)
        shares.data /= np.repeat(votes.sum(axis=1), np.diff(shares.indptr))
        return shares

    def _baseline(self) -> np.ndarray:
        return np.zeros(self.label_space_.n_columns)
