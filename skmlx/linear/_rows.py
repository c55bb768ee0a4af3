"""Rows of features, and their products with one block of lanes."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skmlx._jit import kernel
from skmlx._validation import Matrix
from skmlx.linear._lanes import load, splat, store


class Rows(NamedTuple):
    """A float32 CSR matrix. Unsigned indices spare numba its test for negative ones.

    If `dense`, every row has all columns, and `columns` lists them just once.
    """

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    dense: bool

    @classmethod
    def of(cls, X: Matrix) -> "Rows":
        with np.errstate(over="ignore"):  # such features go to Newton's method, in float64
            if sparse.issparse(X):
                values = np.array(X.data, dtype=np.float32)
                return cls(X.indptr.astype(np.uint64), X.indices.astype(np.uint32), values, False)
            n_rows, width = X.shape
            starts = np.arange(n_rows + 1, dtype=np.uint64) * np.uint64(width)
            values = np.require(X, np.float32, ["C", "W"]).ravel()
            return cls(starts, np.arange(width, dtype=np.uint32), values, True)


@kernel
def gather(rows: Rows, row: int, weights: np.ndarray) -> Any:
    """Return ``X[row] @ weights``, for weights of shape (n_features, 16)."""
    starts, columns, values, dense = rows
    at, stop = starts[row], starts[row + 1]
    offset = at if dense else np.uint64(0)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    # Four sums, because each multiply-add must wait for the one before it.
    a = b = c = d = splat(0)
    while at + four <= stop:
        a += values[at] * load(weights, columns[at - offset])
        b += values[at + one] * load(weights, columns[at - offset + one])
        c += values[at + two] * load(weights, columns[at - offset + two])
        d += values[at + three] * load(weights, columns[at - offset + three])
        at += four
    while at < stop:
        a += values[at] * load(weights, columns[at - offset])
        at += one
    return (a + b) + (c + d)


@kernel
def scatter(rows: Rows, row: int, weights: np.ndarray, change: Any) -> None:
    """``weights += np.outer(X[row], change)``."""
    starts, columns, values, dense = rows
    offset = starts[row] if dense else np.uint64(0)
    for at in range(starts[row], starts[row + 1]):
        column = columns[at - offset]
        store(weights, column, load(weights, column) + values[at] * change)
