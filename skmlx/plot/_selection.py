"""The figure of a model that leaves its doubtful rows to people."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skmlx.metrics import compare
from skmlx.plot._style import COLOURS, GREY, axes, legend

_MAX_POINTS = 2000


def accuracy_coverage(
    Y_true: Any,
    Y_pred: Any,
    confidence: Any,
    *,
    threshold: float | None = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the subset accuracy of the most confident rows against the share of rows kept.

    Parameters
    ----------
    Y_true : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The truth. Cells with NaN are left out.
    Y_pred : as `Y_true`
        Predicted sets.
    confidence : array of shape (n_rows,)
        Rows with higher values are kept first, as by ``SelectiveClassifier.confidence_score``.
    threshold : float, default=None
        Mark the point at which the rows above this are kept, such as ``model.threshold_``.
    labels : array of shape (n_labels,), default=None
        Names of the columns of `Y_pred`, such as ``model.label_names_``.
    ax : Axes, default=None
        Where to draw; by default, on a new figure.
    """
    hits, true, predicted = compare(Y_true, Y_pred, labels=labels).per_row
    confidence = np.asarray(confidence, np.float64)
    if confidence.shape != hits.shape or np.isnan(confidence).any():
        raise ValueError(
            f"confidence must hold one number for each of the {len(hits)} rows, but has the shape "
            f"{confidence.shape}, or NaN."
        )
    # Rows of equal confidence are kept together.
    negated, place, sizes = np.unique(-confidence, return_inverse=True, return_counts=True)
    n_kept = np.cumsum(sizes)
    accuracy = np.cumsum(np.bincount(place, true + predicted == 2 * hits)) / n_kept
    share, shown = n_kept / len(hits), slice(None, None, -1 - len(sizes) // _MAX_POINTS)
    ax = axes(ax)
    ax.plot(share[shown], accuracy[shown], color=COLOURS[0])
    ax.set(xlabel="share of rows kept", ylabel="subset accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
    if threshold is not None and (at := negated.searchsorted(-threshold) - 1) >= 0:
        point = ax.plot(share[at], accuracy[at], "o", color=GREY)
        legend(ax, point, [f"{accuracy[at]:.3f} on {share[at]:.0%} of the rows"])
    return ax
