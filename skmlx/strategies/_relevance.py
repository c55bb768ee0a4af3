"""Binary relevance: one independent classifier per label."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    takes_one_target,
)
from skmlx._meta import (
    ColumnsWrapper,
    fit_columns,
    unfitted_columns,
    update_columns,
)
from skmlx.base import IncrementalClassifier


class BinaryRelevance(ColumnsWrapper, IncrementalClassifier):
    """One binary classifier for each label; on a class vector, one against the rest.

    ``fit(X, Y, eval_set=[(X_valid, Y_valid)])`` gives each label's model its own validation
    column, as LightGBM and XGBoost need for early stopping. ``partial_fit`` is there if the base
    model has it.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The base model, cloned for each label. None means `LinearClassifier`, which fits all
        labels at once.
    n_jobs : int, default=None
        Processes that fit clones, or threads of `LinearClassifier`.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimators_ : list of classifiers
        The model of each label. A label that never varied has a constant one.
    coef_ : ndarray of shape (n_labels, n_features)
        Weights, if the base model is `LinearClassifier`, ``LogisticRegression`` or ``LinearSVC``.
    intercept_ : ndarray of shape (n_labels,)
        Intercepts, likewise.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skmlx import BinaryRelevance
    >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [1, 0], [1, 0], [0, 1]]
    >>> BinaryRelevance(DecisionTreeClassifier()).fit(X, Y).score(X, Y)
    1.0
    """

    takes_missing_labels = True
    takes_cell_weights = True

    def __init__(
        self, estimator: Any = None, *, n_jobs: int | None = None, sparse_output: bool = False
    ) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.sparse_output = sparse_output

    @property
    def coef_(self) -> np.ndarray:
        return self.columns_.coef

    @property
    def intercept_(self) -> np.ndarray:
        return self.columns_.intercept

    def _fit(self, data: TrainingSet) -> None:
        self.columns_ = fit_columns(self._new_base(), data, self.n_jobs)

    def _is_incremental(self) -> bool:
        return hasattr(self._base(), "partial_fit")

    def _partial_fit(self, data: TrainingSet) -> None:
        if not hasattr(self, "columns_"):
            self.columns_ = unfitted_columns(self._new_base(), data)
        self.columns_ = update_columns(self.columns_, data, self.n_jobs)

    def _margins(self, X: Features) -> np.ndarray:
        return self.columns_.margins(X)

    def _probabilities(self, X: Features) -> np.ndarray:
        return self.columns_.probabilities(X)

    def _sets(self, X: Features) -> np.ndarray:
        return self.columns_.decisions(X)


def as_multilabel(model: Any, labels: Labels, n_jobs: int | None = None) -> Any:
    """Return `model`, or one copy of it for each label if it takes only a single target."""
    is_one_target = labels.shape[1] == 1 and labels.missing is None
    if labels.space.is_classes or is_one_target or isinstance(model, FrozenEstimator):
        return model
    return BinaryRelevance(model, n_jobs=n_jobs) if takes_one_target(model) else model
