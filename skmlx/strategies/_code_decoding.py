"""From the log-odds of a code's bits to classes, or to label sets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skmlx._data.labels import marks
from skmlx._kernels.product import sigmoid
from skmlx.strategies._label_sets import label_margins, likely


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
    spelled: np.ndarray  # (n_rows, n_labels), boolean


class _Tables(NamedTuple):
    """A `SetCode` in the forms that decoding reads, which would take longer to make than a row."""

    label_words: sparse.csr_array  # (n_sets, n_labels), float32
    holders: sparse.csr_array  # their transpose
    or_words: np.ndarray  # (n_sets, n_groups), float32
    memberships: np.ndarray  # (n_labels, n_groups), float32
    log_counts: np.ndarray
    packed: np.ndarray  # (n_sets, n_bytes): each set's label bits
    known: frozenset[bytes]  # the same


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
        listed = (self._tables.holders @ proba[:, :-1].T).T + proba[:, -1:] * spelled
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

    def best_sets(self, log_odds: np.ndarray) -> np.ndarray:
        scores, sets = self._score(log_odds)
        best = scores.argmax(axis=1)
        is_known = best < len(self.counts)
        packed = self._tables.packed[best[is_known]]
        sets[is_known] = np.unpackbits(packed, axis=1, count=sets.shape[1])
        return sets

    def likely_sets(
        self, log_odds: np.ndarray, negligible: float
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        scores, spelled = self._score(log_odds)
        proba = likely(softmax(scores, axis=1), negligible)
        candidates = sparse.vstack([self.sets, marks(spelled)], format="csr")
        cells = proba.data, self._candidate_of(*proba.nonzero()), proba.indptr
        return candidates, sparse.csr_array(cells, (len(scores), candidates.shape[0]))

    def _score(self, log_odds: np.ndarray) -> _Scored:
        n_sets, n_labels = self.sets.shape
        tables, bits = self._tables, (self.temper * log_odds).astype(np.float32)
        label_bits, or_bits = bits[:, :n_labels], bits[:, n_labels:]
        scores = np.empty((len(log_odds), n_sets + 1), np.float32)
        known = scores[:, :-1]
        np.matmul(or_bits, tables.or_words.T, out=known)
        known += (tables.label_words @ label_bits.T).T
        known += tables.log_counts

        spelled = log_odds[:, :n_labels] > 0
        scores[:, -1] = np.maximum(label_bits, 0).sum(axis=1) + np.log(self.unseen_count)
        used = np.flatnonzero(spelled.any(axis=0))
        scores[:, -1] += (or_bits * (spelled[:, used] @ tables.memberships[used] > 0)).sum(axis=1)
        # A spelled set that is also a known one must not be counted twice.
        is_known = [row.tobytes() in tables.known for row in np.packbits(spelled, axis=1)]
        scores[is_known, -1] = -np.inf
        return _Scored(scores, spelled)

    def _or_bits(self, sets: sparse.csr_array) -> np.ndarray:
        return sets @ self.groups.T.toarray()

    @cached_property
    def _tables(self) -> _Tables:
        label_words, packed = self.sets.astype(np.float32), np.packbits(self.sets.toarray(), axis=1)
        return _Tables(
            label_words,
            holders=label_words.T.tocsr(),
            or_words=self._or_bits(self.sets).astype(np.float32),
            memberships=self.groups.T.astype(np.float32).toarray(order="C"),
            log_counts=np.log(self.counts, dtype=np.float32),
            packed=packed,
            known=frozenset(row.tobytes() for row in packed),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tables"}

    def _candidate_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Turn cells of the scores into positions among the known sets, then all spelled ones."""
        return np.where(columns == len(self.counts), columns + rows, columns)
