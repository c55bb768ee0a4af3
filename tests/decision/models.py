"""A model whose scores the tests dictate."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator


class _Echo(ClassifierMixin, BaseEstimator):
    def fit(self, X=None, y=None):
        self.fitted_ = True
        return self


class _EchoProbabilities(_Echo):
    def predict_proba(self, X):
        return np.asarray(X)

    def predict(self, X):
        return np.asarray(X) > 0.5


class _EchoMargins(_Echo):
    def decision_function(self, X):
        return np.asarray(X)


def echo(margins=False):
    """A frozen model whose probabilities, or margins, are its features."""
    return FrozenEstimator((_EchoMargins if margins else _EchoProbabilities)().fit())
