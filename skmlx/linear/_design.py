"""Features in the form that the kernels walk."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, SparseDense, is_sparse, parts_of
from skmlx._kernels.rows import Rows
from skmlx._runtime.jit import bare_kernel, routine


class Design:
    """Checked features with their statistics, prepared once for any number of targets.

    With `centre`, dense features are shifted by `shift`, their mean. That leaves a problem with
    a free intercept unchanged, and conditions it far better.
    """

    def __init__(self, X: Matrix, centre: bool, row_weight: np.ndarray | None = None) -> None:
        self.X = X.in_parts() if isinstance(X, SparseDense) else X
        self.n_features: int = X.shape[1]
        self.row_weight = np.ones(X.shape[0]) if row_weight is None else row_weight
        share = self.row_weight / self.row_weight.sum()
        *before, last = parts_of(self.X)
        if is_sparse(last):
            self.shift = np.zeros(0)
            self.rows = Rows.of_sparse(last)
        else:
            self.shift = np.einsum("i,ij->j", share, last) if centre else np.zeros(last.shape[1])
            self.rows = Rows.of_dense(last, self.shift, *before)
        self.squared_norms = np.zeros(X.shape[0], np.float32)
        moments, zeros = np.zeros((4, self.n_features)), (-self.shift).astype(np.float32)
        _measure(self.rows, share, zeros, self.squared_norms, moments)
        # Of the shifted features; `presence` is the share of the rows in which each was not zero.
        self.means, self.mean_squares, self.presence, _ = moments
        with np.errstate(invalid="ignore"):  # beyond float32, and so left to Newton's method
            spread = self.mean_squares - self.means**2
        # What is left of a constant feature is rounding error.
        self.variances = np.where(spread >= 1e-12 * self.mean_squares, spread, 0.0)
        self.mean_squared_norm = float(self.mean_squares.sum())
        self.squared_norm_of_mean = float(np.square(self.means).sum())

    def deviations(self, on: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
        """For each of these `columns` of `on`, the mean of its rows minus that of all rows."""
        slots = np.full(on.shape[1], -1)
        slots[columns] = np.arange(len(columns))
        sums, totals = np.zeros((len(columns), self.n_features)), np.zeros(len(columns))
        _add_rows(self.rows, self.row_weight, on.indptr, slots[on.indices], sums, totals)
        return sums / totals[:, None] - self.means

    def unshift(self, weights: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """Turn an intercept for the shifted features into one for the features as given."""
        return intercept - self.shift @ weights[self.n_features - len(self.shift) : self.n_features]

    def intercept_step(self, curvature: np.ndarray) -> np.ndarray:
        """How far to move an intercept per unit of slope, given the loss's `curvature` in it.

        The weights can mimic an intercept through the mean row, which flattens the objective.
        """
        return self.squared_norm_of_mean + 0.1 * self.mean_squared_norm + 4 / curvature


@bare_kernel
def _measure(
    rows: Rows, share: np.ndarray, zeros: np.ndarray, squared_norms: np.ndarray, moments: np.ndarray
) -> None:
    """Fill three lines of `moments`; the fourth is scratch. `zeros` are the dense part's 0s."""
    n_sparse = np.uint64(moments.shape[1] - len(zeros))
    for row in range(len(share)):
        start, stop, weight, norm = rows.starts[row], rows.starts[row + 1], share[row], 0.0
        # A CSR row may list a column twice; this adds those up without sorting the row.
        for at in range(start, stop):
            moments[3, rows.columns[at]] += rows.values[at]
        for at in range(start, stop):
            column = np.uint64(rows.columns[at])
            value, moments[3, column] = moments[3, column], 0.0
            norm += value * value
            _count(moments, column, value, value != 0, weight)
        for at in range(len(zeros)):
            value = np.float64(rows.tail[row, at])
            norm += value * value
            _count(moments, n_sparse + np.uint64(at), value, value != zeros[at], weight)
        squared_norms[row] = norm


@routine
def _count(moments: np.ndarray, column: Any, value: Any, is_present: Any, weight: float) -> None:
    moments[0, column] += weight * value
    moments[1, column] += weight * value * value
    moments[2, column] += weight if is_present else 0.0


@bare_kernel
def _add_rows(
    rows: Rows,
    weight: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each weighted row to the `sums` that its run of `slots` names; -1 names none."""
    n_dense = len(rows.tail_columns)
    n_sparse = np.uint64(sums.shape[1] - n_dense)
    for row in range(len(weight)):
        for cell in range(starts[row], starts[row + 1]):
            slot, factor = slots[cell], weight[row]
            if slot < 0:
                continue
            totals[slot] += factor
            for at in range(rows.starts[row], rows.starts[row + 1]):
                sums[slot, rows.columns[at]] += factor * rows.values[at]
            for at in range(n_dense):
                sums[slot, n_sparse + np.uint64(at)] += factor * rows.tail[row, at]
