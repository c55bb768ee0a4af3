"""Exact Euclidean neighbours, found by screening in single precision."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from skmlx._data.features import rows_of
from skmlx.neighbors import _kernels

# A feature that a share p of rows has costs p^2 scattered additions per pair of rows, or one
# multiply-add inside BLAS. The two are level near this share.
_COMMON_SHARE = 0.125
_TREE_FEATURES = 8
_TREE_ROWS = 2000
_SINGLE = np.finfo(np.float32)


class EuclideanIndex:
    """Squared distances to the rows of `X`, an array or a canonical float64 CSR matrix.

    One product with `X` bounds all distances from a query, and only the few rows that the
    bounds cannot rule out are measured in full. So the rounding of the product, which changes
    with the batch and the machine, never shows. Common features are multiplied by BLAS, and
    rare ones through an inverted index.
    """

    def __init__(self, X: Any, tie_bits: int) -> None:
        self.X, self._tie_bits = X, tie_bits
        # A power of two, which rounds nothing, brings any data into single precision's range.
        _, exponent = np.frexp(max(float(X.max()), -float(X.min()), 1e-300))
        self._scale = 2.0 ** -int(exponent)
        self._common: Any = slice(None)
        if sparse.issparse(X):
            is_common = np.bincount(X.indices, minlength=X.shape[1]) > _COMMON_SHARE * X.shape[0]
            self._common = np.flatnonzero(is_common)
            self._slots = np.where(is_common, np.cumsum(is_common) - 1, -1)
            self._rows = _compressed(X)
            rare = sparse.csr_array(X.T * self._scale)
            rare.data[np.repeat(is_common, np.diff(rare.indptr))] = 0
            rare.eliminate_zeros()
            self._postings = _compressed(rare, np.float32)
        # Centring keeps the lengths, and with them the error bounds, as small as the distances.
        self._centre = np.ravel(X.mean(axis=0, dtype=np.float64))[self._common] * self._scale
        self._block, self._lengths = self._single_precision(X)
        few_features = X.shape[1] <= _TREE_FEATURES and not sparse.issparse(X)
        self._tree = KDTree(X) if few_features and len(X) >= _TREE_ROWS else None

    @property
    def batch_rows(self) -> int:
        """How many queries `nearest` should get at once."""
        return self._screen_rows if self._tree is None else 4096

    @property
    def _screen_rows(self) -> int:
        # Fewer than 32 would leave BLAS waiting for memory; more than 256 fall out of the cache,
        # unless the stored rows are so few that a batch would not be worth a thread.
        n_rows = self.X.shape[0]
        most = max(256, min(2**19 // n_rows, 2**20 // self.X.shape[1]))
        return int(np.clip(2**23 // n_rows, 32, most))

    def nearest(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` nearest rows and their squared distances; queries are stored like `X`."""
        if self._tree is None:
            return self._screen(queries, k)
        rows, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
        # The tree breaks ties as it likes, so its answer counts only if it reaches past them.
        pending = np.arange(len(queries))
        for width in (k + 1, 8 * k):
            reach, found = self._tree.query(queries[pending], min(width, len(self.X) + 1))
            reach = level_ties(reach**2, self._tie_bits)
            order = np.lexsort((found, reach))[:, :k]
            rows[pending] = np.take_along_axis(found, order, axis=1)
            distances[pending] = reach[:, :k]
            pending = pending[reach[:, k - 1] == reach[:, -1]]
        for start in range(0, len(pending), self._screen_rows):
            batch = pending[start : start + self._screen_rows]
            rows[batch], distances[batch] = self._screen(queries[batch], k)
        return rows, distances

    def _screen(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        block, lengths = self._single_precision(queries)
        products = block @ self._block.T
        n_terms = block.shape[1]
        if sparse.issparse(queries):
            entries = _compressed(queries)
            scaled = (*entries[:2], self._scaled(queries.data))
            _kernels.add_products(products, scaled, self._postings)
            n_terms += np.diff(queries.indptr).max()
        # The bound of a sum of that many rounded products, with room for underflow.
        error = float((n_terms + 8) * _SINGLE.eps)
        lengths += _SINGLE.tiny / _SINGLE.eps
        starts = np.zeros(len(products) + 1, np.int64)
        listed = _kernels.shortlist(products, self._lengths, lengths, error, k, starts)
        if sparse.issparse(queries):
            distances = _kernels.sparse_distances(entries, self._rows, starts, listed)
        else:
            queries = np.array(queries, np.float64, order="C")
            distances = _kernels.dense_distances(queries, self.X, starts, listed)
        distances = level_ties(distances, self._tie_bits)
        best = _kernels.smallest(distances, starts, k)
        return listed[best].astype(np.intp), distances[best]

    def _single_precision(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the common features, scaled and centred, and the rows' squared lengths."""
        block = np.empty((X.shape[0], len(self._centre)), np.float32)
        if not sparse.issparse(X):
            for start in range(0, len(X), 4096):
                block[start : start + 4096] = self._scaled(X[start : start + 4096]) - self._centre
            return block, np.einsum("ij,ij->i", block, block, dtype=np.float64)
        rows = rows_of(X)
        values, slots = self._scaled(X.data), self._slots[X.indices]
        common = slots >= 0
        block[:] = -self._centre
        block[rows[common], slots[common]] = values[common] - self._centre[slots[common]]
        rare_lengths = np.bincount(rows, np.where(common, 0, values**2), X.shape[0])
        return block, rare_lengths + np.einsum("ij,ij->i", block, block, dtype=np.float64)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        # A query that is clipped here is so long that its bounds rule nothing out.
        with np.errstate(over="ignore"):
            return np.clip(np.multiply(values, self._scale, dtype=np.float64), -1e20, 1e20)


def level_ties(distances: np.ndarray, bits: int) -> np.ndarray:
    """Round to `bits`, so that the order in which a sum was taken cannot break a tie."""
    mantissa, exponent = np.frexp(distances)
    return np.ldexp(np.rint(mantissa * 2.0**bits), exponent - bits)


def _compressed(matrix: Any, dtype: type = np.float64) -> _kernels.Compressed:
    starts, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    return starts, indices, matrix.data.astype(dtype, copy=False)
