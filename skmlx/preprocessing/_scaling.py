"""Bring features of any scale to about unit size, so that no wild cell crushes its column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from skmlx._data.features import Matrix, is_sparse, rows_of
from skmlx._runtime.memory import BATCH_CELLS

# A matrix with a smaller share of non-zeros is a bag of features.
BAG_DENSITY = 0.25
# Cells are wild if they are this few, and this many times as far from the median as any other.
_WILD_SHARE, _WILD_GAP = 0.05, 3
_BLOCK_CELLS = BATCH_CELLS // 4


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map ``(clip(X, low, high) - center) * scale``, then rows of unit length if `unit_rows`.

    `blank` marks the columns that it was seen to leave all zero. What is learnt does not depend on
    whether `X` is sparse. `X` may have any numeric dtype, and is converted a block at a time.
    """

    center: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    blank: np.ndarray
    unit_rows: bool

    @classmethod
    def to_unit_rows(cls, X: Matrix) -> Self:
        """Only give each row unit length, so that long and short texts weigh the same."""
        blank = count_filled(X) == 0
        zeros, unlimited = np.zeros(X.shape[1]), np.full(X.shape[1], np.inf)
        return cls(zeros, zeros + 1, -unlimited, unlimited, blank, unit_rows=True)

    @classmethod
    def standard(cls, X: Matrix) -> Self:
        """Standardise every column. NaN is left out, and a column of NaN gets the scale 0."""
        center, scale, low, high, blank = _standardise(X, np.arange(X.shape[1]), None)
        return cls(center, scale, low, high, blank > 0, unit_rows=False)

    @classmethod
    def learn(cls, X: Matrix, weight: np.ndarray | None = None) -> Self:
        """Standardise the columns that are mostly non-zero, and keep the zeros of the others.

        Those are counts or indicators, and standardising would blow up the rare ones, so they are
        divided by their largest magnitude. In a bag, values up to 1 are weights such as tf-idf,
        whose proportions are kept, and one common factor gives the average row unit length.
        """
        filled, peak, squares = _column_sizes(X, weight)
        is_bag = filled.mean() < BAG_DENSITY
        measured = (filled > 0.5) & (peak > 1) if is_bag else filled > 0.5
        high = np.full(X.shape[1], np.inf)
        uneven = np.flatnonzero(~measured & (peak * np.sqrt(filled) > 1.5 * np.sqrt(squares)))
        uneven = uneven[peak[uneven] > 1] if is_bag else uneven
        columns = X[:, uneven].tocsc() if is_sparse(X) else None
        for position, at in enumerate(uneven):
            if columns is None:
                cells = X[:, at]
            else:
                cells = columns.data[columns.indptr[position] : columns.indptr[position + 1]]
            high[at] = _reach(np.abs(cells, dtype=np.float64))
        if np.isfinite(high).any():
            filled, peak, squares = _column_sizes(X, weight, limit=high)
        size = np.where(peak > 0, peak, 1)
        if is_bag:
            size = np.maximum(peak, 1)
            size *= np.sqrt((squares / size**2)[~measured].sum()) or 1
        table = np.array([np.zeros_like(size), 1 / size, -high, high, peak == 0])
        table[:, measured] = _standardise(X, np.flatnonzero(measured), weight)
        center, scale, low, high, blank = table
        return cls(center, scale, low, high, blank > 0, unit_rows=False)

    def limited(self, low: np.ndarray, high: np.ndarray) -> Self:
        """Also clip to these limits, where they are not NaN."""
        return replace(self, low=np.fmax(self.low, low), high=np.fmin(self.high, high))

    def apply(self, X: Any) -> Any:
        """Return scaled rows, in the form and dtype of `X`, which is a float array or CSR."""
        if not sparse.issparse(X):
            if np.isfinite(self.high).any():
                X = X.clip(self.low.astype(X.dtype), self.high.astype(X.dtype))
                X -= self.center.astype(X.dtype)
            else:
                X = X - self.center.astype(X.dtype)
            X *= self.scale.astype(X.dtype)
            if self.unit_rows:
                norms = row_norms(X)
                X /= np.where(norms > 0, norms, 1)[:, None]
            return X
        if self.center.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1), X.dtype))
            X = X - ones @ sparse.csr_array(self.center[None], dtype=X.dtype)
        at, values = X.indices, X.data
        if np.isfinite(self.high).any():
            values = values.clip((self.low - self.center)[at], (self.high - self.center)[at])
        values = (values * self.scale[at]).astype(X.dtype, copy=False)
        rows = type(X)((values, at, X.indptr), X.shape)
        return scale_rows(rows) if self.unit_rows else rows


