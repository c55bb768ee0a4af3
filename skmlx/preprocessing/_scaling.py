"""Bring features of any scale to about unit size, so that no wild cell crushes its column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skmlx._data.features import Matrix, is_sparse
from skmlx.preprocessing._outliers import Limits, compress_tails, find_limits, may_have_outliers

# A matrix with a smaller share of non-zeros is a bag of features.
BAG_DENSITY = 0.25
# Weights such as tf-idf are within this factor of each other's size.
_WEIGHT_SPREAD = 10
# From this width on, a bag is taken for a vocabulary.
VOCABULARY_WIDTH = 1000
LARGE_COUNT = 100
_SAMPLE_ROWS = 1000
# A block that stays in the cache makes several passes nearly as cheap as one.
_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map ``(pulled_in(X) - center) * scale``, or to rows of unit length if `unit_rows`.

    The last five arrays are each column's `Limits`, by which it is pulled in. `blank` marks the
    columns that the map was seen to leave all zero. What is learnt does not depend on whether `X`
    is sparse. `X` may have any numeric dtype, and is converted a block at a time.
    """

    unit_rows: bool
    blank: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bulk_low: np.ndarray
    bulk_high: np.ndarray
    slope: np.ndarray

    @classmethod
    def to_unit_rows(cls, X: Matrix) -> Self:
        """Only give each row unit length, so that long and short texts weigh the same."""
        zeros = np.zeros(X.shape[1])
        return cls(True, count_filled(X) == 0, zeros, zeros + 1, *_no_limits(X.shape[1]))

    @classmethod
    def standard(cls, X: Matrix) -> Self:
        """Standardise every column, and hold it within its present range.

        NaN is left out, and a column of NaN gets the scale 0.
        """
        return cls._standard(X, np.arange(X.shape[1]), None, bounded=True)

    @classmethod
    def _standard(cls, X: Any, at: np.ndarray, weight: np.ndarray | None, bounded: bool) -> Self:
        weight = np.ones(X.shape[0]) if weight is None else weight
        sample = _dense(_sample_rows(X)[:, at])
        medians = _medians(sample)
        mean, deviation, least, most = _summarise(X, at, weight, medians)
        farthest = np.fmax(most - medians, medians - least)
        # Outliers that make up most of the variance lie at least this many deviations out.
        spread = np.flatnonzero(farthest > min(4, 0.7 * X.shape[0] ** 0.5) * deviation)
        suspects = [i for i in spread if may_have_outliers(sample[:, i], medians[i], farthest[i])]
        limits = _no_limits(len(at))
        for i, cells in zip(suspects, _columns(X, at[suspects], with_zeros=True), strict=True):
            found = find_limits(cells, medians[i])
            if found != Limits():
                limits[:, i] = found
                cells = compress_tails(cells.clip(found.low, found.high), *found[2:])
                summary = _summarise(cells[:, None], np.arange(1), weight, medians[[i]])
                mean[i], deviation[i] = summary[:2, 0]
        # What varies only by rounding is constant, and must not be magnified.
        blank = deviation <= 1e-12 * np.abs(mean)
        scale: np.ndarray = np.reciprocal(np.where(blank, np.maximum(np.abs(mean), 1), deviation))
        scale[np.isnan(farthest)] = 0
        scaling = cls(False, blank, mean, scale, *limits)
        return scaling.limited(least, most) if bounded else scaling

    @classmethod
    def learn(cls, X: Matrix, weight: np.ndarray | None = None) -> Self:
        """Standardise the columns that are mostly non-zero, and keep the zeros of the others.

        Those are counts or indicators, and standardising would blow up the rare ones, so they are
        divided by their largest magnitude. In a bag, weights such as tf-idf keep their proportions,
        and one common factor gives the average row unit length.
        """
        filled, peak, squares = _column_sizes(X, weight)
        is_bag = filled.mean() < BAG_DENSITY
        measured = measured_columns(X, filled) if is_bag else filled > 0.5
        is_uneven = ~measured & (peak * np.sqrt(filled) > 1.5 * np.sqrt(squares))
        usual_peak = np.median(peak[peak > 0]) if peak.any() else 1
        has_weights = is_bag and usual_peak < 1
        weight_range = usual_peak / _WEIGHT_SPREAD, min(1, usual_peak * _WEIGHT_SPREAD)
        if has_weights:
            is_uneven &= peak > weight_range[1]
        limits, uneven = _no_limits(X.shape[1]), np.flatnonzero(is_uneven)
        for at, cells in zip(uneven, _columns(X, uneven, with_zeros=False), strict=True):
            limits[:, at] = find_limits(cells, 0)
        center, scale, blank = np.zeros(X.shape[1]), np.ones(X.shape[1]), peak == 0
        if (limits != _no_limits(1)).any():
            pulled_in = cls(False, blank, center, scale, *limits)
            _, peak, squares = _column_sizes(X, weight, pulled_in)
        scale[~blank] = 1 / peak[~blank]
        if has_weights:
            scale[~blank] *= peak[~blank].clip(*weight_range)
        if is_bag:
            scale /= np.sqrt((squares * scale**2)[~measured].sum()) or 1
        scaling = cls(False, blank, center, scale, *limits)
        if measured.any():
            standard = cls._standard(X, np.flatnonzero(measured), weight, bounded=False)
            for name in ("blank", "center", "scale", *Limits._fields):
                getattr(scaling, name)[measured] = getattr(standard, name)
        return scaling

    def limited(self, low: np.ndarray, high: np.ndarray) -> Self:
        """Also clip to these limits, where they are not NaN."""
        return replace(self, low=np.fmax(self.low, low), high=np.fmin(self.high, high))

    def apply(self, X: Any) -> Any:
        """Return scaled rows, in the form and dtype of `X`, which is a float array or CSR."""
        if sparse.issparse(X):
            return self._apply_sparse(X)
        if self.unit_rows:
            norms = row_norms(X)
            return X / np.where(norms > 0, norms, 1)[:, None]
        scaled = np.empty_like(X, subok=False)
        is_limited, tailed = np.isfinite(self.high).any(), self.slope < 1
        for rows in _row_blocks(X):
            block = np.array(X[rows], np.float64)
            if is_limited:
                np.minimum(np.maximum(block, self.low, out=block), self.high, out=block)
            if tailed.any():
                bulk = self.bulk_low[tailed], self.bulk_high[tailed]
                block[:, tailed] = compress_tails(block[:, tailed], *bulk, self.slope[tailed])
            block -= self.center
            np.multiply(block, self.scale, out=scaled[rows])
        return scaled

    def _apply_sparse(self, X: Any) -> Any:
        if self.unit_rows:
            return scale_rows(X.copy())
        if self.center.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1), X.dtype))
            X = X - ones @ sparse.csr_array(self.center[None], dtype=X.dtype)
        at, values = X.indices, X.data
        if np.isfinite(self.high).any():
            values = values.clip((self.low - self.center)[at], (self.high - self.center)[at])
        if (self.slope < 1).any():
            bulk = (self.bulk_low - self.center)[at], (self.bulk_high - self.center)[at]
            values = compress_tails(values, *bulk, self.slope[at])
        values = (values * self.scale.take(at)).astype(X.dtype, copy=False)
        return type(X)((values, at.copy(), X.indptr.copy()), X.shape)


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


