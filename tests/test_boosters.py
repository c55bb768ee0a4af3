"""XGBoost, LightGBM and CatBoost, as base models and as multilabel models of their own."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score, roc_auc_score
from xgboost import XGBClassifier

import skmlx
from skmlx.metrics import get_scorer
from skmlx.model_selection import cross_val_predict
from tests.estimators import features_for, learnable

CAT = {"iterations": 8, "depth": 2, "learning_rate": 0.8, "verbose": 0, "thread_count": 1}
CAT |= {"allow_writing_files": False}
XGBOOST = XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1)
LIGHTGBM = LGBMClassifier(n_estimators=8, learning_rate=0.4, min_child_samples=3, verbose=-1)
LIGHTGBM.set_params(n_jobs=1)
BOOSTERS = {"xgboost": XGBOOST, "lightgbm": LIGHTGBM, "catboost": CatBoostClassifier(**CAT)}
MULTILABEL = {
    "xgboost": XGBOOST,
    "catboost": CatBoostClassifier(loss_function="MultiLogloss", **CAT),
    "ridge": RidgeClassifier(),
}
WRAPPERS = {
    "threshold": skmlx.ThresholdClassifier,
    "tuned": skmlx.TunedThresholdClassifier,
    "calibrated": skmlx.CalibratedClassifier,
    "decoding": skmlx.SetDecodingClassifier,
    "stacking": lambda model: skmlx.StackingClassifier(model, cv=2),
    "voting": lambda model: skmlx.VotingClassifier([("only", model)], voting="hard"),
    "partition": lambda model: skmlx.LabelPartitionClassifier(model, groups=[[0, 1]]),
}
STRATEGIES = [
    skmlx.BinaryRelevance,
    skmlx.ClassifierChain,
    skmlx.LabelPowerset,
    lambda base: skmlx.OutputCodeClassifier(base, code_size=2),
    lambda base: skmlx.RAkEL(base, labelset_size=2, overlap=False),
    lambda base: skmlx.ChainEnsemble(base, n_estimators=2),
    skmlx.TunedThresholdClassifier,
]


@pytest.mark.parametrize("booster", BOOSTERS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_booster_serves_as_the_base_model(strategy, booster):
    X, Y = learnable(None, 3)
    model = strategy(BOOSTERS[booster]).fit(X, Y)
    assert model.score(X, Y) > 0.9
    assert roc_auc_score(Y, model.predict_proba(X)) > 0.95


@pytest.mark.parametrize("n_labels", [1, 2, 3])
@pytest.mark.parametrize("name", MULTILABEL)
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_multilabel_model_is_scored_and_named(name, n_labels, as_frame):
    X, Y = learnable(None, n_labels)
    X = X + np.random.default_rng(1).normal(scale=0.7, size=X.shape)
    target = pd.DataFrame(Y, columns=list("cab")[:n_labels]) if as_frame else Y
    model = clone(MULTILABEL[name]).fit(X, target)
    predicted = model.predict(X).reshape(Y.shape)
    expected = f1_score(Y.ravel(), predicted.ravel())
    assert get_scorer("f1_micro")(model, X, target) == pytest.approx(expected)
    assert 0.8 < get_scorer("roc_auc_macro")(model, X, target) <= 1
    if n_labels > 1:
        assert [len(row) for row in skmlx.predict_labels(model, X)] == predicted.sum(1).tolist()
        frozen = skmlx.ThresholdClassifier(FrozenEstimator(model)).fit(X, target)
        assert_array_equal(frozen.predict(X), predicted)


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("name", MULTILABEL)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_multilabel_model_works_in_every_wrapper(wrapper, name, n_labels):
    X, Y = learnable(None, n_labels)
    assert WRAPPERS[wrapper](MULTILABEL[name]).fit(X, Y).score(X, Y) > 0.9


@pytest.mark.parametrize("name", MULTILABEL)
def test_a_constant_label_is_kept_from_a_multilabel_model(name):
    X, Y = learnable(None, 3)
    Y[:, 1] = 0
    assert (cross_val_predict(MULTILABEL[name], X, Y, cv=2) == Y).mean() > 0.95


def test_validation_labels_reach_a_multilabel_model_by_name():
    X, Y = learnable(None, 3)
    Y[:, 0] = 0
    frame = pd.DataFrame(Y, columns=list("abc"))
    model = skmlx.ThresholdClassifier(XGBOOST)
    model.fit(X, frame, eval_set=[(X, frame[list("cab")])], verbose=False)
    direct = clone(XGBOOST).fit(X, Y[:, 1:], eval_set=[(X, Y[:, 1:])], verbose=False)
    assert model.estimator_.evals_result() == direct.evals_result()


@pytest.mark.parametrize("spelling", ["eval_set", "eval_X", "several eval_X"])
@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_validation_weights_follow_the_annotated_rows(spelling):
    if spelling != "eval_set" and "eval_X" not in signature(LGBMClassifier.fit).parameters:
        pytest.skip("needs LightGBM 4.7")
    X, Y = learnable(None, 2)
    partial, weight = Y.astype(float), np.arange(120) % 5 + 1.0
    partial[::3, 1] = np.nan
    validation = {
        "eval_set": {"eval_set": [(X, partial)]},
        "eval_X": {"eval_X": X, "eval_y": partial},
        "several eval_X": {"eval_X": (X,), "eval_y": (partial,)},
    }[spelling]
    model = skmlx.BinaryRelevance(LIGHTGBM).fit(X, Y, eval_sample_weight=[weight], **validation)
    known = ~np.isnan(partial[:, 1])
    direct = clone(LIGHTGBM).fit(
        X, Y[:, 1], eval_set=[(X[known], Y[known, 1])], eval_sample_weight=[weight[known]]
    )
    assert model.estimators_[1].evals_result_ == direct.evals_result_


@pytest.mark.parametrize("booster", ["xgboost", "catboost"])
def test_each_link_gets_its_own_validation_set(booster):
    X, Y = learnable(None, 3)
    model = skmlx.ClassifierChain(BOOSTERS[booster])
    assert model.fit(X, Y, eval_set=(X[:40], Y[:40]), verbose=False).score(X, Y) > 0.9


def test_weights_reach_a_model_that_knows_no_routing():
    X, Y = learnable(None, 2)
    weight = np.arange(120) % 5 + 1.0
    with config_context(enable_metadata_routing=True):
        model = skmlx.BinaryRelevance(BOOSTERS["catboost"]).fit(X, Y, sample_weight=weight)
    direct = clone(BOOSTERS["catboost"]).fit(X, Y[:, 0], sample_weight=weight)
    assert_allclose(model.predict_proba(X)[:, 0], direct.predict_proba(X)[:, 1])


@pytest.mark.parametrize("classes", [["no", "yes"], ["a", "b", "c", "rare"], [0, 2, 3, 1]])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_xgboost_takes_any_classes_even_if_a_fold_lacks_one(wrapper, classes):
    index = np.arange(120) % min(3, len(classes))
    index[0] = len(classes) - 1
    X, y = features_for(None, np.eye(4)[index]), np.array(classes)[index]
    assert np.mean(WRAPPERS[wrapper](XGBOOST).fit(X, y).predict(X) == y) > 0.95


def test_a_stack_keeps_the_validation_set_from_its_second_level():
    X, Y = learnable(None, 2)
    model = skmlx.StackingClassifier(skmlx.BinaryRelevance(XGBOOST), cv=2)
    assert model.fit(X, Y, eval_set=[(X, Y)]).estimators_[0].estimators_[1].evals_result()
