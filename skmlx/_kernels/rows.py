"""Rows of features, and their products with the weights of many labels.

For sparse rows the weights are (n_features, n_lanes), so that one vector holds the weights of a
feature for sixteen labels. For dense rows they are (n_lanes, padded width), so that it holds
sixteen features of a label: idle lanes, and labels that a step does not move, then cost nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from skmlx._data.features import CSR
from skmlx._kernels.lanes import WIDTH, aligned_zeros, load, padded, prefetch, splat, store, total
from skmlx._runtime.jit import kernel

# With fewer features, adding up each label's vector costs more than the dense layout saves.
_FEWEST_DENSE = 48
# How many rows ahead to prefetch.
LOOKAHEAD = 4


class Rows(NamedTuple):
    """A float32 CSR matrix. Unsigned indices spare numba its test for negative ones.

    If `dense`, every row has all columns and then zeros up to whole vectors; `columns` is empty.
    """

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: bool

    @classmethod
    def of_sparse(cls, X: CSR) -> "Rows":
        with np.errstate(over="ignore"):  # such features go to Newton's method, in float64
            values = np.array(X.data, dtype=np.float32)
        return cls(X.indptr.astype(np.uint64), X.indices.astype(np.uint32), values, False)

    @classmethod
    def of_dense(cls, X: np.ndarray, shift: np.ndarray) -> "Rows":
        n_rows, width = X.shape
        dense = width >= _FEWEST_DENSE
        values = aligned_zeros(n_rows, padded(width) if dense else width)
        with np.errstate(over="ignore"):
            np.subtract(X, shift, out=values[:, :width])
        starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.uint64)
        columns = np.tile(np.arange(width, dtype=np.uint32), 0 if dense else n_rows)
        return cls(starts, columns, values.ravel(), dense)

    def weights_shape(self, n_features: int, n_labels: int) -> tuple[int, int]:
        if self.dense:
            return n_labels + n_labels % 2, padded(n_features)
        return n_features, padded(n_labels)

    def by_feature(self, weights: np.ndarray, n_features: int, n_labels: int) -> np.ndarray:
        """View weights of that shape as (n_features, n_labels)."""
        return (weights.T if self.dense else weights)[:n_features, :n_labels]


@kernel
def prefetch_row(rows: Rows, near: int, far: int) -> None:
    """Rows come in random order, which the processor cannot foresee: start fetching two."""
    prefetch(rows.starts, far // 8)
    first = np.int64(rows.starts[near]) // WIDTH
    for line in range(first, first + (np.int64(rows.starts[1]) // WIDTH if rows.dense else 3)):
        prefetch(rows.values, line)
        if not rows.dense:
            prefetch(rows.columns, line)


@kernel
def gather(rows: Rows, row: int, weights: np.ndarray) -> Any:
    """Return a sparse row times the weights of sixteen lanes."""
    starts, columns, values, _ = rows
    at, stop = starts[row], starts[row + 1]
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    # Four sums, because each multiply-add must wait for the one before it.
    a = b = c = d = splat(0)
    while at + four <= stop:
        a += values[at] * load(weights, columns[at])
        b += values[at + one] * load(weights, columns[at + one])
        c += values[at + two] * load(weights, columns[at + two])
        d += values[at + three] * load(weights, columns[at + three])
        at += four
    while at < stop:
        a += values[at] * load(weights, columns[at])
        at += one
    return (a + b) + (c + d)


@kernel
def scatter(rows: Rows, row: int, weights: np.ndarray, change: Any) -> None:
    """Add a sparse row times each lane's `change` to its weights."""
    starts, columns, values, _ = rows
    for at in range(starts[row], starts[row + 1]):
        store(weights, columns[at], load(weights, columns[at]) + values[at] * change)


@kernel
def scatter_wide(rows: Rows, row: int, weights: np.ndarray, change: np.ndarray) -> None:
    """`scatter` for more than sixteen lanes."""
    n_blocks = len(change) // WIDTH
    for at in range(rows.starts[row], rows.starts[row + 1]):
        first, value = np.int64(rows.columns[at]) * n_blocks, rows.values[at]
        for own in range(first, first + n_blocks):
            store(weights, own, load(weights, own) + value * load(change, own - first))


@kernel
def gather_dense(rows: Rows, row: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Write a dense row times each lane's weights into `out`."""
    length = weights.shape[1] // WIDTH
    for lane in range(0, len(weights), 2):
        a = b = splat(0)
        for at in range(length):
            features = load(rows.values, row * length + at)
            a += features * load(weights, lane * length + at)
            b += features * load(weights, (lane + 1) * length + at)
        out[lane], out[lane + 1] = total(a), total(b)


@kernel
def scatter_dense(rows: Rows, row: int, weights: np.ndarray, change: np.ndarray) -> None:
    """Add a dense row times each lane's `change` to its weights."""
    length = weights.shape[1] // WIDTH
    for lane in range(len(weights)):
        factor = change[lane]
        if factor != 0:
            for at in range(length):
                own, features = lane * length + at, load(rows.values, row * length + at)
                store(weights, own, load(weights, own) + factor * features)


@kernel
def sum_of_squares(weights: np.ndarray) -> Any:
    """``np.square(weights).reshape(-1, 16).sum(axis=0)``."""
    squares = splat(0)
    for at in range(weights.size // WIDTH):
        squares += load(weights, at) * load(weights, at)
    return squares
