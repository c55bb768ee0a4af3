"""The chance that a cell is a mistake, by Bayes' rule over the ways in which annotators err.

A true label is dropped or swapped for another, or a false one is added. A false label is drawn
in proportion to its frequency. So a label is doubted if it fits its row worse than it fits rows
at large, and not merely because it is rare and all its probabilities are low.
"""

import numpy as np
from scipy import sparse

from skmlx._data.features import rows_of
from skmlx.review._context import Block, LogOdds

# For each true label: the prior chances that it is dropped, is swapped, and gains a false one.
_DROPPED, _SWAPPED, _ADDED = 0.025, 0.025, 0.005
# Keeps sums of odds within float32.
_LARGEST_LOG = 40


def chance_of_error(block: Block, log_odds: LogOdds) -> np.ndarray:
    """Return, for each cell of the block, the chance that it should be the other way."""
    rows, given = rows_of(block.on), block.on.indices
    is_off = block.is_known & ~block.is_on
    dropped = _DROPPED * _odds(log_odds.given_rest) * is_off
    added = _ADDED * block.prior[given] * _odds(-log_odds.given_rest[rows, given])

    # For each given label and each absent one: the odds that the first stands for the second.
    gain = log_odds.relative[rows] - log_odds.affinity - log_odds.relative[rows, given][:, None]
    share = block.prior[given] / block.prior.sum()
    swaps = _SWAPPED * share[:, None] * _odds(gain) * is_off[rows]
    wrong = added + swaps.sum(axis=1)

    # An absent label competes with the other explanations of the label that displaced it.
    rivals = np.maximum(wrong[:, None] - swaps, 0)
    cells = np.ones(len(rows), np.float32), np.arange(len(rows)), block.on.indptr
    by_row = sparse.csr_array(cells, (len(block.rows), len(rows)))
    odds = dropped + by_row @ (swaps / (1 + rivals))
    odds[rows, given] = wrong
    return odds / (1 + odds)


def chance_of_wrong_class(block: Block) -> np.ndarray:
    """Return the same chances for classes, which can only be swapped and have no context."""
    proba, prior = block.proba, block.prior
    # A model that has learnt from some wrong classes is never sure, so its favourite is raised.
    truth = proba / np.sqrt(1 - proba) * ~block.is_on
    misfit = (block.is_on * prior / proba).sum(axis=1, keepdims=True)
    swaps = (_DROPPED + _SWAPPED) * misfit * truth / (1 - prior)
    wrong = swaps.sum(axis=1, keepdims=True)
    return np.where(block.is_on, wrong, swaps) / (1 + wrong)


def _odds(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(log_odds.clip(-_LARGEST_LOG, _LARGEST_LOG))
