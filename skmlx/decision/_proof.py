"""Thresholds that keep a promise, proved on the sets that they really give.

Rules among the labels and limits on a row's size add and drop labels after the threshold, so with
those a score above the threshold is not yet a prediction.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skmlx._data.features import rows_of
from skmlx.decision._evidence import PrecisionEvidence, precision_evidence
from skmlx.decision._promise import Pooling, Shortfall
from skmlx.decision._recall import RecallEvidence, recall_evidence
from skmlx.decision._rules import HeldOut, neutral_threshold
from skmlx.decision._sets import Thresholds, between
from skmlx.decision._tuning import with_limits
from skmlx.metrics import Counts, compare

# So many thresholds are tried at even steps, and again at even ratios, of the number of hits.
_STEPS = 50
# The kept model's own rows are tested at this multiple of the risk. The starts of that test halve
# it, and it matters only in the half of the cases where that model is worse than the others.
_OWN_RISK = 4
# Even a stable model differs from the mean of the folds' models, which adds about a quarter to the
# variance of the pooled precision.
_POOLED_WORTH = 0.8


class Proof(NamedTuple):
    """The threshold of each label, and the shortfall of those for which nothing is proved."""

    thresholds: np.ndarray
    shortfalls: dict[int, Shortfall]


@dataclass(frozen=True, eq=False)
class Prover:
    held_out: HeldOut
    per_label: bool
    min_labels: int
    max_labels: int | None

    def precision(self, level: float, confidence: float, pooling: Pooling | None) -> Proof:
        """Test all rows and, unless the folds' models are alike, also the kept model's own."""
        if pooling is None:
            return self._precision(level, confidence)
        if pooling.is_stable:
            return self._precision(level, confidence, _POOLED_WORTH)
        pooled = self._precision(level, confidence)
        own_rows = replace(self, held_out=_first_rows(self.held_out, pooling.n_own))
        own = own_rows._precision(level, max(0.5, 1 - _OWN_RISK * (1 - confidence)))
        both = pooled.shortfalls, own.shortfalls
        shortfalls = {
            at: Shortfall.worst([failed[at] for failed in both if at in failed])
            for at in sorted(pooled.shortfalls | own.shortfalls)
        }
        return Proof(np.maximum(pooled.thresholds, own.thresholds), shortfalls)

    def _precision(self, level: float, confidence: float, worth: float = 1.0) -> Proof:
        evidence = precision_evidence(self.held_out, confidence, self.per_label)
        evidence = [replace(each, worth=worth * each.worth) for each in evidence]
        is_altered = self.held_out.constraints is not None or self.max_labels is not None
        if is_altered and not self.per_label:
            evidence = [self._on_real_sets(evidence[0])]
        found = np.array([each.threshold(level) for each in evidence])
        if is_altered and self.per_label:
            found = self._confirmed(found, evidence, level)
        return self._proof(found, evidence, level, np.inf)

    def recall(self, level: float, average: str, n_unknown: np.ndarray) -> Proof:
        held_out, constraints = self.held_out, self.held_out.constraints
        is_limited = self.min_labels > 0 or self.max_labels is not None
        if constraints is not None and (constraints.has_groups or is_limited):
            return self._recall_on_real_sets(level, average, n_unknown)
        scores = with_limits(held_out.scores, self.min_labels, self.max_labels)
        limited = replace(held_out, scores=scores)
        evidence = list(recall_evidence(limited, self.per_label, average, n_unknown))
        found = np.array([each.threshold(level) for each in evidence])
        proof = self._proof(self._with_free_hits(found, scores), evidence, level, -np.inf)
        if constraints is not None and self.per_label:
            # A child that passes must find its parents on, or it might be dropped for their sake.
            labels, ancestors = constraints.hierarchy.ancestors.nonzero()
            np.minimum.at(proof.thresholds, ancestors, proof.thresholds[labels])
        return proof

    def _with_free_hits(self, found: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Lower thresholds towards the model's own while that adds no false alarm.

        A model that is always right should not be made to miss all that the promise allows.
        """
        neutral = neutral_threshold(self.held_out.are_margins)
        if (found <= neutral).all():
            return found
        is_rightly_off = (scores <= found) & ~self.held_out.truth.on.toarray()
        axis = 0 if self.per_label else None
        return np.minimum(found, scores.max(axis, where=is_rightly_off, initial=neutral))

    def _proof(self, found: np.ndarray, evidence: list, level: float, safe: float) -> Proof:
        """Where nothing was found, the `safe` threshold predicts never, or always."""
        n_labels, failed = self.held_out.truth.shape[1], np.flatnonzero(found == safe).tolist()
        shortfalls = {at: evidence[at].shortfall(level) for at in failed}
        thresholds = np.broadcast_to(found, n_labels).copy()
        if failed and not self.per_label:
            shortfalls = dict.fromkeys(range(n_labels), shortfalls[0])
            if self.held_out.constraints is not None:
                thresholds[:] = self._range()[1 if safe > 0 else 0]
        return Proof(thresholds, shortfalls)

    def _range(self) -> tuple[float, float]:
        """Finite thresholds beyond the scores, at which rules still choose the best labels."""
        scores = self.held_out.scores
        lowest, highest = (scores.min(), scores.max()) if self.held_out.are_margins else (0, 1)
        return float(np.nextafter(float(lowest), -np.inf)), float(highest)

    def _sets(self, thresholds: float | np.ndarray) -> np.ndarray:
        values = np.full(self.held_out.truth.shape[1], thresholds)
        return self.held_out.apply(Thresholds(values, self.min_labels, self.max_labels)).sets()

    def _counts(self, thresholds: float | np.ndarray) -> Counts:
        held_out = self.held_out
        return compare(held_out.truth, self._sets(thresholds), None, held_out.weight).per_label

    def _on_real_sets(self, evidence: PrecisionEvidence) -> PrecisionEvidence:
        curve = evidence.curve
        if (n_points := len(curve.score)) == 0:
            return evidence
        steps = np.append(np.linspace(1, n_points, _STEPS), np.geomspace(1, n_points, _STEPS))
        at = np.unique(steps.round().astype(np.intp)) - 1
        counts = [self._counts(cut) for cut in between(curve.score[at], curve.below[at])]
        hits, _, predicted = np.sum(counts, axis=2).T
        tried = curve._replace(score=curve.score[at], below=curve.below[at])
        return replace(evidence, curve=tried._replace(hits=hits, predicted=predicted))

    def _confirmed(
        self, found: np.ndarray, tests: list[PrecisionEvidence], level: float
    ) -> np.ndarray:
        """Give up the labels whose real predictions fail the test, until none does."""
        while True:
            hits, _, predicted = self._counts(found)
            counts = zip(tests, hits, predicted, strict=True)
            p_values = np.array([test.p_values(n_hits, n, level) for test, n_hits, n in counts])
            passes = p_values <= 1 - tests[0].confidence
            if (passes | (found == np.inf)).all():
                return found
            found = np.where(passes, found, np.inf)

    def _recall_on_real_sets(self, level: float, average: str, n_unknown: np.ndarray) -> Proof:
        if self.per_label:
            raise ValueError(
                "min_recall cannot be promised for each label where one label can displace "
                "another, by a rule or by a limit on their number. Use strategy='global'."
            )
        [evidence] = recall_evidence(self.held_out, self.per_label, average, n_unknown)
        on = self.held_out.truth.on

        def found_at(cut: float) -> RecallEvidence:
            is_found = self._sets(cut)[rows_of(on), on.indices]
            return evidence.with_scores(np.where(is_found, np.inf, -np.inf))

        falling = np.unique(self.held_out.scores[rows_of(on), on.indices]).astype(np.float64)[::-1]
        cuts = np.append(np.nextafter(falling, -np.inf), self._range()[0])
        first = bisect_left(cuts, True, key=lambda cut: found_at(cut).threshold(level) > -np.inf)
        found = np.append(cuts, -np.inf)[[first]]
        return self._proof(found, [found_at(cuts[-1])], level, -np.inf)


def _first_rows(held_out: HeldOut, n_rows: int) -> HeldOut:
    rows = np.arange(n_rows)
    weight = None if held_out.weight is None else held_out.weight[rows]
    groups = None if held_out.groups is None else held_out.groups[rows]
    scores, truth = held_out.scores[rows], held_out.truth[rows]
    return replace(held_out, scores=scores, truth=truth, weight=weight, groups=groups)
