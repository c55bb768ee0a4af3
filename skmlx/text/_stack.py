"""One logistic regression over cells, with weights that all labels share.

Stage one maps a cell's score, and the evidence of the label's text, to log-odds. Its weights vary
linearly with the log of the label's number of training rows. A second model without the score
serves labels that have no rows. Stage two adjusts the log-odds for the other labels of the row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skmlx._data.features import Matrix, take_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet, as_row_counts
from skmlx._kernels.product import sigmoid
from skmlx._runtime.checks import make_rng
from skmlx._runtime.parallel import one_blas_thread
from skmlx.model_selection import Split
from skmlx.text._evidence import LabelEvidence
from skmlx.text._logistic import fit_logistic

Features = list[tuple[np.ndarray, float]]

# A few dozen weights need no more rows, nor more cells in a row than its likeliest and a sample.
_MOST_ROWS, _MOST_CELLS = 3000, 1_500_000
_LIKELY_CELLS, _OTHER_CELLS = 5, 8
_BLOCK_CELLS = 2**15
_LEAST_SLOPE = 0.02
_SURE = 16.0
_NEVER = -40.0


@dataclass(frozen=True, eq=False)
class FoldScores:
    """Held-out rows with the evidence for them, and what the model that scored each had seen."""

    truth: Labels
    weight: np.ndarray | None
    fold: np.ndarray
    counts: np.ndarray  # (1 + n_folds, n_labels): training rows of the final model and each fold
    is_always_on: np.ndarray
    evidence: LabelEvidence | None
    measures: np.ndarray  # (n_measures, n_rows, n_labels)

    @classmethod
    def of(
        cls, data: TrainingSet[Matrix], folds: list[Split], evidence: LabelEvidence | None
    ) -> Self:
        """The test rows of `folds`, one fold after the other."""
        rows, row_counts = np.concatenate([test for _, test in folds]), data.row_counts
        on, off = data.labels.counts(row_counts)
        counts = [on] + [data.labels[train].counts(row_counts[train])[0] for train, _ in folds]
        fold = np.repeat(np.arange(1, len(counts)), [len(test) for _, test in folds])
        measures = np.empty((0, len(rows), len(on)), np.float32)
        if evidence is not None:
            blocks = (take_rows(data.X, rows[block]) for block in _blocks(len(rows), len(on), 32))
            measures = np.concatenate(list(map(evidence.measure, blocks)), axis=1)
        weight = None if data.weight is None else as_row_counts(data.row_counts[rows])
        is_always_on = (on > 0) & (off == 0)
        return cls(
            data.labels[rows], weight, fold, np.array(counts), is_always_on, evidence, measures
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            truth=self.truth[rows],
            weight=None if self.weight is None else self.weight[rows],
            fold=self.fold[rows],
            measures=self.measures[:, rows],
        )

    def rowless(self) -> np.ndarray:
        """For the final model and each fold, the labels without rows that it may predict.

        Those are the described ones, or all if the held-out rows show that such labels occur. A
        fold gets as many as the final model has. With more, it would be credited for labels that
        are known only because they occur in its test rows.
        """
        rowless = self.counts == 0
        if self.evidence is None:
            return np.zeros_like(rowless)
        occurs = self.truth.on.tocoo()
        if not rowless[self.fold[occurs.row], occurs.col].any():
            return rowless & rowless[0] & self.evidence.is_described
        rng = make_rng(0)
        for own in rowless[1:]:
            own[rng.permutation(np.flatnonzero(own))[rowless[0].sum() :]] = False
        return rowless


@dataclass(frozen=True, eq=False)
class SharedStack:
    """The fitted map from scores and evidence to probabilities."""

    are_margins: bool
    knots: np.ndarray  # of the score's linear spline
    log_count_range: np.ndarray
    score_weights: np.ndarray  # (2, n_features): for the rarest labels, and for the commonest
    text_weights: np.ndarray  # (n_features without the score's,): for labels without rows
    row_weights: np.ndarray
    counts: np.ndarray
    is_rowless: np.ndarray
    is_always_on: np.ndarray
    evidence: LabelEvidence | None

    @classmethod
    def fit(cls, scores: np.ndarray, held_out: FoldScores, are_margins: bool = False) -> Self:
        rowless, counts = held_out.rowless(), held_out.counts
        n_rows = min(_MOST_ROWS, max(500, _MOST_CELLS // scores.shape[1]))
        if len(scores) > n_rows:
            rows = np.sort(make_rng(0).permutation(len(scores))[:n_rows])
            scores, held_out = scores[rows], held_out.take(rows)
        logits = _logits(scores, are_margins)
        is_scored = (counts > 0) & ~held_out.is_always_on
        cells = _Cells.sample(logits, held_out, (is_scored | rowless)[held_out.fold])
        fold = held_out.fold[cells.rows]
        logits, is_scored = logits[cells.rows, cells.labels], is_scored[fold, cells.labels]
        log_counts = np.log1p(counts[fold, cells.labels])
        of_on = cells.is_on & is_scored
        knots = _knots(logits[of_on], cells.weight[of_on])
        least = log_counts[cells.is_on].min() if cells.is_on.any() else 0
        log_count_range = np.array([least, max(np.log1p(counts.max()), least + 1)])
        commonness = _commonness(log_counts, log_count_range)
        text = _text_features(
            held_out.evidence, held_out.measures[:, cells.rows, cells.labels], cells.labels
        )
        features = [(feature, 1.0) for feature in _spline(logits, knots)]
        features += [(feature, 0.0) for feature, _ in text]
        score_weights = cells.fit(is_scored, features, n_rising=3, commonness=commonness)
        text_weights = np.zeros(len(text))
        if rowless.any():
            # A label that no held-out row has, and that is rarer than all that do, may be new.
            text_weights = cells.fit(log_counts >= least, text, 0, commonness)[0]
        stack = cls(
            are_margins,
            knots.astype(np.float32),
            log_count_range,
            score_weights,
            text_weights,
            np.zeros(0),
            counts[0],
            rowless[0],
            held_out.is_always_on,
            held_out.evidence,
        )
        first = stack._by_fold(cls._first_stage, scores, held_out, rowless)
        features = [
            (np.broadcast_to(feature, first.shape)[cells.rows, cells.labels], prior)
            for feature, prior in _row_features(first)
        ]
        return replace(stack, row_weights=cells.fit(log_counts >= least, features, n_rising=4)[0])

    def __call__(self, scores: np.ndarray, X: Matrix) -> np.ndarray:
        """The probabilities for the encoded rows `X`, which have these `scores`."""
        if self.evidence is None:
            return self._in_blocks(scores, np.empty((0, *scores.shape), np.float32))
        return self._in_blocks(scores, self.evidence.measure(X))

    def held_out(self, scores: np.ndarray, held_out: FoldScores) -> np.ndarray:
        """The probabilities for held-out rows, each from what its own fold knew."""
        return self._by_fold(type(self)._probabilities, scores, held_out, held_out.rowless())

    def _by_fold(
        self, stage: Any, scores: np.ndarray, held_out: FoldScores, rowless: np.ndarray
    ) -> np.ndarray:
        result = np.empty(scores.shape, np.float32)
        for fold in np.unique(held_out.fold):
            own = replace(self, counts=held_out.counts[fold], is_rowless=rowless[fold])
            rows = np.flatnonzero(held_out.fold == fold)
            for block in _blocks(len(rows), scores.shape[1]):
                at = rows[block]
                result[at] = stage(own, scores[at], held_out.measures[:, at])
        return result

    def _in_blocks(self, scores: np.ndarray, measures: np.ndarray) -> np.ndarray:
        result = np.empty(scores.shape, np.float32)
        for rows in _blocks(*scores.shape):
            result[rows] = self._probabilities(scores[rows], measures[:, rows])
        return result

    @cached_property
    def _weights(self) -> np.ndarray:
        """The weights of stage one for each label, of shape (n_features, n_labels)."""
        commonness = _commonness(np.log1p(self.counts), self.log_count_range)
        weights = self.score_weights.T @ [1 - commonness, commonness]
        weights[:, ~self._is_scored] = 0
        weights[3:, self.is_rowless] = self.text_weights[:, None]
        weights[-1, ~self._is_scored & ~self.is_rowless] = _NEVER
        return weights.astype(np.float32)

    @cached_property
    def _is_scored(self) -> np.ndarray:
        return (self.counts > 0) & ~self.is_always_on

    def _first_stage(self, scores: np.ndarray, measures: np.ndarray) -> np.ndarray:
        features = _spline(_logits(scores, self.are_margins), self.knots)
        features += [each for each, _ in _text_features(self.evidence, measures, slice(None))]
        return _weighted_sum(features, self._weights)

    def _probabilities(self, scores: np.ndarray, measures: np.ndarray) -> np.ndarray:
        features = _row_features(self._first_stage(scores, measures))
        weights = self.row_weights.astype(np.float32)
        proba = sigmoid(_weighted_sum([feature for feature, _ in features], weights))
        proba *= self._is_scored | self.is_rowless
        proba += self.is_always_on
        return proba


@dataclass(frozen=True, eq=False)
class _Cells:
    """A sample of cells, each weighted for those that it stands for."""

    rows: np.ndarray
    labels: np.ndarray
    is_on: np.ndarray
    weight: np.ndarray

    @classmethod
    def sample(cls, logits: np.ndarray, held_out: FoldScores, is_usable: np.ndarray) -> Self:
        """Keep the cells that are on or likely by any measure, and some of the others."""
        is_on, (n_rows, n_labels) = held_out.truth.on.toarray(), logits.shape
        is_kept = is_on.copy()
        for values in [logits, *held_out.measures]:
            thinned = values[:: 1 + n_rows // 200]
            is_kept |= values > np.quantile(thinned, max(0, 1 - _LIKELY_CELLS / n_labels))
        rate = min(1, _OTHER_CELLS / n_labels)
        is_drawn = make_rng(0).random(logits.shape, np.float32) < rate
        if held_out.truth.missing is not None:
            is_usable = is_usable & ~held_out.truth.missing.toarray()
        if held_out.weight is not None:
            is_usable = is_usable & (held_out.weight[:, None] > 0)
        rows, labels = np.nonzero((is_kept | is_drawn) & is_usable)
        weight = np.where(is_kept[rows, labels], 1, 1 / rate)
        if held_out.weight is not None:
            weight *= held_out.weight[rows]
        return cls(rows, labels, is_on[rows, labels], weight)

    def fit(
        self, used: np.ndarray, features: Features, n_rising: int, commonness: Any = None
    ) -> np.ndarray:
        """Return weights for the rarest and the commonest labels, or without `commonness` for all.

        The first `n_rising` features keep positive weights, so no order is turned upside down.
        """
        design = np.array([np.broadcast_to(each, used.shape)[used] for each, _ in features], "f4")
        prior = np.array([weight for _, weight in features], np.float64)
        least = np.where(np.arange(len(prior)) < n_rising, _LEAST_SLOPE, -np.inf)
        if commonness is not None:
            share = commonness[used].astype(np.float32)
            design = np.vstack([design * (1 - share), design * share])
            prior, least = np.tile(prior, 2), np.tile(least, 2)
        with one_blas_thread():
            weights = fit_logistic(design, self.is_on[used], self.weight[used], prior, least)
        return weights.reshape(-1, len(features))


def _blocks(n_rows: int, n_labels: int, factor: int = 1) -> list[slice]:
    """Runs of rows whose features stay in the processor's cache."""
    step = max(1, factor * _BLOCK_CELLS // n_labels)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _logits(scores: np.ndarray, are_margins: bool) -> np.ndarray:
    if not are_margins:
        scores = np.log((scores + 1e-9) / (1 - scores + 1e-9))
    return np.minimum(np.maximum(scores, -_SURE), _SURE).astype(np.float32)


def _commonness(log_counts: np.ndarray, log_count_range: np.ndarray) -> np.ndarray:
    least, most = log_count_range
    return np.clip((log_counts - least) / (most - least), 0, 1)


def _knots(logits: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Given the cells that are on, a point near the lowest and one in their upper half."""
    if not weight.any():
        return np.array([-2.0, 0.0])
    mean = np.average(logits, weights=weight)
    return mean + np.sqrt(np.average((logits - mean) ** 2, weights=weight)) * np.array([-1, 0.4])


def _spline(logits: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """Three parts that sum to `logits`: up to the first knot, between the two, and beyond."""
    low, high = np.minimum(logits, knots[0]), np.minimum(logits, knots[1])
    return [low, high - low, logits - high]


def _text_features(evidence: LabelEvidence | None, measures: np.ndarray, labels: Any) -> Features:
    """The last is the intercept's. It is large, so that the prior hardly holds it back."""
    features = [] if evidence is None else evidence.features(measures, labels)
    return [*features, (np.float32(10), 0.0)]


def _row_features(logits: np.ndarray) -> Features:
    """A cell's log-odds in two parts, its rank in its row, and how many other labels to expect."""
    proba, low = sigmoid(logits), np.minimum(logits, -2)
    gap = logits - logits.max(axis=1, keepdims=True)
    others = np.log(proba.sum(axis=1, keepdims=True) - proba + 0.05)
    return [(low, 1), (logits - low, 1), (gap, 0), (gap == 0, 0), (others, 0), (np.float32(10), 0)]


def _weighted_sum(features: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = features[0] * weights[0]
    for feature, weight in zip(features[1:], weights[1:], strict=True):
        total += feature * weight
    return total
