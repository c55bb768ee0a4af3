"""Error-correcting output codes, for label sets and for classes."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import logit

from skmlx._data.eval_sets import refuse_eval_sets
from skmlx._data.features import Features, check_numeric, mean_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    JointLearner,
    prepare_for,
)
from skmlx._meta import (
    ColumnsWrapper,
    fit_columns,
)
from skmlx._runtime.checks import Seed, check_option, check_real, make_rng
from skmlx._runtime.memory import check_memory
from skmlx.strategies._code_books import class_code, or_groups, usual_length
from skmlx.strategies._code_decoding import ClassCode, SetCode
from skmlx.strategies._joint import JointModel
from skmlx.strategies._label_sets import merge_sets

# A tree's "0" and "1" must not overrule all other bits.
_SUREST = 1e-3
# A margin of 1 from a hinge loss is about as sure as log-odds of 3.
_LOG_ODDS_PER_MARGIN = 3.0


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

    Notes
    -----
    Each OR bit is 1 in about a fifth of the rows. A set's score is the log-likelihood of its code,
    tempered because the bits overlap, plus the logarithm of its count. `predict_proba` mixes the
    marginals of that distribution with the label bits, whose weight is the share of rows whose set
    occurred only once.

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

    code_: SetCode | ClassCode
    surest_: float
    log_odds_per_margin_: float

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

    @property
    def label_sets_(self) -> sparse.csr_array:
        return self.code_.sets

    @property
    def code_book_(self) -> np.ndarray:
        return self.code_.words

    @property
    def groups_(self) -> sparse.csr_array:
        return self._set_code.groups

    def _fit(self, data: TrainingSet) -> None:
        refuse_eval_sets(data, self)
        rng = make_rng(self.random_state)
        make_code = self._code_of_classes if data.labels.space.exclusive else self._code_of_sets
        self.code_ = make_code(data, self._n_bits(data.labels.shape[1]), rng)
        self.surest_, self.log_odds_per_margin_ = _SUREST, _LOG_ODDS_PER_MARGIN
        base = self._new_base(rng)
        bits = Labels.unnamed(self.code_.encode(data.labels.on))
        self.columns_ = fit_columns(
            base, replace(prepare_for(base, data), labels=bits), self.n_jobs
        )

    def _code_of_classes(self, data: TrainingSet, n_bits: int, rng: Generator) -> ClassCode:
        n_classes, base, means = data.labels.shape[1], self._base(), None
        _check_code_fits(n_bits, n_classes, len(data))
        if isinstance(base, JointLearner) and base.is_linear:
            means = mean_rows(check_numeric(data.X), data.labels.on, data.weight)
        return ClassCode.of(class_code(n_classes, n_bits, rng, means))

    def _code_of_sets(self, data: TrainingSet, n_bits: int, rng: Generator) -> SetCode:
        sets, set_of_row = data.labels.distinct()
        counts = np.bincount(set_of_row, data.row_counts)
        sets, counts = sets[counts > 0], counts[counts > 0]
        n_groups = n_bits - sets.shape[1]
        _check_code_fits(n_groups, len(counts), len(data))
        return SetCode.of(sets, counts, or_groups(sets, counts, n_groups, rng))

    def _n_bits(self, n_labels: int) -> int:
        if not isinstance(self.code_size, str):
            check_real("code_size", self.code_size)
            return int(n_labels * self.code_size)
        check_option("code_size", self.code_size, ["auto"])
        if self.label_space_.exclusive:
            return int(n_labels * 1.5)
        return usual_length(n_labels)

    @property
    def _set_code(self) -> SetCode:
        if isinstance(self.code_, ClassCode):
            raise AttributeError("A code for classes has no groups of labels.")
        return self.code_

    def _log_odds(self, X: Features) -> np.ndarray:
        if not self._has_probabilities():
            return self.log_odds_per_margin_ * self.columns_.margins(X)
        if self.columns_.is_linear:
            return self.columns_.margins(X)
        return logit(self.columns_.probabilities(X).clip(self.surest_, 1 - self.surest_))

    def _has_margins(self) -> bool:
        return not self._has_probabilities()

    def _probabilities(self, X: Features) -> np.ndarray:
        return self.code_.probabilities(self._log_odds(X))

    def _margins(self, X: Features) -> np.ndarray:
        log_odds = self._log_odds(X)
        if isinstance(self.code_, ClassCode):
            return self.code_.margins(log_odds)
        return self.code_.margins(log_odds, self.log_odds_per_margin_, self.constant_margin_)

    def _sets(self, X: Features) -> np.ndarray:
        return self._set_code.best_sets(self._log_odds(X))

    def _set_probabilities(self, X: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
        def likely_sets(rows: Features) -> tuple[sparse.csr_array, sparse.csr_array]:
            return self._set_code.likely_sets(self._log_odds(rows), self.negligible_)

        return merge_sets(self._batches(X, likely_sets))

    def _batch_rows(self) -> int:
        n_sets = len(self.code_.counts) if isinstance(self.code_, SetCode) else self.n_labels_
        return self.columns_.batch_cells // (n_sets + 3 * self.n_labels_ + 20)


def _check_code_fits(n_bits: int, n_sets: int, n_rows: int) -> None:
    check_memory(
        n_bits * (4 * n_sets + 10 * n_rows),
        f"A code of {n_bits:,} bits for {n_sets:,} label sets and {n_rows:,} rows",
        "Lower code_size, or use LabelTreeClassifier.",
    )
