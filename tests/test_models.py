"""Reading models that are not ours."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import skmlx
from skmlx.metrics import get_scorer
from tests.estimators import learnable


class Echo(ClassifierMixin, BaseEstimator):
    classes_ = np.arange(3)

    def predict(self, X):
        return X


def test_a_model_that_numbers_its_labels_is_not_taken_for_multiclass():
    Y = np.array([[1, 1, 0], [0, 0, 1]])
    assert get_scorer("f1_micro")(Echo(), Y, Y) == 1


class OwnTopK(OneVsRestClassifier):
    def predict_top_k(self, X):
        raise AssertionError("this is not the method that skmlx means")


def test_a_method_of_the_same_name_does_not_make_a_model_ours():
    X, Y = learnable(None)
    foreign = OwnTopK(LogisticRegression())
    model = skmlx.ThresholdClassifier(foreign, min_labels=1, max_labels=1).fit(X, Y)
    best = foreign.fit(X, Y).predict_proba(X).argmax(axis=1)
    assert_array_equal(model.predict(X).argmax(axis=1), best)
    assert [next(iter(row)) for row in skmlx.predict_labels(foreign, X, k=1)] == best.tolist()


def test_scikit_learns_threshold_tuner_keeps_its_threshold():
    X, Y = learnable(None, 1)
    X = X + np.random.default_rng(1).normal(size=X.shape)
    tuner = TunedThresholdClassifierCV(LogisticRegression(), scoring="recall", cv=2)
    predicted = clone(tuner).fit(X, Y[:, 0]).predict(X)
    assert predicted.mean() > 0.9
    assert_array_equal(skmlx.BinaryRelevance(tuner).fit(X, Y).predict(X)[:, 0], predicted)
    named = skmlx.predict_labels(tuner.fit(X, Y[:, 0]), X)
    assert [next(iter(row)) for row in named] == predicted.tolist()


@pytest.mark.parametrize("final", [LogisticRegression(), skmlx.LinearClassifier()], ids=str)
def test_a_sampler_in_a_pipeline_acts_in_training_only(final, imblearn):
    X, Y = learnable(None, 2)
    sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    pipeline = imblearn.pipeline.make_pipeline(StandardScaler(), sampler, final)
    expected = clone(pipeline).fit(X, Y[:, 0]).predict_proba(X)[:, 1]
    model = skmlx.BinaryRelevance(pipeline).fit(X, Y, groups=np.arange(120) // 2)
    assert_allclose(model.predict_proba(X)[:, 0], expected)
    assert skmlx.ClassifierChain(pipeline).fit(X, Y).score(X, Y) > 0.9
    assert len(skmlx.predict_labels(model.estimators_[0], X)) == 120
    assert len(skmlx.explain(model, X[0], labels=0)) == 4


@pytest.mark.parametrize("base", [LinearSVC(), LogisticRegression()], ids=str)
@pytest.mark.parametrize(
    "name",
    ["ThresholdClassifier", "TunedThresholdClassifier", "CalibratedClassifier",
     "SetDecodingClassifier"],
)  # fmt: skip
def test_a_decision_wrapper_fits_a_single_target_model_for_each_label(name, base):
    X, Y = learnable(None)
    bare, spelled_out = (
        getattr(skmlx, name)(m).fit(X, Y) for m in (base, skmlx.BinaryRelevance(base))
    )
    assert_array_equal(bare.predict(X), spelled_out.predict(X))
    assert bare.score(X, Y) > 0.9


@pytest.mark.parametrize("model", [skmlx.LinearClassifier(), OneVsRestClassifier(LinearSVC())])
def test_tags_are_not_matched_by_position_with_a_model_that_has_no_names(model):
    X, Y = learnable(None, 3)
    shifted = [np.array(list("bcd"))[row > 0].tolist() for row in Y]
    fitted = clone(model).fit(X, Y)
    with pytest.raises(ValueError, match="encode_labels"):
        get_scorer("f1_micro")(fitted, X, shifted)
    with pytest.raises(ValueError, match="encode_labels"):
        skmlx.ThresholdClassifier(FrozenEstimator(fitted)).fit(X, shifted)


def test_a_frame_of_cell_weights_is_matched_by_name():
    X, Y = learnable(None, 3)
    Y = pd.DataFrame(Y, columns=list("abc"))
    weight = 1 + Y * [0, 5, 50]
    first, second = (skmlx.LinearClassifier().fit(X, Y, w) for w in (weight, weight[list("cab")]))
    assert_array_equal(first.coef_, second.coef_)


@pytest.mark.parametrize(
    "model", [skmlx.LinearClassifier(), skmlx.ClassifierChain(), skmlx.MLkNN()]
)
def test_arrays_in_cells_are_numbers(model):
    X, Y = learnable(None, 3)
    expected = clone(model).fit(X, Y).predict_proba(X)
    for cells in pd.Series(list(X)), pd.DataFrame({"first": X[:, 0], "rest": list(X[:, 1:])}):
        assert_allclose(clone(model).fit(cells, Y).predict_proba(cells), expected, atol=1e-6)
