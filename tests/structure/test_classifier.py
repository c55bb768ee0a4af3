import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import skmlx
from skmlx import (
    AutoClassifier,
    CalibratedClassifier,
    ConstrainedClassifier,
    LabelPowerset,
    LinearClassifier,
    SelectiveClassifier,
    SetDecodingClassifier,
    ThresholdClassifier,
    TunedThresholdClassifier,
    predict_labels,
)
from skmlx._data.constraints import LabelRules
from skmlx.preprocessing import encode_labels
from skmlx.structure import add_ancestors
from tests.structure.rules import PARENTS, RULES, animals, is_allowed

X, TAGS = animals()
Y = encode_labels(TAGS)
NEW = np.random.default_rng(1).normal(0.2, 1, size=(150, X.shape[1]))
WRAPPERS = {
    "low": lambda model: ThresholdClassifier(model, threshold=0.02),
    "high": lambda model: ThresholdClassifier(model, threshold=0.98),
    "per label": lambda model: ThresholdClassifier(model, threshold={"tabby": 0, "pet": 0.9}),
    "top 3": lambda model: ThresholdClassifier(model, min_labels=3, max_labels=3),
    "at most 2": lambda model: ThresholdClassifier(model, threshold=0.1, max_labels=2),
    "tuned": lambda model: TunedThresholdClassifier(model, scoring="f1_macro"),
    "calibrated": lambda model: CalibratedClassifier(model, method="isotonic"),
    "decoded": SetDecodingClassifier,
    "likeliest": lambda model: SetDecodingClassifier(model, scoring="subset_accuracy"),
    "selective": lambda model: SelectiveClassifier(model, min_accuracy=0.05),
    "two deep": lambda model: TunedThresholdClassifier(CalibratedClassifier(model)),
    "pipeline": lambda model: ThresholdClassifier(
        make_pipeline(StandardScaler(), model), threshold=0.1
    ),
}


def assert_keeps_the_rules(model):
    rules, names = LabelRules.read(**RULES), model.label_names_
    sets = [set(names[row == 1]) for row in model.predict(NEW)]
    for options in {}, {"k": 3}, {"threshold": 0.05}, {"k": 2, "threshold": 0.3}:
        sets += map(set, predict_labels(model, NEW, **options))
    sets += [set(names[row]) for row in model.predict_top_k(NEW, 4)[0]]
    assert [each for each in sets if not is_allowed(each, rules)] == []
    if hasattr(model, "predict_proba"):
        proba = pd.DataFrame(model.predict_proba(NEW), columns=names)
        for child, parents in rules.parents.items():
            assert (proba[child] <= proba[parents].min(axis=1)).all()
        assert_allclose(proba[RULES["exactly_one"][0]].sum(axis=1), 1, atol=1e-3)


def test_a_flat_model_does_break_these_rules():
    with pytest.raises(AssertionError):
        assert_keeps_the_rules(LinearClassifier().fit(X, TAGS))


@pytest.mark.parametrize("name", WRAPPERS)
def test_rules_hold_inside_and_outside_any_wrapper(name):
    wrap = WRAPPERS[name]
    assert_keeps_the_rules(wrap(ConstrainedClassifier(**RULES)).fit(X, TAGS))
    assert_keeps_the_rules(ConstrainedClassifier(wrap(LinearClassifier()), **RULES).fit(X, TAGS))


@pytest.mark.parametrize("name", ["per label", "top 3", "tuned", "decoded"])
def test_the_order_of_nesting_does_not_change_the_sets(name):
    inside = WRAPPERS[name](ConstrainedClassifier(**RULES)).fit(X, TAGS)
    outside = ConstrainedClassifier(WRAPPERS[name](None), **RULES).fit(X, TAGS)
    assert_array_equal(inside.predict(NEW), outside.predict(NEW))


@pytest.mark.parametrize(
    "base",
    [LinearSVC(), LogisticRegression(), ExtraTreesClassifier(5, random_state=0), LabelPowerset()],
    ids=lambda base: type(base).__name__,
)
def test_any_model_keeps_the_rules(base):
    assert_keeps_the_rules(ConstrainedClassifier(base, **RULES).fit(X, TAGS))


def test_rules_hold_when_children_learn_from_their_parents_rows():
    model = ConstrainedClassifier(TunedThresholdClassifier(), conditional=True, **RULES)
    assert_keeps_the_rules(model.fit(X, TAGS))


def test_rules_pass_through_a_frozen_model_and_a_file(tmp_path):
    frozen = FrozenEstimator(ConstrainedClassifier(**RULES).fit(X, TAGS))
    model = TunedThresholdClassifier(frozen, scoring="f1_macro").fit(*animals(seed=2))
    skmlx.save(model, tmp_path / "model.skmlx")
    loaded = skmlx.load(tmp_path / "model.skmlx")
    assert_keeps_the_rules(loaded)
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))


def test_a_frozen_models_own_threshold_still_counts():
    frozen = FrozenEstimator(ThresholdClassifier(threshold=0.2).fit(X, Y))
    model = ConstrainedClassifier(frozen, exclusive=["cat", "dog"]).fit(X, Y)
    others = ~Y.columns.isin(["cat", "dog"])
    assert_array_equal(model.predict(NEW)[:, others], frozen.predict(NEW)[:, others])


