"""Two logistic regressions over cells, with weights that all labels share.

Stage one maps a cell's score, and the evidence of the label's text, to log-odds. Its weights vary
linearly with the label's commonness: the log of its number of training rows, scaled from 0 to 1.
Labels without rows have no score, and get weights for the evidence alone. Stage two adjusts the
log-odds for the other labels of the row.

Two classes share one column of scores. Here each has its own, so that both names count alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from skmlx._data.features import Matrix
from skmlx._kernels.product import sigmoid
from skmlx._runtime.checks import make_rng
from skmlx.text._cells import Cells
from skmlx.text._evidence import LabelEvidence
from skmlx.text._fold_scores import FoldScores
from skmlx.text._stack_features import (
    N_RISING_ROW_FEATURES,
    N_SCORE_FEATURES,
    as_logits,
    row_blocks,
    row_features,
    score_features,
    spline_knots,
    text_features,
    weighted_sum,
)

# A few dozen weights need no more rows, and fewer if the rows are wide.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 3000, 500, 1_500_000
# The features of so many cells stay in the processor's cache.
_BLOCK_CELLS = 2**15
_NEVER = -40.0

Stage = Callable[["SharedStack", np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class SharedStack:
    """The fitted map from scores and evidence to probabilities."""

    are_margins: bool
    knots: np.ndarray  # of the score's linear spline
    log_count_range: np.ndarray  # where commonness is 0, and where it is 1
    score_weights: np.ndarray  # (2, n_features): for the rarest labels, and for the commonest
    text_weights: np.ndarray  # the same without the score's features, for labels without rows
    row_weights: np.ndarray
    counts: np.ndarray
    is_rowless: np.ndarray
    is_always_on: np.ndarray
    is_new: np.ndarray
    evidence: LabelEvidence | None

    @classmethod
    def fit(cls, scores: np.ndarray, held_out: FoldScores, are_margins: bool = False) -> Self:
        rowless = held_out.rowless()
        scores = _for_each_name(scores, held_out.truth.shape[1], are_margins)
        scores, held_out = _enough_rows(scores, held_out)
        logits = as_logits(scores, are_margins)
        is_scored = (held_out.counts > 0) & ~held_out.is_always_on
        cells = Cells.sample(logits, held_out, (is_scored | rowless)[held_out.fold])
        stack = cls._fit_first_stage(logits, cells, held_out, rowless[0], are_margins)
        first = stack._by_fold(cls._first_stage, scores, held_out, rowless)
        features = [
            (np.broadcast_to(values, first.shape)[cells.rows, cells.labels], prior)
            for values, prior in row_features(first)
        ]
        used = _may_occur(_log_counts(cells, held_out), stack.log_count_range)
        return replace(stack, row_weights=cells.fit(used, features, N_RISING_ROW_FEATURES))

    @classmethod
    def _fit_first_stage(
        cls,
        logits: np.ndarray,
        cells: Cells,
        held_out: FoldScores,
        is_rowless: np.ndarray,
        are_margins: bool,
    ) -> Self:
        logits, log_counts = logits[cells.rows, cells.labels], _log_counts(cells, held_out)
        is_scored = (log_counts > 0) & ~held_out.is_always_on[cells.labels]
        scored_and_on = is_scored & cells.is_on
        knots = spline_knots(logits[scored_and_on], cells.weight[scored_and_on])
        least = log_counts[cells.is_on].min() if cells.is_on.any() else 0
        log_count_range = np.array([least, max(np.log1p(held_out.counts.max()), least + 1)])
        commonness = _commonness(log_counts, log_count_range)

        measures = held_out.measures[:, cells.rows, cells.labels]
        text = text_features(held_out.evidence, measures, cells.labels)
        # Beside a score, the text counts for nothing until the rows show otherwise.
        features = score_features(logits, knots) + [(values, 0.0) for values, _ in text]
        score_weights = cells.fit_by_commonness(is_scored, features, commonness, N_SCORE_FEATURES)
        text_weights = np.zeros((2, len(text)))
        if is_rowless.any():
            used = _may_occur(log_counts, log_count_range)
            text_weights = cells.fit_by_commonness(used, text, commonness)
        return cls(
            are_margins=are_margins,
            knots=knots.astype(np.float32),
            log_count_range=log_count_range,
            score_weights=score_weights,
            text_weights=text_weights,
            row_weights=np.zeros(0),
            counts=held_out.counts[0],
            is_rowless=is_rowless,
            is_always_on=held_out.is_always_on,
            is_new=held_out.is_new,
            evidence=held_out.evidence,
        )

    def __call__(self, scores: np.ndarray, X: Matrix) -> np.ndarray:
        """The probabilities for the encoded rows `X`, which have these `scores`."""
        named = _for_each_name(scores, len(self.counts), self.are_margins)
        if self.evidence is None:
            measures = np.empty((0, *named.shape), np.float32)
        else:
            measures = self.evidence.measure(X)
        result = np.empty(named.shape, np.float32)
        for rows in row_blocks(len(named), named.shape[1], _BLOCK_CELLS):
            result[rows] = self._probabilities(named[rows], measures[:, rows])
        return _in_model_columns(result, scores.shape[1])

    def held_out(self, scores: np.ndarray, held_out: FoldScores) -> np.ndarray:
        """The probabilities for held-out rows, each from what its own fold knew."""
        named = _for_each_name(scores, len(self.counts), self.are_margins)
        proba = self._by_fold(SharedStack._probabilities, named, held_out, held_out.rowless())
        return _in_model_columns(proba, scores.shape[1])

    def _by_fold(
        self, stage: Stage, scores: np.ndarray, held_out: FoldScores, rowless: np.ndarray
    ) -> np.ndarray:
        result = np.empty(scores.shape, np.float32)
        for fold in np.unique(held_out.fold):
            own = replace(self, counts=held_out.counts[fold], is_rowless=rowless[fold])
            fold_rows = np.flatnonzero(held_out.fold == fold)
            for block in row_blocks(len(fold_rows), scores.shape[1], _BLOCK_CELLS):
                rows = fold_rows[block]
                result[rows] = stage(own, scores[rows], held_out.measures[:, rows])
        return result

    @cached_property
    def _weights(self) -> np.ndarray:
        """The weights of stage one for each label, of shape (n_features, n_labels)."""
        commonness = _commonness(self._expected_log_counts(), self.log_count_range)
        shares = np.array([1 - commonness, commonness])
        weights = self.score_weights.T @ shares
        weights[:, ~self._is_scored] = 0
        rowless = self.is_rowless
        weights[N_SCORE_FEATURES:, rowless] = self.text_weights.T @ shares[:, rowless]
        # The last weight is the intercept's. Stage two must not count on a constant label.
        weights[-1, self._is_constant] = _NEVER
        return weights.astype(np.float32)

    def _expected_log_counts(self) -> np.ndarray:
        """A new label is not known to be rare, so the rows that mention it stand in for its own."""
        log_counts = np.log1p(self.counts)
        if self.evidence is None:
            return log_counts
        log_mentions = np.minimum(self.evidence.log_mentions, log_counts.max())
        return np.where(self.is_new, log_mentions, log_counts)

    @cached_property
    def _is_scored(self) -> np.ndarray:
        return (self.counts > 0) & ~self.is_always_on

    def _first_stage(self, scores: np.ndarray, measures: np.ndarray) -> np.ndarray:
        features = score_features(as_logits(scores, self.are_margins), self.knots)
        return weighted_sum(features + text_features(self.evidence, measures), self._weights)

    def _probabilities(self, scores: np.ndarray, measures: np.ndarray) -> np.ndarray:
        features = row_features(self._first_stage(scores, measures))
        proba = sigmoid(weighted_sum(features, self.row_weights.astype(np.float32)))
        np.copyto(proba, self._constants, where=self._is_constant)
        return proba

    @cached_property
    def _is_constant(self) -> np.ndarray:
        return ~self._is_scored & ~self.is_rowless

    @cached_property
    def _constants(self) -> np.ndarray:
        return self.is_always_on.astype(np.float32)


def _for_each_name(scores: np.ndarray, n_names: int, are_margins: bool) -> np.ndarray:
    if scores.shape[1] == n_names:
        return scores
    return np.hstack([-scores if are_margins else 1 - scores, scores])


def _in_model_columns(proba: np.ndarray, n_columns: int) -> np.ndarray:
    if proba.shape[1] == n_columns:
        return proba
    proba = np.maximum(proba, np.finfo(np.float32).tiny)
    return proba[:, 1:] / proba.sum(axis=1, keepdims=True)


def _enough_rows(scores: np.ndarray, held_out: FoldScores) -> tuple[np.ndarray, FoldScores]:
    n_rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // scores.shape[1]))
    if len(scores) <= n_rows:
        return scores, held_out
    rows = np.sort(make_rng(0).permutation(len(scores))[:n_rows])
    return scores[rows], held_out.take(rows)


def _log_counts(cells: Cells, held_out: FoldScores) -> np.ndarray:
    """For each cell, log(1 + the rows of its label that the model which scored it had seen)."""
    return np.log1p(held_out.counts[held_out.fold[cells.rows], cells.labels])


def _may_occur(log_counts: np.ndarray, log_count_range: np.ndarray) -> np.ndarray:
    """A label that is rarer than all that occur in held-out rows may be new, so it is left out."""
    return log_counts >= log_count_range[0]


def _commonness(log_counts: np.ndarray, log_count_range: np.ndarray) -> np.ndarray:
    least, most = log_count_range
    return np.clip((log_counts - least) / (most - least), 0, 1)
