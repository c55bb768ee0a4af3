"""scikit-multilearn as a second oracle."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

import skmlx
from skmlx.datasets import make_multilabel

transformations = pytest.importorskip("skmultilearn.problem_transform")


@pytest.mark.parametrize("name", ["BinaryRelevance", "ClassifierChain", "LabelPowerset"])
def test_predictions_agree(name):
    X, Y = make_multilabel(300, 6, 4, cardinality=1.5, noise=2, random_state=0)
    ours = getattr(skmlx, name)(GaussianNB()).fit(X, Y)
    peer = getattr(transformations, name)(GaussianNB()).fit(X, Y)
    assert_array_equal(ours.predict(X), peer.predict(X).toarray())
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X).toarray(), atol=1e-6)
