"""Find the labels that are likeliest to be missing or wrong."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet, number_groups, read_rows
from skmlx._estimator import score_method
from skmlx._runtime.checks import Seed, check_real, make_rng
from skmlx._runtime.progress import step
from skmlx.decision import HeldOut, fit_calibration
from skmlx.linear import LinearClassifier
from skmlx.metrics import check_scores
from skmlx.model_selection import (
    RelatedRows,
    Split,
    check_each_row_is_tested_once,
    held_out_scores,
    make_folds,
)
from skmlx.preprocessing import FeatureEncoder
from skmlx.review._context import Context, blocks_of
from skmlx.review._noise import chance_of_error, chance_of_wrong_class
from skmlx.review._rows import roles_of, with_id_and_text
from skmlx.strategies import as_multilabel

# Rarer labels share one calibration.
_ROWS_FOR_OWN_CALIBRATION = 50


def label_errors(
    estimator: Any,
    X: Features,
    Y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    min_score: float = 0.02,
    keep: Any = None,
    day_first: bool | None = None,
    n_jobs: int | None = -1,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """List the labels that are probably missing or wrong, likeliest first.

    Each row is scored by a copy of `estimator` that was trained on other rows. Those scores and
    the row's other labels give the odds of each label, and Bayes' rule turns them into the chance
    of a mistake. A label is judged against its own frequency, so a rare one is not doubted for
    being rare.

    Parameters
    ----------
    estimator : estimator or None
        Any classifier that takes `X`; it is cloned. None is a `LinearClassifier` on the output of
        `FeatureEncoder`, which takes text, frames and matrices. A frozen model is only asked for
        its scores, so give it rows that it has not seen.
    X : anything with n_rows rows that `estimator` takes
        Features.
    Y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        The labels to check. Cells with NaN are not annotated, and are skipped.
    groups : array of shape (n_rows,), default=None
        Group of each row. An integer `cv` keeps groups in one fold, as it does copies of a row
        and rows that share an identifier.
    cv : int, splitter or list of (train, test), default=5
        The folds. Each row must be tested exactly once.
    min_score : float, default=0.02
        The least ``score`` that is listed.
    keep, day_first : default=None
        As in `FeatureEncoder`: columns to use even if they look like identifiers or copies of
        the labels, and how to read a date such as 01/02/2026.
    n_jobs : int, default=-1
        Number of folds fitted at once; -1 means all cores.
    random_state : int, default=0
        Seed of the folds.

    Returns
    -------
    DataFrame
        Columns ``row`` (a position), ``label``, ``kind`` ("missing" or "wrong") and ``score``:
        an estimate of the chance of a mistake, if one label in twenty is dropped or swapped. Many
        mistakes score below 0.5. The row's index, identifiers and texts follow, where `X` has
        them. A swap gives a line of each kind.

    Examples
    --------
    >>> texts = [f"{topic} question {i}" for i in range(30) for topic in ("join", "import")]
    >>> tags = [["sql"], ["python"]] * 30
    >>> tags[6] = []
    >>> label_errors(None, texts, tags).drop(columns="score").head(1)
       row label     kind             text
    0    6   sql  missing  join question 3
    """
    check_real("min_score", min_score, 0, 1, ends="[]")
    X, labels = read_rows(X, Y)
    if len(labels) < 2:
        raise ValueError("label_errors judges each row by the others, so it needs at least two.")
    rng, features = make_rng(random_state), X
    if estimator is None:
        encoder = FeatureEncoder(keep=keep, day_first=day_first, densify=True)
        with config_context(transform_output="default"):
            features, roles = encoder.fit_transform(X, labels), encoder.roles_
        model = LinearClassifier(tol=0.01)
    else:
        model, roles = as_multilabel(estimator, labels), roles_of(X, labels, keep)
    groups = RelatedRows.of(X, labels, roles, keep).joined_with(number_groups(groups, len(labels)))
    folds = make_folds(cv, TrainingSet(X, labels, groups=groups), rng)
    check_each_row_is_tested_once(folds, len(labels))
    data = TrainingSet(features, labels.model_columns(), groups=groups)
    with step("Scoring each row with a model of the other rows"):
        proba = _probabilities(model, data, folds, n_jobs)
    with step("Weighing the labels"):
        found = _suspects(labels, proba, folds, min_score, rng)
    return with_id_and_text(found, X, roles)


def _probabilities(
    model: Any, data: TrainingSet, folds: list[Split], n_jobs: int | None
) -> np.ndarray:
    """Calibrated held-out probabilities, with a column for each name."""
    _, scores = held_out_scores(model, data, folds, n_jobs)
    check_scores(scores, "The held-out output of the estimator")
    held_out = HeldOut(scores, data.labels, are_margins=score_method(model) == "decision_function")
    calibrate, _ = fit_calibration(held_out, min_count=_ROWS_FOR_OWN_CALIBRATION)
    return data.labels.space.probabilities(calibrate(scores)).astype(np.float32, copy=False)


def _suspects(
    labels: Labels,
    proba: np.ndarray,
    folds: list[Split],
    min_score: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    context = None
    if not labels.space.is_classes:
        context = Context.fit(blocks_of(labels, proba, folds), labels, rng)
    parts = []
    for block in blocks_of(labels, proba, folds):
        if context is None:
            chance = chance_of_wrong_class(block)
        else:
            chance = chance_of_error(block, context.log_odds(block))
        cells = np.divmod(np.flatnonzero((chance >= min_score) & block.is_known), chance.shape[1])
        parts.append((block.rows[cells[0]], cells[1], block.is_on[cells], chance[cells]))
    rows, columns, is_on, scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((columns, rows, -scores))
    found = {
        "row": rows[order],
        "label": labels.space.names[columns[order]],
        "kind": np.where(is_on[order], "wrong", "missing"),
        "score": scores[order].astype(np.float64),
    }
    return pd.DataFrame(found)
