"""Random truths and scores, with many ties."""

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)


def problem(seed, n_rows=30, n_labels=5, dtype=np.float64):
    """Truth, scores and weights, in which every row and label is both on and off somewhere."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n_rows, n_labels)) < 0.35).astype(int)
    rows = np.arange(n_rows)
    Y[rows, rows % n_labels], Y[rows, (rows + 1) % n_labels] = 1, 0
    levels = rng.choice([4, 1000])
    scores = np.ceil(levels * (0.7 * rng.random(Y.shape) + 0.3 * Y)) / (levels + 1)
    weight = rng.random(n_rows) + 0.1 if rng.random() < 0.5 else None
    return Y, scores.astype(dtype), weight


def with_holes(Y, seed):
    return np.where(np.random.default_rng(seed + 1).random(Y.shape) < 0.2, np.nan, Y)
