"""Predict the label set with the best expected score."""

from typing import Any

import numpy as np

from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, final_estimator, score_method
from skmlx.decision._base import Decider, frozen_core, set_metric
from skmlx.decision._calibrated import CalibratedClassifier
from skmlx.decision._decoding import Decoding, is_decodable
from skmlx.decision._rules import Rule
from skmlx.decision._sets import Thresholds
from skmlx.linear import LinearClassifier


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
        `LinearClassifier`, whose probabilities are calibrated first unless it is frozen. A model
        without probabilities is put in a `CalibratedClassifier`.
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
    recalibrated_ : bool
        Whether its probabilities are calibrated before they are decoded.

    Examples
    --------
    No label is likelier on than off, yet predicting none would nearly always score 0:

    >>> from sklearn.dummy import DummyClassifier
    >>> X, Y = [[0]] * 5, [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]]
    >>> SetDecodingClassifier(DummyClassifier()).fit(X, Y).predict([[0]])
    array([[1, 1, 0]])
    """

    recalibrated_: bool = False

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

    @property
    def estimator_(self) -> Any:
        model = self.fitted_.model
        return model.estimator_ if self.recalibrated_ else model

    def _fit(self, data: TrainingSet) -> None:
        if not is_decodable(set_metric(self.scoring)):
            raise ValueError(
                "scoring must be 'f1_samples' (or another beta), 'jaccard_samples', "
                f"'subset_accuracy' or 'hamming_loss', not {self.scoring!r}. For other metrics, "
                "use TunedThresholdClassifier."
            )
        base = self._multilabel_base(data)
        gives_margins = score_method(base) == "decision_function"
        # The likeliest class needs no calibration, which also takes no weights for single cells.
        has_cell_weights = data.weight is not None and data.weight.ndim == 2
        can_calibrate = not (data.labels.space.is_classes or has_cell_weights)
        self.recalibrated_ = can_calibrate and not gives_margins and _is_timid(base)
        if gives_margins or self.recalibrated_:
            base = CalibratedClassifier(base, n_jobs=self.n_jobs)
        self.fitted_ = FittedModel.fit(base, data)

    def _rule(self) -> Rule:
        metric = set_metric(self.scoring)
        if self.label_space_.is_classes or metric.average == "micro":
            return Thresholds(np.full(self.label_space_.n_columns, 0.5))
        return Decoding(metric.overlap)

    def _has_probabilities(self) -> bool:
        return True

    def _has_margins(self) -> bool:
        return False


def _is_timid(model: Any) -> bool:
    """Whether the probabilities come straight from a linear model, whose penalty shrinks them."""
    inner = final_estimator(model)
    while isinstance(inner, Decider) and not isinstance(inner, CalibratedClassifier):
        inner = final_estimator(inner._base())
    return isinstance(inner, LinearClassifier) and frozen_core(model) is None
