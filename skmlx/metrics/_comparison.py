"""Truth beside predictions and scores: checked, aligned, and counted once for all metrics."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skmlx._data.features import as_csr
from skmlx._data.labels import Labels, LabelSpace, distinct_names, read_labels
from skmlx._estimator import rearranged
from skmlx._runtime.checks import check_sample_weight
from skmlx._runtime.memory import check_memory
from skmlx.metrics._ranks import Curve, RowRanks, label_curves, pooled_curve, row_ranks


class UnseenLabelsWarning(UserWarning):
    """The truth holds labels that the model does not know. They count as misses."""


class Counts(NamedTuple):
    """How many cells are rightly predicted on, truly on, and predicted on."""

    hits: np.ndarray
    true: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Comparison:
    """All matrices have the columns of `truth`; `predicted` is off where it is not annotated."""

    truth: Labels
    predicted: sparse.csr_array | None
    scores: Any
    sample_weight: np.ndarray | None

    @cached_property
    def annotated(self) -> np.ndarray:
        """Number of annotated cells in each row."""
        n_rows, n_labels = self.truth.shape
        missing = self.truth.missing
        return np.full(n_rows, n_labels) - (0 if missing is None else np.diff(missing.indptr))

    @cached_property
    def weight(self) -> np.ndarray:
        """Weight of each row; 0 if nothing in it is annotated."""
        return (self.annotated > 0) * (1.0 if self.sample_weight is None else self.sample_weight)

    @cached_property
    def hits(self) -> sparse.csr_array:
        return self.truth.on.multiply(self.predicted)

    @cached_property
    def per_row(self) -> Counts:
        return Counts(*(np.diff(cells.indptr) for cells in self._marked))

    @cached_property
    def per_label(self) -> Counts:
        return Counts(*(self.label_totals(cells) for cells in self._marked))

    @cached_property
    def ranks(self) -> RowRanks:
        return row_ranks(self.scores, self.truth)

    @cached_property
    def curves(self) -> list[Curve]:
        return label_curves(self.dense_scores, self.truth, self.sample_weight)

    @cached_property
    def pooled_curve(self) -> Curve:
        return pooled_curve(self.dense_scores, self.truth, self.sample_weight)

    @cached_property
    def dense_scores(self) -> np.ndarray:
        if not sparse.issparse(self.scores):
            return self.scores
        shape = self.scores.shape
        check_memory(
            8 * shape[0] * shape[1],
            f"This metric reads every cell of the scores, {shape[0]:,} x {shape[1]:,}, and",
            "Use a metric at k, which keeps them sparse.",
        )
        cells, scores = self.scores.tocoo(), np.full(shape, -np.inf)
        scores[cells.row, cells.col] = cells.data
        return scores

    @property
    def _marked(self) -> tuple[Any, ...]:
        return self.hits, self.truth.on, self.predicted

    def label_totals(self, cells: sparse.csr_array) -> np.ndarray:
        """Total row weight of each label's marked cells."""
        weights = None
        if self.sample_weight is not None:
            weights = np.repeat(self.sample_weight, np.diff(cells.indptr))
        return np.bincount(cells.indices, weights, cells.shape[1])

    def row_mean(self, values: np.ndarray, where: Any = True) -> float:
        """Weighted mean over rows; NaN if none counts."""
        weight = self.weight * where
        return float(np.sum(values * weight) / weight.sum()) if weight.any() else np.nan


def compare(
    Y_true: Any,
    Y_pred: Any = None,
    Y_score: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
) -> Comparison:
    """Check and align what a user passed; `labels` names the columns of unnamed outputs."""
    truth = read_labels(Y_true).named_columns()
    predicted = None if Y_pred is None else _read_sets(Y_pred)
    if len(truth) == 0:
        raise ValueError("Y_true has no rows, so there is nothing to score.")
    scores = None if Y_score is None else _read_scores(Y_score, truth.space)
    for name, output in (("Y_pred", predicted), ("Y_score", scores)):
        if output is not None and output.shape[0] != len(truth):
            raise ValueError(
                f"Y_true and {name} have inconsistent numbers of samples: {len(truth)} and "
                f"{output.shape[0]}."
            )
    if labels is None and hasattr(Y_score, "columns"):
        labels = Y_score.columns
    if labels is not None:
        space = labels if isinstance(labels, LabelSpace) else _space_of(labels, truth.space)
    elif predicted is not None and predicted.space.form == "frame":
        space = predicted.space
    else:
        space = truth.space
        has_matrix = scores is not None or (predicted is not None and not predicted.space.named)
        is_mixed = _is_tags(Y_pred, predicted) and not space.named
        if is_mixed or (has_matrix and _is_tags(Y_true, truth)):
            raise ValueError(
                "Tags cannot be matched with a matrix whose columns have no names. Pass "
                "labels=model.label_names_, or pass the matrix as a frame with those columns."
            )
    if scores is not None:
        if hasattr(Y_score, "columns"):
            scores = rearranged(scores, _space_of(Y_score.columns, space), space, -np.inf)
        if scores.shape[1] != len(space.names):
            raise ValueError(
                f"Y_score has {scores.shape[1]} columns, but there are {len(space.names)} labels. "
                "Pass it as a frame, or pass labels=model.label_names_."
            )
    truth, predicted, scores = _aligned(space, truth, predicted, scores)
    sets = None if predicted is None else predicted.on
    if sets is not None and truth.missing is not None:
        sets = sets > truth.missing
    result = Comparison(truth, sets, scores, check_sample_weight(sample_weight, len(truth)))
    if not result.weight.any():
        raise ValueError("Y_true has no annotated cell, so there is nothing to score.")
    return result


