"""Tables that show where a model goes wrong."""

from typing import Any

import numpy as np
import pandas as pd

from skmlx._kernels.ranking import top_k
from skmlx._runtime.checks import check_integer, check_option
from skmlx._runtime.memory import check_memory
from skmlx.metrics import _formulas as formulas
from skmlx.metrics import _probabilities as probabilities
from skmlx.metrics._comparison import Comparison, compare


def label_report(
    Y_true: Any,
    Y_pred: Any = None,
    Y_score: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Tabulate the counts and metrics of each label.

    The parameters are those of `evaluate`.

    Returns
    -------
    DataFrame
        One row per label, with its ``support``. `Y_pred` adds ``predicted``, ``false_alarms``,
        ``misses``, ``precision``, ``recall`` and ``f1``. `Y_score` adds ``roc_auc`` and
        ``average_precision``, and if it holds probabilities, ``log_loss``, ``brier_score`` and
        ``calibration_error``. What is not defined is NaN.

    Examples
    --------
    >>> label_report([["a"], ["a", "b"]], [["a"], ["a"]])[["support", "misses", "f1"]]
           support  misses   f1
    label
    a            2       0  1.0
    b            1       1  0.0
    """
    c = compare(Y_true, Y_pred, Y_score, sample_weight, labels)
    table = {"support": c.label_totals(c.truth.on)}
    if c.predicted is not None:
        hits, true, predicted = c.per_label
        table |= {
            "predicted": predicted,
            "false_alarms": predicted - hits,
            "misses": true - hits,
            "precision": formulas.overlap(c, formulas.PRECISION, None),
            "recall": formulas.overlap(c, formulas.RECALL, None),
            "f1": formulas.overlap(c, formulas.f_beta(1), None),
        }
    if c.scores is not None:
        table["roc_auc"] = formulas.roc_auc(c, None)
        table["average_precision"] = formulas.average_precision(c, None)
        if _holds_probabilities(c):
            table["log_loss"] = probabilities.log_loss(c, None)
            table["brier_score"] = probabilities.brier_score(c, None)
            table["calibration_error"] = probabilities.calibration_error(c, None)
    return pd.DataFrame(table, index=pd.Index(c.truth.space.names, name="label"))


def label_confusion_matrix(
    Y_true: Any, Y_pred: Any, *, labels: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """Count which false alarm goes with which miss.

    The parameters are those of `evaluate`.

    Returns
    -------
    DataFrame of shape (n_labels, n_labels)
        Entry (i, j) is the number of rows in which label i was missed while label j was wrongly
        predicted. The diagonal holds the hits, so classes give the usual confusion matrix.

    Examples
    --------
    >>> label_confusion_matrix([["java"], ["java"]], [["java"], ["javascript"]])
    predicted   java  javascript
    true
    java           1           1
    javascript     0           0
    """
    c = compare(Y_true, Y_pred, None, sample_weight, labels)
    names = c.truth.space.names
    check_memory(
        8 * len(names) ** 2,
        f"A confusion matrix of {len(names):,} labels",
        "Pass only the columns of the labels that matter.",
    )
    weight = np.ones(len(c.truth), np.int64) if c.sample_weight is None else c.sample_weight
    misses, false_alarms = c.truth.on > c.predicted, c.predicted > c.truth.on
    counts = (misses.T @ false_alarms.multiply(weight[:, None])).toarray()
    np.fill_diagonal(counts, c.per_label.hits)
    index, columns = pd.Index(names, name="true"), pd.Index(names, name="predicted")
    return pd.DataFrame(counts, index, columns, copy=False)


def worst_errors(
    Y_true: Any, Y_score: Any, n: int = 20, *, kind: str | None = None, labels: Any = None
) -> pd.DataFrame:
    """List the cells in which the model is most confidently wrong.

    With out-of-fold scores, the worst false alarms are often labels that the annotation forgot.

    Parameters
    ----------
    Y_true : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The truth. Cells with NaN are left out.
    Y_score : array or frame of shape (n_rows, n_labels)
        Probabilities, which are wrong on the far side of 0.5, or margins, on the far side of 0.
    n : int, default=20
        Most errors to list.
    kind : {"false alarm", "miss"}, default=None
        List only one kind of error.
    labels : array of shape (n_labels,), default=None
        Names of the columns of `Y_score`, such as ``model.label_names_``.

    Returns
    -------
    DataFrame
        Columns ``row`` (a position), ``label``, ``kind`` and ``score``, worst first.

    Examples
    --------
    >>> worst_errors([["a"], ["b"]], [[0.9, 0.99], [0.2, 0.4]], labels=["a", "b"])
       row label         kind  score
    0    0     b  false alarm   0.99
    1    1     b         miss   0.40
    """
    check_integer("n", n)
    check_option("kind", kind, ("false alarm", "miss", None))
    c = compare(Y_true, None, Y_score, None, labels)
    scores, true = c.dense_scores, c.truth.on.nonzero()
    wrongness = scores.astype(np.float64) - (0.5 if _holds_probabilities(c) else 0)
    # A label that has no score at all says nothing about the model's confidence.
    missed = np.where(np.isneginf(scores[true]), 0, -wrongness[true])
    if kind == "miss":
        wrongness[:] = 0
    wrongness[true] = 0 if kind == "false alarm" else missed
    if c.truth.missing is not None:
        wrongness[c.truth.missing.nonzero()] = 0
    wrong = np.flatnonzero(wrongness > 0)
    if len(wrong):
        wrong = wrong[top_k(wrongness.ravel()[None, wrong], min(n, len(wrong)))[0][0]]
    row, column = np.divmod(wrong, scores.shape[1])
    is_miss = np.isin(wrong, np.ravel_multi_index(true, scores.shape))
    return pd.DataFrame(
        {
            "row": row,
            "label": c.truth.space.names[column],
            "kind": np.where(is_miss, "miss", "false alarm"),
            "score": scores[row, column],
        }
    )


def _holds_probabilities(c: Comparison) -> bool:
    scores = c.dense_scores
    return bool(scores.max() <= 1 and scores.min(where=scores > -np.inf, initial=0) >= 0)
