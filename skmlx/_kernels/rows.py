"""Rows of features, and their products with the weights of many labels.

A row has a sparse part and then a dense part, either of which may be empty. The weights are
(n_features, n_lanes), so that one vector holds the weights of a feature for sixteen labels. For
wide rows that are dense throughout they are (n_lanes, padded width), so that it holds sixteen
features of a label: idle lanes, and labels that a step does not move, then cost nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from skmlx._data.features import CSR
from skmlx._kernels.lanes import WIDTH, aligned_zeros, load, padded, prefetch, splat, store, total
from skmlx._kernels.product import add_row_product
from skmlx._runtime.jit import routine

# With fewer features, adding up each label's vector costs more than the dense layout saves.
_FEWEST_DENSE = 48
# How many rows ahead to prefetch.
LOOKAHEAD = 4
# And how many cache lines of each; the processor follows a longer row by itself.
_LINES_AHEAD = 8
# Arrays of any other kind are copied, since kernels would be compiled again for them.
_PLAIN: Any = ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"]
_NO_COLUMNS, _NO_VALUES = np.zeros(0, np.uint32), np.zeros(0, np.float32)


class Rows(NamedTuple):
    """A float32 CSR matrix, followed by the dense columns `tail`.

    Unsigned indices spare numba its test for negative ones. If `dense`, the tail is all there is,
    and is padded with zeros to whole vectors.
    """

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    tail: np.ndarray
    tail_columns: np.ndarray  # consecutive
    dense: bool

    @classmethod
    def of_sparse(cls, X: CSR) -> "Rows":
        with np.errstate(over="ignore"):  # such features go to Newton's method, in float64
            values = np.require(X.data, np.float32, _PLAIN)
        starts = X.indptr.astype(np.uint64)
        columns = np.require(X.indices, np.int32, _PLAIN).view(np.uint32)
        return cls(starts, columns, values, _NO_VALUES.reshape(X.shape[0], 0), _NO_COLUMNS, False)

    @classmethod
    def of_dense(cls, X: np.ndarray, shift: np.ndarray, after: CSR | None = None) -> "Rows":
        """The rows of ``X - shift``, following those of the sparse matrix `after`."""
        n_rows, width = X.shape
        dense = after is None and width >= _FEWEST_DENSE
        tail = aligned_zeros(n_rows, padded(width) if dense else width)
        with np.errstate(over="ignore"):
            np.subtract(X, shift, out=tail[:, :width])
        columns = np.arange(width, dtype=np.uint32)
        if after is not None:
            return cls.of_sparse(after)._replace(tail=tail, tail_columns=columns + after.shape[1])
        return cls(np.zeros(n_rows + 1, np.uint64), _NO_COLUMNS, _NO_VALUES, tail, columns, dense)

    @property
    def n_values(self) -> int:
        return self.values.size + self.tail.size

    def weights_shape(self, n_features: int, n_labels: int) -> tuple[int, int]:
        if self.dense:
            return n_labels + n_labels % 2, padded(n_features)
        return n_features, padded(n_labels)

    def by_feature(self, weights: np.ndarray, n_features: int, n_labels: int) -> np.ndarray:
        """View weights of that shape as (n_features, n_labels)."""
        return (weights.T if self.dense else weights)[:n_features, :n_labels]


@routine
def prefetch_row(rows: Rows, near: int, far: int) -> None:
    """Rows come in random order, which the processor cannot foresee: start fetching two."""
    if len(rows.values):
        prefetch(rows.starts, far // 8)
        first = np.int64(rows.starts[near]) // WIDTH
        last = np.int64(rows.starts[near + 1]) // WIDTH
        for line in range(first, min(last + 1, first + _LINES_AHEAD)):
            prefetch(rows.values, line)
            prefetch(rows.columns, line)
    width = rows.tail.shape[1]
    for line in range(near * width // WIDTH, ((near + 1) * width + WIDTH - 1) // WIDTH):
        prefetch(rows.tail, line)


@routine
def gather(rows: Rows, row: int, weights: np.ndarray) -> Any:
    """Return a row times the weights of sixteen lanes."""
    starts, columns, values, tail, tail_columns, _ = rows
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
    if len(tail_columns):
        first, at, stop = np.uint64(tail_columns[0]), np.uint64(0), np.uint64(len(tail_columns))
        while at + four <= stop:
            a += tail[row, at] * load(weights, first + at)
            b += tail[row, at + one] * load(weights, first + at + one)
            c += tail[row, at + two] * load(weights, first + at + two)
            d += tail[row, at + three] * load(weights, first + at + three)
            at += four
        while at < stop:
            a += tail[row, at] * load(weights, first + at)
            at += one
    return (a + b) + (c + d)


@routine
def scatter(rows: Rows, row: int, weights: np.ndarray, change: Any) -> None:
    """Add a row times each lane's `change` to its weights."""
    starts, columns, values, tail, tail_columns, _ = rows
    for at in range(starts[row], starts[row + 1]):
        store(weights, columns[at], load(weights, columns[at]) + values[at] * change)
    if len(tail_columns):
        first = np.int64(tail_columns[0])
        for at in range(len(tail_columns)):
            store(weights, first + at, load(weights, first + at) + tail[row, at] * change)


@routine
def gather_wide(rows: Rows, row: int, weights: np.ndarray, out: np.ndarray) -> None:
    """`gather` for more than sixteen lanes, which adds to `out`."""
    span = slice(rows.starts[row], rows.starts[row + 1])
    add_row_product(rows.columns[span], rows.values[span], weights, out)
    add_row_product(rows.tail_columns, rows.tail[row], weights, out)


@routine
def scatter_wide(rows: Rows, row: int, weights: np.ndarray, change: np.ndarray) -> None:
    """`scatter` for more than sixteen lanes."""
    span = slice(rows.starts[row], rows.starts[row + 1])
    _add_outer_product(rows.columns[span], rows.values[span], change, weights)
    _add_outer_product(rows.tail_columns, rows.tail[row], change, weights)


@routine
def _add_outer_product(columns: Any, values: Any, change: np.ndarray, weights: np.ndarray) -> None:
    n_blocks = len(change) // WIDTH
    for at in range(len(columns)):
        first, value = np.int64(columns[at]) * n_blocks, values[at]
        for own in range(first, first + n_blocks):
            store(weights, own, load(weights, own) + value * load(change, own - first))


@routine
def gather_dense(rows: Rows, row: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Write a dense row times each lane's weights into `out`."""
    length = weights.shape[1] // WIDTH
    for lane in range(0, len(weights), 2):
        a = b = splat(0)
        for at in range(length):
            features = load(rows.tail, row * length + at)
            a += features * load(weights, lane * length + at)
            b += features * load(weights, (lane + 1) * length + at)
        out[lane], out[lane + 1] = total(a), total(b)


@routine
def scatter_dense(rows: Rows, row: int, weights: np.ndarray, change: np.ndarray) -> None:
    """Add a dense row times each lane's `change` to its weights."""
    length = weights.shape[1] // WIDTH
    for lane in range(len(weights)):
        factor = change[lane]
        if factor != 0:
            for at in range(length):
                own, features = lane * length + at, load(rows.tail, row * length + at)
                store(weights, own, load(weights, own) + factor * features)


@routine
def sum_of_squares(weights: np.ndarray) -> Any:
    """``np.square(weights).reshape(-1, 16).sum(axis=0)``."""
    squares = splat(0)
    for at in range(weights.size // WIDTH):
        squares += load(weights, at) * load(weights, at)
    return squares
