"""Where the true labels stand among the scores, along rows and along labels.

Every ranking metric, and every threshold worth trying, depends only on the places of the true
cells. So scores are sorted by value, several times faster than by index, and only the true cells
are looked up.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skmlx._labels import Labels

_BLOCK_CELLS = 2**18


class RowRanks(NamedTuple):
    """One entry for each true cell, row by row and best first; counts are of annotated cells."""

    row: np.ndarray
    column: np.ndarray
    above: np.ndarray  # labels with a higher score
    rank: np.ndarray  # labels with at least this score
    true_rank: np.ndarray  # true labels with at least this score


class Curve(NamedTuple):
    """One entry for each true cell, best first; counts are total weights."""

    score: np.ndarray
    below: np.ndarray  # the next lower score of any cell; the same score if there is none
    weight: np.ndarray
    hits: np.ndarray  # true cells with at least this score
    predicted: np.ndarray  # cells with at least this score
    tied: np.ndarray  # cells with exactly this score
    n_true: float
    n_cells: float


def rows_of(cells: sparse.csr_array) -> np.ndarray:
    """The row of each stored cell."""
    return np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))


def row_ranks(scores: Any, truth: Labels) -> RowRanks:
    """Rank the true labels of each row. What sparse `scores` do not store ties for last place."""
    on, missing, (n_rows, n_labels) = truth.on, truth.missing, truth.shape
    row = rows_of(on)
    if sparse.issparse(scores):
        values, scores = _stored_scores(scores, truth, row)
        missing = None
    else:
        values = scores[row, on.indices]
    above, rank = np.empty(on.nnz, np.intp), np.empty(on.nnz, np.intp)
    step = max(1, _BLOCK_CELLS // scores.shape[1])
    for start in range(0, n_rows, step):
        # Negated, so that the best come first and NaN, which marks no score, comes last.
        block = np.negative(scores[start : start + step], order="C")
        if missing is not None:
            block[missing[start : start + step].nonzero()] = np.nan
        block.sort(axis=1)
        cells = slice(on.indptr[start], on.indptr[start + len(block)])
        above[cells] = _count_leading(block, row[cells] - start, -values[cells], np.less)
        rank[cells] = _count_leading(block, row[cells] - start, -values[cells], np.less_equal)
    last = np.flatnonzero(values == -np.inf)
    rank[last] = n_labels - (
        0 if truth.missing is None else np.diff(truth.missing.indptr)[row[last]]
    )
    key = row * (n_labels + 1) + rank
    order = np.argsort(key, kind="stable")
    key = key[order]
    true_rank = np.searchsorted(key, key, "right") - on.indptr[row]
    return RowRanks(row, on.indices[order], above[order], rank[order], true_rank)


def _count_leading(
    block: np.ndarray, row: np.ndarray, values: np.ndarray, precedes: np.ufunc
) -> np.ndarray:
    """Bisect many sorted rows at once: how many entries of its row precede each value."""
    flat, length = block.ravel(), block.shape[1]
    first = row * length
    at = first.copy()
    while length > 1:
        half = length // 2
        at += half * precedes(flat[half - 1 :][at], values)
        length -= half
    return at - first + precedes(flat[at], values)


def _stored_scores(scores: Any, truth: Labels, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the true cells' scores, and each row's annotated scores, padded with NaN."""
    score_row, n_labels = rows_of(scores), truth.shape[1]
    keys, data = score_row * n_labels + scores.indices, scores.data
    if truth.missing is not None:
        unknown = rows_of(truth.missing) * n_labels + truth.missing.indices
        data = np.where(np.isin(keys, unknown), np.nan, data)
    values = np.full(truth.on.nnz, -np.inf)
    _, true, stored = np.intersect1d(row * n_labels + truth.on.indices, keys, return_indices=True)
    values[true] = data[stored]
    padded = np.full((len(truth), max(1, np.diff(scores.indptr).max())), np.nan)
    padded[score_row, np.arange(len(data)) - scores.indptr[score_row]] = data
    return values, padded


def label_columns(scores: np.ndarray, truth: Labels) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield each label's scores, its true rows, and the rows where it is not annotated."""
    on = _rows_by_label(truth.on)
    missing = [np.arange(0)] * len(on) if truth.missing is None else _rows_by_label(truth.missing)
    for start in range(0, len(on), 32):
        # A few columns at a time, so that each cache line of the scores is fetched once.
        labels = slice(start, start + 32)
        block = np.ascontiguousarray(np.ascontiguousarray(scores[:, labels]).T)
        yield from zip(block, on[labels], missing[labels], strict=True)


def label_curves(scores: np.ndarray, truth: Labels, weight: np.ndarray | None) -> list[Curve]:
    """Return the curve of each label."""
    return [_curve(s, true, missing, weight) for s, true, missing in label_columns(scores, truth)]


def pooled_curve(scores: np.ndarray, truth: Labels, weight: np.ndarray | None) -> Curve:
    """Return the curve of all cells together."""
    n_labels = truth.shape[1]
    true, missing = (
        np.arange(0) if cells is None else rows_of(cells) * n_labels + cells.indices
        for cells in (truth.on, truth.missing)
    )
    return _curve(
        scores.ravel(), true, missing, None if weight is None else weight.repeat(n_labels)
    )


def _rows_by_label(cells: sparse.csr_array) -> list[np.ndarray]:
    by_label = cells.tocsc()
    return [by_label.indices[start:stop] for start, stop in pairwise(by_label.indptr.tolist())]


def _curve(scores: np.ndarray, true: Any, missing: Any, weight: np.ndarray | None) -> Curve:
    annotated = np.delete(scores, missing) if len(missing) else scores
    if weight is None:
        ordered, own = np.sort(annotated), np.sort(scores[true])
        own_weight = np.ones(len(own))
    else:
        true = true[weight[true] > 0]
        true, order = true[np.argsort(scores[true])], np.argsort(annotated)
        ordered, own, own_weight = annotated[order], scores[true], weight[true]
    n_below = ordered.searchsorted(own, "left")[::-1]
    at_least, below = len(ordered) - n_below, ordered[np.maximum(n_below - 1, 0)]
    above = len(ordered) - ordered.searchsorted(own, "right")[::-1]
    hits = len(own) - own.searchsorted(own, "left")[::-1]
    own, own_weight, n_cells = own[::-1], own_weight[::-1], len(ordered)
    if weight is not None:
        weight = np.delete(weight, missing)
        total = np.concatenate([[0], np.cumsum(weight[order[::-1]])])
        at_least, above, n_cells = total[at_least], total[above], total[-1]
        hits = np.cumsum(own_weight)[hits - 1]
    n_true = hits[-1] if len(hits) else 0
    return Curve(own, below, own_weight, hits, at_least, at_least - above, n_true, n_cells)
