import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, ensemble
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skmlx import BRkNN, LabelPowerset, LinearClassifier, MLkNN, StackingClassifier
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(150, 8, 4, random_state=0)


@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_equals_stacking_done_by_hand(passthrough, form):
    base = LogisticRegression(tol=1e-9, max_iter=1000)
    model = StackingClassifier(base, final_estimator=base, passthrough=passthrough, cv=KFold(3))
    first, kept = OneVsRestClassifier(base), X[:, : 8 * passthrough]
    held_out = cross_val_predict(first, X, Y, cv=KFold(3), method="predict_proba")
    second = OneVsRestClassifier(base).fit(np.hstack([kept, held_out]), Y)
    expected = second.predict_proba(np.hstack([kept, first.fit(X, Y).predict_proba(X)]))
    assert_allclose(model.fit(form(X), Y).predict_proba(form(X)), expected, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_are_stacked_as_in_scikit_learn(n_classes):
    y = np.array(["a", "b", "c"])[X[:, :n_classes].argmax(axis=1)]
    members = [("logistic", LogisticRegression()), ("svm", LinearSVC(random_state=0))]
    settings = {"final_estimator": LogisticRegression(), "cv": KFold(3)}
    expected = ensemble.StackingClassifier(members, **settings).fit(X, y).predict_proba(X)
    ours = StackingClassifier(members, **settings).fit(X, y).predict_proba(X)
    assert_allclose(ours, expected, atol=1e-6)


def test_a_first_level_that_memorises_is_not_believed():
    noise = np.random.default_rng(0).integers(0, 2, (150, 2))
    probabilities = StackingClassifier(BRkNN(1)).fit(X, noise).predict_proba(X)
    assert np.abs(probabilities - 0.5).max() < 0.25


@pytest.mark.parametrize("routing", [False, True])
def test_groups_keep_copies_of_a_row_from_vouching_for_it(routing):
    groups = np.arange(300) // 2
    noise = np.random.default_rng(0).integers(0, 2, (150, 2))[groups]
    twins = X[groups] + np.random.default_rng(1).normal(scale=1e-3, size=X[groups].shape)
    pipeline = make_pipeline(StackingClassifier(BRkNN(1)))
    assert np.abs(pipeline.fit(twins, noise).predict_proba(X) - 0.5).max() > 0.35
    with config_context(enable_metadata_routing=routing):
        pipeline.fit(twins, noise, **{"stackingclassifier__" * (not routing) + "groups": groups})
    assert np.abs(pipeline.predict_proba(X) - 0.5).max() < 0.25


def test_a_label_is_learnt_from_other_labels():
    points = np.random.default_rng(0).normal(size=(600, 2))
    signs = points > 0
    labels = np.column_stack([signs, signs[:, 0] ^ signs[:, 1], signs.all(axis=1)])
    assert LinearClassifier().fit(points, labels).score(points, labels) < 0.7
    assert StackingClassifier().fit(points, labels).score(points, labels) > 0.8


def test_a_frame_gains_named_columns():
    frame, named = pd.DataFrame(X[:, :2], columns=["u", "v"]), pd.DataFrame(Y[:, :2], None, [*"ab"])
    model = StackingClassifier([("one", MLkNN()), ("two", BRkNN())], passthrough=True)
    seen = model.fit(frame, named).final_estimator_.feature_names_in_
    assert seen.tolist() == ["u", "v", "one_a", "one_b", "two_a", "two_b"]


def test_the_second_level_chooses_the_sets():
    model = StackingClassifier(final_estimator=LabelPowerset(), cv=TimeSeriesSplit(3)).fit(X, Y)
    expected = model.final_estimator_.predict(model.estimators_[0].predict_proba(X))
    assert_array_equal(model.predict(X), expected)
    assert not hasattr(StackingClassifier(final_estimator=LinearSVC()), "predict_proba")


def test_nested_parameters_create_the_defaults():
    model = StackingClassifier().set_params(estimator__C=2.0, final_estimator__C=3.0).fit(X, Y)
    assert (model.estimators_[0].C_, model.final_estimator_.C_) == (2.0, 3.0)


def test_raw_text_reaches_the_first_level_but_cannot_pass_through():
    texts, tags = ["red apple", "blue car"] * 10, [["fruit"], ["vehicle"]] * 10
    model = StackingClassifier(make_pipeline(TfidfVectorizer(), LinearClassifier()))
    assert model.fit(texts, tags).score(texts, tags) == 1
    with pytest.raises(ValueError, match="Put the vectoriser before this model"):
        model.set_params(passthrough=True).fit(texts, tags)


def test_the_small_scores_of_rare_labels_do_not_set_the_second_levels_C():
    X, Y = make_multilabel(900, 30, 50, noise=3, random_state=0)
    model = StackingClassifier(random_state=0).fit(X, Y)
    variance = model.estimators_[0].predict_proba(X).var(axis=0).sum()
    assert model.final_estimator_.C_ * variance < 100
