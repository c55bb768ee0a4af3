"""Reading models that are not ours."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skmlx.metrics import get_scorer


class Echo(ClassifierMixin, BaseEstimator):
    classes_ = np.arange(3)

    def predict(self, X):
        return X


def test_a_model_that_numbers_its_labels_is_not_taken_for_multiclass():
    Y = np.array([[1, 1, 0], [0, 0, 1]])
    assert get_scorer("f1_micro")(Echo(), Y, Y) == 1
