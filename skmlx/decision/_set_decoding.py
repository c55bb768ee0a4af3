"""Predict the label set with the best expected score."""

from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Features
from skmlx._data.training import TrainingSet
from skmlx._estimator import layers, unwrap
from skmlx.decision._base import Decider, set_metric
from skmlx.decision._calibrated import CalibratedClassifier
from skmlx.decision._decoding import decode_joint, decode_marginals


class SetDecodingClassifier(Decider):
    """For each row, predict the label set with the best expected score.

    The expectation is over the base model's joint distribution if it has one
    (``predict_set_proba``: powerset, output codes, chains), and otherwise over independent
    labels. The result is as good as those probabilities are. With a vector of classes, the
    likeliest class is predicted.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier, which may be a ``FrozenEstimator``; None means
        `LinearClassifier`. One without probabilities is put in a `CalibratedClassifier`.
    scoring : str, default="f1_samples"
        "f1_samples" (or another beta, as in "f2_samples"), "jaccard_samples", "subset_accuracy"
        or "hamming_loss". The set is the exact best, except for Jaccard under a joint
        distribution, where one likely set of each size is tried.
    n_jobs : int, default=None
        Number of threads that decode batches of rows; also lent to a skmlx base model.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base model.

    Examples
    --------
    No label is likelier on than off, yet predicting none would nearly always score 0:

    >>> from sklearn.dummy import DummyClassifier
    >>> X, Y = [[0]] * 5, [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]]
    >>> SetDecodingClassifier(DummyClassifier()).fit(X, Y).predict([[0]])
    array([[1, 1, 0]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        scoring: str = "f1_samples",
        n_jobs: int | None = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        params = data.params
        metric = set_metric(self.scoring)
        if metric.overlap and (metric.average != "samples" or 0 in metric.overlap[:2]):
            raise ValueError(
                "scoring must be 'f1_samples' (or another beta), 'jaccard_samples', "
                f"'subset_accuracy' or 'hamming_loss', not {self.scoring!r}. For other metrics, "
                "use TunedThresholdClassifier."
            )
        base = self._new_base()
        if self._base_gives_margins():
            base = CalibratedClassifier(base, n_jobs=self.n_jobs)
        self._fit_base(base, X, labels, params | {"sample_weight": sample_weight})

    def _has_probabilities(self) -> bool:
        return True

    def _has_margins(self) -> bool:
        return False

    def _sets(self, X: Features) -> Any:
        metric = set_metric(self.scoring)
        if self.label_space_.is_classes or metric.average == "micro":
            return super()._sets(X)
        if not hasattr(layers(self.estimator_)[-1], "predict_set_proba"):
            if metric.overlap is None:
                return super()._sets(X)
            return decode_marginals(self._probabilities(X), metric.overlap)
        model, X = unwrap(self.estimator_, X)
        sets, proba = map(sparse.csr_array, model.predict_set_proba(X))
        if metric.overlap is None:
            return sets[np.ravel(proba.argmax(axis=1))]
        return decode_joint(sets, proba, metric.overlap)