@pytest.mark.parametrize("scoring", ["f1_macro", "f1_samples", "subset_accuracy"])
def test_auto_keeps_the_rules_that_it_is_given(scoring, tmp_path):
    model = AutoClassifier(scoring, effort="fast", random_state=0, **RULES).fit(X, TAGS)
    skmlx.save(model, tmp_path / "model.skmlx")
    loaded = skmlx.load(tmp_path / "model.skmlx")
    assert_keeps_the_rules(loaded)
    assert ["implies", ("cat", "pet"), "given"] in loaded.rules_.to_numpy().tolist()


def test_a_parent_rises_to_its_best_child():
    flat = LinearClassifier().fit(X, Y[["pet", "cat", "dog"]]).predict_proba(NEW)
    model = ConstrainedClassifier(parents={"cat": "pet", "dog": "pet"})
    proba = model.fit(X, Y[["pet", "cat", "dog"]]).predict_proba(NEW)
    assert_allclose(proba, np.column_stack([flat.max(axis=1), flat[:, 1:]]))


def test_a_child_learns_from_its_parents_rows_alone():
    exact = LinearClassifier(C=1, tol=1e-12)
    model = ConstrainedClassifier(exact, {"cat": "pet"}, conditional=True).fit(X, Y[["pet", "cat"]])
    is_pet = Y["pet"] == 1
    pet = LogisticRegression(tol=1e-10).fit(X, is_pet).predict_proba(NEW)[:, 1]
    cat = LogisticRegression(tol=1e-10).fit(X[is_pet], Y["cat"][is_pet]).predict_proba(NEW)[:, 1]
    assert_allclose(model.predict_proba(NEW), np.column_stack([pet, pet * cat]), atol=1e-4)


def test_rows_that_list_only_the_leaf_get_their_ancestors():
    leaves = Y.assign(animal=Y["animal"] * (1 - Y["pet"]), pet=0)
    complete = TunedThresholdClassifier(ConstrainedClassifier(parents=PARENTS)).fit(X, Y)
    with pytest.warns(UserWarning, match="'dog' without its parent 'pet'"):
        model = TunedThresholdClassifier(ConstrainedClassifier(parents=PARENTS)).fit(X, leaves)
    assert_allclose(model.predict_proba(NEW), complete.predict_proba(NEW))
    assert model.predict(NEW)[:, Y.columns.get_loc("pet")].any()


def test_add_ancestors_gives_a_column_to_a_parent_that_no_row_lists():
    tags = [[tag for tag in row if tag != "pet"] for row in TAGS]
    with pytest.raises(ValueError, match=r"parents names 'pet'.*add_ancestors"):
        ConstrainedClassifier(parents=PARENTS).fit(X, tags)
    assert_array_equal(add_ancestors(tags, PARENTS)[Y.columns], Y)


def test_rows_that_break_an_exclusion_are_reported_by_name():
    first = int(np.argmax(Y["dog"] & Y["fox"]))
    with pytest.warns(UserWarning, match=rf"'dog', 'fox' together \(such as row {first}\)"):
        ConstrainedClassifier(exclusive=[["fox", "dog"]]).fit(X, TAGS)


def test_cells_that_are_not_annotated_break_no_rule():
    gaps = Y.mask(np.random.default_rng(0).random(Y.shape) < 0.3)
    with warnings.catch_warnings(action="error"):
        assert_keeps_the_rules(ConstrainedClassifier(**RULES).fit(X, gaps))


def test_a_none_label_leaves_no_row_empty_unless_training_did():
    def n_empty(tags):
        model = ThresholdClassifier(ConstrainedClassifier(none_label="nothing"), threshold=0.99)
        return np.count_nonzero(model.fit(X, tags).predict(NEW).sum(axis=1) == 0)

    assert n_empty(TAGS) == 0 < n_empty([[], *TAGS[1:]])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"parents": {"cat": "pet", "pet": "dog", "dog": "cat"}}, "cycle, .*'pet'"),
        ({"parents": {"cat": "cat"}}, "cycle, 'cat'"),
        ({"exclusive": [["cat", "cow"]]}, "exclusive names 'cow'"),
        ({"none_label": "No Finding"}, "none_label names 'No Finding'"),
        ({"exclusive": "nothing"}, "use none_label"),
        ({"parents": PARENTS, "exclusive": [["cat", "striped"]]}, "'tabby' could never be on"),
        ({"exactly_one": ["day", "night"], "none_label": "nothing"}, "'nothing' could never be"),
        ({"exactly_one": [["cat", "dog"], ["dog", "fox"], ["fox", "cat"]]}, "No set of labels"),
    ],
)
def test_impossible_rules_are_refused(rules, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedClassifier(**rules).fit(X, TAGS)


def test_an_added_parent_is_unknown_where_a_child_is_and_none_is_on():
    cells = [0, 1, np.nan]
    Y = pd.DataFrame(product(cells, cells, cells), columns=["cat", "dog", "fox"])
    parents = {"cat": "pet", "dog": "pet", "pet": "animal", "fox": "animal"}
    # pandas' nullable booleans follow three-valued logic.
    cat, dog, fox = (Y[name].astype("boolean") for name in Y)
    expected = Y.assign(pet=cat | dog, animal=cat | dog | fox).astype(float)
    assert_array_equal(add_ancestors(Y, parents), expected)


def test_a_parent_that_is_known_to_be_off_settles_its_unknown_child():
    Y = pd.DataFrame({"cat": [np.nan, np.nan], "pet": [0, np.nan]})
    assert_array_equal(add_ancestors(Y, {"cat": "pet", "pet": "animal"})["animal"], [0, np.nan])
