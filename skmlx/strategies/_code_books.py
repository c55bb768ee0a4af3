"""Codes for label sets and for classes."""

import numpy as np
from scipy import sparse

from skmlx._labels import Labels

# How often an OR bit should at least be on. Rarer bits say little, and larger groups are harder
# for a linear model to learn.
_SHARE_ON = 0.2
_SAMPLE_ROWS = 4000


def or_groups(labels: Labels, n_bits: int, rng: np.random.Generator) -> sparse.csr_array:
    """Draw up to `n_bits` distinct groups of labels: a boolean (n_groups, n_labels) matrix.

    A group grows, in random order, until one of its labels is on in enough of the rows.
    """
    prior = labels.prior()
    varied = np.flatnonzero((prior > 0) & (prior < 1))
    if len(varied) < 3 or n_bits <= 0:
        return sparse.csr_array((0, labels.shape[1]), dtype=bool)
    sample = labels.on[rng.permutation(len(labels))[:_SAMPLE_ROWS]][:, varied]
    starts = sample.indptr[:-1][np.diff(sample.indptr) > 0]
    enough = int(_SHARE_ON * len(starts))
    groups = np.zeros((n_bits, labels.shape[1]), bool)
    for group in groups:
        rank = rng.permutation(len(varied))
        # A row turns the bit on once the group reaches the first of the row's labels.
        reached_at = np.minimum.reduceat(rank[sample.indices], starts) if len(starts) else rank
        size = np.partition(reached_at, enough)[enough] + 1
        group[varied[rank < np.clip(size, 2, max(2, len(varied) // 2))]] = True
    return Labels.unnamed(groups).distinct()[0]


def class_code(n_classes: int, n_bits: int, rng: np.random.Generator) -> np.ndarray:
    """Return distinct, well-separated code words: a boolean (n_classes, n_bits) matrix.

    There are more bits than asked for if fewer could not tell the classes apart.
    """
    n_bits = max(n_bits, (n_classes - 1).bit_length(), 1)
    # Long random words lie far apart as they are, so only short ones need a wide choice.
    pool_size = min(2 ** min(n_bits, 30), n_classes + 1024)
    pool = rng.random((pool_size, n_bits)) < 0.5
    distinct_bits = min(n_bits, 30)
    numbers = rng.choice(2**distinct_bits, pool_size, replace=False)
    pool[:, :distinct_bits] = numbers[:, None] >> np.arange(distinct_bits) & 1
    signs = np.where(pool, np.float32(1), np.float32(-1))
    chosen, likeness = [0], np.full(pool_size, -np.inf)
    while len(chosen) < n_classes:
        likeness = np.maximum(likeness, signs @ signs[chosen[-1]])
        chosen.append(int(likeness.argmin()))
    words = pool[chosen]
    # A bit on which all words agree teaches nothing; flipping one of them only adds distance.
    idle = np.flatnonzero((words == words[0]).all(axis=0))
    words[rng.integers(n_classes, size=len(idle)), idle] ^= True
    return words
