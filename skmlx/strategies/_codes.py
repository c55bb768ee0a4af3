"""Error-correcting output codes, for label sets and for classes."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit, softmax

from skmlx._data.eval_sets import refuse_eval_sets
from skmlx._data.features import Features, check_numeric, mean_rows
from skmlx._data.labels import Labels, marks
from skmlx._data.training import TrainingSet
from skmlx._kernels.product import sigmoid
from skmlx._meta import ColumnsWrapper, fit_columns
from skmlx._runtime.checks import Seed, check_option, check_real, make_rng
from skmlx._runtime.memory import check_memory
from skmlx.linear import LinearModel, settle_C
from skmlx.strategies._code_books import class_code, or_groups, usual_length
from skmlx.strategies._joint import JointModel
from skmlx.strategies._label_sets import label_margins, likely, marginals, merge_sets

# A tree's "0" and "1" must not overrule all other bits.
_SUREST = 1e-3
# A margin of 1 from a hinge loss is about as sure as log-odds of 3.
_LOG_ODDS_PER_MARGIN = 3.0
# A set that was never seen counts as if it had been seen this often.
_UNSEEN_COUNT = 0.5


class _Decoded(NamedTuple):
    label_bits: np.ndarray  # (n_rows, n_labels): log-odds
    spelt: sparse.csr_array  # (n_rows, n_labels): the sets that the label bits spell
    scores: np.ndarray  # (n_rows, n_sets + 1): the known sets, then the spelt one


class OutputCodeClassifier(JointModel, ColumnsWrapper):
    """Predict the bits of a redundant code, and return the label set that explains them best.

    The code of a label set is its label bits and further bits, each the OR of a random group of
    labels. Every set seen in training is scored by the likelihood of its code under the bits'
    models, and by how common it was. So is the set that the label bits spell, which lets the
    model predict a set that it never saw.

    On a class vector this is the method of Dietterich and Bakiri (1995), with distinct,
    well-separated code words and decoding by likelihood. Under `LinearClassifier`, half of the
    bits for many classes cut their mean rows by a random plane, which is easier to learn.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model of each bit; None means `LinearClassifier`, which fits all bits at once.
    code_size : float or "auto", default="auto"
        Bits per label or class. "auto" is 1.5 for classes; for L labels, it adds 2L + 20 OR
        bits, but at most 1,000. Labels always keep their own bits, a group is used once, and
        classes get at least the bits that tell them apart.
    n_jobs : int, default=None
        Processes that fit clones, or threads of `LinearClassifier`.
    random_state : int, default=None
        Seed for the code, and for a base model whose own seed is unset.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    label_sets_ : sparse boolean array of shape (n_sets, n_labels)
        The sets seen in training, or one for each class.
    code_book_ : boolean ndarray of shape (n_sets, n_bits)
        Their code words.
    groups_ : sparse boolean array of shape (n_groups, n_labels)
        The labels of each OR bit.
    estimators_ : list of classifiers
        The model of each bit.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from skmlx import OutputCodeClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = OutputCodeClassifier(code_size=2, random_state=0).fit(scale(X), y)
    >>> model.code_book_.shape, model.score(scale(X), y) > 0.95
    ((3, 6), True)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        code_size: float | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.code_size = code_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        def likely_sets(rows: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
            decoded = self._decode(rows)
            proba = likely(softmax(decoded.scores, axis=1))
            sets, columns = self._candidates(decoded), self._candidate_of(*proba.nonzero())
            shape = proba.shape[0], sets.shape[0]
            return sets, sparse.csr_array((proba.data, columns, proba.indptr), shape)

        return merge_sets(self._batches(X, likely_sets))

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        params = data.params
        rng, n_labels = make_rng(self.random_state), labels.shape[1]
        n_bits = self._n_bits(n_labels)
        refuse_eval_sets(params, self)
        if labels.space.exclusive:
            self.label_sets_ = sparse.eye_array(n_labels, dtype=bool, format="csr")
            self._check_code_fits(n_bits, len(labels))
            linear = isinstance(self._base(), LinearModel)
            means = mean_rows(check_numeric(X), labels.on, sample_weight) if linear else None
            self.class_words_ = class_code(n_labels, n_bits, rng, means)
            bits = marks(self.class_words_)[labels.on.indices]
        else:
            counted = labels if sample_weight is None else labels[sample_weight > 0]
            self.label_sets_, set_of_row = counted.distinct()
            self.set_counts_ = np.bincount(set_of_row)
            self._check_code_fits(n_bits - n_labels, len(labels))
            self.groups_ = or_groups(counted, n_bits - n_labels, rng)
            self.or_words_ = self._or_bits(self.label_sets_).astype(np.float32)
            bits = sparse.hstack([labels.on, marks(self._or_bits(labels.on))], format="csr")
        base = settle_C(self._new_base(rng), X, labels, sample_weight)
        self.columns_ = fit_columns(
            base, X, Labels.unnamed(bits), sample_weight, n_jobs=self.n_jobs, **params
        )

    def _n_bits(self, n_labels: int) -> int:
        if not isinstance(self.code_size, str):
            check_real("code_size", self.code_size)
            return int(n_labels * self.code_size)
        check_option("code_size", self.code_size, ["auto"])
        if self.label_space_.exclusive:
            return int(n_labels * 1.5)
        return usual_length(n_labels)

    def _check_code_fits(self, n_bits: int, n_rows: int) -> None:
        n_sets = self.label_sets_.shape[0]
        check_memory(
            n_bits * (4 * n_sets + 10 * n_rows),
            f"A code of {n_bits:,} bits for {n_sets:,} label sets and {n_rows:,} rows",
            "Lower code_size, or use LabelTreeClassifier.",
        )

    def _or_bits(self, sets: sparse.csr_array) -> np.ndarray:
        return sets @ self.groups_.T.toarray()

    @property
    def code_book_(self) -> np.ndarray:
        if self.label_space_.exclusive:
            return self.class_words_
        return np.hstack([self.label_sets_.toarray(), self.or_words_ > 0])

    def _log_odds(self, X: Features) -> np.ndarray:
        if self.columns_.linear or not self._has_probabilities():
            margins = self.columns_.margins(X)
            return margins if self._has_probabilities() else _LOG_ODDS_PER_MARGIN * margins
        return logit(self.columns_.probabilities(X).clip(_SUREST, 1 - _SUREST))

    def _decode(self, X: Features) -> _Decoded:
        """Score sets by ``temper * sum(log-odds of their on bits) + log(count)``."""
        label_bits, or_bits = np.split(self._log_odds(X), [self.label_sets_.shape[1]], axis=1)
        # Bits that share a label repeat its evidence, so their sum overstates it.
        temper = (1 + self.groups_.nnz / self.label_sets_.shape[1]) ** -0.5
        tempered = (temper * label_bits).astype(np.float32), (temper * or_bits).astype(np.float32)
        spelt = marks(label_bits > 0)
        scores = np.empty((len(label_bits), len(self.set_counts_) + 1), np.float32)
        known = scores[:, :-1]
        np.matmul(tempered[1], self.or_words_.T, out=known)
        known += tempered[0] @ self.label_sets_.T.astype(np.float32)
        known += np.log(self.set_counts_, dtype=np.float32)
        scores[:, -1] = np.maximum(tempered[0], 0).sum(axis=1) + np.log(_UNSEEN_COUNT)
        scores[:, -1] += (tempered[1] * self._or_bits(spelt)).sum(axis=1)
        # A spelt set that is also a known one must not be counted twice.
        pooled = Labels.unnamed(sparse.vstack([self.label_sets_, spelt])).distinct()[1]
        n_known = len(self.set_counts_)
        scores[np.isin(pooled[n_known:], pooled[:n_known]), -1] = -np.inf
        return _Decoded(label_bits, spelt, scores)

    def _class_scores(self, X: Features) -> np.ndarray:
        n_classes, n_bits = self.class_words_.shape
        # As for label sets: few classes have few distinct bits, and the rest repeat them.
        temper = min(1, np.log2(max(n_classes, 2)) * 2 / n_bits)
        return temper * self._log_odds(X) @ (self.class_words_.T - 0.5)

    def _has_margins(self) -> bool:
        return not self._has_probabilities()

    def _probabilities(self, X: Features) -> np.ndarray:
        if self.label_space_.exclusive:
            return softmax(self._class_scores(X), axis=1)
        decoded = self._decode(X)
        proba = softmax(decoded.scores, axis=1)
        listed = (
            marginals(proba[:, :-1], self.label_sets_) + proba[:, -1:] * decoded.spelt.toarray()
        )
        # The share of rows whose set was seen once estimates how often a new set turns up
        # (Good-Turing). For that share, the label bits are all there is to go by.
        unseen = ((self.set_counts_ == 1).sum() + 1) / (self.set_counts_.sum() + 1)
        return (1 - unseen) * listed + unseen * sigmoid(decoded.label_bits)

    def _margins(self, X: Features) -> np.ndarray:
        if self.label_space_.exclusive:
            return self._class_scores(X)
        decoded = self._decode(X)
        is_new = decoded.scores.argmax(axis=1)[:, None] == len(self.set_counts_)
        known = label_margins(decoded.scores[:, :-1], self.label_sets_)
        return np.where(is_new, decoded.label_bits / _LOG_ODDS_PER_MARGIN, known)

    def _sets(self, X: Features) -> sparse.csr_array:
        decoded = self._decode(X)
        best = decoded.scores.argmax(axis=1)
        return self._candidates(decoded)[self._candidate_of(np.arange(len(best)), best)]

    def _candidates(self, decoded: _Decoded) -> sparse.csr_array:
        return sparse.vstack([self.label_sets_, decoded.spelt], format="csr")

    def _candidate_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Turn cells of the scores into rows of `_candidates`."""
        return columns + rows * (columns == len(self.set_counts_))

    def _batch_rows(self) -> int:
        return self.columns_.batch_cells // (self.label_sets_.shape[0] + 3 * self.n_labels_ + 20)
