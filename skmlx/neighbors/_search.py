"""The nearest training rows under any metric."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from skmlx._data.features import Matrix, as_csr, densify
from skmlx._kernels.ranking import top_k
from skmlx._runtime.checks import check_option
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.neighbors._euclidean import EuclideanIndex, level_ties

Metric: TypeAlias = str | Callable[[np.ndarray, np.ndarray], float]

_INDEXED = ("euclidean", "cosine")
_SPARSE = (*_INDEXED, "manhattan")
_METRICS = (*_SPARSE, "chebyshev", "canberra", "hamming", "jaccard")


class NeighborSearch:
    """Exact search among the rows of `X`. Of rows at equal distance, the earlier is nearer.

    Only the rows and the metric are saved; the index is built again on loading.
    """

    def __init__(self, X: Any, metric: Metric) -> None:
        if not callable(metric):
            check_option("metric", metric, _METRICS)
        self.metric = metric
        n_stored = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
        self._sparse = metric in _SPARSE and n_stored < 0.1 * X.shape[0] * X.shape[1]
        self.X = self._convert(X)
        self._index = None
        if metric in _INDEXED:
            self._index = EuclideanIndex(self._embed(self.X, stored=True))

    def __getstate__(self) -> dict[str, Any]:
        return {"X": self.X, "metric": self.metric}

    def __setstate__(self, state: dict[str, Any]) -> None:
        X = state["X"]
        NeighborSearch.__init__(self, as_csr(X) if sparse.issparse(X) else X, state["metric"])

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def batch_rows(self) -> int:
        """How many queries `nearest` should get at once."""
        return max(1, BATCH_CELLS // len(self)) if self._index is None else self._index.batch_rows

    def nearest(self, queries: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each query's `k` nearest rows and their distances, nearest first."""
        if queries.shape[1] != self.X.shape[1] or not 0 < k <= len(self):
            raise ValueError(
                f"Cannot find {k} neighbours of rows with {queries.shape[1]} features in a "
                f"matrix of shape {self.X.shape}."
            )
        queries = self._convert(queries)
        if self._index is None:
            distances = pairwise_distances(queries, self.X, metric=self.metric)
            if np.isnan(distances).any():
                raise ValueError("The metric returned NaN. It must give every pair a distance.")
            rows, closeness = top_k(-level_ties(distances), k)
            return rows, -closeness
        rows, squared = self._index.nearest(self._embed(queries), k)
        return rows, squared / 2 if self.metric == "cosine" else np.sqrt(squared)

    def nearest_others(self, k: int, n_jobs: int | None) -> np.ndarray:
        """Return each stored row's `k` nearest rows other than itself."""

        def search(start: int) -> np.ndarray:
            rows, _ = self.nearest(self.X[start : start + self.batch_rows], k + 1)
            own = rows == np.arange(start, start + len(rows))[:, None]
            # Earlier duplicates may have crowded the row itself out.
            own[:, -1] = ~own[:, :-1].any(axis=1)
            return rows[~own].reshape(len(rows), k)

        starts = range(0, len(self), self.batch_rows)
        return np.concatenate(list(run_tasks(search, starts, n_jobs=n_jobs, on="local threads")))

    def _convert(self, X: Any) -> Matrix:
        """Copy `X` into the form that suits the stored rows, whichever form it came in."""
        if self._sparse:
            X = sparse.csr_array(X, dtype=np.float64, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
            return X
        X = densify(X, f"metric={self.metric!r}") if sparse.issparse(X) else np.array(X, order="C")
        if self.metric == "jaccard":
            return X.astype(bool)
        return X if self.metric == "euclidean" else X.astype(np.float64, copy=False)

    def _embed(self, X: Any, stored: bool = False) -> Matrix:
        """Between rows of length 1, the squared distance is twice the cosine distance."""
        if self.metric != "cosine":
            return X
        # An empty row is at right angles to everything, so it gets an axis of its own.
        axis = ((row_norms(X) == 0) & stored)[:, None].astype(np.float64)
        if self._sparse:
            return sparse.hstack([normalize(X), sparse.csr_array(axis)], format="csr")
        return np.hstack([normalize(X), axis])
