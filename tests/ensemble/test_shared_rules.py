"""Committees keep the label rules that all their members keep."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.svm import LinearSVC

import skmlx
from skmlx import (
    BRkNN,
    ConstrainedClassifier,
    LinearClassifier,
    StackingClassifier,
    TunedThresholdClassifier,
    VotingClassifier,
    predict_labels,
)
from skmlx._data.constraints import LabelRules
from skmlx.preprocessing import encode_labels
from tests.structure.rules import PARENTS, RULES, animals, is_allowed

X, TAGS = animals()
NEW = animals(400, seed=1)[0]
MEMBERS = [
    ("linear", ConstrainedClassifier(**RULES)),
    ("neighbors", ConstrainedClassifier(BRkNN(3), **RULES)),
]
COMMITTEES = {
    "soft vote": VotingClassifier(MEMBERS),
    "hard vote": VotingClassifier(MEMBERS, voting="hard"),
    "stack": StackingClassifier(MEMBERS),
    "stack of margins": StackingClassifier(MEMBERS, final_estimator=LinearSVC()),
    "second level": StackingClassifier(final_estimator=ConstrainedClassifier(**RULES)),
}


def n_broken(model, rules, **options):
    rows = predict_labels(model, NEW, **options)
    return sum(not is_allowed(set(row), LabelRules.read(**rules)) for row in rows)


@pytest.mark.parametrize("committee", COMMITTEES.values(), ids=COMMITTEES)
def test_sets_rankings_thresholds_and_saved_models_keep_the_rules(committee, tmp_path):
    tuned = TunedThresholdClassifier(committee, scoring="f1_macro", cv=2).fit(X, TAGS)
    model = tuned.estimator_
    assert n_broken(model, RULES) == n_broken(model, RULES, k=3) == n_broken(tuned, RULES) == 0
    skmlx.save(model, tmp_path / "model.skmlx")
    assert_array_equal(skmlx.load(tmp_path / "model.skmlx").predict(NEW), model.predict(NEW))


def test_only_what_all_members_keep_binds_the_vote():
    strict = ConstrainedClassifier(parents=PARENTS, exclusive=[["cat", "dog", "nothing"]])
    loose = ConstrainedClassifier(BRkNN(3), {"tabby": "pet"}, [["cat", "dog"], ["day", "night"]])
    vote = VotingClassifier([("strict", strict), ("loose", loose)]).fit(X, TAGS)
    shared = {"parents": {"tabby": "pet"}, "exclusive": [["cat", "dog"]]}
    assert n_broken(vote, shared, threshold=0.05) == 0
    assert n_broken(vote, {"exclusive": [["day", "night"]]}, threshold=0.05) > 0
    assert n_broken(vote, {"exclusive": [["cat", "nothing"]]}, threshold=0.05) > 0


def test_a_member_without_rules_leaves_the_vote_free():
    vote = VotingClassifier([MEMBERS[0], ("free", LinearClassifier())]).fit(X, TAGS)
    mean = np.mean([member.predict_proba(NEW) for member in vote.estimators_], axis=0)
    assert_array_equal(vote.predict(NEW), mean > 0.5)


def test_the_rules_of_frozen_members_are_matched_by_name():
    Y = encode_labels(TAGS)
    backwards = FrozenEstimator(ConstrainedClassifier(BRkNN(3), **RULES).fit(X, Y.iloc[:, ::-1]))
    vote = VotingClassifier([MEMBERS[0], ("frozen", backwards)], voting="hard").fit(X, Y)
    assert n_broken(vote, RULES) == 0
    # Without "night", a row need not be "day" or "nothing".
    fewer = VotingClassifier([("frozen", backwards)]).fit(X, Y.drop(columns="night"))
    expected = backwards.predict(NEW)[:, ::-1][:, Y.columns != "night"]
    assert np.mean((fewer.predict(NEW) == expected).all(axis=1)) > 0.8
    assert n_broken(fewer, {"parents": PARENTS, "none_label": "nothing"}, threshold=0.1) == 0
