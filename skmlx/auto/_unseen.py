"""Carry a macro average over from a few held-out rows to the many rows that a model will meet.

More rows hold more labels that training never saw, and each counts as much as a common one. With
f1 labels in one row and f2 in two, t times as many further rows bring ``f1 ((1 + t)^a - 1) / a``
new ones, where ``a = 1 - 2 f2 / f1``. That is Good and Toulmin's series, continued by a
gamma-Poisson model of the labels' frequencies.

Out of fold, a label of one row is unknown to the model, and a label of two rows was learnt from
one. So the first kind shows how new labels will score, and the second how the first will.
"""

import numpy as np
from scipy.special import boxcox

from skmlx._data.hierarchy import cells_at
from skmlx._data.labels import Labels

# A macro average depends on the number of rows that it is taken over. Ours is for at least these.
NEW_ROWS = 1000


def macro_on_new_rows(
    values: np.ndarray, truth: Labels, groups: np.ndarray, training: Labels
) -> float:
    """The mean of the labels' scores to expect on `NEW_ROWS` rows.

    `values` are their scores on the rows of `truth`, or NaN. Rows with the same number in
    `groups` count as one.
    """
    is_scored, counts = ~np.isnan(values), _groups_with_each_label(truth, groups)
    once, twice = values[is_scored & (counts == 1)], values[is_scored & (counts == 2)]
    if len(once) < 2:
        return float(values[is_scored].mean())
    growth = NEW_ROWS / len(truth)
    # The ones added and taken away correct the bias of small counts, as in Chao's estimator.
    power = 1 - 2 * (len(twice) + 1) / (len(once) - 1)
    n_new = min(len(once) * boxcox(growth, power), _most_new_labels(training, is_scored))
    n_recurring = len(once) * (1 - growth ** (power - 1))
    gain_from_one_row = (twice - once.mean()).sum() / (len(twice) + 1)
    total = values[is_scored].sum() + n_recurring * gain_from_one_row + n_new * once.mean()
    return float(total / (is_scored.sum() + n_new))


def _groups_with_each_label(labels: Labels, groups: np.ndarray) -> np.ndarray:
    rows, columns = labels.on.nonzero()
    return cells_at(groups[rows], columns, labels.shape).sum(axis=0)


def _most_new_labels(training: Labels, is_scored: np.ndarray) -> float:
    """Columns without names, or some that are never on, show that all labels are listed."""
    on, off = training.counts()
    lists_all = not training.space.named or ((on == 0) & (off > 0)).any()
    return int(np.count_nonzero(~is_scored & (off > 0))) if lists_all else np.inf
