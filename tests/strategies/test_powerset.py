import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from skmlx import LabelPowerset
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(200, 10, 5, noise=2, random_state=0)


def test_predictions_are_the_likeliest_set_and_the_exact_marginals():
    sets, classes = np.unique(Y, axis=0, return_inverse=True)
    joint = LogisticRegression(tol=1e-9, max_iter=999).fit(X, classes.ravel()).predict_proba(X)
    model = LabelPowerset(LogisticRegression(tol=1e-9, max_iter=999)).fit(X, Y)
    assert_array_equal(model.predict(X), sets[joint.argmax(axis=1)])
    assert_allclose(model.predict_proba(X), joint @ sets, atol=1e-5)
    listed, proba = model.predict_set_proba(X)
    assert_allclose(proba @ listed.toarray(), joint @ sets, atol=1e-4)


@pytest.mark.parametrize("pruning", [{"min_count": 2}, {"max_sets": 3}])
def test_a_rare_set_counts_for_its_largest_frequent_subsets(pruning):
    tags = [["a", "b"]] * 2 + [["c"]] * 3 + [["a"]] * 4 + [["a", "b", "c"], ["d"]]
    model = LabelPowerset(DummyClassifier(), **pruning).fit(np.zeros((11, 1)), tags)
    assert model.label_sets_.toarray().tolist() == [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0]]
    assert_allclose(model.estimator_.class_prior_, np.array([5, 3, 3]) / 11)


def test_pruning_everything_is_refused():
    with pytest.raises(ValueError, match="Lower min_count"):
        LabelPowerset(min_count=500).fit(X, Y)


def test_as_many_sets_as_rows_is_refused_with_the_size():
    distinct = np.arange(2**19)[:, None] >> np.arange(19) & 1
    with pytest.raises(MemoryError, match=r"524,288 sets.*GB.*min_count"):
        LabelPowerset().fit(np.zeros((2**19, 1)), distinct)


def test_class_weights_by_number_are_refused():
    with pytest.raises(ValueError, match="numbered label sets"):
        LabelPowerset(LogisticRegression(class_weight={1: 5})).fit(X, Y)
