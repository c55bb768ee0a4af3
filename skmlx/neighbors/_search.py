"""The nearest training rows under any metric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from skmlx._data.features import Matrix, as_csr, densify, is_sparse
from skmlx._kernels.ranking import top_k
from skmlx._runtime.checks import check_option
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.neighbors._euclidean import EuclideanIndex, level_ties

Metric: TypeAlias = str | Callable[[np.ndarray, np.ndarray], float]

_INDEXED = ("euclidean", "cosine")
_SPARSE = (*_INDEXED, "manhattan")
_METRICS = (*_SPARSE, "chebyshev", "canberra", "hamming", "jaccard")


@dataclass(eq=False)
class NeighborSearch:
    """Exact search among the rows of `X`. Of rows at equal distance, the earlier is nearer.

    The index is not saved, but built again when it is first needed.
    """

    X: np.ndarray | sparse.csr_array
    metric: Metric
    tie_bits: int  # distances that agree to this many bits are equal

    @classmethod
    def of(cls, X: Matrix, metric: Metric) -> Self:
        n_stored = X.size if is_sparse(X) else int(np.count_nonzero(X))
        as_sparse = metric in _SPARSE and n_stored < 0.1 * X.shape[0] * X.shape[1]
        search = cls(_convert(X, metric, as_sparse), metric, tie_bits=33)
        search.check_state()
        _ = search._index  # built now, so that the first prediction is as quick as the rest
        return search

    def check_state(self) -> None:
        if not callable(self.metric):
            check_option("metric", self.metric, _METRICS)
        rows = as_csr(self.X) if is_sparse(self.X) else self.X
        if rows is not self.X or rows.ndim != 2 or 0 in rows.shape:
            raise ValueError("The stored rows must be an array or a CSR matrix, and not empty.")

    @cached_property
    def _index(self) -> EuclideanIndex | None:
        if self.metric not in _INDEXED:
            return None
        return EuclideanIndex(self._embed(self.X, stored=True), self.tie_bits)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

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
        queries = _convert(queries, self.metric, is_sparse(self.X))
        if self._index is None:
            distances = pairwise_distances(queries, self.X, metric=self.metric)
            if np.isnan(distances).any():
                raise ValueError("The metric returned NaN. It must give every pair a distance.")
            rows, closeness = top_k(-level_ties(distances, self.tie_bits), k)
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

    def _embed(self, X: Any, stored: bool = False) -> Matrix:
        """Between rows of length 1, the squared distance is twice the cosine distance."""
        if self.metric != "cosine":
            return X
        # An empty row is at right angles to everything, so it gets an axis of its own.
        axis = np.zeros((X.shape[0], 1))
        if stored:
            axis[row_norms(X) == 0] = 1
        if is_sparse(X):
            return sparse.hstack([normalize(X), sparse.csr_array(axis)], format="csr")
        return np.hstack([normalize(X), axis])


def _convert(X: Any, metric: Metric, as_sparse: bool) -> Any:
    """Copy `X` into the form that the search keeps its rows in, whichever form it came in."""
    if as_sparse:
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        return X
    X = densify(X, f"metric={metric!r}") if is_sparse(X) else np.array(X, order="C")
    if metric == "jaccard":
        return X.astype(bool)
    return X if metric == "euclidean" else X.astype(np.float64, copy=False)
