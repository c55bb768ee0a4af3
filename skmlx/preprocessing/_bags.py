"""Wide blocks of mostly zeros, such as word counts and tf-idf, whose zeros must stay."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skmlx._data.features import Matrix
from skmlx.preprocessing._scaling import (
    BAG_DENSITY,
    LARGE_COUNT,
    VOCABULARY_WIDTH,
    Scaling,
    count_filled,
    measured_columns,
)

_MIN_WIDTH = 100
# What a large row's total becomes. Length must not decide which texts are neighbours.
_LARGE_TOTAL, _LARGE_TEXT_TOTAL = 0.8, 0.3


def bag_columns(X: Matrix) -> np.ndarray:
    """Mark the columns that form a bag; the others are measurements."""
    if X.shape[1] < _MIN_WIDTH or not is_bag(filled := count_filled(X) / X.shape[0]):
        return np.zeros(X.shape[1], bool)
    return ~measured_columns(X, filled)


def is_bag(filled: np.ndarray) -> bool:
    """Whether columns with these shares of non-zeros are many and mostly zeros."""
    return len(filled) >= _MIN_WIDTH and bool(filled.mean() < BAG_DENSITY)


def as_bag(X: Matrix) -> sparse.csr_matrix:
    """Return a matrix as CSR, with gaps as 0. It may share the data of `X`."""
    is_canonical = isinstance(X, sparse.csr_matrix) and X.has_canonical_format
    if is_canonical and np.all(X.data) and np.isfinite(X.data).all():
        return X
    rows = sparse.csr_matrix(X, copy=True)
    rows.sum_duplicates()
    if not np.isfinite(rows.data).all():
        if np.isinf(rows.data).any():
            raise ValueError("X holds infinity. Replace it with a number, or with NaN for a gap.")
        rows.data[np.isnan(rows.data)] = 0
    rows.eliminate_zeros()
    return rows


def bag_scaling(bag: sparse.csr_matrix) -> Scaling:
    """Counts of terms get rows of unit length. Other values are scaled by column."""
    values = bag.data
    is_small = np.count_nonzero(values > LARGE_COUNT) <= len(values) / 1000
    # In a vocabulary, small numbers are weighted counts even if they are not whole.
    is_terms = bag.shape[1] >= VOCABULARY_WIDTH or (values == values.round()).all()
    if is_small and is_terms and values.min(initial=0) >= 0:
        return Scaling.to_unit_rows(bag)
    scaling = Scaling.learn(bag)
    peak = abs(bag).max(axis=0).toarray().ravel()
    limit = np.where(peak > 0, peak, 1)
    return scaling.limited(-limit, limit)


def total_unit(bag: sparse.csr_matrix) -> float | None:
    """What to divide the totals of rows by; None if unit length loses nothing."""
    squares = row_norms(bag, squared=True)
    squares = squares[squares > 0]
    if not len(squares) or np.ptp(squares) < 1e-3 * squares.max():
        return None
    totals = row_totals(bag)
    large = _LARGE_TEXT_TOTAL if bag.shape[1] >= VOCABULARY_WIDTH else _LARGE_TOTAL
    return float(np.quantile(totals[totals > 0], 0.998, method="lower")) / large


def row_totals(bag: sparse.csr_matrix) -> np.ndarray:
    return bag @ np.ones(bag.shape[1], bag.dtype)


def with_column(rows: sparse.csr_matrix, column: np.ndarray) -> sparse.csr_matrix:
    """Append a column. SciPy's hstack costs more than encoding one row."""
    n_rows, width = rows.shape
    indptr = rows.indptr + np.arange(n_rows + 1, dtype=rows.indptr.dtype)
    is_old = np.ones(indptr[-1], bool)
    is_old[indptr[1:] - 1] = False
    data, indices = np.empty(len(is_old), rows.dtype), np.full(len(is_old), width, indptr.dtype)
    data[is_old], data[~is_old], indices[is_old] = rows.data, column, rows.indices
    return sparse.csr_matrix((data, indices, indptr), (n_rows, width + 1))
