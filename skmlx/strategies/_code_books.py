"""Codes for label sets and for classes."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix
from skmlx._data.labels import Labels

# How often an OR bit should at least be on. Rarer bits say little, and larger groups are harder
# for a linear model to learn.
_SHARE_ON = 0.2
_SAMPLE_ROWS = 4000
_MOST_GROUPS = 1000
_FEW_CLASSES = 12


def usual_length(n_labels: int) -> int:
    """The bits of a code for label sets: one for each label, and the OR bits."""
    return n_labels + min(2 * n_labels + 20, _MOST_GROUPS)


def or_groups(
    sets: sparse.csr_array, counts: np.ndarray, n_bits: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Draw up to `n_bits` distinct groups of labels: a boolean (n_groups, n_labels) matrix.

    A group grows, in random order, until one of its labels is on in enough of the rows, of which
    there are `counts` with each of the distinct `sets`.
    """
    prior = Labels.unnamed(sets).prior(counts)
    varied = np.flatnonzero((prior > 0) & (prior < 1))
    if len(varied) < 3 or n_bits <= 0:
        return sparse.csr_array((0, sets.shape[1]), dtype=bool)
    sets = sets[:, varied]
    counts = np.where(np.diff(sets.indptr) > 0, counts, 0)
    if np.count_nonzero(counts) > _SAMPLE_ROWS:
        counts = rng.multinomial(_SAMPLE_ROWS, counts / counts.sum())
    sets, counts = sets[counts > 0], counts[counts > 0]
    groups = np.zeros((n_bits, len(prior)), bool)
    for group in groups:
        rank = rng.permutation(len(varied))
        # A row turns the bit on once the group reaches the first of the row's labels.
        reached_at = np.minimum.reduceat(rank[sets.indices], sets.indptr[:-1])
        n_on = np.bincount(reached_at, counts).cumsum()
        size = n_on.searchsorted(_SHARE_ON * n_on[-1], "right") + 1
        group[varied[rank < np.clip(size, 2, max(2, len(varied) // 2))]] = True
    return Labels.unnamed(groups).distinct()[0]


def class_code(
    n_classes: int, n_bits: int, rng: np.random.Generator, means: Matrix | None = None
) -> np.ndarray:
    """Return distinct code words: a boolean (n_classes, n_bits) matrix.

    There are more bits than asked for if fewer could not tell the classes apart. Given many
    classes' `means`, half of the bits cut them in two by a random plane: a linear model can learn
    such a bit, but seldom an arbitrary half of them.
    """
    fewest = max((n_classes - 1).bit_length(), 1)
    if 1 < n_classes <= _FEW_CLASSES:
        return _best_splits(n_classes, max(n_bits, fewest), rng)
    words = _separated_words(n_classes, max(n_bits if means is None else n_bits // 2, fewest), rng)
    if means is not None and (n_cuts := n_bits - words.shape[1]) > 0:
        heights = means @ rng.standard_normal((means.shape[1], n_cuts), np.float32)
        words = np.hstack([words, heights > np.median(heights, axis=0)])
    # A bit on which all words agree teaches nothing; flipping one of them only adds distance.
    idle = np.flatnonzero((words == words[0]).all(axis=0))
    words[rng.integers(n_classes, size=len(idle)), idle] ^= True
    return words


def _best_splits(n_classes: int, n_bits: int, rng: np.random.Generator) -> np.ndarray:
    """Of all ways to split the classes, add each time the one that parts the nearest words."""
    splits = (
        rng.permutation(np.arange(1, 2 ** (n_classes - 1)))[:, None] >> np.arange(n_classes) & 1
    )
    first, second = np.triu_indices(n_classes, 1)
    parts = splits[:, first] ^ splits[:, second]
    chosen, distances = [], np.zeros(len(first))
    for _ in range(n_bits):
        # One nearest pair outweighs all pairs that are further apart.
        chosen.append(np.argmax(parts @ float(len(first)) ** (distances.min() - distances)))
        distances += parts[chosen[-1]]
    return splits[chosen].T > 0


def _separated_words(n_classes: int, n_bits: int, rng: np.random.Generator) -> np.ndarray:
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
    return pool[chosen]