def known_labels(labels: Labels, space: LabelSpace) -> Labels:
    """Return `labels` in the columns of a model's `space`, and report those that it lacks."""
    known, unseen = _split_off(labels, space)
    _report(unseen, "it will never predict")
    return known


def with_names(labels: Labels, names: Any) -> Labels:
    """Name the columns of a plain matrix."""
    return labels if labels.space.named else labels.align(_space_of(names, labels.space))[0]


def check_scores(scores: Any, name: str = "Y_score") -> None:
    """Refuse NaN, naming the cell."""
    values = scores.data if sparse.issparse(scores) else scores
    if values.size and np.isnan(values.min()):
        row, column = (at[0] for at in (scores != scores).nonzero())
        raise ValueError(
            f"{name} holds NaN (row {row}, column {column}), which cannot be ranked. "
            "Check the model and its features."
        )


def _read_sets(Y_pred: Any) -> Labels:
    try:
        predicted = read_labels(Y_pred)
    except ValueError as error:
        raise ValueError(f"Y_pred does not hold label sets. {error}") from None
    if predicted.missing is not None:
        raise ValueError(
            f"Y_pred holds NaN (row {predicted.missing.nonzero()[0][0]}). Only Y_true can have "
            "cells that are not annotated."
        )
    return predicted


def _read_scores(Y_score: Any, space: LabelSpace) -> Any:
    scores = as_csr(Y_score, "Y_score") if sparse.issparse(Y_score) else np.asarray(Y_score)
    scores = scores if scores.dtype in (np.float32, np.float64) else scores.astype(np.float64)
    if scores.ndim == 1 and space.binary:
        is_probability = ((scores >= 0) & (scores <= 1)).all()
        scores = np.column_stack([int(is_probability) - scores, scores])
    elif scores.ndim == 1 and len(space.names) == 1:
        scores = scores[:, None]
    if scores.ndim != 2:
        raise ValueError(
            f"Y_score must have shape (n_rows, n_labels), not {scores.shape}. If it is a forest's "
            "list of probabilities, pass np.column_stack([p[:, 1] for p in Y_score])."
        )
    check_scores(scores)
    return scores


def _is_tags(passed: Any, labels: Labels | None) -> bool:
    # The columns of raw tags depend on which tags occur; those of a `Labels` are fixed.
    return labels is not None and labels is not passed and labels.space.form == "tags"


def _space_of(names: Any, like: LabelSpace) -> LabelSpace:
    return LabelSpace(distinct_names(names, "labels"), like.form if like.named else "frame")


def _aligned(
    space: LabelSpace, truth: Labels, predicted: Labels | None, scores: Any
) -> tuple[Labels, Labels | None, Any]:
    """Put all in the columns of `space`, followed by any others that are ever on."""
    if truth.space.named and not space.named and len(truth.space.names) == len(space.names):
        space = truth.space
    if space.named:  # a matrix without names takes them by position
        if predicted is not None and not predicted.space.named:
            predicted = predicted.align(space)[0]
        truth = truth if truth.space.named else truth.align(space)[0]
    truth_known, unseen = _split_off(truth, space)
    predicted_known, extra = (None, []) if predicted is None else _split_off(predicted, space)
    _report(unseen, "count as misses")
    if not unseen and not extra:
        return truth_known, predicted_known, scores
    names = np.fromiter(dict.fromkeys([*space.names.tolist(), *unseen, *extra]), dtype=object)
    wider = LabelSpace(names, space.form)
    if sparse.issparse(scores):
        parts = (scores.data, scores.indices, scores.indptr)
        scores = sparse.csr_array(parts, (len(truth), len(names)))
    elif scores is not None:
        scores = rearranged(scores, space, wider, -np.inf)
    return truth.align(wider)[0], None if predicted is None else predicted.align(wider)[0], scores


def _split_off(labels: Labels, space: LabelSpace) -> tuple[Labels, list[Any]]:
    """Return `labels` in `space`, and the names of its other columns that are ever on."""
    if labels.space.named == space.named and np.array_equal(labels.space.names, space.names):
        return replace(labels, space=space), []
    known, unknown = labels.align(space)
    if labels.space.form == space.form == "frame" and unknown.shape[1] == labels.shape[1] > 0:
        raise ValueError(
            f"Labels are matched by name, but one side has {labels.space.names[:3].tolist()}... "
            f"and the other {space.names[:3].tolist()}... Give both the same column names."
        )
    return known, unknown.space.names[np.unique(unknown.on.indices)].tolist()


def _report(unseen: list[Any], fate: str) -> None:
    if unseen:
        warnings.warn(
            f"Y holds {len(unseen)} label(s) that the model does not know, which {fate}: "
            f"{', '.join(map(repr, unseen[:5]))}{', ...' * (len(unseen) > 5)}.",
            UnseenLabelsWarning,
            stacklevel=5,
        )
