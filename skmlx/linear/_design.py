"""Features in the form that the kernels walk."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, is_sparse
from skmlx._kernels.rows import Rows
from skmlx._runtime.jit import kernel


class Design:
    """Checked features with their statistics, prepared once for any number of targets.

    With `centre`, dense features are shifted by `shift`, their mean. That leaves a problem with
    a free intercept unchanged, and conditions it far better.
    """

    def __init__(self, X: Matrix, centre: bool, row_weight: np.ndarray | None = None) -> None:
        self.X = X
        self.n_features: int = X.shape[1]
        self.row_weight = np.ones(X.shape[0]) if row_weight is None else row_weight
        share = self.row_weight / self.row_weight.sum()
        self.shift = np.zeros(self.n_features)
        if is_sparse(X):
            self.rows = Rows.of_sparse(X)
        else:
            if centre:
                self.shift = np.einsum("i,ij->j", share, X)
            self.rows = Rows.of_dense(X, self.shift)
        self.squared_norms = np.zeros(X.shape[0], np.float32)
        moments = np.zeros((3, self.n_features))
        _measure(self.rows, share, self.shift, self.squared_norms, moments)
        # Of the shifted features; `presence` is the share of the rows in which each was not zero.
        self.means, self.mean_squares, self.presence = moments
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
        if is_sparse(self.X):
            return intercept.astype(np.float64)
        return intercept - self.shift @ weights[: self.n_features]

    def intercept_step(self, curvature: np.ndarray) -> np.ndarray:
        """How far to move an intercept per unit of slope, given the loss's `curvature` in it.

        The weights can mimic an intercept through the mean row, which flattens the objective.
        """
        return self.squared_norm_of_mean + 0.1 * self.mean_squared_norm + 4 / curvature


@kernel
def _measure(
    rows: Rows, share: np.ndarray, shift: np.ndarray, squared_norms: np.ndarray, moments: np.ndarray
) -> None:
    mean, mean_square, presence = moments[0], moments[1], moments[2]
    zeros, cells = (-shift).astype(np.float32), np.zeros(len(shift))
    for row in range(len(share)):
        start, stop = rows.starts[row], rows.starts[row + 1]
        values, weight, norm = rows.values[start:stop], share[row], 0.0
        if rows.dense:
            for column in range(len(mean)):
                value: Any = np.float64(values[column])
                norm += value * value
                mean[column] += weight * value
                mean_square[column] += weight * value * value
                presence[column] += weight if value != zeros[column] else 0.0
        else:
            # A CSR row may list a column twice; `cells` adds those up without sorting the row.
            columns = rows.columns[start:stop]
            for at in range(len(values)):
                cells[columns[at]] += values[at]
            for column in columns:
                value, cells[column] = cells[column], 0.0
                norm += value * value
                mean[column] += weight * value
                mean_square[column] += weight * value * value
                presence[column] += weight if value != zeros[column] else 0.0
        squared_norms[row] = norm


@kernel
def _add_rows(
    rows: Rows,
    weight: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each weighted row to the `sums` that its run of `slots` names; -1 names none."""
    for row in range(len(weight)):
        span = slice(rows.starts[row], rows.starts[row + 1])
        values, columns, factor = rows.values[span], rows.columns[span], weight[row]
        for slot in slots[starts[row] : starts[row + 1]]:
            if slot < 0:
                continue
            totals[slot] += factor
            out = sums[slot]
            if rows.dense:
                for column in range(len(out)):
                    out[column] += factor * values[column]
            else:
                for at in range(len(values)):
                    out[columns[at]] += factor * values[at]
