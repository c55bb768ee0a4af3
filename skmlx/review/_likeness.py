"""Whether the rows of two labels could be the rows of one."""

import numpy as np
from scipy import sparse, stats

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx.review._rows import roles_of, without_ids
from skmlx.review._terms import terms_of

_LEVEL = 0.05
# The share of a label's own lead over unrelated rows that the other label's rows must reach.
_LEAST_SHARE = 0.25
# Fewer rows say too little of what a label's rows have in common.
_FEWEST_ROWS = 3


def with_like_rows(
    pairs: set[tuple[int, int]], X: Features | None, labels: Labels
) -> set[tuple[int, int]]:
    """Keep the pairs of labels whose rows resemble each other. Without `X`, none are known to."""
    if X is None or not pairs:
        return set()
    X = without_ids(X, roles_of(X, labels))
    # Rows that cannot be encoded are all alike, and so are evidence for no pair.
    terms = terms_of(X, np.zeros((len(labels), 1)), np.random.default_rng(0))
    by_label = sparse.csr_array(labels.on.T)
    alike = set()
    for pair in pairs:
        rarer, commoner = sorted((by_label[[label]].indices for label in pair), key=len)
        if len(commoner) < _FEWEST_ROWS or not _resembles(terms, rarer, commoner):
            continue
        if len(rarer) < _FEWEST_ROWS or _resembles(terms, commoner, rarer):
            alike.add(pair)
    return alike


def _resembles(terms: sparse.csr_array, rows: np.ndarray, model_rows: np.ndarray) -> bool:
    """Whether `rows` score like `model_rows`, and above the rest by a one-sided z-test.

    A row's score is its mean cosine with `model_rows`, which is its product with their centroid.
    """
    is_rest = np.ones(terms.shape[0], bool)
    is_rest[rows] = is_rest[model_rows] = False
    rows = np.setdiff1d(rows, model_rows)
    if not len(rows) or np.count_nonzero(is_rest) < _FEWEST_ROWS:
        return False
    own = terms[model_rows]
    centroid = own.mean(axis=0)
    scores = terms @ centroid
    # Each of the model's rows is scored by the centroid of the others.
    self_votes = (own.power(2).sum(axis=1) - own @ centroid) / (len(model_rows) - 1)
    rest = scores[is_rest]
    own_lead = (scores[model_rows] - self_votes).mean() - rest.mean()
    lead = scores[rows].mean() - rest.mean()
    by_chance = stats.norm.isf(_LEVEL) * rest.std() / np.sqrt(len(rows))
    return bool(lead > max(_LEAST_SHARE * own_lead, by_chance))
