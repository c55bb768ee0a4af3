"""Supervised term weighting: how much each feature says about its best label."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, is_sparse, rows_of
from skmlx._data.labels import Labels, marks

# The absence of a label this common is a class of its own, which a term may announce.
_COMMON = 0.25


def term_weights(X: Matrix, labels: Labels, row_counts: np.ndarray) -> np.ndarray:
    """Return ``max(G, 3)^0.15 * (G / (n + 5) + 0.1)^0.3`` for each feature.

    The feature is present in n rows, and G is its largest information gain for any label, in nats
    and summed over the rows. The first factor favours strong evidence, and the second terms that
    are precise. The constants were chosen on held-out training rows of four text sets.
    """
    presence = _presence(X, row_counts)
    n_present = np.bincount(presence.indices, presence.data, X.shape[1])
    gain = _largest_gains(presence, n_present, _with_absences(labels, row_counts), row_counts)
    return np.maximum(gain, 3) ** 0.15 * (gain / (n_present + 5) + 0.1) ** 0.3


def _presence(X: Matrix, row_counts: np.ndarray) -> sparse.csr_array:
    """Each row's count, in the cells that are positive and above the mean of their column."""
    cells = X if is_sparse(X) else sparse.csr_array(X)
    floor = np.maximum(row_counts @ cells / row_counts.sum(), 0).astype(cells.dtype)
    counts = np.repeat(row_counts.astype(np.float32), np.diff(cells.indptr))
    counts *= cells.data > floor[cells.indices]
    return sparse.csr_array((counts, cells.indices, cells.indptr), shape=X.shape)


def _with_absences(labels: Labels, row_counts: np.ndarray) -> Labels:
    if labels.space.binary:
        return labels.named_columns()
    common = np.flatnonzero(labels.prior(row_counts) >= _COMMON)
    if len(common) == 0:
        return labels
    theirs = labels.columns(common)
    on = sparse.hstack([labels.on, marks(theirs.dense() == 0)])
    if labels.missing is None:
        return Labels.unnamed(on)
    return Labels.unnamed(on, sparse.hstack([labels.missing, labels.missing[:, common]]))


def _largest_gains(
    presence: sparse.csr_array, n_present: np.ndarray, labels: Labels, row_counts: np.ndarray
) -> np.ndarray:
    """Only pairs that occur together more often than by chance count, so the work stays sparse."""

    def rows_with_both(cells: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array(cells.T, dtype=np.float32) @ presence

    together = rows_with_both(labels.on)
    label, feature = rows_of(together), together.indices
    on, off = labels.counts(row_counts)
    present = n_present[feature]
    if labels.missing is not None and together.nnz:
        unknown = rows_with_both(labels.missing)
        unknown.sort_indices()
        present = present - unknown[label, feature]
    total = on + off
    enriched = np.flatnonzero(together.data * total[label] > present * on[label])
    both, present, label = together.data[enriched], present[enriched], label[enriched]
    gains = _entropy(on, total)[label] - _entropy(both, present)
    gains -= _entropy(on[label] - both, total[label] - present)
    largest = np.zeros(presence.shape[1])
    np.maximum.at(largest, feature[enriched], gains)
    return largest


def _entropy(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The entropy of a split of `whole` rows, summed over them."""
    # NumPy's logarithm is several times faster than SciPy's xlogy, but must not see 0.
    rest, part = np.maximum(whole - part, 1e-100), np.maximum(part, 1e-100, dtype=np.float64)
    whole = part + rest
    return part * np.log(whole / part) + rest * np.log(whole / rest)
