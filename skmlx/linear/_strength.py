"""Choose ``C`` from the scale of the features and the strength of their signal."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import row_norms

from skmlx._data.features import Matrix, parts_of, stored_values
from skmlx._data.labels import Labels
from skmlx.linear._design import Design
from skmlx.preprocessing import Scaling

_SHARE_LIMIT = 0.05
_SAMPLED_LABELS = 32


def automatic_C(design: Design, labels: Labels, hinge: bool) -> float:
    """Return the C at which the prior on the weights gives margins a fitting variance.

    The penalty is a Gaussian prior of variance C on each weight, under which a margin has
    variance ``C * sum(variances)``. A variance of 10 suits ordinary data. Labels that one
    feature nearly gives away are nearly separable, and want more; noisy ones want less.
    """
    clipped = clip_wild_cells(design.X, design.row_weight, compress=True)
    if clipped is not design.X:
        design = Design(clipped, True, design.row_weight)
    # Weights count as repeated rows, unless they were scaled down, say to sum to 1.
    total_weight = design.row_weight.sum()
    weight_unit = min(1.0, total_weight / np.count_nonzero(design.row_weight))
    n_rows, prior = total_weight / weight_unit, labels.prior(design.row_weight)
    varied = np.flatnonzero(design.variances)
    variances, signal = design.variances[varied], 0.0
    if len(varied) and (prior * (1 - prior)).any():
        sampled, shares = _sample_labels(prior * (1 - prior))
        on, off = prior[sampled], 1 - prior[sampled]
        # The share of a label's variance that a feature explains, beyond chance.
        deviations = design.deviations(labels.on, sampled).take(varied, axis=1)
        explained = np.minimum((on / off)[:, None] * deviations**2 / variances, 1)
        explained -= 2 * np.log(len(varied)) / n_rows
        signal = shares @ explained.max(axis=1)
        # A label's rows can pin down about one unpenalised weight for every two of its rarer side.
        n_free = n_rows * shares @ (on * off) / 2
        relevance = shares @ np.maximum(explained, 0)
        discounts = _discounts(variances / design.presence[varied], relevance, n_free)
        if (discounts < 1).any() and not _are_shares(design.X):
            variances *= discounts
    margin_variance = 10 * np.clip(4 * signal, 0.5, 3) ** 1.3
    C = margin_variance / _total_variance(variances) / weight_unit
    # The squared hinge is far more curved than the log loss.
    return float(np.clip(C / 16 if hinge else C, 1e-100, 1e100))


def clip_wild_cells(X: Matrix, weight: np.ndarray | None, compress: bool = False) -> Matrix:
    """Clip `X` as `Scaling` does, if a row is over 30 times as long as most; else return it.

    Detached tails stay as they are unless `compress`, so that a model of the result suits raw rows.
    """
    norms = np.sum([row_norms(part, squared=True) for part in parts_of(X)], axis=0)
    norms = np.sort(norms[norms > 0])
    if len(norms) == 0 or norms[-1] <= 30**2 * norms[len(norms) // 2]:
        return X
    scaling, ones = Scaling.learn(X, weight), np.ones(X.shape[1])
    slope = scaling.slope if compress else ones
    return replace(scaling, center=np.zeros_like(ones), scale=ones, slope=slope).apply(X)


def _sample_labels(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw labels in proportion to their variance; return them and their shares of the draws."""
    order = np.argsort(variances, kind="stable")
    marks = (np.arange(_SAMPLED_LABELS) + 0.5) / _SAMPLED_LABELS * variances.sum()
    times = np.bincount(order[np.cumsum(variances[order]).searchsorted(marks)])
    sampled = np.flatnonzero(times)
    return sampled, times[sampled] / _SAMPLED_LABELS


def _discounts(squared_sizes: np.ndarray, relevance: np.ndarray, n_free: float) -> np.ndarray:
    """How far each feature counts in setting C, from 0 to 1, by its size where it is not zero.

    C must suit the smallest features that matter: those that hold 3% of the `relevance`. Features
    of over four times their size fade out and go nearly unpenalised, unless they exceed `n_free`.
    """
    if not relevance.any():
        return np.ones_like(relevance)
    by_size = np.argsort(squared_sizes)
    held = np.cumsum(relevance[by_size])
    limit = 4**2 * squared_sizes[by_size[held.searchsorted(0.03 * held[-1])]]
    if np.count_nonzero(squared_sizes > limit) > n_free:
        return np.ones_like(relevance)
    return np.minimum(limit / squared_sizes, 1) ** 2


def _are_shares(X: Matrix) -> bool:
    """Values from 0 to 1, such as a stack's probabilities, have one unit however they vary."""
    return all(each.min(initial=0) >= 0 and each.max(initial=0) <= 1 for each in stored_values(X))


def _total_variance(variances: np.ndarray) -> float:
    """The sum of the variances, in which no feature has more than a small share."""
    variances = np.sort(variances[variances > 0])[::-1]
    if len(variances) == 0:
        return 1.0
    # With few features, raise the limit so that the smaller half of them still count.
    limit = max(_SHARE_LIMIT, 2 / len(variances))
    n_capped = np.arange(np.ceil(1 / limit - 1e-9), dtype=np.intp)
    rest = np.cumsum(variances[::-1])[::-1][n_capped]
    # The total T solves sum(min(variance, limit * T)) = T.
    return float(np.min(rest / (1 - limit * n_capped)))
