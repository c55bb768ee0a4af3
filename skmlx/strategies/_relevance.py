"""Binary relevance: one independent classifier per label."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from skmlx._data.features import Features
from skmlx._data.training import TrainingSet
from skmlx._meta import Columns, ColumnsWrapper, ConstantClassifier, fit_columns, update_columns


class BinaryRelevance(ColumnsWrapper):
    """One binary classifier for each label; on a class vector, one against the rest.

    ``fit(X, Y, eval_set=[(X_valid, Y_valid)])`` gives each label's model its own validation
    column, as LightGBM and XGBoost need for early stopping.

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

    @available_if(lambda self: hasattr(self._base(), "partial_fit"))
    def partial_fit(
        self, X: Features, y: Any, classes: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Learn from one mini-batch, if the base model can.

        The columns of a matrix say what the labels are. For tags or a class vector, list them
        all in `classes` on the first call, unless that batch holds them all.
        """
        params = self._route("partial_fit", sample_weight=sample_weight, **params)
        with self._all_or_nothing():
            weight = params.pop("sample_weight", None)
            X, labels, weight = self._check_training_data(X, y, weight, classes)
            if not hasattr(self, "columns_"):
                self.columns_ = Columns(self._new_base(), [ConstantClassifier()] * labels.shape[1])
            self.columns_ = update_columns(
                self.columns_, X, labels, weight, n_jobs=self.n_jobs, **params
            )
        return self

    def _fit(self, data: TrainingSet) -> None:
        X, labels, sample_weight = data.X, data.labels, data.weight
        params = data.params
        self.columns_ = fit_columns(
            self._new_base(), X, labels, sample_weight, n_jobs=self.n_jobs, **params
        )

    def _margins(self, X: Features) -> np.ndarray:
        return self.columns_.margins(X)

    def _probabilities(self, X: Features) -> np.ndarray:
        return self.columns_.probabilities(X)

    def _sets(self, X: Features) -> np.ndarray:
        return self.columns_.decisions(X)
