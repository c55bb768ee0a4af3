"""Where the true labels stand among the scores, along rows and along labels.

Every ranking metric, and every threshold worth trying, depends only on the places of the true
cells. So the other scores are counted, and never sorted.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skmlx._data.features import rows_of
from skmlx._data.labels import Labels
from skmlx.metrics._counting import MOST_SCANS, scan_rows, tally

_BLOCK_CELLS = 2**21


class RowRanks(NamedTuple):
    """One entry for each true cell, row by row; counts are of annotated cells."""

    row: np.ndarray
    column: np.ndarray
    above: np.ndarray  # labels with a higher score
    rank: np.ndarray  # labels with at least this score
    true_rank: np.ndarray  # true labels with at least this score
    scored: np.ndarray  # false for a label that was given no score


class Curve(NamedTuple):
    """One entry for each score that a true cell has, best first; counts are total weights."""

    score: np.ndarray
    below: np.ndarray  # the next lower score of any cell; minus infinity if there is none
    gained: np.ndarray  # true cells with exactly this score
    hits: np.ndarray  # true cells with at least this score
    predicted: np.ndarray  # cells with at least this score
    tied: np.ndarray  # cells with exactly this score
    n_true: float
    n_cells: float


def row_ranks(scores: Any, truth: Labels) -> RowRanks:
    """Rank the true labels of each row. What sparse `scores` do not store ties for last place."""
    on, missing, (n_rows, n_labels) = truth.on, truth.missing, truth.shape
    row = rows_of(on)
    if sparse.issparse(scores):
        values, scores = _stored_scores(scores, truth, row)
        missing = None
    else:
        values = scores[row, on.indices]
    counts, step = [], max(1, _BLOCK_CELLS // scores.shape[1])
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        block = np.require(scores[rows], requirements=["C", "W"])
        if missing is not None:
            block = np.where(missing[rows].toarray(), np.nan, block)
        starts = on.indptr[start : start + step + 1].astype(np.int64)
        counts.append(_count_in_rows(block, starts - starts[0], values[starts[0] : starts[-1]]))
    above, rank, true_rank = np.hstack(counts)
    last = np.flatnonzero(values == -np.inf)
    unknown = 0 if truth.missing is None else np.diff(truth.missing.indptr)[row[last]]
    rank[last] = n_labels - unknown
    return RowRanks(row, on.indices, above, rank, true_rank, values > -np.inf)


def _count_in_rows(scores: np.ndarray, starts: np.ndarray, own: np.ndarray) -> np.ndarray:
    counts = scan_rows(scores, starts, own)
    for row in np.flatnonzero(np.diff(starts) > MOST_SCANS):
        cells = slice(starts[row], starts[row + 1])
        # Negated, so that the best come first and NaN comes last.
        line, true = np.sort(-scores[row]), -own[cells]
        counts[0, cells] = line.searchsorted(true, "left")
        counts[1, cells] = line.searchsorted(true, "right")
        counts[2, cells] = np.sort(true).searchsorted(true, "right")
    return counts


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
    if len(missing):
        scores = scores.copy()
        scores[missing] = np.nan
    if weight is None:
        own, gained = np.unique(scores[true], return_counts=True)
        weight = np.zeros(0)
    else:
        true = true[weight[true] > 0]
        own, place = np.unique(scores[true], return_inverse=True)
        gained, scores = np.bincount(place, weight[true]), np.where(weight > 0, scores, np.nan)
    edges = np.append(own, own.dtype.type(np.nan))
    total, top = np.zeros(2 * len(edges)), np.full(2 * len(edges), -np.inf)
    for start in range(0, len(scores), _BLOCK_CELLS):
        cells = slice(start, start + _BLOCK_CELLS)
        tally(scores[cells], weight[cells], edges, total, top)
    # Falling from here on. The first two bins are beyond the highest true score.
    total, below, gained = total[::-1], np.maximum.accumulate(top)[::-1][3::2], gained[::-1]
    predicted, hits = np.cumsum(total), np.cumsum(gained)
    n_true = hits[-1] if len(hits) else 0
    return Curve(
        own[::-1], below, gained, hits, predicted[2::2], total[2::2], n_true, predicted[-1]
    )
