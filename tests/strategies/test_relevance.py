import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import LinearSVC

from skmlx import BinaryRelevance, ClassifierChain, LabelPowerset, OutputCodeClassifier
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(200, 10, 5, cardinality=1.5, noise=2, random_state=0)
STRATEGIES = [BinaryRelevance, ClassifierChain, LabelPowerset, OutputCodeClassifier]


@pytest.mark.parametrize(
    "base", [LogisticRegression(), GaussianNB(), RandomForestClassifier(5, random_state=0)], ids=str
)
@pytest.mark.parametrize("y", [Y, Y.argmax(axis=1)], ids=["labels", "classes"])
def test_probabilities_are_those_of_one_vs_rest(base, y):
    ours, peer = BinaryRelevance(base).fit(X, y), OneVsRestClassifier(base).fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)


def test_each_label_has_a_binary_estimator_of_its_own():
    model = BinaryRelevance().fit(X, Y)
    singly = [estimator.predict_proba(X)[:, 1] for estimator in model.estimators_]
    assert_allclose(np.transpose(singly), model.predict_proba(X))
    assert_allclose(X @ model.coef_.T + model.intercept_, model.decision_function(X))


def test_a_base_models_own_threshold_is_kept():
    base = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    model = BinaryRelevance(base).fit(X, Y)
    assert_array_equal(model.predict(X), model.predict_proba(X) >= 0.1)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_base_model_without_probabilities_gives_margins(strategy):
    model = strategy(LinearSVC()).fit(X, Y)
    assert not hasattr(model, "predict_proba")
    assert_array_equal(model.decision_function(X) > 0, model.predict(X))
    assert model.score(X, Y) > 0.3


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_sparse_features_are_made_dense_only_for_models_that_need_it(strategy):
    dense, packed = strategy(GaussianNB()), strategy(GaussianNB())
    for model in (dense, packed):
        model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})
    assert_array_equal(
        packed.fit(sparse.csr_array(X), Y).predict(sparse.csr_array(X)), dense.fit(X, Y).predict(X)
    )
    huge = sparse.eye_array(200_000, 10**7, format="csr")
    with pytest.raises(MemoryError, match=r"dense copy.*GaussianNB"):
        strategy(GaussianNB()).fit(huge, np.tile(np.eye(2), (100_000, 1)))


def test_very_wide_sparse_features_stay_sparse():
    wide = sparse.eye_array(50_000, 10**6, format="csr")
    model = BinaryRelevance(make_pipeline(MaxAbsScaler(), LinearSVC(C=10)))
    assert model.fit(wide, np.tile(np.eye(2), (25_000, 1))).predict(wide[:2]).trace() == 2


