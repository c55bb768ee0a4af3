"""Calibrated probabilities for any multilabel model."""

from typing import Any

import numpy as np

from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_integer, check_option
from skmlx.decision._base import HeldOutDecider
from skmlx.decision._calibration import Calibration, Isotonic, Sigmoid, fit_calibration


class CalibratedClassifier(HeldOutDecider):
    """Turn a model's margins or probabilities into probabilities that can be taken at their word.

    Each label's map is fitted to out-of-fold scores; the base model is then fitted on all rows.
    A map never falls, so it never reverses the order of a label's scores.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier; None means `LinearClassifier`. A ``FrozenEstimator`` is not
        fitted again, and is calibrated on all the rows given.
    method : {"sigmoid", "isotonic"}, default="sigmoid"
        Platt scaling of the margin or logit, or any rising curve, which needs more rows.
    cv : int, splitter or list of (train, test), default=3
        An integer means shuffled, stratified folds.
    min_count : int, default=10
        Labels that are on, or off, in fewer rows than this share one map.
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
    calibration_ : callable
        The map from a matrix of its scores to probabilities.
    pooled_labels_ : ndarray
        Names of the labels that share one map.

    Examples
    --------
    >>> from sklearn.multiclass import OneVsRestClassifier
    >>> from sklearn.svm import LinearSVC
    >>> from skmlx.datasets import make_multilabel
    >>> X, Y = make_multilabel(200, n_labels=4, random_state=0)
    >>> model = CalibratedClassifier(OneVsRestClassifier(LinearSVC())).fit(X, Y)
    >>> model.predict_proba(X).shape
    (200, 4)
    """

    calibration_: Sigmoid | Isotonic
    pooled_labels_: np.ndarray
    never_on_: np.ndarray
    always_on_: np.ndarray

    gives_only_scores = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "sigmoid",
        cv: Any = 3,
        min_count: int = 10,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.min_count = min_count
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet) -> None:
        check_option("method", self.method, ("sigmoid", "isotonic"))
        check_integer("min_count", self.min_count)
        held_out = self._fit_and_hold_out(data)
        self.calibration_, pooled = fit_calibration(held_out, self.method, self.min_count)
        self.pooled_labels_ = self.label_names_[-len(pooled) :][pooled]
        self.never_on_, self.always_on_ = self._constant_labels(data)

    def _rule(self) -> Calibration:
        return Calibration(self.calibration_, self.never_on_, self.always_on_)

    def _has_probabilities(self) -> bool:
        return True

    def _has_margins(self) -> bool:
        return False
