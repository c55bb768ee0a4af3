"""A dense layer for prediction, in the single precision that it was trained in.

BLAS would round a row by its place in the batch. Here each output is summed in the order of its
inputs, so a row gets the same scores alone as among others.
"""

import numpy as np

from skmlx._data.features import Matrix, is_sparse, parts_of
from skmlx._kernels.lanes import WIDTH, aligned_zeros, load, maximum, splat, store
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.neural._updates import Rows, row_product

# The units that are computed together. Their weights stay in the cache for all rows.
_PANEL = 2 * WIDTH


def dense_layer(X: Matrix, kernel: np.ndarray, bias: np.ndarray, relu: bool) -> np.ndarray:
    """Return ``X @ kernel + bias`` in float32, without its negative part if `relu`."""
    if X.shape[1] != len(kernel):
        raise ValueError(f"X has {X.shape[1]} features, but the model has {len(kernel)}.")
    kernel, bias = _single(kernel), _single(bias)
    floor = np.float32(0 if relu else -np.inf)
    out = np.empty((X.shape[0], len(bias)), np.float32)
    if not is_sparse(X):
        _dense_rows(_single(X), kernel, bias, floor, aligned_zeros(len(kernel) + 2, _PANEL), out)
        return out
    X, *dense = parts_of(X)
    offsets = dense_layer(dense[0], kernel[X.shape[1] :], bias, relu=False) if dense else bias[None]
    _sparse_rows(Rows.of(X), kernel, offsets, floor, out)
    return out


def _single(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


@bare_kernel
def _sparse_rows(
    rows: Rows, kernel: np.ndarray, offsets: np.ndarray, floor: np.float32, out: np.ndarray
) -> None:
    """``out = maximum(rows @ kernel + offsets, floor)``; one row of `offsets` may serve all."""
    for row in range(len(out)):
        values, offset = out[row], offsets[min(row, len(offsets) - 1)]
        row_product(rows, row, kernel, values)
        for unit in range(len(values)):
            value = values[unit] + offset[unit]
            values[unit] = floor if value < floor else value


@bare_kernel
def _dense_rows(
    X: np.ndarray,
    kernel: np.ndarray,
    bias: np.ndarray,
    floor: np.float32,
    panel: np.ndarray,
    out: np.ndarray,
) -> None:
    """``out = maximum(X @ kernel + bias, floor)``, four rows and one panel of units at a time.

    `panel` is a buffer for those units' weights, their bias, and one row of their outputs.
    """
    n_inputs, last = len(kernel), len(X) - 1
    offsets, spare = panel[n_inputs], panel[n_inputs + 1]
    for first in range(0, len(bias), _PANEL):
        for line in range(n_inputs):
            _copy_units(kernel[line, first:], panel[line])
        _copy_units(bias[first:], offsets)
        for p in range(0, len(X), 4):
            # Past the end, the last row is computed again.
            q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
            p0 = p1 = q0 = q1 = r0 = r1 = s0 = s1 = splat(0)
            for line in range(n_inputs):
                left, right = load(panel, 2 * line), load(panel, 2 * line + 1)
                p0, p1 = p0 + X[p, line] * left, p1 + X[p, line] * right
                q0, q1 = q0 + X[q, line] * left, q1 + X[q, line] * right
                r0, r1 = r0 + X[r, line] * left, r1 + X[r, line] * right
                s0, s1 = s0 + X[s, line] * left, s1 + X[s, line] * right
            for row, left, right in ((p, p0, p1), (q, q0, q1), (r, r0, r1), (s, s0, s1)):
                # In this order, NaN is kept.
                store(spare, 0, maximum(floor, left + load(offsets, 0)))
                store(spare, 1, maximum(floor, right + load(offsets, 1)))
                _copy_units(spare, out[row, first:])


@routine
def _copy_units(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a panel's worth of values, or as many as both have."""
    n_units = min(len(source), len(target))
    if n_units == _PANEL:
        store(target, 0, load(source, 0))
        store(target, 1, load(source, 1))
    else:
        for unit in range(n_units):
            target[unit] = source[unit]
