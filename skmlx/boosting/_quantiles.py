"""Choose the edges of the bins: between categories, or at quantiles."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import is_sparse
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.boosting._columns import Categories

# Just past the middle between two values. Round numbers often lie in the very middle, where their
# float32 and float64 forms would fall on different sides.
_EDGE_AT = 0.5 + 2**-7


def _sorted_columns(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The stored values of all columns, each sorted, end to end; and where each column starts."""
    if not is_sparse(X):
        values = np.array(X.T, order="C")
        values.sort()
        return values.astype(np.float64).ravel(), np.arange(0, X.size + 1, len(X))
    by_feature = sparse.csc_array(X, dtype=np.float64)
    values, starts = by_feature.data, by_feature.indptr.astype(np.int64)
    for feature in np.flatnonzero(np.diff(starts) > 1):
        values[starts[feature] : starts[feature + 1]].sort()
    return values, starts


def find_edges(X: Any, categories: Categories, max_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges of all features end to end, and where those of each feature start."""
    values, first_value = _sorted_columns(X)
    n_rows, n_features = X.shape
    n_categories = np.array([-1 if names is None else len(names) for names in categories])
    room = np.maximum(np.minimum(np.diff(first_value), max_bins), n_categories).sum()
    edges, starts = np.empty(room), np.zeros(n_features + 1, np.int64)
    distinct, counts = np.empty(n_rows), np.empty(n_rows, np.int64)
    _find_edges(values, first_value, n_categories, max_bins, distinct, counts, edges, starts)
    return edges[: starts[-1]].copy(), starts


@bare_kernel
def _find_edges(
    values: np.ndarray,
    first_value: np.ndarray,
    n_categories: np.ndarray,
    max_bins: int,
    distinct: np.ndarray,
    counts: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
) -> None:
    for feature in range(len(n_categories)):
        own, n_edges = edges[starts[feature] :], 0
        if n_categories[feature] < 0:
            column = values[first_value[feature] : first_value[feature + 1]]
            n_distinct = _count_distinct(column, len(counts) - len(column), distinct, counts)
            n_edges = _cut(distinct[:n_distinct], counts[:n_distinct], max_bins, own)
        for category in range(1, n_categories[feature]):
            own[n_edges] = category - 0.5
            n_edges += 1
        starts[feature + 1] = starts[feature] + n_edges


@routine
def _count_distinct(
    values: np.ndarray, n_zeros: int, distinct: np.ndarray, counts: np.ndarray
) -> int:
    """Count the sorted `values`, up to the first NaN, and `n_zeros` zeros in their place."""
    n_distinct = at = 0
    while True:
        value = values[at] if at < len(values) else np.nan
        if n_zeros > 0 and not value < 0:
            value, count, n_zeros = 0.0, n_zeros, 0
        elif value == value:
            count, at = 1, at + 1
        else:
            return n_distinct
        if n_distinct > 0 and value == distinct[n_distinct - 1]:
            counts[n_distinct - 1] += count
        else:
            distinct[n_distinct], counts[n_distinct] = value, count
            n_distinct += 1


@routine
def _cut(distinct: np.ndarray, counts: np.ndarray, max_bins: int, edges: np.ndarray) -> int:
    """Write the edges of at most `max_bins` bins of about equal size, and return their number.

    The commonest value counts as no more than a bin. Where it fills most of the column, as zero
    does in sparse data, the rest get fewer bins: their number falls with the root of their share.
    """
    n_values = commonest = 0
    for count in counts:
        n_values += count
        commonest = count if count > commonest else commonest
    n_bins = 2 + int((max_bins - 2) * (1 - commonest / (n_values + 1)) ** 0.5 + 0.5)
    cap = 1 + (n_values - commonest) // (n_bins - 1)
    remaining = 0
    for count in counts:
        remaining += count if count < cap else cap
    n_edges = in_bin = 0
    for at in range(len(distinct) - 1):
        in_bin += counts[at] if counts[at] < cap else cap
        bins_left = n_bins - n_edges
        is_full = in_bin * bins_left >= remaining or counts[at + 1] >= cap
        if bins_left > 1 and (is_full or len(distinct) - at <= bins_left):
            low, high = distinct[at], distinct[at + 1]
            edge = (1 - _EDGE_AT) * low + _EDGE_AT * high
            edges[n_edges] = edge if low <= edge < high else low
            n_edges, remaining, in_bin = n_edges + 1, remaining - in_bin, 0
    return n_edges
