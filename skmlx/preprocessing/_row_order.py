"""Find the columns that predict the labels only because a file is sorted by them.

A time stamp or a count that rises down such a file tells each row's place, and so its labels.
Every new row lies beyond the end.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special, stats

from skmlx._data.labels import Labels
from skmlx.preprocessing._dates import repeated_cycles
from skmlx.preprocessing._frames import words_of
from skmlx.preprocessing._identifiers import GROWING_WORDS, STEADY_WORDS

_MIN_ROWS = 20
_MIN_VALUES = 10
_SIGNIFICANCE = 0.01
# Shares of the rows. A measurement that decides the labels leaves some noise between the runs.
_CLUSTERED, _SORTED = 0.25, 0.9
# One measurement hardly decides this many labels.
_MANY_LABELS = 10


class LabelOrder(NamedTuple):
    """Whether the labels depend on a row's place, and whether as cleanly as in a sorted file."""

    is_clustered: bool
    is_sorted: bool


def label_order(labels: Labels) -> LabelOrder:
    """Look for runs of a label, or of none, that are too long to be chance."""
    n_rows = len(labels)
    is_unlabelled = np.diff(labels.on.indptr) == 0
    on = sparse.hstack([labels.on, sparse.csr_array(is_unlabelled[:, None])], "csc")
    on.sort_indices()
    rows, counts = on.indices, np.diff(on.indptr)
    label = np.repeat(np.arange(len(counts)), counts)
    is_start = (np.diff(rows, prepend=-2) != 1) | (np.diff(label, prepend=-1) != 0)
    run = np.cumsum(is_start) - 1
    lengths, n_on = np.bincount(run), counts[label[is_start]]
    log_chance = _log_choices(n_on, lengths) - _log_choices(n_rows, lengths)
    is_long = log_chance < np.log(_SIGNIFICANCE / n_rows)
    in_run = is_long[run]

    share = len(np.unique(rows[in_run])) / n_rows
    is_sorted = (
        share >= _SORTED
        or (share >= _CLUSTERED and len(np.unique(label[in_run])) >= _MANY_LABELS)
        or (is_long & (lengths == n_on) & (n_on >= max(_MIN_ROWS, n_rows / 10))).any()
    )
    # Files that were joined end to end have no runs, but each label keeps to its part.
    is_confined = np.zeros(len(counts), dtype=bool)
    common = np.flatnonzero(counts >= _MIN_ROWS)
    trimmed = counts[common] // 20
    extent = rows[on.indptr[common + 1] - 1 - trimmed] - rows[on.indptr[common] + trimmed]
    is_confined[common] = extent < n_rows / 2
    n_placed = len(np.unique(rows[in_run | is_confined[label]]))
    return LabelOrder(bool(is_sorted or n_placed >= _CLUSTERED * n_rows), bool(is_sorted))


def _log_choices(n: np.ndarray | int, k: np.ndarray) -> np.ndarray:
    """The logarithm of the number of ways to draw k of n in order."""
    return special.gammaln(n + 1) - special.gammaln(n - k + 1)


def follows_rows(values: np.ndarray) -> bool:
    """Whether values rise or fall down the rows, give or take a few places; there are no gaps."""
    if len(values) < _MIN_ROWS:
        return False
    lag = np.clip(len(values) // 100, 1, 20)
    steps = np.sign(values[lag:] - values[:-lag])
    if abs(steps.sum()) <= 0.9 * np.count_nonzero(steps):
        return False
    return bool(abs(stats.spearmanr(values, np.arange(len(values))).statistic) > 0.8)


def is_calendar_effect(seconds: np.ndarray, labels: Labels) -> bool:
    """Whether the runs come back each day, week or year."""
    tenths = np.arange(len(seconds)) * 10 // len(seconds)
    by_place = _explained(tenths, labels)
    return any(_explained(cycle, labels) > 0.9 * by_place for cycle in repeated_cycles(seconds))


def is_measurement(values: np.ndarray, name: str, order: LabelOrder) -> bool:
    """Whether the file was sorted by these numbers, and the labels follow from them."""
    if len(np.unique(values)) < _MIN_VALUES:
        return True
    # A sorted sample thins out towards its ends, and a running count does not.
    first, middle, last = np.diff(np.quantile(values, [0, 0.1, 0.45, 0.55, 0.9, 1]))[::2]
    words = words_of(name)
    if GROWING_WORDS.intersection(words):
        return not order.is_sorted and max(first, last) > 2 * middle
    is_named = not STEADY_WORDS.isdisjoint(words)
    return is_named or not order.is_sorted or min(first, last) > 2 * middle


def _explained(codes: np.ndarray, labels: Labels) -> float:
    """The labels' sum of squares between the categories."""
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    sizes = np.bincount(codes)[:, None]
    on = (members @ labels.on).toarray()
    expected = sizes * on.sum(axis=0) / len(codes)
    return float(((on - expected) ** 2 / sizes.clip(1)).sum())
