"""Exact Euclidean neighbours, found by screening in single precision."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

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
        if sparse.issparse(X):
            counts = np.bincount(X.indices, minlength=X.shape[1])
            is_common = counts > _COMMON_SHARE * X.shape[0]
            self._slots = np.where(is_common, np.cumsum(is_common) - 1, -1)
            self._rows = _compressed(X)
            self._postings = _inverted(self._rows, np.where(is_common, 0, counts), self._scale)
            mean = (np.full(X.shape[0], 1 / X.shape[0]) @ X)[is_common]
        else:
            mean = X.mean(axis=0, dtype=np.float64)
        # Centring keeps the lengths, and with them the error bounds, as small as the distances.
        self._centre = mean * self._scale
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
            _kernels.add_products(products, entries, self._scale, self._postings)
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
            return block, _kernels.centre_dense(X, self._scale, self._centre, block)
        rows = self._rows if X is self.X else _compressed(X)
        return block, _kernels.centre_sparse(rows, self._scale, self._centre, self._slots, block)


def level_ties(distances: np.ndarray, bits: int) -> np.ndarray:
    """Round to `bits`, so that the order in which a sum was taken cannot break a tie."""
    mantissa, exponent = np.frexp(distances)
    return np.ldexp(np.rint(mantissa * 2.0**bits), exponent - bits)


def _compressed(matrix: Any) -> _kernels.Compressed:
    starts, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    return starts, indices, matrix.data.astype(np.float64, copy=False)


def _inverted(rows: _kernels.Compressed, counts: np.ndarray, scale: float) -> _kernels.Compressed:
    """The transpose of ``rows * scale`` in float32. A feature whose count is 0 is left out."""
    starts = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
    spare = starts[-1]
    postings = starts, np.empty(spare + 1, np.uint32), np.empty(spare + 1, np.float32)
    _kernels.transpose(rows, scale, np.where(counts > 0, starts[:-1], spare), postings)
    return postings
