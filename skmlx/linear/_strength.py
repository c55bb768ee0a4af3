"""Choose ``C`` from the scale of the features and the strength of their signal."""

import numpy as np
from scipy import sparse

from skmlx._data.features import mean_rows
from skmlx._data.labels import Labels
from skmlx.linear._design import Design

_SHARE_LIMIT = 0.05
_SAMPLED_LABELS = 32


def automatic_C(design: Design, labels: Labels, hinge: bool) -> float:
    """Return the C at which the prior on the weights gives margins a fitting variance.

    The penalty is a Gaussian prior of variance C on each weight, under which a margin has
    variance ``C * sum(variances)``. A variance of 10 suits ordinary data. Labels that one
    feature nearly gives away are nearly separable, and want more; noisy ones want less.
    """
    margin_variance = 10 * np.clip(np.maximum(_signal(design, labels), 0) * 4, 0.5, 3) ** 1.3
    C = margin_variance / _total_variance(design.variances) / design.weight_unit
    # The squared hinge is far more curved than the log loss.
    return float(np.clip(C / 16 if hinge else C, 1e-100, 1e100))


def _total_variance(variances: np.ndarray) -> float:
    """The sum of the variances, in which no feature has more than a small share.

    A feature on a far larger scale than the rest is hardly penalised at any C, so it must not
    set C for all.
    """
    variances = np.sort(variances[variances > 0])[::-1]
    if len(variances) == 0:
        return 1.0
    # With few features, raise the limit so that the smaller half of them still have a say.
    limit = max(_SHARE_LIMIT, 2 / len(variances))
    n_capped = np.arange(np.ceil(1 / limit - 1e-9), dtype=np.intp)
    rest = np.cumsum(variances[::-1])[::-1][n_capped]
    # The total T solves sum(min(variance, limit * T)) = T.
    return float(np.min(rest / (1 - limit * n_capped)))


def _signal(design: Design, labels: Labels) -> float:
    """The share of a typical label's variance that its best feature explains, beyond chance."""
    prior, n_rows = labels.prior(design.row_share), design.total_weight / design.weight_unit
    spread = prior * (1 - prior)
    varied = np.flatnonzero(design.variances)
    if not (spread.any() and len(varied)):
        return 0.0
    # Sample the labels in proportion to their variance.
    order = np.argsort(spread, kind="stable")
    marks = (np.arange(_SAMPLED_LABELS) + 0.5) / _SAMPLED_LABELS * spread.sum()
    sampled, times = np.unique(
        order[np.cumsum(spread[order]).searchsorted(marks)], return_counts=True
    )
    mean_if_on = mean_rows(design.X, labels.on[:, sampled], design.row_share)
    mean_if_on = mean_if_on.toarray() if sparse.issparse(mean_if_on) else mean_if_on
    distance = np.square((mean_if_on - design.means)[:, varied]) / design.variances[varied]
    explained = np.minimum(distance.max(axis=1) * prior[sampled] / (1 - prior[sampled]), 1)
    return float(np.average(explained, weights=times) - 2 * np.log(len(varied)) / n_rows)
