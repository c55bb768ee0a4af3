"""Artificial multilabel data."""

import numpy as np
from scipy import sparse as sp

from skmlx._data.labels import Labels
from skmlx._runtime.checks import Seed, check_integer, check_real, make_rng
from skmlx._runtime.memory import check_memory
from skmlx.datasets._dataset import Dataset

_COMPANIONS = 3
_WORDS_PER_LABEL = 8


def make_multilabel(
    n_samples: int = 1000,
    n_features: int = 40,
    n_labels: int = 12,
    *,
    cardinality: float = 2.5,
    dependence: float = 0.7,
    tail: float = 1.0,
    noise: float = 1.0,
    sparse: bool = False,
    random_state: Seed = None,
) -> Dataset:
    """Make learnable data whose labels depend on each other and have a long tail.

    A row draws a first label by popularity, and further ones mostly from that label's few
    companions. Each label then leaves a trace in the features: a direction if they are dense,
    some words of its own if they are sparse. Every label occurs, and some rows have none.

    Parameters
    ----------
    n_samples, n_features, n_labels : int
        The sizes.
    cardinality : float, default=2.5
        About the mean number of labels in a row; at most 40% of `n_labels` is used.
    dependence : float in [0, 1], default=0.7
        The chance that a further label is a companion of the first.
    tail : float, default=1.0
        The label of rank ``r`` has popularity ``r ** -tail``.
    noise : float, default=1.0
        Scales the noise in the features. 0 makes the labels nearly certain.
    sparse : bool, default=False
        Return CSR matrices: rows of word weights with unit length, and sparse labels. Time and
        memory then grow with the number of non-zeros only.
    random_state : int, Generator, RandomState or None
        Seed.

    Returns
    -------
    Dataset
        It unpacks as ``X, Y``.

    Examples
    --------
    >>> X, Y = make_multilabel(200, 20, 5, random_state=0)
    >>> X.shape, Y.shape
    ((200, 20), (200, 5))
    """
    check_integer("n_samples", n_samples)
    check_integer("n_features", n_features)
    check_integer("n_labels", n_labels)
    check_real("cardinality", cardinality)
    check_real("dependence", dependence, 0, 1, ends="[]")
    check_real("tail", tail, ends="[)")
    check_real("noise", noise, ends="[)")
    cardinality = min(cardinality, 0.4 * n_labels)
    dense_cells = 0 if sparse else (n_samples + n_labels) * n_features
    check_memory(
        16 * dense_cells + 200 * (n_samples * (cardinality + 2 * noise) + n_labels + n_features),
        f"A data set of {n_samples:,} rows, {n_features:,} features and {n_labels:,} labels",
        "Ask for less." if sparse else "Ask for less, or pass sparse=True.",
    )
    rng = make_rng(random_state)
    labels = _draw_labels(rng, n_samples, n_labels, cardinality, dependence, tail)
    if sparse:
        X = _draw_words(rng, labels.on, n_features, noise)
        Y = sp.csr_matrix(labels.on, dtype=np.int32)
    else:
        directions = rng.standard_normal((n_labels, n_features))
        directions *= 3 / np.linalg.norm(directions, axis=1, keepdims=True)
        X = rng.normal(0, noise, (n_samples, n_features))
        X += labels.on @ directions
        Y = labels.dense()
    feature_names = [f"feature_{index}" for index in range(n_features)]
    label_names = [f"label_{index}" for index in range(n_labels)]
    return Dataset(X, Y, feature_names, label_names, "synthetic")


def _by_rank(rng: np.random.Generator, n_items: int, tail: float, size: int) -> np.ndarray:
    popularity = np.arange(1.0, n_items + 1) ** -tail
    counts = rng.multinomial(size, popularity / popularity.sum())
    return rng.permutation(np.repeat(np.arange(n_items), counts))


def _draw_labels(
    rng: np.random.Generator,
    n_rows: int,
    n_labels: int,
    cardinality: float,
    dependence: float,
    tail: float,
) -> Labels:
    rows = np.repeat(np.arange(n_rows), rng.poisson(cardinality, n_rows))
    columns = _by_rank(rng, n_labels, tail, len(rows))
    starts = np.searchsorted(rows, rows)
    # Companions are neighbours in rank, so that following them keeps the long tail.
    pending = np.flatnonzero(starts != np.arange(len(rows)))
    for _ in range(4):
        first = columns[starts[pending]]
        companion = first - first % (_COMPANIONS + 1)
        companion += rng.integers(_COMPANIONS + 1, size=len(pending))
        follows = (rng.random(len(pending)) < dependence) & (companion < n_labels)
        columns[pending] = np.where(follows, companion, _by_rank(rng, n_labels, tail, len(first)))
        distinct = np.unique(rows * n_labels + columns, return_index=True)[1]
        pending = np.delete(np.arange(len(rows)), distinct)
    unused = np.flatnonzero(np.bincount(columns, minlength=n_labels) == 0)
    rows = np.append(rows, rng.integers(n_rows, size=len(unused)))
    cells = (np.ones(len(rows), bool), (rows, np.append(columns, unused)))
    return Labels.unnamed(sp.csr_matrix(cells, (n_rows, n_labels)))


def _draw_words(
    rng: np.random.Generator, on: sp.csr_array, n_features: int, noise: float
) -> sp.csr_matrix:
    n_rows, n_labels = on.shape
    own_words = rng.integers(n_features, size=(n_labels, _WORDS_PER_LABEL))
    rows, labels = (np.repeat(at, 3) for at in on.nonzero())
    words = own_words[labels, rng.integers(_WORDS_PER_LABEL, size=len(labels))]
    # Noise is common words, and stray words of labels that are off.
    common = _by_rank(rng, n_features, 1.0, int(8 * noise * n_rows))
    stray_labels = rng.choice(on.indices, int(2 * noise * n_rows))
    stray = own_words[stray_labels, rng.integers(_WORDS_PER_LABEL, size=len(stray_labels))]
    rows = np.append(rows, rng.integers(n_rows, size=len(common) + len(stray)))
    cells = (np.ones(len(rows)), (rows, np.concatenate([words, common, stray])))
    X = sp.csr_matrix(cells, (n_rows, n_features))
    X.data /= np.repeat(sp.linalg.norm(X, axis=1), np.diff(X.indptr))
    return X
