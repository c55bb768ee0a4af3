"""Features times weights, and from those margins to probabilities."""

from typing import Any

import numpy as np

from skmlx._data.features import Matrix, is_sparse, parts_of
from skmlx._runtime.jit import bare_kernel, routine


def affine(X: Matrix, weights: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """Return ``X @ weights + intercept`` in float64, for checked `X` of the right width."""
    if not is_sparse(X):
        product = X.astype(np.float64, copy=False) @ weights
        product += intercept
        return product
    if X.shape[1] != len(weights):
        raise ValueError(f"X has {X.shape[1]} features, but the model has {len(weights)}.")
    X, *dense = parts_of(X)
    if dense:
        product = affine(dense[0], weights[X.shape[1] :], intercept)
    else:
        product = np.empty((X.shape[0], weights.shape[1]))
        product[:] = intercept
    values = X.data.astype(np.float64, copy=False)
    _add_product(X.indptr, X.indices, values, np.ascontiguousarray(weights), product)
    return product


@bare_kernel
def _add_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        start, stop = starts[row], starts[row + 1]
        add_row_product(columns[start:stop], values[start:stop], weights, out[row])


@routine
def add_row_product(columns: Any, values: Any, weights: np.ndarray, out: np.ndarray) -> None:
    """``out += values @ weights[columns]``, four rows at a time to spare writes to `out`."""
    in_fours = len(values) - len(values) % 4
    for at in range(0, in_fours, 4):
        a, b = weights[columns[at]], weights[columns[at + 1]]
        c, d = weights[columns[at + 2]], weights[columns[at + 3]]
        p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
        for label in range(len(out)):
            out[label] += p * a[label] + q * b[label] + r * c[label] + s * d[label]
    for at in range(in_fours, len(values)):
        a, p = weights[columns[at]], values[at]
        for label in range(len(out)):
            out[label] += p * a[label]


def sigmoid(margins: np.ndarray) -> np.ndarray:
    """SciPy's ``expit``, several times faster because NumPy's ``exp`` is vectorised."""
    result = np.negative(margins)
    with np.errstate(over="ignore"):
        np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)
