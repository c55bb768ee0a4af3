"""Wide blocks of mostly zeros, such as word counts and tf-idf, whose zeros must stay."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix
from skmlx.preprocessing._scaling import BAG_DENSITY, Scaling, count_filled

_MIN_WIDTH = 100
# From this width on, small numbers are taken for weighted counts even if they are not whole.
_VOCABULARY_WIDTH = 1000
_LARGE_COUNT = 100


def bag_columns(X: Matrix) -> np.ndarray:
    """Mark the columns that form a bag; the others are measurements."""
    if X.shape[1] < _MIN_WIDTH or (filled := count_filled(X) / X.shape[0]).mean() >= BAG_DENSITY:
        return np.zeros(X.shape[1], bool)
    in_bag = filled <= 0.5
    if len(full := np.flatnonzero(~in_bag)):
        values = sparse.csr_array(X[:, full])
        in_bag[full] = True
        in_bag[full[values.indices[np.abs(values.data) > 1]]] = False
    return in_bag


def as_bag(X: Matrix) -> sparse.csr_matrix:
    """Copy a matrix to CSR, with gaps as 0."""
    rows = sparse.csr_matrix(X, copy=True)
    rows.sum_duplicates()
    if not np.isfinite(rows.data).all():
        if np.isinf(rows.data).any():
            raise ValueError("X holds infinity. Replace it with a number, or with NaN for a gap.")
        rows.data[np.isnan(rows.data)] = 0
    rows.eliminate_zeros()
    return rows


def bag_scaling(bag: sparse.csr_matrix) -> Scaling:
    """Counts of terms get rows of unit length. In other values, a row's size may be the signal."""
    values = bag.data
    is_small = np.count_nonzero(values > _LARGE_COUNT) <= len(values) / 1000
    is_terms = bag.shape[1] >= _VOCABULARY_WIDTH or (values == values.round()).all()
    if is_small and is_terms and values.min(initial=0) >= 0:
        return Scaling.to_unit_rows(bag)
    scaling = Scaling.learn(bag)
    limit = np.maximum(abs(bag).max(axis=0).toarray().ravel(), 1)
    return scaling.limited(-limit, limit)
