"""Drop the weights that matter least (Optimal Brain Damage; LeCun, Denker and Solla 1990).

Give each row the curvature h of a label's loss at its margin, which is largest near the boundary.
Dropping the weight w of a feature x, and adding ``w * mean_h(x)`` to the intercept in its place,
raises the loss by about ``w^2 * sum(h * (x - mean_h(x))^2) / 2``. That is the weight's saliency.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from skmlx._data.features import Matrix, stored_values, take_rows
from skmlx._kernels.lanes import WIDTH, absolute, aligned_zeros, exp, load, maximum, minimum, store
from skmlx._kernels.product import affine
from skmlx._kernels.rows import Rows, gather, scatter
from skmlx._runtime.checks import make_rng
from skmlx._runtime.jit import bare_kernel
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.linear._design import Design

# Saliencies are measured on a sample of this many rows at most.
_MOST_ROWS = 250_000
# A margin of 1 from a hinge loss is about as sure as log-odds of 3.
LOG_ODDS_PER_MARGIN = 3.0
# Weights are rounded to this many significant bits, which halves them in a compressed file.
_BITS = 8
# Within this range of features, sums of their squares fit float32.
_SMALLEST, _LARGEST = 1e-12, 1e15


class _Weights(NamedTuple):
    """Single weights, each with the mean of its feature that the intercept would take over."""

    saliency: np.ndarray
    features: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray

    def take(self, at: np.ndarray) -> "_Weights":
        return _Weights._make(each[at] for each in self)

    def best(self, size: int) -> "_Weights":
        """The `size` most salient, in their present order. Of equals, the earlier stay."""
        if len(self.saliency) <= size:
            return self
        least = np.partition(self.saliency, -size)[-size]
        is_kept = self.saliency > least
        is_kept[np.flatnonzero(self.saliency == least)[: size - is_kept.sum()]] = True
        return self.take(np.flatnonzero(is_kept))


class _Sample(NamedTuple):
    design: Design
    squared_rows: Rows
    shares: np.ndarray  # the rows' weights
    log_sums: np.ndarray  # of each row's denominator in a softmax; else empty


@dataclass(frozen=True, eq=False)
class Pruning:
    """A linear model with `weights` of shape (n_features, n_columns), and its training rows."""

    weights: np.ndarray
    intercept: np.ndarray
    X: Matrix
    row_weight: np.ndarray | None
    hinge: bool
    softmax: bool
    fit_intercept: bool

    def run(
        self, sizes: Sequence[int], n_jobs: int | None
    ) -> list[tuple[sparse.csc_array, np.ndarray]]:
        """For each number of weights, return ``coef_`` and ``intercept_``."""
        most, starts = max(sizes), range(0, len(self.intercept), WIDTH)
        # Tasks may read a floor that is out of date, which only makes them return more.
        floor, found, shifts = np.zeros(1), [], []
        tasks = run_tasks(self._rate, starts, self._sample(), floor, n_jobs=n_jobs, on="threads")
        for part, shift in tasks:
            shifts.append(shift)
            found.append(part)
            if sum(len(each.values) for each in found) > 2 * most:
                found = [_joined(found).best(most)]
                floor[0] = found[0].saliency.min()
        candidates, without_any = _joined(found), self.intercept + np.concatenate(shifts)
        return [self._model(candidates.best(size), without_any) for size in sizes]

    def _sample(self) -> _Sample:
        X, weight = self.X, self.row_weight
        if X.shape[0] > _MOST_ROWS:
            counted = np.arange(X.shape[0]) if weight is None else np.flatnonzero(weight)
            rows = np.sort(make_rng(0).permutation(counted)[:_MOST_ROWS])
            X, weight = take_rows(X, rows), None if weight is None else weight[rows]
        largest = max(float(np.abs(values).max(initial=0)) for values in stored_values(X))
        if largest and not _SMALLEST <= largest <= _LARGEST:
            raise ValueError(
                f"max_weights needs the largest value of X to lie between {_SMALLEST:g} and "
                f"{_LARGEST:g}, but it is {largest:g}. Scale the features."
            )
        design = Design(X, self.fit_intercept, weight)
        squares = design.rows._replace(values=design.rows.values**2, tail=design.rows.tail**2)
        shares = design.row_weight / design.row_weight.mean()
        return _Sample(design, squares, shares, self._log_sums(X) if self.softmax else np.zeros(0))

    def _log_sums(self, X: Matrix) -> np.ndarray:
        step = 1 + BATCH_CELLS // len(self.intercept)
        batches = (take_rows(X, slice(at, at + step)) for at in range(0, X.shape[0], step))
        margins = (affine(rows, self.weights, self.intercept) for rows in batches)
        return np.concatenate([logsumexp(each, axis=1) for each in margins])

    def _rate(self, start: int, sample: _Sample, floor: np.ndarray) -> tuple[_Weights, np.ndarray]:
        """Of sixteen columns, the weights above `floor`, and what all would add to intercepts."""
        design, columns = sample.design, slice(start, start + WIDTH)
        used = slice(len(self.intercept[columns]))
        weights, sums, squares = aligned_zeros(3, design.n_features, WIDTH)
        intercept, mass = aligned_zeros(2, WIDTH)
        weights[:, used] = self.weights[:, columns]
        shifted = slice(design.n_features - len(design.shift), None)
        intercept[used] = self.intercept[columns] + design.shift @ weights[shifted, used]
        slope = LOG_ODDS_PER_MARGIN if self.hinge else 1.0
        _add_moments(design.rows, *sample[1:], weights, intercept, slope, mass, sums, squares)
        means = sums / mass if self.fit_intercept else np.zeros_like(sums)
        saliency = (squares - means * sums) * weights * weights
        means[shifted] += design.shift[:, None]
        cells = np.flatnonzero(saliency >= max(float(floor[0]), 1e-30))
        features, lanes = np.divmod(cells, WIDTH)
        kept = _Weights(
            saliency.take(cells), features, start + lanes, weights.take(cells), means.take(cells)
        )
        return kept, np.einsum("jk,jk->k", weights, means, dtype=np.float64)[used]

    def _model(self, kept: _Weights, intercept: np.ndarray) -> tuple[sparse.csc_array, np.ndarray]:
        fraction, exponent = np.frexp(kept.values)
        values = np.ldexp(np.round(fraction * 2**_BITS), exponent - _BITS)
        cells = kept.columns.astype(np.int32), kept.features.astype(np.int32)
        coef = sparse.csc_array((values, cells), shape=self.weights.shape[::-1])
        moved = np.bincount(kept.columns, values.astype(np.float64) * kept.means, len(intercept))
        return coef, intercept - moved


def _joined(parts: list[_Weights]) -> _Weights:
    return _Weights._make(map(np.concatenate, zip(*parts, strict=True)))


@bare_kernel
def _add_moments(
    rows: Rows,
    squared_rows: Rows,
    shares: np.ndarray,
    log_sums: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    slope: float,
    mass: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """For sixteen lanes, add up h in `mass`, ``h * x`` in `sums` and ``h * x^2`` in `squares`."""
    for row in range(len(shares)):
        margin = gather(rows, row, weights) + load(intercept, 0)
        if len(log_sums):
            proba = exp(minimum(margin - log_sums[row], 0))
        else:
            odds = exp(0 - absolute(slope * margin))
            proba = odds / (1 + odds)
        curvature = shares[row] * maximum(proba * (1 - proba), 1e-15)
        store(mass, 0, load(mass, 0) + curvature)
        scatter(rows, row, sums, curvature)
        scatter(squared_rows, row, squares, curvature)
