"""The margins of a linear model, whose weights may be pruned."""

from typing import Any

import numpy as np

from skmlx._data.features import CSR, Matrix, is_sparse, parts_of
from skmlx._kernels.lanes import WIDTH, load, store
from skmlx._kernels.product import affine
from skmlx._runtime.jit import bare_kernel, routine

# For more rows than this, dense features are multiplied with a dense copy of their weights.
_FEW_ROWS = 4
_QUEUE = 1024
# Products with pruned weights are float32, and larger features could overflow them.
_LARGEST = 1e20

# The starts of the rows, the columns and the float32 values, as in a CSR matrix.
_Cells = tuple[np.ndarray, np.ndarray, np.ndarray]


def linear_margins(X: Matrix, coef: Any, intercept: np.ndarray) -> np.ndarray:
    """Return ``X @ coef.T + intercept`` in float64, for an array or a CSC matrix `coef`.

    Columns of `coef` beyond those of `X`, such as a chain's links, are left out.
    """
    if isinstance(coef, np.ndarray):
        return affine(X, coef.T[: X.shape[1]], intercept)
    _check_width(X, coef)
    margins, first = np.empty((X.shape[0], coef.shape[0])), 0
    margins[:] = intercept
    for part in parts_of(X):
        n_rows, width = part.shape
        if is_sparse(part) or n_rows <= _FEW_ROWS:
            _add_cells(_as_cells(part), coef, first, margins)
        else:
            margins += affine(part, coef[:, first : first + width].toarray().T, np.zeros(1))
        first += width
    return margins


def presence_margins(X: CSR, coef: Any) -> np.ndarray:
    """Return ``X @ coef.T`` for a CSC matrix `coef`, with 1 in place of each value of `X`."""
    _check_width(X, coef)
    margins = np.zeros((X.shape[0], coef.shape[0]))
    _add_cells((X.indptr, X.indices, np.ones(len(X.indices), np.float32)), coef, 0, margins)
    return margins


def _check_width(X: Matrix, coef: Any) -> None:
    if X.shape[1] > coef.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but the model has {coef.shape[1]}.")


def _add_cells(cells: _Cells, coef: Any, first: int, margins: np.ndarray) -> None:
    """Add the product of `cells` with the columns of `coef` from `first` on."""
    labels = np.ascontiguousarray(coef.indices, np.int32).view(np.uint32)
    weights = np.ascontiguousarray(coef.data, np.float32)
    queue = np.empty(_QUEUE, np.uint32), np.empty(_QUEUE, np.float32)
    _add_product(*cells, coef.indptr[first:], labels, weights, *queue, margins)


def _as_cells(X: Matrix) -> _Cells:
    if is_sparse(X):
        starts, columns, values = X.indptr, X.indices, X.data
    else:
        starts = np.arange(0, X.size + 1, X.shape[1], dtype=np.int32)
        columns, values = np.tile(np.arange(X.shape[1], dtype=np.int32), len(X)), X.ravel()
    if values.dtype != np.float32:
        values = values.clip(-_LARGEST, _LARGEST).astype(np.float32)
    return starts, columns, values


@bare_kernel
def _add_product(
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    weight_starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    queued_labels: np.ndarray,
    queued_terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` the product of two CSR matrices: rows by features, and features by labels.

    A loop over the few weights of each feature would end where the processor does not expect.
    So sixteen are always copied to a queue, and the next feature overwrites those in excess.
    """
    for row in range(len(out)):
        n_queued = 0
        for at in range(starts[row], starts[row + 1]):
            cell, stop = np.int64(weight_starts[features[at]]), weight_starts[features[at] + 1]
            if stop + WIDTH > len(weights):  # a vector would reach beyond the arrays
                for last in range(cell, stop):
                    out[row, labels[last]] += values[at] * weights[last]
                continue
            while True:
                store(queued_labels[n_queued:], 0, load(labels[cell:], 0))
                store(queued_terms[n_queued:], 0, values[at] * load(weights[cell:], 0))
                n_queued += min(WIDTH, stop - cell)
                cell += WIDTH
                if n_queued + WIDTH > _QUEUE:
                    _add_queued(queued_labels, queued_terms, n_queued, out[row])
                    n_queued = 0
                if cell >= stop:
                    break
        _add_queued(queued_labels, queued_terms, n_queued, out[row])


@routine
def _add_queued(labels: np.ndarray, terms: np.ndarray, n_queued: int, out: np.ndarray) -> None:
    for at in range(n_queued):
        out[labels[at]] += terms[at]
