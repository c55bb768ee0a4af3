"""One function for each metric.

All take the truth as a 0/1 matrix (dense, sparse or a frame; NaN cells are left out), as tag
collections or as a class vector. `evaluate` documents the arguments that they share.
"""

from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.labels import read_labels
from skmlx._runtime.checks import check_real
from skmlx.metrics import _formulas as formulas
from skmlx.metrics import _probabilities as probabilities
from skmlx.metrics._comparison import compare
from skmlx.metrics._names import read_propensity


def subset_accuracy(
    Y_true: Any, Y_pred: Any, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """Share of rows whose annotated labels are all predicted right.

    >>> subset_accuracy([[1, 0], [1, 1]], [[1, 0], [1, 0]])
    0.5
    """
    return formulas.subset_accuracy(compare(Y_true, Y_pred, None, sample_weight, labels))


def hamming_loss(
    Y_true: Any, Y_pred: Any, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """Share of annotated cells that are predicted wrong.

    >>> hamming_loss([[1, 0], [1, 1]], [[1, 0], [1, 0]])
    0.25
    """
    return formulas.hamming_loss(compare(Y_true, Y_pred, None, sample_weight, labels))


def fbeta_score(
    Y_true: Any,
    Y_pred: Any,
    *,
    beta: float,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Harmonic mean of precision and recall, in which recall counts `beta` times as much.

    Parameters
    ----------
    Y_true, Y_pred : 0/1 matrices of shape (n_rows, n_labels), tag collections or class vectors
        Truth and prediction.
    beta : float
        Weight of recall.
    average : {"micro", "macro", "weighted", "samples"} or None, default="micro"
        Pool all cells; average over labels, equally or by their true rows; average over rows;
        or give each label's value. A row that is empty on both sides scores 1. Such a label is
        left out of the average, and is NaN under None.
    sample_weight : array of shape (n_rows,), default=None
        Weight of each row.
    labels : array of shape (n_labels,), default=None
        Names of the columns of a plain matrix, such as ``model.label_names_``. Tags need them.

    Examples
    --------
    >>> round(fbeta_score([[1, 0], [1, 1]], [[1, 0], [1, 0]], beta=2), 3)
    0.714
    """
    check_real("beta", beta, ends="[)")
    c = compare(Y_true, Y_pred, None, sample_weight, labels)
    return formulas.overlap(c, formulas.f_beta(beta), average)


def f1_score(
    Y_true: Any,
    Y_pred: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Harmonic mean of precision and recall, averaged as in `fbeta_score`.

    >>> f1_score([["a"], []], [["a"], []], average="samples")
    1.0
    """
    return fbeta_score(
        Y_true, Y_pred, beta=1, average=average, sample_weight=sample_weight, labels=labels
    )


def precision_score(
    Y_true: Any,
    Y_pred: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Share of the predicted labels that are true, averaged as in `fbeta_score`.

    >>> precision_score([["a"]], [["a", "b"]])
    0.5
    """
    c = compare(Y_true, Y_pred, None, sample_weight, labels)
    return formulas.overlap(c, formulas.PRECISION, average)


def recall_score(
    Y_true: Any,
    Y_pred: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Share of the true labels that are predicted, averaged as in `fbeta_score`.

    >>> recall_score([["a", "b"]], [["a"]])
    0.5
    """
    return formulas.overlap(
        compare(Y_true, Y_pred, None, sample_weight, labels), formulas.RECALL, average
    )


def jaccard_score(
    Y_true: Any,
    Y_pred: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Intersection over union of the true and predicted labels, averaged as in `fbeta_score`.

    >>> jaccard_score([["a", "b", "c"]], [["a", "b", "d"]])
    0.5
    """
    return formulas.overlap(
        compare(Y_true, Y_pred, None, sample_weight, labels), formulas.JACCARD, average
    )


def one_error(Y_true: Any, Y_score: Any, *, sample_weight: Any = None, labels: Any = None) -> float:
    """Share of the rows with a true label in which the best-scored label is not true.

    >>> one_error([[1, 0], [0, 1]], [[0.9, 0.1], [0.6, 0.4]])
    0.5
    """
    return formulas.one_error(compare(Y_true, None, Y_score, sample_weight, labels))


def coverage_error(
    Y_true: Any, Y_score: Any, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """Mean number of best-scored labels that it takes to cover all of a row's true ones.

    >>> coverage_error([[1, 0], [0, 1]], [[0.9, 0.1], [0.6, 0.4]])
    1.5
    """
    return formulas.coverage_error(compare(Y_true, None, Y_score, sample_weight, labels))


def ranking_loss(
    Y_true: Any, Y_score: Any, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """Mean share of a row's (true, false) pairs of labels that are not in the right order.

    >>> ranking_loss([[1, 0, 0]], [[0.5, 0.9, 0.1]])
    0.5
    """
    return formulas.ranking_loss(compare(Y_true, None, Y_score, sample_weight, labels))


def ranking_average_precision(
    Y_true: Any, Y_score: Any, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """Share of true labels among those ranked as high as a true one: its mean in and over rows.

    >>> ranking_average_precision([[1, 0, 0]], [[0.5, 0.9, 0.1]])
    0.5
    """
    return formulas.ranking_average_precision(compare(Y_true, None, Y_score, sample_weight, labels))


def roc_auc_score(
    Y_true: Any,
    Y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Area under the ROC curve, with the averages of `fbeta_score`.

    Labels that are constant in `Y_true` are left out, and a warning says how many.

    >>> roc_auc_score([[1, 0], [0, 1]], [[0.9, 0.5], [0.6, 0.5]])
    0.75
    """
    return formulas.roc_auc(compare(Y_true, None, Y_score, sample_weight, labels), average)


def average_precision_score(
    Y_true: Any,
    Y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Area under the precision-recall curve, with the averages of `fbeta_score`.

    Labels that are never on in `Y_true` are left out, and a warning says how many.

    >>> average_precision_score([[1, 0], [0, 1]], [[0.9, 0.5], [0.6, 0.4]])
    0.75
    """
    return formulas.average_precision(
        compare(Y_true, None, Y_score, sample_weight, labels), average
    )


def precision_at_k(
    Y_true: Any,
    Y_score: Any,
    k: int = 5,
    *,
    propensity: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """Mean share of a row's `k` best-scored labels that are true.

    Parameters
    ----------
    Y_true : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The truth.
    Y_score : array, frame or sparse matrix of shape (n_rows, n_labels)
        Scores. Tied labels share their places; what a sparse matrix does not store is no hit.
    k : int, default=5
        Number of places that count.
    propensity : array of shape (n_labels,), default=None
        From `label_propensity`. A hit then counts 1 / propensity, and the result is a share of
        the best that any ranking could reach.
    sample_weight : array of shape (n_rows,), default=None
        Weight of each row.
    labels : array of shape (n_labels,), default=None
        Names of the columns of a plain matrix, such as ``model.label_names_``. Tags need them.

    Examples
    --------
    >>> precision_at_k([[1, 0, 1]], [[0.9, 0.5, 0.1]], 2)
    0.5
    """
    return _at_k("precision", Y_true, Y_score, k, propensity, sample_weight, labels)


def recall_at_k(
    Y_true: Any,
    Y_score: Any,
    k: int = 5,
    *,
    propensity: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """Mean share of a row's true labels among its `k` best, over the rows that have any.

    The parameters are those of `precision_at_k`.

    >>> recall_at_k([[1, 0, 1]], [[0.9, 0.5, 0.1]], 1)
    0.5
    """
    return _at_k("recall", Y_true, Y_score, k, propensity, sample_weight, labels)


def ndcg_at_k(
    Y_true: Any,
    Y_score: Any,
    k: int = 5,
    *,
    propensity: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """Normalised discounted gain of the `k` best labels, over the rows with a true label.

    The parameters are those of `precision_at_k`.

    >>> round(ndcg_at_k([[0, 1, 0]], [[0.9, 0.5, 0.1]], 2), 3)
    0.631
    """
    return _at_k("ndcg", Y_true, Y_score, k, propensity, sample_weight, labels)


def _at_k(
    measure: str, Y_true: Any, Y_score: Any, k: int, propensity: Any, weight: Any, labels: Any
) -> float:
    c = compare(Y_true, None, Y_score, weight, labels)
    return formulas.at_k(
        c, measure, k, None if propensity is None else read_propensity(propensity, c)
    )


def label_propensity(Y_train: Any, *, a: float = 0.55, b: float = 1.5) -> pd.Series:
    """Estimate how likely each label is to be annotated where it applies (Jain et al. 2016).

    That is ``1 / (1 + c * (count + b) ** -a)``, with ``c = (log(n_rows) - 1) * (b + 1) ** a``.

    >>> label_propensity([["common"]] * 99 + [["rare"]]).round(2).to_dict()
    {'common': 0.68, 'rare': 0.22}
    """
    check_real("a", a)
    check_real("b", b)
    labels = read_labels(Y_train)
    c = max(0.0, np.log(len(labels)) - 1) * (b + 1) ** a
    return pd.Series(1 / (1 + c * (labels.counts()[0] + b) ** -a), labels.space.names)


def log_loss(
    Y_true: Any,
    Y_proba: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Binary log loss of the cells that are on and of those that are off.

    `average` is "micro" (over cells), "macro" (over labels) or None (each label's value).

    >>> round(log_loss([[1, 0]], [[0.5, 0.5]]), 3)
    0.693
    """
    return probabilities.log_loss(compare(Y_true, None, Y_proba, sample_weight, labels), average)


def brier_score(
    Y_true: Any,
    Y_proba: Any,
    *,
    average: str | None = "micro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Mean squared error of the probabilities, averaged as in `log_loss`.

    >>> brier_score([[1, 0]], [[0.5, 0.5]])
    0.25
    """
    return probabilities.brier_score(compare(Y_true, None, Y_proba, sample_weight, labels), average)


def calibration_error(
    Y_true: Any,
    Y_proba: Any,
    *,
    n_bins: int = 10,
    average: str | None = "macro",
    sample_weight: Any = None,
    labels: Any = None,
) -> Any:
    """Mean gap between probability and frequency, over `n_bins` bins of equal width.

    `average` is "macro" (over labels), "micro" (bins pool all labels) or None (each label's).

    >>> calibration_error([[1], [0]], [[0.75], [0.75]])
    0.25
    """
    c = compare(Y_true, None, Y_proba, sample_weight, labels)
    return probabilities.calibration_error(c, average, n_bins)
