import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from skmlx import (
    BinaryRelevance,
    CalibratedClassifier,
    ClassifierChain,
    LabelPowerset,
    LinearClassifier,
    SetDecodingClassifier,
    ThresholdClassifier,
    TunedThresholdClassifier,
    explain,
    predict_labels,
)
from tests.estimators import learnable

X, Y = learnable(None, n_labels=3)
NAMES = np.array(["cat", "dog", "fox"])
TAGS = [NAMES[row > 0].tolist() for row in Y]
TEXTS = [" ".join(["the", *(f"{tag}s" for tag in tags)]) for tags in TAGS]


def text_model(classifier):
    return make_pipeline(TfidfVectorizer(), classifier)


def test_names_and_scores_come_best_first_through_searches_pipelines_and_freezing():
    search = GridSearchCV(make_pipeline(StandardScaler(), LinearClassifier()), {}, cv=2)
    model = FrozenEstimator(search.fit(X, pd.DataFrame(Y, columns=NAMES)))
    proba, sets = model.predict_proba(X), model.predict(X)
    order = np.argsort(-proba, axis=1)
    for options, chosen in [
        ({}, sets > 0),
        ({"threshold": 0.05}, proba > 0.05),
        ({"k": 2}, order.argsort(axis=1) < 2),
        ({"k": 9}, proba > 0),
        ({"k": 1, "threshold": 0.5}, (order.argsort(axis=1) < 1) & (proba > 0.5)),
    ]:
        for row, found in enumerate(predict_labels(model, X, **options)):
            expected = [(NAMES[at], proba[row, at]) for at in order[row] if chosen[row, at]]
            assert list(found.items()) == expected


def test_the_models_own_decision_is_the_default():
    model = text_model(ThresholdClassifier(min_labels=2)).fit(TEXTS, TAGS)
    assert len(predict_labels(model, ["the"])[0]) == 2


@pytest.mark.parametrize("model", [RandomForestClassifier(9, random_state=0), RidgeClassifier()])
def test_scikit_learns_models_give_positions_or_classes(model):
    found = predict_labels(model.fit(X, Y), sparse.csr_array(X))
    assert [sorted(row) for row in found] == [np.flatnonzero(r).tolist() for r in model.predict(X)]
    for y in (NAMES[Y[:, 0]], Y[:, 0], X[:, :3].argmax(axis=1)):
        found = predict_labels(model.fit(X, y), X)
        assert [list(row) for row in found] == model.predict(X)[:, None].tolist()


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        predict_labels(LinearClassifier(), X)


@pytest.mark.parametrize(
    "model",
    [
        text_model(LinearClassifier()),
        text_model(BinaryRelevance(LinearSVC())),
        text_model(TunedThresholdClassifier(CalibratedClassifier())),
        TunedThresholdClassifier(text_model(OneVsRestClassifier(LogisticRegression()))),
        SetDecodingClassifier(text_model(LinearClassifier("squared_hinge"))),
        BinaryRelevance(text_model(LogisticRegression())),
    ],
)
def test_the_telling_word_explains_each_predicted_label(model):
    model.fit(TEXTS, [["always", *tags] for tags in TAGS])
    top = explain(model, "the dogs and foxs").groupby("label").head(1)
    assert dict(zip(top.label, top.feature, strict=True)) == {"dog": "dogs", "fox": "foxs"}


def test_contributions_and_the_intercept_add_up_to_the_margin():
    model = LinearClassifier().fit(X, Y)
    for row in (X[0], X[:1], X[0].tolist(), sparse.csr_array(X)[:1]):
        table = explain(model, row, labels=[0, 1, 2], n_features=None)
        margins = table.groupby("label").contribution.sum() + model.intercept_
        assert margins.tolist() == approx(model.decision_function(X[:1])[0], abs=1e-4)


def test_a_frames_columns_keep_their_names_and_two_classes_their_signs():
    frame = pd.DataFrame({"colour": np.where(Y[:, 0], "red", "blue"), "size": X[:, 1]})
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(frame, np.where(Y[:, 0], "yes", "no"))
    blue = frame[frame.colour == "blue"]
    for row in (blue[:1], blue.iloc[0], blue.iloc[0].to_dict()):
        first = explain(model, row).iloc[0]
        assert (first.label, first.feature) == ("no", "onehotencoder__colour_blue")
        assert first.contribution > 0


def test_features_without_names_are_numbered():
    model = make_pipeline(HashingVectorizer(n_features=64), LinearClassifier()).fit(TEXTS, TAGS)
    assert explain(model, "dogs").feature.str.fullmatch(r"x\d+").tolist() == [True]


@pytest.mark.parametrize("model", [RandomForestClassifier(2), ClassifierChain(), LabelPowerset()])
def test_models_that_are_not_linear_per_label_are_refused(model):
    with pytest.raises(TypeError, match="one linear model per label"):
        explain(model.fit(X, Y), X[0])


def test_several_rows_and_unknown_labels_are_refused():
    model = LinearClassifier().fit(X, TAGS)
    with pytest.raises(ValueError, match="one row, not 2"):
        explain(model, X[:2])
    with pytest.raises(ValueError, match="no label 'cow'"):
        explain(model, X[0], labels="cow")
