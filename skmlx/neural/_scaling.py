"""Bring features of any scale to one at which the default learning rate works."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skmlx._labels._canonical import marks
from skmlx._validation import Matrix
from skmlx.base import BATCH_CELLS

# Below this share of non-zeros, sparse products are faster than dense ones.
_SPARSE_DENSITY = 0.1


def cheapest_form(X: Matrix) -> tuple[Matrix, bool]:
    """Return `X`, as CSR if it is mostly zeros, and whether it is. A sparse `X` stays sparse."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    sample = X[:: max(1, X.shape[0] // 1000)]
    mostly_zeros = bool((sample != 0).sum() < _SPARSE_DENSITY * np.prod(sample.shape))
    if mostly_zeros and not sparse.issparse(X):
        X = sparse.vstack([_compress(block) for block in _blocks(X)], format="csr")
    return X, mostly_zeros


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map ``(X - center) * scale``.

    A column that is mostly non-zero is a measurement, and is standardised. The others are counts
    or indicators: their zeros stay, and standardising would blow up the rare ones, so they are
    divided by their largest magnitude.
    """

    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, X: Matrix) -> "Scaling":
        """Measure the columns; the result does not depend on whether `X` is sparse."""
        n_rows, n_features = X.shape
        filled, peak, center, spread = np.zeros((4, n_features))
        for block in _blocks(X):
            if sparse.issparse(block):
                filled += np.bincount(block.indices, block.data != 0, n_features)
                np.maximum.at(peak, block.indices, np.abs(block.data, dtype=np.float64))
            else:
                filled += np.count_nonzero(block, axis=0)
                peak = np.maximum(peak, np.abs(block).max(axis=0))
        measured = np.flatnonzero(filled > n_rows / 2)
        if len(measured):
            # Sums of distances from the first row do not cancel, however large the values are.
            origin = _dense(X[:1][:, measured])[0]
            mean, square = np.zeros((2, len(measured)))
            for block in _blocks(X):
                distance = _dense(block[:, measured]) - origin
                mean += distance.sum(axis=0) / n_rows
                square += np.einsum("ij,ij->j", distance, distance) / n_rows
            center[measured] = origin + mean
            spread[measured] = np.sqrt(np.maximum(square - mean**2, 0))
        # What varies only by rounding is constant, and must not be magnified.
        size = np.where(spread > 1e-12 * peak, spread, peak)
        return cls(center, 1 / np.where(size > 0, size, 1))

    def apply(self, X: Matrix) -> Matrix:
        """Return scaled rows, in the form and dtype of `X`."""
        if not sparse.issparse(X):
            return (X - self.center.astype(X.dtype)) * self.scale.astype(X.dtype)
        if self.center.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1), X.dtype))
            X = X - ones @ sparse.csr_array(self.center[None], dtype=X.dtype)
        values = (X.data * self.scale[X.indices]).astype(X.dtype, copy=False)
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def row_cells(X: Matrix) -> int:
    """How many numbers an average row holds."""
    return X.size // X.shape[0] + 1


def _blocks(X: Matrix) -> Iterator[Matrix]:
    step = max(1, BATCH_CELLS // 4 // row_cells(X))
    return (X[start : start + step] for start in range(0, X.shape[0], step))


def _dense(X: Matrix) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)


def _compress(block: np.ndarray) -> sparse.csr_array:
    cells = marks(block)
    values = block[cells.nonzero()]
    return sparse.csr_array((values, cells.indices, cells.indptr), block.shape)
