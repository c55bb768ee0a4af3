"""From the log-odds of a code's bits to classes, or to label sets."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skmlx._data.labels import Labels, marks
from skmlx._kernels.product import sigmoid
from skmlx.strategies._label_sets import label_margins, likely, marginals


@dataclass(frozen=True, eq=False)
class ClassCode:
    """A code word for each class (Dietterich and Bakiri 1995), decoded by likelihood."""

    kind: ClassVar[str] = "classes"

    words: np.ndarray  # (n_classes, n_bits), boolean
    temper: float

    @classmethod
    def of(cls, words: np.ndarray) -> "ClassCode":
        n_classes, n_bits = words.shape
        # Few classes have few distinct bits, and the rest repeat their evidence.
        return cls(words, float(min(1, np.log2(max(n_classes, 2)) * 2 / n_bits)))

    @property
    def sets(self) -> sparse.csr_array:
        return sparse.eye_array(len(self.words), dtype=bool, format="csr")

    def encode(self, on: sparse.csr_array) -> sparse.csr_array:
        return marks(self.words)[on.indices]

    def margins(self, log_odds: np.ndarray) -> np.ndarray:
        return self.temper * log_odds @ (self.words.T - 0.5)

    def probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        return softmax(self.margins(log_odds), axis=1)


class _Scored(NamedTuple):
    """A row's candidates are the known sets, and last the set that its label bits spell."""

    scores: np.ndarray  # (n_rows, n_sets + 1)
    spelled: sparse.csr_array  # (n_rows, n_labels)


@dataclass(frozen=True, eq=False)
class SetCode:
    """The code word of a label set is its label bits, then the OR of each group of labels.

    A candidate set scores ``temper * sum(log-odds of its on bits) + log(count)``.
    """

    kind: ClassVar[str] = "sets"

    sets: sparse.csr_array  # (n_sets, n_labels): those seen in training
    counts: np.ndarray  # (n_sets,)
    groups: sparse.csr_array  # (n_groups, n_labels)
    temper: float
    unseen_count: float = 0.5  # a set that was never seen counts as if seen this often

    @classmethod
    def of(cls, sets: sparse.csr_array, counts: np.ndarray, groups: sparse.csr_array) -> "SetCode":
        # Bits that share a label repeat its evidence, so their sum overstates it.
        return cls(sets, counts, groups, float((1 + groups.nnz / sets.shape[1]) ** -0.5))

    @property
    def words(self) -> np.ndarray:
        return self.encode(self.sets).toarray()

    def encode(self, on: sparse.csr_array) -> sparse.csr_array:
        return sparse.hstack([on, marks(self._or_bits(on))], format="csr")

    def probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        scores, spelled = self._score(log_odds)
        proba = softmax(scores, axis=1)
        listed = marginals(proba[:, :-1], self.sets) + proba[:, -1:] * spelled.toarray()
        # The share of rows whose set was seen once estimates how often a new set turns up
        # (Good-Turing). For that share, the label bits are all there is to go by.
        unseen = (np.count_nonzero(self.counts <= 1) + 1) / (self.counts.sum() + 1)
        return (1 - unseen) * listed + unseen * sigmoid(log_odds[:, : self.sets.shape[1]])

    def margins(self, log_odds: np.ndarray, per_margin: float, limit: float) -> np.ndarray:
        """Each label's lead among the known sets, or its own bit's margin if a new set wins."""
        scores, _ = self._score(log_odds)
        is_new = scores.argmax(axis=1)[:, None] == len(self.counts)
        own_margins = log_odds[:, : self.sets.shape[1]] / per_margin
        return np.where(is_new, own_margins, label_margins(scores[:, :-1], self.sets, limit))

    def best_sets(self, log_odds: np.ndarray) -> sparse.csr_array:
        scores, spelled = self._score(log_odds)
        best = self._candidate_of(np.arange(len(scores)), scores.argmax(axis=1))
        return sparse.vstack([self.sets, spelled], format="csr")[best]

    def likely_sets(
        self, log_odds: np.ndarray, negligible: float
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        scores, spelled = self._score(log_odds)
        proba = likely(softmax(scores, axis=1), negligible)
        candidates = sparse.vstack([self.sets, spelled], format="csr")
        cells = proba.data, self._candidate_of(*proba.nonzero()), proba.indptr
        return candidates, sparse.csr_array(cells, (len(scores), candidates.shape[0]))

    def _score(self, log_odds: np.ndarray) -> _Scored:
        n_sets, n_labels = self.sets.shape
        label_bits, or_bits = np.split((self.temper * log_odds).astype(np.float32), [n_labels], 1)
        scores = np.empty((len(log_odds), n_sets + 1), np.float32)
        known = scores[:, :-1]
        np.matmul(or_bits, self._or_words.T, out=known)
        known += label_bits @ self.sets.T.astype(np.float32)
        known += np.log(self.counts, dtype=np.float32)

        spelled = marks(log_odds[:, :n_labels] > 0)
        scores[:, -1] = np.maximum(label_bits, 0).sum(axis=1) + np.log(self.unseen_count)
        scores[:, -1] += (or_bits * self._or_bits(spelled)).sum(axis=1)
        # A spelled set that is also a known one must not be counted twice.
        _, number = Labels.unnamed(sparse.vstack([self.sets, spelled])).distinct()
        scores[np.isin(number[n_sets:], number[:n_sets]), -1] = -np.inf
        return _Scored(scores, spelled)

    def _or_bits(self, sets: sparse.csr_array) -> np.ndarray:
        return sets @ self.groups.T.toarray()

    @cached_property
    def _or_words(self) -> np.ndarray:
        return self._or_bits(self.sets).astype(np.float32)

    def _candidate_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Turn cells of the scores into positions among the known sets, then all spelled ones."""
        return np.where(columns == len(self.counts), columns + rows, columns)
