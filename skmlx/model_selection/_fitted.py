"""Fit any multilabel model, whatever labels its training rows happen to hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from skmlx._data.features import Features, count_rows
from skmlx._data.labels import CONSTANT_MARGIN, Labels, LabelSpace
from skmlx._estimator import fit_model, is_ours, layers, score_method
from skmlx.metrics import predicted_sets, scores_in


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model whose outputs have one column for each name of `space`.

    Many of scikit-learn's models refuse a label that never varies, so they are shown only the
    columns in `learnt` (None for all), and the others keep their `prior`.
    """

    model: Any
    space: LabelSpace
    learnt: np.ndarray | None = None
    prior: Any = None

    @classmethod
    def fit(cls, model: Any, X: Features, labels: Labels, params: dict[str, Any]) -> "FittedModel":
        """Fit `model` in place, unless it is frozen."""
        if isinstance(model, FrozenEstimator):
            return cls(model, labels.space)
        nested = layers(model)
        frozen_inside = any(isinstance(layer, FrozenEstimator) for layer in nested)
        if not (is_ours(nested[-1]) or frozen_inside or labels.space.is_classes):
            prior = labels.prior()
            learnt = np.flatnonzero((prior > 0) & (prior < 1))
            if len(learnt) < len(prior):
                if len(learnt):
                    fit_model(model, X, labels.columns(learnt), **params)
                return cls(model, labels.space, learnt, prior)
        return cls(fit_model(model, X, labels, **params), labels.space)

    def sets(self, X: Features) -> sparse.csr_array:
        if self.learnt is None:
            return predicted_sets(self.model, X, self.space).align(self.space)[0].on
        sets = np.tile(self.prior > 0.5, (count_rows(X), 1))
        if len(self.learnt):
            sets[:, self.learnt] = predicted_sets(self.model, X, self._shown()).on.toarray()
        return sparse.csr_array(sets)

    def scores(self, X: Features, method: str | None = None) -> np.ndarray:
        if self.learnt is None:
            return scores_in(self.space, self.model, X, method)
        is_margin = (method or score_method(self.model)) == "decision_function"
        constants = CONSTANT_MARGIN * (2 * self.prior - 1) if is_margin else self.prior
        scores = np.tile(constants, (count_rows(X), 1))
        if len(self.learnt):
            scores[:, self.learnt] = scores_in(self._shown(), self.model, X, method)
        return scores

    def _shown(self) -> LabelSpace:
        return LabelSpace(np.asarray(self.learnt), "matrix")