def measured_columns(X: Matrix, filled: np.ndarray) -> np.ndarray:
    """Mark the measurements that stand beside a bag, given each column's share of non-zeros.

    They are the columns that are mostly non-zero, except for indicators and common terms. Among
    weights, those lie between 0 and 1 and vary about as much as a weight is large. Among the counts
    of a vocabulary, they are whole and do not outweigh the rest of their rows.
    """
    measured = filled > 0.5
    if not measured.any():
        return measured
    sample = sparse.csr_array(_sample_rows(X), dtype=np.float64)
    others = np.abs(sample.data[~measured[sample.indices]])
    others = others[others > 0]
    usual = np.median(others[:: 1 + len(others) // 5000]) if len(others) else 1
    cells = sample[:, measured].toarray()
    is_indicator = ((cells == 0) | (cells == cells.max(axis=0))).all(axis=0)
    is_weight = (usual < 1) & (cells.std(axis=0) > usual / _WEIGHT_SPREAD)
    is_share = ((cells >= 0) & (cells <= 1)).all(axis=0)
    is_count = ((cells >= 0) & (cells == cells.round())).all(axis=0)
    others = np.minimum(others, LARGE_COUNT)
    is_count &= (X.shape[1] >= VOCABULARY_WIDTH) & ((cells**2).sum(axis=0) < others @ others)
    measured[measured] = ~(is_count | (is_share & (is_indicator | is_weight)))
    return measured


def _no_limits(width: int) -> np.ndarray:
    return np.repeat(np.array(Limits())[:, None], width, axis=1)


def _dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def _sample_rows(X: Any) -> Any:
    return X[:: 1 + X.shape[0] // _SAMPLE_ROWS]


def _row_blocks(X: Matrix) -> Iterator[slice]:
    step = max(16, _BLOCK_CELLS * X.shape[0] // max(1, X.size))
    if is_sparse(X) or X.flags.f_contiguous:
        step *= 16  # few rows of these are dear to take
    return (slice(start, start + step) for start in range(0, X.shape[0], step))


def _columns(X: Any, at: np.ndarray, with_zeros: bool) -> Iterator[np.ndarray]:
    """The columns `at`, one by one. Without `with_zeros`, their zeros may be left out."""
    if not sparse.issparse(X):
        return (_dense(X[:, column]) for column in at)
    X = X[:, at].tocsc()
    if with_zeros:
        return (_dense(X[:, [column]]).ravel() for column in range(len(at)))
    return (_dense(X.data[X.indptr[column] : X.indptr[column + 1]]) for column in range(len(at)))


def _medians(sample: np.ndarray) -> np.ndarray:
    """A middle value of each column, without its NaN; 0 if it has no other."""
    middle = np.count_nonzero(~np.isnan(sample), axis=0) // 2
    return np.nan_to_num(np.sort(sample, axis=0)[middle, np.arange(sample.shape[1])])


def _column_sizes(
    X: Matrix, weight: np.ndarray | None, scaling: Scaling | None = None
) -> np.ndarray:
    """Each column's share of non-zeros, largest magnitude and mean square, after `scaling`."""
    n_rows, width = X.shape
    weight = np.ones(n_rows) if weight is None else weight
    filled, peak, squares = np.zeros((3, width))
    for rows in _row_blocks(X):
        block = X[rows].astype(np.float64, copy=False)
        block = abs(block if scaling is None else scaling.apply(block))
        filled += weight[rows] @ (block > 0)
        squares += weight[rows] @ (sparse.csr_array(block) ** 2 if is_sparse(block) else block**2)
        if is_sparse(block):
            np.maximum.at(peak, block.indices, block.data)
        else:
            np.maximum(peak, block.max(axis=0), out=peak)
    return np.array([filled / weight.sum(), peak, squares / weight.sum()])


def _summarise(X: Any, at: np.ndarray, weight: np.ndarray, medians: np.ndarray) -> np.ndarray:
    """The weighted mean and deviation, and the least and greatest value, of the columns `at`.

    NaN is left out. Summing around the medians makes one pass accurate.
    """
    total, sums, squares = np.zeros((3, len(at)))
    least, most = np.full((2, len(at)), np.nan)
    for rows in _row_blocks(X):
        block = _dense(X[rows] if len(at) == X.shape[1] else X[rows][:, at])
        least, most = np.fmin(least, np.fmin.reduce(block)), np.fmax(most, np.fmax.reduce(block))
        block = block - medians
        if (gaps := np.isnan(block)).any():
            block[gaps] = 0
            total += weight[rows] @ ~gaps
        else:
            total += weight[rows].sum()
        sums += weight[rows] @ block
        squares += weight[rows] @ np.square(block, out=block)
    total = np.maximum(total, 1e-300)
    variance = np.maximum(squares / total - (sums / total) ** 2, 0)
    return np.array([medians + sums / total, np.sqrt(variance), least, most])