def scale_rows(matrix: sparse.csr_matrix, length: float = 1.0) -> sparse.csr_matrix:
    """Scale non-zero rows to `length`, in place. scikit-learn's checks cost more than one row."""
    norms = row_norms(matrix) / length
    matrix.data /= np.repeat(np.where(norms > 0, norms, 1), np.diff(matrix.indptr))
    return matrix


def count_filled(X: Matrix) -> np.ndarray:
    """The number of non-zeros in each column."""
    if is_sparse(X):
        return np.bincount(X.indices if X.data.all() else X.indices[X.data != 0], None, X.shape[1])
    return np.count_nonzero(X, axis=0)


def _column_sizes(
    X: Matrix, weight: np.ndarray | None = None, limit: np.ndarray | None = None
) -> np.ndarray:
    """Each column's share of non-zeros, largest magnitude and mean square."""
    n_rows, width = X.shape
    shares = np.full(n_rows, 1.0) if weight is None else weight
    filled, peak, squares = np.zeros((3, width))
    for rows in gen_batches(n_rows, max(1, _BLOCK_CELLS * n_rows // max(1, X.size))):
        block = X[rows]
        values = np.abs(block.data if is_sparse(block) else block, dtype=np.float64)
        if limit is not None:
            values = np.minimum(values, limit[block.indices] if is_sparse(block) else limit)
        if is_sparse(block):
            share = shares[rows][rows_of(block)]
            filled += np.bincount(block.indices, share * (values > 0), width)
            squares += np.bincount(block.indices, share * values**2, width)
            np.maximum.at(peak, block.indices, values)
        else:
            filled += shares[rows] @ (values > 0)
            squares += shares[rows] @ values**2
            np.maximum(peak, values.max(axis=0), out=peak)
    return np.array([filled / shares.sum(), peak, squares / shares.sum()])


def _standardise(X: Any, columns: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """Return the centre, scale, lower and upper limit and blankness of each of `columns`."""
    if sparse.issparse(X):
        X, columns = X[:, columns].tocsc(), np.arange(len(columns))
    weight = np.ones(X.shape[0]) if weight is None else weight
    table = np.empty((5, len(columns)))
    step = max(8, _BLOCK_CELLS // 16 // X.shape[0])
    for start in range(0, len(columns), step):
        block = X[:, columns[start : start + step]]
        block = np.asarray(block.toarray() if sparse.issparse(X) else block, np.float64, order="F")
        low, high = np.full((2, block.shape[1]), [[-np.inf], [np.inf]])
        mean, deviation = _moments(block, weight)
        farthest = np.fmax(np.fmax.reduce(block) - mean, mean - np.fmin.reduce(block))
        # Wild cells that make up most of the variance lie at least this many deviations out.
        suspects = np.flatnonzero(farthest > min(4, 0.7 * len(block) ** 0.5) * deviation)
        sample = np.sort(block[:: 1 + len(block) // 1000, suspects], axis=0)
        middle = np.count_nonzero(~np.isnan(sample), axis=0) // 2
        for at, median in zip(suspects, sample[middle, np.arange(len(suspects))], strict=True):
            reach = _reach(np.abs(block[:, at] - median))
            if reach < np.inf:
                low[at], high[at] = median - reach, median + reach
        if np.isfinite(high).any():
            mean, deviation = _moments(block.clip(low, high), weight)
        # What varies only by rounding is constant, and must not be magnified.
        blank = deviation <= 1e-12 * np.abs(mean)
        scale = 1 / np.where(blank, np.maximum(np.abs(mean), 1), deviation)
        scale[np.isnan(farthest)] = 0
        table[:, start : start + step] = mean, scale, low, high, blank
    return table


def _moments(block: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation of each column, without its NaN."""
    total, mean = weight.sum(), weight @ block
    if not np.isnan(mean).any():
        return mean / total, np.sqrt(weight @ (block - mean / total) ** 2 / total)
    known = ~np.isnan(block)
    total = np.maximum(weight @ known, 1e-300)
    mean = weight @ np.where(known, block, 0) / total
    return mean, np.sqrt(weight @ np.where(known, block - mean, 0) ** 2 / total)


def _reach(distances: np.ndarray) -> float:
    """How far from the median wild cells are put; infinity if there are none."""
    distances = np.sort(distances[distances > 0])
    tail = distances[-2 - int(_WILD_SHARE * len(distances)) :]
    jumps = np.flatnonzero(tail[1:] > _WILD_GAP * tail[:-1])
    # Just past the others: they stay apart, and get little leverage.
    return 1.25 * tail[jumps[0]] if len(jumps) else np.inf
