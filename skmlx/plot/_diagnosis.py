"""Figures of one model's scores and mistakes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from skmlx._data.labels import Labels
from skmlx._kernels.cooccurrence import commonest
from skmlx._runtime.checks import check_integer
from skmlx._runtime.display import listed
from skmlx.metrics import compare, label_confusion_matrix
from skmlx.plot._style import COLOURS, GREY, axes, heat_map, legend

_MAX_POINTS = 2000


def precision_recall(
    Y_true: Any,
    Y_score: Any,
    *,
    show: Iterable[Any] = (),
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot precision against recall over all labels, and for those in `show`.

    Parameters
    ----------
    Y_true : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The truth. Cells with NaN are left out.
    Y_score : array or frame of shape (n_rows, n_labels)
        Probabilities or margins.
    show : list of label names, default=()
        Labels that get a curve of their own; positions, if the labels have no names.
    labels : array of shape (n_labels,), default=None
        Names of the columns of `Y_score`, such as ``model.label_names_``.
    ax : Axes, default=None
        Where to draw; by default, on a new figure.
    """
    cells = list(_cells(Y_true, Y_score, show, labels))
    ax, handles = axes(ax), []
    for index, (_, truth, scores) in enumerate(cells):
        precision, recall, _ = _curve(truth, scores)
        handles += ax.plot(recall, precision, color=_colour(index), drawstyle="steps-post")
    ax.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    legend(ax, handles, [name for name, _, _ in cells])
    return ax


def threshold(
    Y_true: Any, Y_score: Any, *, label: Any = None, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot precision, recall and F1 against the threshold, over all labels or for `label`.

    The other parameters are those of `precision_recall`.
    """
    *_, (_, truth, scores) = _cells(Y_true, Y_score, [] if label is None else [label], labels)
    precision, recall, cuts = _curve(truth, scores)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    ax, best = axes(ax), f1.argmax()
    curves = zip((precision, recall, f1), COLOURS, strict=False)
    handles = [ax.plot(cuts, values, color=colour)[0] for values, colour in curves]
    handles.append(ax.axvline(cuts[best], color=GREY, linestyle=":"))
    ax.set(xlabel="threshold", ylim=(0, 1.02))
    legend(ax, handles, ["precision", "recall", "F1", f"F1 {f1[best]:.3f} at {cuts[best]:.3g}"])
    return ax


def calibration(
    Y_true: Any,
    Y_proba: Any,
    *,
    n_bins: int = 10,
    show: Iterable[Any] = (),
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how often a label is on against its probability, in `n_bins` bins of equal width.

    The other parameters are those of `precision_recall`.
    """
    check_integer("n_bins", n_bins)
    cells = list(_cells(Y_true, Y_proba, show, labels))
    ax, handles = axes(ax), []
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    for index, (_, truth, scores) in enumerate(cells):
        proba = np.where(scores == -np.inf, 0, scores)
        if proba.min() < 0 or proba.max() > 1:
            raise ValueError(
                f"Y_proba must hold probabilities, but it ranges from {proba.min():g} to "
                f"{proba.max():g}. CalibratedClassifier turns margins into them."
            )
        curve = calibration_curve(truth, proba, n_bins=n_bins, pos_label=True, strategy="uniform")
        handles += ax.plot(*curve[::-1], "o-", color=_colour(index), markersize=4)
    ax.set(xlabel="predicted probability", ylabel="share that is on")
    legend(ax, handles, [name for name, _, _ in cells])
    return ax


def confusion(
    Y_true: Any, Y_pred: Any, *, max_labels: int = 20, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot which false alarm goes with which miss, for the labels with most mistakes.

    The hits, on the diagonal of ``label_confusion_matrix``, are left blank, as they would drown
    the rest. `Y_pred` holds predicted sets; the other parameters are those of `precision_recall`.
    """
    check_integer("max_labels", max_labels)
    comparison = compare(Y_true, Y_pred, labels=labels)
    hits, true, predicted = comparison.per_label
    worst = commonest(true + predicted - 2 * hits, max_labels)
    sets = Labels(comparison.truth.space, comparison.predicted)
    counts = label_confusion_matrix(comparison.truth.columns(worst), sets.columns(worst))
    counts = np.where(np.eye(len(worst)), np.nan, counts)
    ax, names = axes(ax), comparison.truth.space.names[worst]
    heat_map(ax, counts, names, names, "rows")
    ax.set(xlabel="wrongly predicted", ylabel="missed")
    return ax


def _cells(
    Y_true: Any, Y_score: Any, show: Iterable[Any], labels: Any
) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Yield a name, the annotated truth and its scores: of all labels, then of each in `show`."""
    comparison = compare(Y_true, Y_score=Y_score, labels=labels)
    truth, scores = comparison.truth.dense(), comparison.dense_scores
    names = comparison.truth.space.names.tolist()
    chosen: list[tuple[Any, Any]] = [("all labels", slice(None))]
    for name in [show] if isinstance(show, str) else show:
        if name not in names:
            raise ValueError(f"There is no label {name!r}. The labels are {listed(names)}.")
        chosen.append((name, names.index(name)))
    for name, columns in chosen:
        known = ~np.isnan(truth[:, columns])
        yield name, truth[:, columns][known] == 1, scores[:, columns][known]


def _curve(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """Precision, recall and threshold, thinned. A cell that has no score is never predicted."""
    scored = np.isfinite(scores)
    precision, recall, cuts = precision_recall_curve(
        truth[scored], scores[scored], pos_label=True, drop_intermediate=True
    )
    recall *= truth[scored].sum() / max(truth.sum(), 1)
    step = 1 + len(cuts) // _MAX_POINTS
    return precision[:-1:step], recall[:-1:step], cuts[::step]


def _colour(index: int) -> str:
    return COLOURS[(index - 1) % len(COLOURS)] if index else "black"
