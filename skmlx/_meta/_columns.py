"""A fitted binary model for each of many columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skmlx._data.features import Features, check_numeric, count_rows
from skmlx._data.labels import LabelSpace
from skmlx._estimator import FittedModel, acceptable_features
from skmlx._kernels.product import sigmoid
from skmlx._meta._base import MetaEstimator
from skmlx._runtime.memory import BATCH_CELLS
from skmlx.linear import linear_margins

OFF_AND_ON = LabelSpace(np.array([0, 1]), "classes")
NO_LINKS = np.zeros(0, bool)


@dataclass(eq=False)
class Columns:
    """Either `base` is a fitted `JointLearner`, or its clones are `separate`.

    If all columns are linear, `coef` is their (n_columns, n_features + n_links) matrix of
    weights, and predicting is one product.
    """

    base: Any
    separate: list[FittedModel] | None = None
    stacked: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def is_linear(self) -> bool:
        return self.base.is_linear if self.separate is None else self.stacked is not None

    @property
    def coef(self) -> Any:
        return self._coefficients()[0]

    @property
    def intercept(self) -> np.ndarray:
        return self._coefficients()[1]

    @property
    def batch_cells(self) -> int:
        """Calling each model costs time of its own, so separate ones get more rows at once."""
        return BATCH_CELLS if self.is_linear else 8 * BATCH_CELLS

    def __len__(self) -> int:
        return self.base.label_space_.n_columns if self.separate is None else len(self.separate)

    def member(self, column: int, visible: np.ndarray = NO_LINKS) -> FittedModel:
        """The model of one column, which takes `X` and the `visible` links."""
        if self.separate is not None:
            return self.separate[column]
        return FittedModel(self.base.column_model(column, visible), OFF_AND_ON)

    def margins(self, X: Features) -> np.ndarray:
        """Margins of shape (n_rows, n_columns); a linear model's links count as 0."""
        if not self.is_linear:
            return self._scores(X, "decision_function")
        return linear_margins(check_numeric(X), *self._coefficients())

    def probabilities(self, X: Features) -> np.ndarray:
        return sigmoid(self.margins(X)) if self.is_linear else self._scores(X, "predict_proba")

    def decisions(self, X: Features) -> np.ndarray:
        """What each model's own `predict` says, which may use a threshold of its own."""
        return self.margins(X) > 0 if self.is_linear else self._scores(X, "predict") > 0

    def check_state(self) -> None:
        if self.is_linear and not self.coef.shape[0] == len(self.intercept) == len(self):
            raise ValueError("the weights do not fit the number of columns")
        if self.stacked is not None and not isinstance(self.stacked[0], np.ndarray):
            raise ValueError("the stacked weights are not an array")

    def _scores(self, X: Features, method: str) -> np.ndarray:
        if self.separate is None:
            return member_scores(FittedModel(self.base, self.base.label_space_), X, method)
        X = acceptable_features(self.base, X)
        return np.hstack([member_scores(member, X, method) for member in self.separate])

    def _coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_linear:
            raise AttributeError(f"{type(self.base).__name__} has no coefficients to stack.")
        return self.stacked or (self.base.coef_, self.base.intercept_)


def member_scores(member: FittedModel, X: Features, method: str) -> np.ndarray:
    """The output of `method`. A model without it gives +1 and -1 for its predictions."""
    if member.is_constant or hasattr(member.model, method):
        return member.scores(X, method)
    return 2 * member.scores(X, "predict") - 1


class ConstantClassifier(ClassifierMixin, BaseEstimator):
    """Stands in ``estimators_`` for a column that was always on, or always off."""

    classes_ = OFF_AND_ON.names

    def __init__(self, margin: float) -> None:
        self.margin = margin

    def predict(self, X: Features) -> np.ndarray:
        return np.full(count_rows(X), int(self.margin > 0))

    def predict_proba(self, X: Features) -> np.ndarray:
        return np.eye(2)[self.predict(X)]

    def decision_function(self, X: Features) -> np.ndarray:
        return np.full(count_rows(X), self.margin)


def as_estimator(member: FittedModel) -> Any:
    if member.is_constant:
        return ConstantClassifier(member.scores([0], "decision_function").item())
    return member.model


class ColumnsWrapper(MetaEstimator):
    """A meta-estimator that keeps its fitted binary models in ``columns_``."""

    columns_: Columns

    @property
    def estimators_(self) -> list[Any]:
        """The fitted binary model of each column."""
        return [as_estimator(self.columns_.member(at)) for at in range(len(self.columns_))]

    def _has_margins(self) -> bool:
        return hasattr(self._base(), "decision_function") or not self._has_probabilities()

    def _batch_rows(self) -> int:
        return self.columns_.batch_cells // self.n_labels_
