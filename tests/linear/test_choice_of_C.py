import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import label_ranking_average_precision_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut

from skmlx import ClassifierChain, LinearClassifier, LinearClassifierCV
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(300, 30, 6, noise=2, random_state=0)


@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
def test_the_warm_path_scores_as_a_grid_search_does(loss):
    Cs, folds = [1e-4, 1e-2, 1.0], KFold(3)
    path = LinearClassifierCV(loss, Cs=Cs, cv=folds, tol=1e-8).fit(X, Y)
    scorer = make_scorer(label_ranking_average_precision_score, response_method="decision_function")
    search = GridSearchCV(LinearClassifier(loss, tol=1e-8), {"C": Cs}, cv=folds, scoring=scorer)
    search.fit(X, Y)
    assert_allclose(path.scores_.mean(axis=0), search.cv_results_["mean_test_score"], atol=1e-3)
    assert search.best_params_["C"] == path.C_
    assert_allclose(path.coef_, search.best_estimator_.coef_)


def test_the_warm_path_for_classes_scores_as_cold_fits_do():
    y, Cs = Y.argmax(axis=1), [1e-3, 1e-2, 1e-1]
    path = LinearClassifierCV(Cs=Cs, tol=1e-8).fit(X, y)
    cold = [LinearClassifierCV(Cs=[C], tol=1e-8).fit(X, y).scores_[:, 0] for C in Cs]
    assert_allclose(path.scores_.T, cold, atol=5e-3)


def test_a_chain_can_choose_its_C():
    chain = ClassifierChain(LinearClassifierCV(Cs=[1e-9, 0.1], cv=2)).fit(X, Y)
    assert chain.estimators_[0].C_ == 0.1


def test_a_score_that_needs_a_threshold_is_refused():
    with pytest.raises(ValueError, match="GridSearchCV"):
        LinearClassifierCV(scoring="f1_micro").fit(X, Y)


@pytest.mark.parametrize("factor", [1e-3, 1e4])
def test_automatic_C_makes_the_unit_of_the_features_irrelevant(factor):
    scaled = LinearClassifier().fit(X * factor, Y).predict_proba(X * factor)
    assert_allclose(scaled, LinearClassifier().fit(X, Y).predict_proba(X), atol=1e-3)


def test_one_huge_feature_does_not_silence_the_others():
    with_huge = np.column_stack([X, np.random.default_rng(0).normal(size=len(X)) * 1e6])
    plain, mixed = LinearClassifier().fit(X, Y), LinearClassifier().fit(with_huge, Y)
    assert pytest.approx(plain.C_, rel=0.2) == mixed.C_


@pytest.mark.parametrize(
    "params", [{"C": 0}, {"C": "best"}, {"loss": "hinge"}, {"tol": -1}, {"class_weight": {2: 1}}]
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        LinearClassifier(**params).fit(X, Y)


def test_automatic_C_takes_weights_for_repeated_rows():
    times = np.arange(len(X)) % 3
    repeated = LinearClassifier().fit(X.repeat(times, axis=0), Y.repeat(times, axis=0))
    assert_allclose(LinearClassifier().fit(X, Y, times).C_, repeated.C_, rtol=1e-5)


def test_weights_that_sum_to_one_give_the_unweighted_model():
    weighted = LinearClassifier().fit(X, Y, np.full(len(X), 1 / len(X)))
    assert_allclose(weighted.coef_, LinearClassifier().fit(X, Y).coef_, atol=1e-3)


def test_the_folds_take_groups():
    model = LinearClassifierCV(Cs=2, cv=LeaveOneGroupOut()).fit(X, Y, groups=np.arange(len(X)) % 3)
    assert model.scores_.shape == (3, 2)


@pytest.mark.parametrize("method", ["fit", "fit_columns"])
def test_whole_groups_expose_a_C_that_only_memorises(method):
    rng, groups = np.random.default_rng(0), np.arange(200) % 40
    X, Y = rng.normal(size=(40, 50))[groups], rng.integers(2, size=(40, 4))[groups]
    X += rng.normal(scale=1e-3, size=X.shape)  # exact copies would stay together anyway
    model = LinearClassifierCV(Cs=[10.0], scoring="roc_auc_micro")
    assert clone(model).fit(X, Y).scores_.mean() > 0.95
    if method == "fit":
        model.fit(X, Y, groups=groups)
    else:
        model.fit_columns(TrainingSet(X, Labels.unnamed(Y > 0), groups=groups))
    assert model.scores_.mean() < 0.65
