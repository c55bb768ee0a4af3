"""The parts of a training step that NumPy would do in many passes over memory."""

from typing import NamedTuple

import numpy as np

from skmlx._data.features import CSR
from skmlx._kernels.lanes import WIDTH, load, prefetch, splat, store
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.neural._settings import ADAGRAD_EPSILON, ADAM_EPSILON, BETA_1, BETA_2

# The moments of a dead unit would decay to subnormal numbers, which are slow.
_NEGLIGIBLE = np.float32(1e-30)


class Rows(NamedTuple):
    """Rows of a CSR matrix. `starts` may be a slice of the matrix's ``indptr``."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, X: CSR) -> "Rows":
        """With one type of index and of value, so that the kernels are compiled only once."""
        values = np.ascontiguousarray(X.data, np.float32)
        return cls(X.indptr.astype(np.int64), X.indices.astype(np.int64), values)


class Transposer:
    """Regroups batches by column, in time that does not depend on the number of columns."""

    def __init__(self, n_columns: int) -> None:
        self._counts = np.zeros(n_columns, np.int64)

    def __call__(self, batch: Rows) -> tuple[np.ndarray, Rows]:
        """Return the columns that hold a value, and the transpose of just those."""
        n_cells = batch.starts[-1] - batch.starts[0]
        used, starts = np.empty(n_cells, np.int64), np.empty(n_cells + 1, np.int64)
        rows, values = np.empty(n_cells, np.int64), np.empty(n_cells, np.float32)
        n_used = _transpose(batch, self._counts, used, Rows(starts, rows, values))
        return used[:n_used], Rows(starts[: n_used + 1], rows, values)


@bare_kernel
def _transpose(batch: Rows, counts: np.ndarray, used: np.ndarray, out: Rows) -> int:
    """A counting sort. `counts` is all zeros before and after."""
    n_used = 0
    for column in batch.columns[batch.starts[0] : batch.starts[-1]]:
        if counts[column] == 0:
            used[n_used] = column
            n_used += 1
        counts[column] += 1
    out.starts[0] = 0
    for at in range(n_used):
        out.starts[at + 1] = out.starts[at] + counts[used[at]]
        counts[used[at]] = out.starts[at]
    for row in range(len(batch.starts) - 1):
        for cell in range(batch.starts[row], batch.starts[row + 1]):
            place = counts[batch.columns[cell]]
            out.columns[place], out.values[place] = row, batch.values[cell]
            counts[batch.columns[cell]] += 1
    for column in used[:n_used]:
        counts[column] = 0
    return n_used


@routine
def row_product(rows: Rows, row: int, dense: np.ndarray, out: np.ndarray) -> None:
    """``out = rows[row] @ dense``, with the sums of eight vectors at a time in registers."""
    cells = range(rows.starts[row], rows.starts[row + 1])
    n_vectors = len(out) // (8 * WIDTH) * 8
    for at in range(0, n_vectors, 8):
        a = b = c = d = e = f = g = h = splat(0)
        for cell in cells:
            line, value = dense[rows.columns[cell]], rows.values[cell]
            a, b = a + value * load(line, at), b + value * load(line, at + 1)
            c, d = c + value * load(line, at + 2), d + value * load(line, at + 3)
            e, f = e + value * load(line, at + 4), f + value * load(line, at + 5)
            g, h = g + value * load(line, at + 6), h + value * load(line, at + 7)
        for step, sums in enumerate((a, b, c, d, e, f, g, h)):
            store(out, at + step, sums)
    rest = out[n_vectors * WIDTH :]
    if len(rest):
        for unit in range(len(rest)):
            rest[unit] = 0
        for cell in cells:
            line, value = dense[rows.columns[cell], n_vectors * WIDTH :], rows.values[cell]
            for unit in range(len(rest)):
                rest[unit] += value * line[unit]


@bare_kernel
def sparse_product(rows: Rows, dense: np.ndarray, out: np.ndarray, places: np.ndarray) -> None:
    """``out[places] = rows @ dense``."""
    for row, place in enumerate(places):
        row_product(rows, row, dense, out[place])


@bare_kernel
def adagrad_step(
    kernel: np.ndarray,
    sums: np.ndarray,
    used: np.ndarray,
    transposed: Rows,
    delta: np.ndarray,
    rate: np.float32,
    gradient: np.ndarray,
) -> None:
    """Move the lines `used` of `kernel` against their gradient, ``transposed @ delta``.

    That is formed one line at a time, in the buffer `gradient`, so that it stays in the cache.
    This is row-wise Adagrad: the weights of a line share one sum, of their mean squared gradient.
    A step waits for memory, and a sum for each weight would double what it reads and writes.
    """
    n_units, n_vectors = len(gradient), len(gradient) // WIDTH
    for at, line in enumerate(used):
        row_product(transposed, at, delta, gradient)
        square = np.float32(0)
        for unit in range(n_units):
            square += gradient[unit] * gradient[unit]
        sums[line] += square / n_units
        step = rate / (np.sqrt(sums[line]) + np.float32(ADAGRAD_EPSILON))
        weights, coming = kernel[line], kernel[used[min(at + 3, len(used) - 1)]]
        for vector in range(n_vectors):
            # The lines are far apart, so the processor cannot guess which comes next.
            prefetch(coming, vector)
            store(weights, vector, load(weights, vector) - step * load(gradient, vector))
        for unit in range(n_vectors * WIDTH, n_units):
            weights[unit] -= step * gradient[unit]


@bare_kernel
def adam_step(
    weights: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rate: np.float32,
) -> None:
    """One step of Adam on flat arrays; `rate` includes the bias correction."""
    zero, epsilon = np.float32(0), np.float32(ADAM_EPSILON)
    for at in range(len(weights)):
        slope = gradient[at]
        mean = means[at] + (slope - means[at]) * np.float32(1 - BETA_1)
        square = squares[at] + (slope * slope - squares[at]) * np.float32(1 - BETA_2)
        means[at] = zero if abs(mean) < _NEGLIGIBLE else mean
        squares[at] = zero if square < _NEGLIGIBLE else square
        weights[at] -= rate * mean / (np.sqrt(square) + epsilon)


@bare_kernel
def relu_gradient(delta: np.ndarray, outputs: np.ndarray, scale: np.float32) -> None:
    """Carry `delta` back through dropout and relu, whose `outputs` are 0 where either blocked."""
    for row in range(len(delta)):
        for unit in range(delta.shape[1]):
            delta[row, unit] *= scale if outputs[row, unit] > 0 else np.float32(0)
