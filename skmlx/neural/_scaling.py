"""Bring features of any scale to one at which the default learning rate works."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from skmlx._data.features import Matrix
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.preprocessing import scale_rows

# Below this share of non-zeros, sparse products are faster than dense ones.
_SPARSE_DENSITY = 0.1
_BAG_DENSITY = 0.25


def cheapest_form(X: Any) -> tuple[Matrix, bool]:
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
    """The map ``(X - center) * scale``, and which columns it was seen to leave all zero.

    A column that is mostly non-zero is a measurement, and is standardised. The others are counts
    or indicators: their zeros stay, and standardising would blow up the rare ones, so they are
    divided by their largest magnitude.

    A matrix of mostly zeros is a bag of features. There, values up to 1 are weights such as tf-idf,
    whose proportions are kept, and one common factor gives the average row unit length.
    """

    center: np.ndarray
    scale: np.ndarray
    blank: np.ndarray
    unit_rows: bool = False

    @classmethod
    def to_unit_rows(cls, X: Matrix) -> "Scaling":
        """Only give each sparse row unit length, so that long and short texts weigh the same."""
        zeros = np.zeros(X.shape[1])
        return cls(zeros, zeros + 1, _column_sizes(X)[0] == 0, unit_rows=True)

    @classmethod
    def learn(cls, X: Matrix) -> "Scaling":
        """Measure the columns; the result does not depend on whether `X` is sparse."""
        n_rows, n_features = X.shape
        filled, peak, squares = _column_sizes(X)
        measured, size = filled > n_rows / 2, np.where(peak > 0, peak, 1)
        if filled.mean() < _BAG_DENSITY * n_rows:
            measured &= peak > 1
            size = np.maximum(peak, 1)
            size *= np.sqrt((squares / size**2)[~measured].sum() / n_rows) or 1
        center, blank = np.zeros(n_features), peak == 0
        if measured.any():
            center[measured], spread = _mean_and_deviation(X, np.flatnonzero(measured))
            # What varies only by rounding is constant, and must not be magnified.
            blank[measured] = spread <= 1e-12 * peak[measured]
            size[measured] = np.where(blank[measured], peak[measured], spread)
        return cls(center, 1 / size, blank)

    def apply(self, X: Any) -> Any:
        """Return scaled rows, in the form and dtype of `X`."""
        if self.unit_rows:
            return scale_rows(X.copy())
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


def _column_sizes(X: Matrix) -> np.ndarray:
    """Each column's number of non-zeros, largest magnitude and sum of squares."""
    filled, peak, squares = sizes = np.zeros((3, X.shape[1]))
    for block in _blocks(X):
        if sparse.issparse(block):
            values = np.abs(block.data, dtype=np.float64)
            filled += np.bincount(block.indices, values > 0, X.shape[1])
            squares += np.bincount(block.indices, values**2, X.shape[1])
            np.maximum.at(peak, block.indices, values)
        else:
            values = np.abs(block, dtype=np.float64)
            filled += np.count_nonzero(values, axis=0)
            squares += np.einsum("ij,ij->j", values, values)
            np.maximum(peak, values.max(axis=0), out=peak)
    return sizes


def _mean_and_deviation(X: Matrix, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scaler = StandardScaler()
    for block in _blocks(X):
        chosen = block[:, columns]
        scaler.partial_fit((chosen.toarray() if sparse.issparse(X) else chosen).astype(np.float64))
    return scaler.mean_, np.sqrt(scaler.var_)


def _blocks(X: Matrix) -> Iterator[Any]:
    step = max(1, BATCH_CELLS // 4 // row_cells(X))
    return (X[start : start + step] for start in range(0, X.shape[0], step))


def _compress(block: np.ndarray) -> sparse.csr_array:
    # Several times faster than SciPy's conversion.
    cells = np.flatnonzero(block != 0)
    n_rows, width = block.shape
    starts = np.searchsorted(cells, np.arange(n_rows + 1) * width)
    return sparse.csr_array((block.ravel()[cells], cells % width, starts), block.shape)
