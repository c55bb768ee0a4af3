"""Tag the rows that a model gets wholly right at a promised rate, and leave the rest to people."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_real
from skmlx.decision._promise import PromisingDecider, rows_needed, what_would_do
from skmlx.decision._proof import Prover
from skmlx.decision._rules import HeldOut, Output


class Unchanged:
    """The rule that leaves scores and sets as they are."""

    def apply(self, output: Output) -> Output:
        return output


class SelectiveClassifier(PromisingDecider):
    """Mark the rows whose whole label set can be trusted.

    `predict` and the scores are the base model's own. With a probability of at least
    `confidence`, the share of wholly right sets among the new rows that `is_confident` marks is
    at least `min_accuracy`. The threshold is found by fixed-sequence binomial tests on held-out
    rows, in which a group, or the copies of a row, count for what they are worth. Only rows whose
    labels are all annotated are evidence.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier; None means `LinearClassifier`. A ``FrozenEstimator`` is not
        fitted again, and is tested on all the rows given.
    min_accuracy : float, default=0.9
        The subset accuracy to promise for the confident rows.
    confidence : float, default=0.95
        The chance, at least, that the promise holds.
    cv : int, splitter or list of (train, test), default=5
        An integer means shuffled, stratified folds. So that the promise holds, the model that is
        kept learns from the training rows of one fold; a larger `cv` gives it more.
    n_jobs : int, default=None
        Number of folds fitted at once; also lent to a skmlx base model.
    random_state : int, Generator or RandomState, default=None
        Seed of the folds and of an unseeded base model. With None the folds are always the same.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base model.
    threshold_ : float
        A row is confident if its `confidence_score` is higher. It is infinite, with a warning,
        if `min_accuracy` cannot be proved.
    coverage_, accuracy_ : float
        The share of the held-out rows that were confident, and their subset accuracy.
    provable_, rows_needed_ : float
        If `min_accuracy` cannot be proved: the highest level that can, and about how many rows
        `min_accuracy` would take (infinite if more rows are unlikely to help). Otherwise NaN.

    Examples
    --------
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(3000, n_labels=3, random_state=0)
    >>> model = SelectiveClassifier(min_accuracy=0.8).fit(X[:2000], Y[:2000])
    >>> sure = model.is_confident(X[2000:])
    >>> bool(model.score(X[2000:][sure], Y[2000:][sure]) > 0.8)
    True
    """

    threshold_: float
    coverage_: float
    accuracy_: float
    provable_: float
    rows_needed_: float

    def __init__(
        self,
        estimator: Any = None,
        min_accuracy: float = 0.9,
        *,
        confidence: float = 0.95,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.min_accuracy = min_accuracy
        self.confidence = confidence
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def is_confident(self, X: Features) -> np.ndarray:
        """Return a boolean for each row: whether the promise covers its predicted set."""
        return self.confidence_score(X) > self.threshold_

    def confidence_score(self, X: Features) -> np.ndarray:
        """Return the probability of each row's predicted set, were the labels independent.

        It serves to rank the rows, and need not be calibrated.
        """

        def of_batch(rows: Features) -> np.ndarray:
            return self._set_probability(self._base_scores(rows), self.fitted_.sets(rows))

        return self._stack(self._check_prediction_data(X), of_batch)

    def _fit(self, data: TrainingSet) -> None:
        check_real("min_accuracy", self.min_accuracy, 0, 1)
        check_real("confidence", self.confidence, 0.5, 1, ends="[)")
        held_out, sets, pooling, n_unknown = self._fit_and_test(data, with_sets=True)
        outcomes = self._outcomes(held_out, sets, n_unknown)
        # The accuracy of the confident rows is the precision of the label "this set is right".
        prover = Prover(outcomes, per_label=False, min_labels=0, max_labels=None)
        proof = prover.precision(self.min_accuracy, self.confidence, pooling)
        self.threshold_ = float(proof.thresholds[0])
        weight = np.ones(len(outcomes.truth)) if outcomes.weight is None else outcomes.weight
        kept = weight * (outcomes.scores[:, 0] > self.threshold_)
        self.coverage_ = float(kept.sum() / weight.sum())
        self.accuracy_ = self.provable_ = self.rows_needed_ = np.nan
        if self.threshold_ < np.inf:
            self.accuracy_ = float(outcomes.truth.prior(kept)[0])
            return
        self.provable_, growth = proof.shortfalls[0]
        self.rows_needed_ = float(rows_needed(len(data), growth))
        partly = " Only fully annotated rows count." if data.labels.missing is not None else ""
        warnings.warn(
            f"An accuracy of {self.min_accuracy} cannot be shown, so no row will be confident. "
            f"{what_would_do(self.provable_, self.rows_needed_)}{partly}",
            stacklevel=4,
        )

    def _outcomes(
        self, held_out: HeldOut, sets: sparse.csr_array, n_unknown: np.ndarray
    ) -> HeldOut:
        """The same rows with one label, whether the set is right, scored by its probability."""
        truth = held_out.truth
        if self.label_space_.exclusive:
            is_right = truth.on[np.arange(len(truth)), held_out.scores.argmax(axis=1)]
        else:
            is_right = (sets != truth.on).sum(axis=1) == 0
        is_right &= n_unknown == 0
        is_partial = np.zeros(len(truth), bool)
        if truth.missing is not None:
            is_partial = np.diff(truth.missing.indptr) > 0
        outcome = Labels.unnamed((is_right & ~is_partial)[:, None], is_partial[:, None])
        scores = self._set_probability(held_out.scores, sets)[:, None]
        return replace(held_out, scores=scores, truth=outcome, are_margins=False, constraints=None)

    def _set_probability(self, scores: np.ndarray, sets: sparse.csr_array) -> np.ndarray:
        scores, are_margins = scores.astype(np.float64), self._base_gives_margins()
        if self.label_space_.exclusive:
            return (softmax(scores, axis=1) if are_margins else scores).max(axis=1)
        on = expit(scores) if are_margins else scores
        return np.where(sets.toarray(), on, 1 - on).prod(axis=1)

    def _rule(self) -> Unchanged:
        return Unchanged()

    def _output(self, X: Features) -> Output:
        return replace(super()._output(X), decided=partial(self.fitted_.sets, X))
