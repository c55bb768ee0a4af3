"""The candidates for rows that have text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from skmlx._data.features import Matrix, parts_of
from skmlx._data.labels import Labels
from skmlx._runtime.options import option
from skmlx.auto._portfolio import MOST_LABELS, Candidate, Portfolio, needs_tree
from skmlx.preprocessing import FeatureEncoder
from skmlx.text import LabelEvidence, LabelTexts, TermWeightedClassifier
from skmlx.tree import LabelTreeClassifier

_FEWEST_LABELS_FOR_TREE = 100
# Pruning to the larger of these changed micro-F1 by less than 0.001 on held-out training rows.
_WEIGHTS, _WEIGHTS_PER_LABEL = 1_000_000, 1_500


@dataclass(frozen=True, eq=False)
class Text:
    """What is known of rows with text: whether that is all they have, and the labels' evidence."""

    is_alone: bool
    evidence: LabelEvidence | None

    @classmethod
    def of(
        cls, encoder: FeatureEncoder, X: Matrix, labels: Labels, texts: LabelTexts
    ) -> Self | None:
        """None without text, or if the labels are too many to score them all."""
        texts.check_can_be_used(bool(encoder.text_encoders_))
        if not encoder.text_encoders_:
            return None
        if labels.shape[1] > MOST_LABELS:
            if any(texts.descriptions):
                raise ValueError(
                    f"{option('descriptions')} works for up to {MOST_LABELS:,} labels, but there "
                    f"are {labels.shape[1]:,}. Leave it out, or drop the rarest labels."
                )
            return None
        return cls(list(encoder.columns_) == ["text"], LabelEvidence.learn(encoder, X, texts))


@dataclass(frozen=True, eq=False)
class TextPortfolio(Portfolio):
    """One linear model on weighted terms is usually as good as a blend of all the others.

    So those are tried only at the greatest effort, or where they have something more to offer:
    columns beside the text, or whole label sets if `wants_sets`.
    """

    is_alone: bool = True
    wants_sets: bool = False

    def choose(self, n_fits: int) -> list[Candidate]:
        if needs_tree(self.X, self.labels):
            return [self._label_tree()]
        return self._within_budget(n_fits)

    def _in_order(self) -> Iterator[Candidate]:
        has_vectors = len(parts_of(self.X)) == 2
        yield self._weighted_terms()
        if has_vectors:  # which an encoder that does not know the language must not cost
            yield replace(self._weighted_terms(vector_share=0), is_essential=True)
        if not self.effort.n_trees:
            return
        if not self.is_alone:
            yield self._boosted_trees()
            yield self._linear(self._plain)
            yield self._neighbors()
        if self.wants_sets:
            yield from self._powerset(self._plain, 2)
            yield from self._codes(self._plain)
        if has_vectors:
            yield self._weighted_terms(vector_share=0.6)
        for C in 0.2, 1.0:
            yield self._weighted_terms(C=C)
            if has_vectors:
                yield self._weighted_terms(C=C, vector_share=0)
        if self.labels.shape[1] >= _FEWEST_LABELS_FOR_TREE:
            yield self._label_tree()
        if self.effort.tries_everything:
            yield from super()._in_order()

    def _weighted_terms(self, **settings: float) -> Candidate:
        n_labels, terms = self.labels.shape[1], parts_of(self.X)[0]
        most = max(_WEIGHTS, _WEIGHTS_PER_LABEL * n_labels, terms.size // 10)
        model = TermWeightedClassifier().set_params(**settings)
        name = ", ".join(["weighted terms", *(f"{k}={v:g}" for k, v in settings.items())])
        # The squared hinge takes half the time of the log loss.
        candidate = self._plain.candidate(name, model, math.ceil(n_labels / 2))
        # A pruned weight takes twice the room of a dense one.
        return (
            replace(candidate, size=most, max_weights=most)
            if candidate.size > 2 * most
            else candidate
        )

    def _label_tree(self) -> Candidate:
        model = LabelTreeClassifier(max(1, self.effort.n_trees // 75), random_state=self.seed)
        return self._plain.candidate("label tree", model, min(self.labels.shape[1], 128))
