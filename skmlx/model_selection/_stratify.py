"""Iterative stratification (Sechidis et al. 2011; Szymański and Kajdanowicz 2017 for pairs).

Rows are dealt out rarest label first. The paper gives a row to the fold that most lacks that one
label; here all its labels vote, so as to lower the chi-squared distance

    sum over strata s and folds f of (count[s, f] - share[f] * total[s]) ** 2 / total[s].
"""

import numpy as np
from scipy import sparse

from skmlx._data.labels import Labels
from skmlx._runtime.checks import check_integer, check_option
from skmlx._runtime.jit import kernel
from skmlx._runtime.memory import check_memory


def strata_of(labels: Labels, order: int) -> sparse.csr_array:
    """Mark what each row counts towards: its labels, their pairs, and its unannotated cells."""
    check_integer("order", order)
    check_option("order", int(order), (1, 2))
    parts = [labels.on]
    if order == 2:
        parts.append(_pairs(labels.on))
    if labels.missing is not None:
        parts.append(labels.missing)
    return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")


def assign_rows(
    strata: sparse.csr_array,
    sizes: np.ndarray,
    rng: np.random.Generator | None,
    copies: np.ndarray | None = None,
) -> np.ndarray:
    """Return the fold of each row, so that fold ``f`` gets ``sizes[f]`` rows.

    Rows with the same number in `copies` share a fold, if there are enough numbers to go round.
    The sizes are exact unless too few single rows are left to fill the gaps.
    """
    n_rows, shares = strata.shape[0], sizes / sizes.sum()
    totals = np.bincount(strata.indices, minlength=strata.shape[1])
    rank = np.argsort(np.argsort(totals, kind="stable")).astype(np.min_scalar_type(len(totals)))
    if copies is None or copies.max() + 1 < len(sizes):
        order = _sorted_by(_rarest(strata, rank), rng)
        return _assign(strata, np.ones(n_rows), order, shares, sizes, 1 / n_rows)
    counts, n_copies = _by_group(strata, copies)
    order = _sorted_by(_rarest(counts, rank), rng)
    order = order[np.argsort(n_copies[order] == 1, kind="stable")]
    return _assign(counts, n_copies, order, shares, sizes, 1 / n_rows)[copies]


def assign_groups(
    strata: sparse.csr_array, group: np.ndarray, shares: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """Return the fold of each row, so that groups stay whole and folds get about their `shares`."""
    n_rows = len(group)
    counts, sizes = _by_group(strata, group)
    size_weight = max(1, strata.shape[1]) / n_rows
    # The groups that weigh most go first, while the others can still make up for them.
    weight = counts.power(2) @ (1 / np.maximum(counts.sum(axis=0), 1)) + size_weight * sizes**2
    room = np.full(len(shares), n_rows)
    return _assign(counts, sizes, _sorted_by(-weight, rng), shares, room, size_weight)[group]


def _by_group(strata: sparse.csr_array, group: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Each group's rows in each stratum, and in all."""
    members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    return members @ strata, np.bincount(group).astype(np.float64)


def _rarest(strata: sparse.csr_array, rank: np.ndarray) -> np.ndarray:
    """The lowest `rank` among each row's strata; beyond all ranks for a row that has none."""
    rarest = np.full(strata.shape[0], len(rank), rank.dtype)
    tagged = np.flatnonzero(np.diff(strata.indptr))
    rarest[tagged] = np.minimum.reduceat(rank[strata.indices], strata.indptr[tagged])
    return rarest


def _sorted_by(key: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    order = np.arange(len(key)) if rng is None else rng.permutation(len(key))
    return order[np.argsort(key[order], kind="stable")]


def _assign(
    counts: sparse.csr_array,
    sizes: np.ndarray,
    order: np.ndarray,
    shares: np.ndarray,
    room: np.ndarray,
    size_weight: float,
) -> np.ndarray:
    counts = counts[order]
    values = counts.data.astype(np.float64)
    weight = 1 / np.maximum(np.bincount(counts.indices, values, counts.shape[1]), 1)
    fold = np.empty(len(order), np.intp)
    fold[order] = _deal(
        counts.indptr.astype(np.int64), counts.indices.astype(np.int64), values, weight,
        sizes[order], size_weight, shares, room.astype(np.int64),
    )  # fmt: skip
    return fold


@kernel
def _deal(
    starts: np.ndarray,
    strata: np.ndarray,
    counts: np.ndarray,
    weight: np.ndarray,
    sizes: np.ndarray,
    size_weight: float,
    share: np.ndarray,
    room: np.ndarray,
) -> np.ndarray:
    """Give each unit in turn to the fold that lags most behind its share so far.

    Only the folds compete that the unit would fill least beyond their `room`, which is in rows.
    """
    n_units, n_folds = len(sizes), len(share)
    lag = np.zeros((len(weight), n_folds))
    size_lag, need = np.zeros(n_folds), np.zeros(n_folds)
    taken = np.zeros(n_folds, np.int64)
    fold = np.zeros(n_units, np.int64)
    n_empty = n_folds
    for unit in range(n_units):
        for f in range(n_folds):
            size_lag[f] += share[f] * sizes[unit]
            need[f] = size_weight * sizes[unit] * size_lag[f]
        for at in range(starts[unit], starts[unit + 1]):
            stratum = strata[at]
            for f in range(n_folds):
                lag[stratum, f] += share[f] * counts[at]
                need[f] += weight[stratum] * counts[at] * lag[stratum, f]
        best, least_excess, size = -1, 0, int(sizes[unit])
        for f in range(n_folds):
            if taken[f] > 0 and n_units - unit <= n_empty:
                continue
            excess = max(taken[f] + size - room[f], 0)
            is_needier = excess == least_excess and need[f] > need[best]
            if best < 0 or excess < least_excess or is_needier:
                best, least_excess = f, excess
        fold[unit] = best
        n_empty -= taken[best] == 0
        taken[best] += size
        size_lag[best] -= sizes[unit]
        for at in range(starts[unit], starts[unit + 1]):
            lag[strata[at], best] -= counts[at]
    return fold


def _pairs(on: sparse.csr_array) -> sparse.csr_array:
    """Mark the pairs of labels in each row, with a column for each pair that occurs."""
    lengths = np.diff(on.indptr).astype(np.int64)
    starts = np.concatenate([[0], np.cumsum(lengths * (lengths - 1) // 2)])
    check_memory(64 * starts[-1], f"Stratifying {starts[-1]:,} label pairs", "Use order=1.")
    cell = np.arange(on.nnz)
    n_later = np.repeat(on.indptr[1:], lengths) - cell - 1
    second = np.arange(starts[-1]) + np.repeat(cell + 1 + n_later - np.cumsum(n_later), n_later)
    keys = np.repeat(on.indices.astype(np.int64), n_later) * on.shape[1] + on.indices[second]
    distinct, columns = np.unique(keys, return_inverse=True)
    shape = (on.shape[0], len(distinct))
    return sparse.csr_array((np.ones(len(keys), bool), columns, starts), shape)
