"""Features in the form that the kernels walk."""

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix
from skmlx._kernels.rows import Rows
from skmlx._runtime.jit import kernel


class Design:
    """Checked features with their statistics, prepared once for any number of targets.

    With `centre`, dense features are shifted by `shift`, their mean. That leaves a problem with
    a free intercept unchanged, and conditions it far better.
    """

    def __init__(self, X: Matrix, centre: bool, row_weight: np.ndarray | None = None) -> None:
        self.X = X
        n_rows, self.n_features = X.shape
        share = np.ones(n_rows) if row_weight is None else row_weight
        # Weights count as repeated rows, unless they were scaled down, say to sum to 1.
        self.weight_unit = min(1.0, float(share.sum() / np.count_nonzero(share)))
        self.total_weight = float(share.sum())
        self.row_share = share = share / self.total_weight
        self.shift = np.zeros(self.n_features)
        if sparse.issparse(X):
            self.rows = Rows.of_sparse(X)
        else:
            if centre:
                self.shift = np.einsum("i,ij->j", share, X)
            self.rows = Rows.of_dense(X, self.shift)
        self.squared_norms = np.zeros(n_rows, np.float32)
        moments = np.zeros((3, self.n_features))
        _measure(self.rows, share, self.squared_norms, *moments)
        mean, mean_square, _ = moments
        spread = mean_square - np.square(mean, where=np.isfinite(mean), out=np.zeros_like(mean))
        # What is left of a constant feature is rounding error.
        self.variances = np.where(spread >= 1e-12 * mean_square, spread, 0.0)
        self.means = mean + self.shift
        self.mean_squares = mean_square
        self.mean_squared_norm = float(mean_square.sum())
        self.squared_norm_of_mean = float(np.square(mean).sum())

    def unshift(self, weights: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """Turn an intercept for the shifted features into one for the features as given."""
        if sparse.issparse(self.X):
            return intercept.astype(np.float64)
        return intercept - self.shift @ weights[: self.n_features]

    def intercept_step(self, curvature: np.ndarray) -> np.ndarray:
        """How far to move an intercept per unit of slope, given the loss's `curvature` in it.

        The weights can mimic an intercept through the mean row, which flattens the objective.
        """
        return self.squared_norm_of_mean + 0.1 * self.mean_squared_norm + 4 / curvature


@kernel
def _measure(
    rows: Rows,
    share: np.ndarray,
    squared_norms: np.ndarray,
    mean: np.ndarray,
    mean_square: np.ndarray,
    cells: np.ndarray,
) -> None:
    for row in range(len(share)):
        start, stop = rows.starts[row], rows.starts[row + 1]
        values, weight, norm = rows.values[start:stop], share[row], 0.0
        if rows.dense:
            for column in range(len(mean)):
                value = np.float64(values[column])
                norm += value * value
                mean[column] += weight * value
                mean_square[column] += weight * value * value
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
        squared_norms[row] = norm
