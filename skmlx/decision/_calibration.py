"""Maps from scores to probabilities, fitted from held-out scores."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import logit

from skmlx._data.features import rows_of
from skmlx._data.labels import Labels
from skmlx._data.training import as_row_counts
from skmlx._kernels.product import sigmoid
from skmlx.decision._rules import Constraining, HeldOut, Output
from skmlx.metrics import Curve, label_curves, pooled_curve

_BLOCK_CELLS = 2**15
# Few or noisy held-out rows can suggest a falling line, which would turn the ranking upside down.
_LEAST_SLOPE = 1e-3


@dataclass(frozen=True, eq=False)
class Sigmoid:
    """``sigmoid(slope * z + intercept)`` for each label; z is a margin or a probability's logit."""

    kind: ClassVar[str] = "sigmoid"

    slope: np.ndarray
    intercept: np.ndarray
    limits: np.ndarray
    from_margins: bool

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        z = np.clip(scores if self.from_margins else _logit(scores), *self.limits)
        return sigmoid(z * self.slope + self.intercept)


@dataclass(frozen=True, eq=False)
class Isotonic:
    """For each label, a line through the knots (score, probability) of one of `curves`."""

    kind: ClassVar[str] = "isotonic"

    curves: list[np.ndarray]
    curve_of_label: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        proba = np.array(scores.T, dtype=np.float64, order="C")
        for column, curve in zip(proba, self.curve_of_label, strict=True):
            column[:] = np.interp(column, *self.curves[curve])
        return proba.T


@dataclass(frozen=True, eq=False)
class Calibration:
    """The rule that maps scores to probabilities; labels that never varied stay certain."""

    mapping: Sigmoid | Isotonic
    never_on: np.ndarray | None = None
    always_on: np.ndarray | None = None

    def apply(self, output: Output) -> Output:
        def probabilities() -> np.ndarray:
            proba = self.mapping(output.scores())
            if self.never_on is not None:
                proba[:, self.never_on], proba[:, self.always_on] = 0, 1
            return proba

        # Each label has its own map, which may lift a child above its parent.
        return Constraining(output.constraints).apply(Output(probabilities, are_margins=False))


def fit_calibration(
    held_out: HeldOut, method: str = "sigmoid", min_count: int = 10
) -> tuple[Sigmoid | Isotonic, np.ndarray]:
    """Return the map for all labels, and a mask of those too rare to have their own."""
    scores, truth, from_margins = held_out.scores, held_out.truth, held_out.are_margins
    weight = None if held_out.weight is None else as_row_counts(held_out.weight)
    evidence = np.minimum(*truth.counts(weight))
    pooled = evidence < min_count
    # A label with one row was constant in the fold that scored this row, so it teaches nothing.
    pool = np.flatnonzero(pooled & (evidence > 1))
    if evidence[pool].sum() < 2 * min_count:
        pool = np.flatnonzero(evidence > 1 if (evidence > 1).any() else evidence >= 0)
    if method == "isotonic":
        own, scores = np.flatnonzero(~pooled), np.clip(scores, -1e30, 1e30)
        curves = label_curves(scores, truth, weight) if len(own) else []
        curves = [curves[label] for label in own]
        if pooled.any():
            curves.append(pooled_curve(scores[:, pool], truth.columns(pool), weight))
        curve_of_label = np.where(pooled, len(own), np.cumsum(~pooled) - 1)
        return Isotonic([_isotonic_knots(curve) for curve in curves], curve_of_label), pooled
    z = scores if from_margins else _logit(scores)
    limits = _limits(z)
    z, line = np.clip(z, *limits.astype(z.dtype)), np.empty((2, len(pooled)))
    centre = z.mean()
    z -= centre
    for labels, columns in ((~pooled, np.flatnonzero(~pooled)), (pooled, pool)):
        if labels.any():
            part = z if len(columns) == len(pooled) else z.take(columns, axis=1)
            line[:, labels] = _platt(part, truth.columns(columns), weight, labels is pooled)
    return Sigmoid(line[0], line[1] - line[0] * centre, limits, from_margins), pooled


def _logit(proba: np.ndarray) -> np.ndarray:
    """Infinite where a probability is 0 or 1, or was clipped to just inside."""
    floats = np.finfo(proba.dtype)
    # Rounding can take a blend of certain models just past 1.
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        z = np.log(proba / (1 - proba))
    z[proba <= np.finfo(np.float32).tiny] = -np.inf
    z[proba >= 1 - floats.epsneg] = np.inf
    return z


def _limits(z: np.ndarray) -> np.ndarray:
    """Where to clip: a certain score, such as a forest's 0, counts as just beyond all others."""
    finite = np.isfinite(z)
    low, high = z.min(where=finite, initial=0), z.max(where=finite, initial=0)
    room = np.where(np.isinf([z.min(), z.max()]), np.log(2), 1 + high - low)
    return np.array([low - room[0], high + room[1]], dtype=np.float64)


