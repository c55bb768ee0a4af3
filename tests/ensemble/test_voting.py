import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, ensemble, multioutput
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skmlx import BinaryRelevance, BRkNN, LinearClassifier, MLkNN, VotingClassifier
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(120, 8, 4, random_state=0)
FOREST = ensemble.ExtraTreesClassifier(5, min_samples_leaf=3, random_state=0)


@settings(max_examples=6)
@given(st.lists(st.sampled_from([0, 0.3, 1, 7]), min_size=2, max_size=2))
def test_soft_voting_is_the_weighted_mean_of_any_models(weights):
    members = [("forest", FOREST), ("logistic", LogisticRegression()), ("near", MLkNN())]
    model = VotingClassifier(members, weights=[1, *weights]).fit(X, Y)
    each = [
        np.column_stack([part[:, 1] for part in clone(FOREST).fit(X, Y).predict_proba(X)]),
        OneVsRestClassifier(LogisticRegression()).fit(X, Y).predict_proba(X),
        MLkNN().fit(X, Y).predict_proba(X),
    ]
    assert_allclose(model.predict_proba(X), np.average(each, 0, [1, *weights]), atol=1e-6)
    assert len(model.estimators_) == 1 + np.count_nonzero(weights)


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_are_voted_on_as_in_scikit_learn(voting, n_classes):
    y = np.array(["a", "b", "c"])[X[:, :n_classes].argmax(axis=1)]
    members = [("forest", FOREST), ("logistic", LogisticRegression(C=1e-3))]
    expected = ensemble.VotingClassifier(members, voting=voting).fit(X, y).predict(-X)
    assert_array_equal(VotingClassifier(members, voting=voting).fit(X, y).predict(-X), expected)


def test_hard_voting_needs_more_than_half_of_the_weight():
    members = [("svm", LinearSVC()), ("one", BRkNN(1)), ("many", BRkNN(60))]
    model = VotingClassifier(members, voting="hard", weights=[0.1, 0.2, 0.3]).fit(X, Y)
    votes = np.tensordot([1, 2, 3], [member.predict(X) for member in model.estimators_], 1)
    assert (votes == 3).any()
    assert_array_equal(model.predict(X), votes > 3)
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    "wrapper", [multioutput.MultiOutputClassifier, multioutput.ClassifierChain]
)
def test_scikit_learns_own_wrappers_are_fitted_as_they_are(wrapper):
    model = VotingClassifier([("theirs", wrapper(LogisticRegression()))]).fit(X, Y)
    assert_array_equal(model.predict(X), wrapper(LogisticRegression()).fit(X, Y).predict(X))


def test_a_forest_may_see_constant_labels():
    wide = np.column_stack([Y, np.ones(120), np.zeros(120)])
    probabilities = VotingClassifier([("forest", FOREST)]).fit(X, wide).predict_proba(X)
    assert_allclose(probabilities[:, 4:], [[1, 0]] * 120, atol=1e-12)


def test_a_frozen_member_is_not_refitted_and_its_labels_are_matched_by_name():
    frame = pd.DataFrame(Y, columns=list("abcd"))
    fitted = LinearClassifier().fit(X, frame[list("dcba")])
    model = clone(VotingClassifier([("old", FrozenEstimator(fitted))]))
    model.fit(-X[:9], frame[:9], sample_weight=np.ones(9))
    assert_allclose(model.predict_proba(X), fitted.predict_proba(X)[:, ::-1])
    with pytest.raises(NotFittedError):
        VotingClassifier([("old", FrozenEstimator(MLkNN()))]).fit(X, Y)


def test_a_frozen_member_of_another_width_is_refused_in_fit():
    frozen = FrozenEstimator(LinearClassifier().fit(X, Y[:, :3]))
    with pytest.raises(ValueError, match="3 columns, but Y has 4"):
        VotingClassifier([("old", frozen)]).fit(X, Y)


def test_raw_text_reaches_pipelines():
    texts, tags = ["red apple", "green apple", "red car"], [["fruit", "red"], ["fruit"], ["red"]]
    members = [
        ("words", make_pipeline(TfidfVectorizer(), LinearClassifier())),
        (
            "letters",
            make_pipeline(TfidfVectorizer(analyzer="char"), ensemble.ExtraTreesClassifier()),
        ),
    ]
    model = VotingClassifier(members, n_jobs=2).fit(texts, tags, sample_weight=[1, 2, 1])
    assert model.predict(texts).tolist() == [[1, 1], [1, 0], [0, 1]]


def test_members_can_be_tuned_replaced_and_dropped_by_name():
    given = [("first", LinearClassifier()), ("second", MLkNN())]
    model = VotingClassifier(given, weights=[1, 2])
    model.set_params(first="drop", second=BRkNN(), second__n_neighbors=3)
    assert model.get_params()["second__n_neighbors"] == 3
    assert list(model.fit(X, Y).named_estimators_) == ["second"]
    assert_allclose(model.predict_proba(X), BRkNN(3).fit(X, Y).predict_proba(X), atol=1e-12)
    assert [type(member) for _, member in given] == [LinearClassifier, MLkNN]


def test_the_default_members_can_be_searched_over():
    search = GridSearchCV(VotingClassifier(), {"linear__C": [1e-6, 1.0]}, cv=2).fit(X, Y)
    assert search.best_estimator_.named_estimators_["linear"].C_ == 1.0


def test_metadata_routing_gives_each_member_what_it_requests():
    weight = np.arange(120.0)
    with config_context(enable_metadata_routing=True):
        members = [
            ("with", LogisticRegression().set_fit_request(sample_weight="importance")),
            ("without", LogisticRegression().set_fit_request(sample_weight=False)),
        ]
        fitted = VotingClassifier(members).fit(X, Y, importance=weight).estimators_
    for member, expected in zip(fitted, [weight, None], strict=True):
        alone = BinaryRelevance(LogisticRegression()).fit(X, Y, sample_weight=expected)
        assert_allclose(member.predict_proba(X), alone.predict_proba(X))


@pytest.mark.parametrize(
    "params, message",
    [
        ({"estimators": []}, "list of .name, model. pairs"),
        ({"estimators": [MLkNN(), BRkNN()]}, "list of .name, model. pairs"),
        ({"estimators": [("a", MLkNN()), ("a", BRkNN())]}, "cannot be named 'a'"),
        ({"estimators": [("weights", MLkNN())]}, "cannot be named 'weights'"),
        ({"estimators": [("svm", LinearSVC())]}, "'svm' has no predict_proba"),
        ({"weights": [1]}, "one number for each of the 2 members"),
        ({"weights": [1, -1]}, "not -1"),
        ({"weights": [0, 0]}, "zero for every member"),
        ({"voting": "loud"}, "voting must be one of"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        VotingClassifier(**params).fit(X, Y)
