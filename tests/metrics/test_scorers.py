import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import config_context, metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skmlx import LinearClassifier
from skmlx.metrics import UnseenLabelsWarning, _scorers, evaluate, get_scorer, get_scorer_names
from skmlx.model_selection import MultilabelStratifiedKFold
from tests.metrics.cases import problem, with_holes

Y, X, _ = problem(1, n_rows=90, n_labels=3)
NAMES = np.array(["a", "b", "c"])
TAGS = [list(NAMES[row > 0]) for row in Y]
WEIGHT = np.linspace(0.1, 3, len(Y))


def search(scoring, model=None, **options):
    cv = MultilabelStratifiedKFold(3)
    model = model or LinearClassifier()
    return GridSearchCV(
        model, {"C": [1, 10]}, scoring=scoring, cv=cv, error_score="raise", **options
    )


def test_every_scorer_is_its_metric_with_losses_negated():
    model, propensity = LinearClassifier().fit(X, Y), [0.2, 0.5, 1]
    outputs = model.predict(X), model.predict_proba(X)
    for name, value in evaluate(Y, *outputs, get_scorer_names(), propensity=propensity).items():
        sign = -1 if name.endswith(("loss", "error", "brier_score")) else 1
        scorer = pickle.loads(pickle.dumps(get_scorer(name, propensity=propensity)))
        assert scorer(model, X, Y) == approx(sign * value)
    assert get_scorer("neg_log_loss")(model, X, Y) == get_scorer("log_loss")(model, X, Y)


@pytest.mark.parametrize("name", ["f1_macro", "roc_auc", "precision_at_1"])
def test_a_search_gives_the_same_scores_for_every_target_form(name):
    expected = search(get_scorer(name)).fit(X, Y).best_score_
    for target in (sparse.csr_array(Y), pd.DataFrame(Y, columns=NAMES), TAGS, pd.Series(TAGS)):
        assert search(get_scorer(name)).fit(X, target).best_score_ == approx(expected)
    for target in (with_holes(Y, 0), NAMES[X.argmax(axis=1)], Y[:, 0], Y[:, :1]):
        assert search(get_scorer(name)).fit(X, target).best_score_ > 0.2


def test_a_search_survives_a_tag_that_one_fold_alone_has():
    with pytest.warns(UnseenLabelsWarning, match="'aa'"):
        found = search(get_scorer("f1_micro")).fit(X, [["aa"], *TAGS[1:]]).best_score_
    assert found == approx(search(get_scorer("f1_micro")).fit(X, TAGS).best_score_, abs=0.08)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_scorers_of_a_search(routing):
    scoring = {"f1": get_scorer("f1_micro"), "auc": get_scorer("roc_auc")}
    with config_context(enable_metadata_routing=routing):
        fitted = search(scoring, refit="f1").fit(X, Y, sample_weight=WEIGHT)
    train, test = next(fitted.cv.split(X, Y))
    predicted = LinearClassifier(C=1).fit(X[train], Y[train], WEIGHT[train]).predict(X[test])
    weighted, plain = (
        metrics.f1_score(Y[test], predicted, average="micro", sample_weight=weight)
        for weight in (WEIGHT[test], None)
    )
    # Without routing, it depends on the version of scikit-learn whether scorers get weights.
    allowed = [weighted] if routing else [weighted, plain]
    assert approx(fitted.cv_results_["split0_test_f1"][0]) in allowed


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("n_labels", [1, 2, 3])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5, random_state=0),
        OneVsRestClassifier(LinearSVC()),
        make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression())),
    ],
)
def test_scikit_learns_models_are_scored_the_right_way_round(model, n_labels):
    target = Y[:, :n_labels]
    model.fit(X, target)
    assert get_scorer("roc_auc")(model, X, target) > 0.7
    expected = metrics.accuracy_score(target, model.predict(X))
    assert get_scorer("subset_accuracy")(model, X, target) == approx(expected)


def test_classes_are_matched_by_value_when_some_are_absent():
    y = X.argmax(axis=1)
    model = RandomForestClassifier(5, random_state=0).fit(X, y)
    assert get_scorer("precision_at_1")(model, X[y > 0], y[y > 0]) > 0.9


def test_large_problems_are_scored_from_the_top_k(monkeypatch):
    model = make_pipeline(StandardScaler(), LinearClassifier()).fit(X, TAGS)
    expected = get_scorer("ndcg_at_2")(model, X, TAGS)
    monkeypatch.setattr(_scorers, "_DENSE_CELLS", 0)
    assert get_scorer("ndcg_at_2")(model, X, TAGS) == approx(expected)


def test_frames_with_no_name_in_common_are_refused():
    model = LinearClassifier().fit(X, pd.DataFrame(Y, columns=NAMES))
    with pytest.raises(ValueError, match="same column names"):
        model.score(X, pd.DataFrame(Y))