def _platt(z: np.ndarray, truth: Labels, weight: np.ndarray | None, pooled: bool) -> np.ndarray:
    """Return slopes and intercepts by Newton's method, for all columns at once or for their pool.

    The loss is Platt's (1999): the log loss against targets (n_on + 1) / (n_on + 2) and
    1 / (n_off + 2), which keeps the slope finite where the scores separate the classes.
    """
    row_weight = np.ones(len(z)) if weight is None else weight
    step = max(1, _BLOCK_CELLS // z.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(z), step)]

    def total(values: Any) -> np.ndarray:
        return np.sum(values, axis=-1, keepdims=True) if pooled else np.asarray(values)

    def marked_sums(cells: Any, terms: Any) -> np.ndarray:
        row = rows_of(cells)
        values = terms(z[row, cells.indices].astype(np.float64), cells.indices)
        return np.array(
            [np.bincount(cells.indices, row_weight[row] * v, z.shape[1]) for v in values]
        )

    def sums(terms: Any) -> np.ndarray:
        """Weighted sums of ``terms(scores, columns)`` over each column's annotated cells."""
        result = sum(
            np.array([row_weight[rows] @ v for v in terms(z[rows].astype(np.float64), slice(None))])
            for rows in blocks
        )
        return total(
            result if truth.missing is None else result - marked_sums(truth.missing, terms)
        )

    def moments(x: np.ndarray, _: Any) -> list[np.ndarray]:
        return [x * x, x, np.ones_like(x)]

    everything, on = sums(moments), total(marked_sums(truth.on, moments))
    off = everything - on
    target = on[1:] * (on[2] + 1) / (on[2] + 2) + off[1:] / (off[2] + 2)

    def objective(line: np.ndarray) -> np.ndarray:
        """The loss, its gradient and the three entries of its Hessian."""
        slope, intercept = np.broadcast_to(line, (2, z.shape[1]))

        def terms(x: np.ndarray, columns: Any) -> list[np.ndarray]:
            u = x * slope[columns] + intercept[columns]
            odds = np.exp(np.minimum(u, 40))
            p = odds / (1 + odds)
            curvature = p * (1 - p)
            cross = curvature * x
            return [np.maximum(np.log(1 + odds), u), p * x, p, cross * x, cross, curvature]

        result = sums(terms)
        result[0] -= (line * target).sum(axis=0)
        result[1:3] -= target
        return result

    line = _first_guess(on, off)
    state, length = objective(line), np.ones(line.shape[1])
    for _ in range(100):
        loss, by_slope, by_intercept, aa, ab, bb = state
        aa, bb = aa * (1 + 1e-9) + 1e-30, bb * (1 + 1e-9) + 1e-30
        newton = np.array([bb * by_slope - ab * by_intercept, aa * by_intercept - ab * by_slope])
        newton /= aa * bb - ab * ab
        close = (newton * state[1:3]).sum(axis=0) * length < 1e-5
        if close.all():
            line = line - newton * length
            break
        trial = line - newton * length
        trial_state = objective(trial)
        better = trial_state[0] <= loss
        line, state = np.where(better, trial, line), np.where(better, trial_state, state)
        length = np.where(better, np.minimum(1, 2 * length), length / 4)
    # The loss is convex, so the best rising line is then the flattest, at the mean target.
    n_cells = np.maximum(everything[2], 1e-12)
    level = logit(np.clip(target[1] / n_cells, 1e-12, 1 - 1e-12))
    flattest = np.full_like(level, _LEAST_SLOPE), level - _LEAST_SLOPE * everything[1] / n_cells
    return np.where(line[0] > 0, line, flattest)


def _first_guess(on: np.ndarray, off: np.ndarray) -> np.ndarray:
    """A cautious line from the classes' means and spreads, as if the scores were normal."""
    mean_on, mean_off = (side[1] / np.maximum(side[2], 1e-12) for side in (on, off))
    spread = sum(side[0] / np.maximum(side[2], 1e-12) for side in (on, off))
    spread = np.maximum(spread - mean_on**2 - mean_off**2, 0) + (mean_on - mean_off) ** 2 / 8
    slope = np.divide(mean_on - mean_off, spread, out=np.zeros_like(spread), where=spread > 1e-12)
    return np.array([slope, np.log((on[2] + 1) / (off[2] + 1)) - slope * (mean_on + mean_off) / 2])


def _isotonic_knots(curve: Curve) -> np.ndarray:
    """Fit the isotonic regression, whose steps can begin only at the score of a true cell."""
    n_off = curve.n_cells - curve.n_true
    if len(curve.score) == 0:
        return np.array([[0.0], [1 / (n_off + 2)]])
    start, end = curve.score[::-1], np.append(curve.score[0], curve.below[:-1])[::-1]
    size = np.maximum(np.diff(curve.predicted, prepend=0), curve.gained)[::-1]
    steps = isotonic_regression(curve.gained[::-1] / size, weights=size)
    begins, ends = steps.blocks[:-1], steps.blocks[1:] - 1
    score = np.column_stack([start[begins], end[ends]]).ravel()
    proba = steps.x[begins].repeat(2)
    if curve.below[-1] > -np.inf:
        score, proba = np.append(curve.below[-1], score), np.append(0, proba)
    # Platt's targets as limits: a step of 0 would make one miss cost an unbounded log loss.
    low, high = sorted([1 / (n_off + 2), (curve.n_true + 1) / (curve.n_true + 2)])
    return np.array([score, np.clip(proba, low, high)])
