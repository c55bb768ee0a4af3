"""Drop the weights that matter least (Optimal Brain Damage; LeCun, Denker and Solla 1990).

Give each row the curvature h of a label's loss at its margin, which is largest near the boundary.
Dropping the weight w of a feature x, and adding ``w * mean_h(x)`` to the intercept in its place,
raises the loss by about ``w^2 * sum(h * (x - mean_h(x))^2) / 2``. That is the weight's saliency.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from skmlx._data.features import Matrix, append_columns, stored_values, take_rows
from skmlx._kernels.lanes import (
    WIDTH,
    absolute,
    aligned_zeros,
    exp,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
)
from skmlx._kernels.product import affine
from skmlx._kernels.rows import Rows, gather
from skmlx._runtime.checks import make_rng
from skmlx._runtime.jit import bare_kernel, routine
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.linear._design import Design
from skmlx.linear._problem import Problem, Solution

# Sums over more rows than this lose digits in float32, so a sample stands in for them.
_MOST_ROWS = 500_000
# The squared hinge gets the log loss's curvature at this multiple of its margins. On held-out
# rows of text, that changed predictions less than its own curvature did.
_HINGE_SLOPE = 5.0
# Weights are rounded to this many significant bits, which halves them in a compressed file.
_BITS = 8
# Within this range of features, sums of their squares fit float32.
_SMALLEST, _LARGEST = 1e-12, 1e15
_CELLS_AHEAD = np.uint64(24)
_NO_SOFTMAX = np.zeros(0)


class _Weights(NamedTuple):
    """Single weights, each with the mean of its feature that the intercept would take over."""

    saliency: np.ndarray
    features: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    means: np.ndarray


class Rated(NamedTuple):
    """The weights of some columns that may be kept, and the intercepts if none were."""

    candidates: _Weights
    columns: np.ndarray
    without_weights: Solution


class Pruner:
    """Rates the weights of sixteen columns at a time, and keeps the `size` best of all."""

    def __init__(self, problem: Problem, size: int) -> None:
        design = problem.design
        largest = max(np.abs(values).max(initial=0) for values in stored_values(design.X))
        if largest and not _SMALLEST <= largest <= _LARGEST:
            raise ValueError(
                f"max_weights needs the largest value of X to lie between {_SMALLEST:g} and "
                f"{_LARGEST:g}, but it is {largest:g}. Scale the features."
            )
        if problem.links is not None:
            linked = cast(Matrix, append_columns(design.X, problem.links.values))
            design = Design(linked, problem.fit_intercept, design.row_weight)
        self._problem, self._design, self._size = problem, design, size
        self._shares = design.row_weight / design.row_weight.mean()
        self._rows = np.flatnonzero(self._shares)
        if len(self._rows) > _MOST_ROWS:
            self._rows = np.sort(make_rng(0).choice(self._rows, _MOST_ROWS, replace=False))
        # No weight below this can be among the best. A task that reads an old value returns more.
        self._floor = 1e-30

    def rate(self, columns: np.ndarray, part: Solution, log_sums: Any = _NO_SOFTMAX) -> Rated:
        """Rate the solution of at most sixteen `columns`; a softmax adds its log denominators."""
        design, used = self._design, slice(len(columns))
        weights, intercept = aligned_zeros(design.n_features, WIDTH), aligned_zeros(WIDTH)
        weights[:, used] = part.weights
        shifted = slice(design.n_features - len(design.shift), None)
        intercept[used] = part.intercept + design.shift @ weights[shifted, used]
        slope = _HINGE_SLOPE if self._problem.hinge else 1.0
        curvature = aligned_zeros(len(self._rows), WIDTH)
        _curvature(
            design.rows, self._rows, self._shares, weights, intercept, slope, log_sums, curvature
        )
        moments = aligned_zeros(design.n_features, 2, WIDTH)
        centre = self._problem.fit_intercept
        _saliency(design.rows, self._rows, curvature, weights, centre, moments, intercept)
        means, saliency = moments.swapaxes(0, 1).copy()
        means[shifted] += design.shift[:, None]

        cells = np.flatnonzero(saliency >= self._floor)
        cells = cells[_highest(saliency.take(cells), self._size)]
        features, lanes = np.divmod(cells.astype(np.uint32), WIDTH)
        found = _Weights(
            saliency.take(cells), features, columns[lanes], weights.take(cells), means.take(cells)
        )
        return Rated(found, columns, part._replace(weights=None, intercept=intercept[used]))

    def keep_best(self, parts: Iterable[Rated], intercept: np.ndarray) -> Solution:
        """Make one solution, with CSR weights. Columns that are not rated keep `intercept`."""
        found, n_iter, converged = [_Weights._make(np.zeros((5, 0), np.uint8))], 1, True
        for candidates, columns, part in parts:
            intercept[columns] = part.intercept
            n_iter, converged = max(n_iter, part.n_iter), converged and part.converged
            found.append(candidates)
            if sum(len(each.values) for each in found) > 1.5 * self._size:
                found = [self._best(found)]
                self._floor = float(found[0].saliency.min())
        kept = self._best(found)
        fraction, exponent = np.frexp(kept.values.astype(np.float32))
        values = np.ldexp(np.round(fraction * 2**_BITS), exponent - _BITS)
        cells = kept.features.astype(np.int32), kept.columns.astype(np.int32)
        weights = sparse.csr_array((values, cells), (self._design.n_features, len(intercept)))
        intercept -= np.bincount(kept.columns, values * kept.means, len(intercept))
        return Solution(weights, intercept, n_iter, converged)

    def prune_softmax(self, whole: Solution) -> Solution:
        X, n_classes = self._design.X, len(whole.intercept)
        step = 1 + BATCH_CELLS // n_classes
        batches = (take_rows(X, slice(at, at + step)) for at in range(0, X.shape[0], step))
        margins = (affine(rows, whole.weights, whole.intercept) for rows in batches)
        log_sums = np.concatenate([logsumexp(each, axis=1) for each in margins])

        def rate(columns: np.ndarray) -> Rated:
            weights, intercept = whole.weights[:, columns], whole.intercept[columns]
            part = whole._replace(weights=weights, intercept=intercept)
            return self.rate(columns, part, log_sums)

        blocks = np.split(np.arange(n_classes), range(WIDTH, n_classes, WIDTH))
        return self.keep_best(map(rate, blocks), np.zeros(n_classes))

    def _best(self, parts: list[_Weights]) -> _Weights:
        joined = _Weights._make(map(np.concatenate, zip(*parts, strict=True)))
        kept = _highest(joined.saliency, self._size)
        return _Weights._make(each[kept] for each in joined)


def _highest(values: np.ndarray, size: int) -> np.ndarray | slice:
    """Index the `size` highest values, in their present order. Of equals, the earlier are taken."""
    if len(values) <= size:
        return slice(None)
    least = np.partition(values, -size)[-size]
    is_kept = values > least
    is_kept[np.flatnonzero(values == least)[: size - np.count_nonzero(is_kept)]] = True
    return np.flatnonzero(is_kept)


@bare_kernel
def _curvature(
    rows: Rows,
    sample: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    slope: float,
    log_sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write ``p * (1 - p)`` times the row's share for each row of the `sample`."""
    for at in range(len(sample)):
        row = sample[at]
        margin = gather(rows, row, weights) + load(intercept, 0)
        if len(log_sums):
            proba = exp(minimum(margin - log_sums[row], 0))
        else:
            odds = exp(0 - absolute(slope * margin))
            proba = odds / (1 + odds)
        store(out, at, shares[row] * maximum(proba * (1 - proba), 1e-15))


