"""A learner that is not linear gets the strategies' joint path by the protocol alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

import skmlx
from skmlx._estimator import JointLearner
from skmlx.base import MultilabelClassifier
from skmlx.datasets import make_multilabel


class JointBayes(MultilabelClassifier, JointLearner):
    n_fits = 0

    def __init__(self, sparse_output=False):
        self.sparse_output = sparse_output

    def fit_columns(self, data, links=None):
        JointBayes.n_fits += 1
        self._remember_labels(data.labels.independent().space)
        self.models_ = []
        for column, y in enumerate(data.labels.dense().T):
            seen = [] if links is None else [links.values.toarray()[:, links.visible[:, column]]]
            self.models_.append(GaussianNB().fit(np.hstack([data.X, *seen]), y))

    def column_model(self, column, visible):
        return self.models_[column]

    def _probabilities(self, X):
        return np.column_stack([model.predict_proba(X)[:, 1] for model in self.models_])


@pytest.mark.parametrize(
    "strategy",
    [
        skmlx.BinaryRelevance,
        lambda base: skmlx.ClassifierChain(base, order=[2, 0, 3, 1]),
        lambda base: skmlx.ClassifierChain(base, order=[2, 0, 3, 1], inference="exact"),
        lambda base: skmlx.ChainEnsemble(base, n_estimators=3, random_state=0),
        lambda base: skmlx.OutputCodeClassifier(base, random_state=0),
    ],
)
def test_one_joint_fit_equals_a_clone_for_each_column(strategy, monkeypatch):
    X, Y = make_multilabel(200, 5, 4, noise=2, random_state=0)
    monkeypatch.setattr(JointBayes, "n_fits", 0)
    joint, separate = (strategy(base).fit(X, Y) for base in (JointBayes(), GaussianNB()))
    assert JointBayes.n_fits == 1
    assert_allclose(joint.predict_proba(X), separate.predict_proba(X), atol=1e-9)
    assert_array_equal(joint.predict(X), separate.predict(X))