@pytest.mark.parametrize("strategy", [BinaryRelevance, LabelPowerset, OutputCodeClassifier])
def test_raw_text_reaches_a_pipeline(strategy):
    texts, tags = ["red hat", "blue hat", "red car"] * 4, [["red", "hat"], ["hat"], ["red"]] * 4
    model = strategy(make_pipeline(CountVectorizer(), LogisticRegression(C=10)))
    assert model.fit(texts, tags).score(texts, tags) == 1


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("per_cell", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(routing, per_cell):
    weight = np.random.default_rng(0).random(Y.shape if per_cell else len(Y))
    with config_context(enable_metadata_routing=routing):
        last = LogisticRegression()
        last = last.set_fit_request(sample_weight=True) if routing else last
        model = BinaryRelevance(make_pipeline(MaxAbsScaler(), last)).fit(X, Y, sample_weight=weight)
    peer = LogisticRegression().fit(
        MaxAbsScaler().fit_transform(X), Y[:, 2], weight[:, 2] if per_cell else weight
    )
    assert_allclose(model.estimators_[2][-1].coef_, peer.coef_)


def test_with_routing_on_weights_follow_the_base_models_request():
    def fit(request):
        base = LogisticRegression().set_fit_request(sample_weight=request)
        return BinaryRelevance(base).fit(X, Y, sample_weight=np.arange(len(Y)))

    with config_context(enable_metadata_routing=True):
        assert_array_equal(fit(False).coef_, BinaryRelevance(LogisticRegression()).fit(X, Y).coef_)
        with pytest.raises(UnsetMetadataPassedError):
            fit(None)


def test_a_base_model_sees_only_the_annotated_rows():
    partial = Y.astype(float)
    partial[:80, 1] = np.nan
    model = BinaryRelevance(LogisticRegression()).fit(X, partial)
    assert_allclose(model.coef_[1], LogisticRegression().fit(X[80:], Y[80:, 1]).coef_[0])


def test_mini_batches_add_up_to_one_fit():
    model = BinaryRelevance(BernoulliNB())
    for rows in np.array_split(np.argsort(Y[:, 0]), 5):
        model.partial_fit(X[rows], Y[rows])
    assert_allclose(
        model.predict_proba(X), BinaryRelevance(BernoulliNB()).fit(X, Y).predict_proba(X)
    )
    assert not hasattr(BinaryRelevance(LogisticRegression()), "partial_fit")


def test_mini_batches_of_tags_are_aligned_by_name():
    model = BinaryRelevance(SGDClassifier(random_state=0))
    model.partial_fit([[1, 0]], [["b"]], classes=["a", "b"]).partial_fit([[0, 1]], [["a"]])
    assert model.predict([[0, 1]]).tolist() == [[1, 0]]
    with pytest.raises(ValueError, match=r"'c'.*classes="):
        model.partial_fit([[1, 1]], [["c"]])


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_each_booster_stops_early_on_its_own_validation_column():
    lightgbm = pytest.importorskip("lightgbm")
    base = lightgbm.LGBMClassifier(early_stopping_round=3, is_unbalance=True, verbose=-1, n_jobs=1)
    frame = pd.DataFrame(Y, columns=list("abcde"))
    shuffled = frame[150:][list("edcba")]
    model = BinaryRelevance(base).fit(X[:150], frame[:150], eval_set=[(X[150:], shuffled)])
    peer = base.fit(X[:150], Y[:150, 1], eval_set=[(X[150:], Y[150:, 1])])
    assert model.estimators_[1].evals_result_ == peer.evals_result_


def test_processes_give_the_same_model():
    serial, parallel = (BinaryRelevance(LogisticRegression(), n_jobs=n).fit(X, Y) for n in (1, 2))
    assert_array_equal(serial.coef_, parallel.coef_)


def test_a_nested_parameter_creates_the_default_base_model():
    model = BinaryRelevance(n_jobs=2).set_params(estimator__C=3).fit(X, Y)
    assert (model.estimators_[0].C_, model.estimators_[0].n_jobs) == (3, 2)
    assert BinaryRelevance().estimator is None


def test_a_base_model_that_sorts_indices_gets_a_copy():
    unsorted = sparse.csr_matrix(X)[:, ::-1]
    unsorted.indices.setflags(write=False)
    assert (
        BinaryRelevance(LogisticRegression(solver="liblinear"))
        .fit(unsorted, Y)
        .score(X[:, ::-1], Y)
        > 0.3
    )
    assert not unsorted.has_sorted_indices


def test_rows_as_tuples_must_have_every_feature():
    with pytest.raises(ValueError, match="9 features"):
        BinaryRelevance().fit(X, Y).predict([tuple(row[1:]) for row in X])


def test_a_mini_batch_that_lacks_a_column_is_refused():
    frame = pd.DataFrame(Y, columns=list("abcde"))
    with pytest.raises(ValueError, match="2 of the model's 5 label columns"):
        BinaryRelevance(BernoulliNB()).partial_fit(X, frame).partial_fit(X, frame[["a", "b"]])


@pytest.mark.parametrize("strategy", [LabelPowerset, OutputCodeClassifier])
def test_a_validation_set_is_refused_where_labels_are_recoded(strategy):
    with pytest.raises(ValueError, match="Use BinaryRelevance"):
        strategy(GaussianNB()).fit(X, Y, eval_set=[(X, Y)])