@bare_kernel
def _saliency(
    rows: Rows,
    sample: np.ndarray,
    curvature: np.ndarray,
    weights: np.ndarray,
    centre: bool,
    moments: np.ndarray,
    intercept: np.ndarray,
) -> None:
    """Give each feature its mean and saliency, and add to `intercept` what all weights would."""
    # The two lines of a feature's `moments` first hold the sums of h * x, and of h * x^2.
    mass, moved = splat(0), splat(0)
    for at in range(len(sample)):
        row, h = sample[at], load(curvature, at)
        mass += h
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            if cell + _CELLS_AHEAD < len(rows.columns):
                line = 2 * np.int64(rows.columns[cell + _CELLS_AHEAD])
                prefetch(moments, line)
                prefetch(moments, line + 1)
            _add_moments(rows.columns[cell], rows.values[cell], h, moments)
        for place in range(len(rows.tail_columns)):
            _add_moments(rows.tail_columns[place], rows.tail[row, place], h, moments)
    for feature in range(len(weights)):
        weight, summed = load(weights, feature), load(moments, 2 * feature)
        mean = summed / mass if centre else splat(0)
        spread = load(moments, 2 * feature + 1) - mean * summed
        store(moments, 2 * feature, mean)
        store(moments, 2 * feature + 1, spread * weight * weight)
        moved += weight * mean
    store(intercept, 0, load(intercept, 0) + moved)


@routine
def _add_moments(feature: int, value: float, h: Any, moments: np.ndarray) -> None:
    line = 2 * np.int64(feature)
    store(moments, line, load(moments, line) + value * h)
    store(moments, line + 1, load(moments, line + 1) + value * value * h)
