"""The randomised forest against scikit-learn's extra trees."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score

from skmlx import RandomizedForestClassifier


@pytest.mark.parametrize("n_labels", [5, 30])
def test_it_ranks_as_well_as_extra_trees_in_a_fraction_of_the_space(rules, n_labels):
    X, Y = rules(1200, n_labels, n_features=20)
    ours = RandomizedForestClassifier(60).fit(X[:600], Y[:600])
    theirs = ExtraTreesClassifier(60, random_state=0).fit(X[:600], Y[:600])
    expected = np.column_stack([label[:, 1] for label in theirs.predict_proba(X[600:])])
    score, to_match = (
        average_precision_score(Y[600:], proba, average="micro")
        for proba in (ours.predict_proba(X[600:]), expected)
    )
    assert score > to_match - 0.01
    assert len(pickle.dumps(ours)) < len(pickle.dumps(theirs)) / 5


def test_a_leaf_holds_the_weighted_share_of_its_annotated_cells():
    rng = np.random.default_rng(0)
    place, Y, weight = np.arange(300) % 3, rng.integers(2, size=(300, 2)), rng.random((300, 2))
    Y[place == 0, 0] = 1
    model = RandomizedForestClassifier(5).fit(place[:, None], Y, sample_weight=weight)
    expected = [np.average(Y[place == at], axis=0, weights=weight[place == at]) for at in range(3)]
    assert_allclose(model.predict_proba([[0], [1], [2]]), expected, atol=2e-3)


def test_a_stump_on_all_features_takes_the_one_that_lowers_the_variance_most():
    X = np.random.default_rng(0).integers(2, size=(500, 40))
    model = RandomizedForestClassifier(3, max_features=None, max_depth=1)
    assert model.fit(X, X[:, [33, 33, 4]]).feature_importances_[33] == 1


def test_no_leaf_is_smaller_than_asked(rules):
    X, Y = rules()
    proba = RandomizedForestClassifier(1, min_samples_leaf=25).fit(X, Y).predict_proba(X)
    sizes = np.unique(proba, axis=0, return_counts=True)[1]
    assert len(sizes) > 5
    assert sizes.min() >= 25


@pytest.mark.parametrize(
    "wrong",
    [{"n_estimators": 0}, {"max_features": "all"}, {"max_features": 1.5}, {"max_depth": 0}],
)
def test_a_wrong_parameter_is_named(rules, wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must"):
        RandomizedForestClassifier(**wrong).fit(*rules(50))


def test_a_tree_that_takes_several_calls_is_grown_to_the_end():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(30_000, 40)), rng.integers(2, size=(30_000, 2))
    model = RandomizedForestClassifier(n_estimators=1, min_samples_leaf=1, random_state=0)
    assert (model.fit(X, Y).predict(X) == Y).all()
