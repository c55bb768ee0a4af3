from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import multioutput
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skmlx import ChainEnsemble, ClassifierChain, LinearClassifier
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(200, 6, 4, cardinality=1.5, noise=2, random_state=0)
ORDER = [2, 0, 3, 1]
FOREST = RandomForestClassifier(5, random_state=0)


def probability_of(chain, sets):
    """P(set | x) by the product rule; `sets` is one set or prefix, in chain order."""
    proba = np.ones(len(X))
    for step, link in enumerate(chain.estimators_[: len(sets)]):
        earlier = np.tile(sets[:step], (len(X), 1))
        proba *= link.predict_proba(np.hstack([X, earlier]))[:, sets[step]]
    return proba


@pytest.mark.parametrize("base", [LogisticRegression(), GaussianNB(), FOREST], ids=str)
def test_greedy_inference_is_scikit_learns(base):
    ours = ClassifierChain(base, order=ORDER).fit(X, Y)
    peer = multioutput.ClassifierChain(base, order=ORDER).fit(X, Y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)
    assert_array_equal(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize("tol", [1e-5, 1e-11])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_joint_fit_equals_separate_links(form, tol):
    ours = ClassifierChain(LinearClassifier(C=1, tol=tol), order=ORDER).fit(form(X), Y)
    peer = multioutput.ClassifierChain(LogisticRegression(tol=1e-10), order=ORDER).fit(X, Y)
    for link, peer_link in zip(ours.estimators_, peer.estimators_, strict=True):
        assert_allclose(link.coef_, peer_link.coef_, atol=1e-2)


@pytest.mark.parametrize("base", [None, GaussianNB()], ids=str)
def test_exact_inference_equals_brute_force(base):
    chain = ClassifierChain(base, order=ORDER, inference="exact").fit(X, Y)
    in_chain_order = np.array(list(product([0, 1], repeat=4)))
    joint = np.column_stack([probability_of(chain, each) for each in in_chain_order])
    sets = in_chain_order[:, np.argsort(ORDER)]
    assert_array_equal(chain.predict(X), sets[joint.argmax(axis=1)])
    assert_allclose(chain.predict_proba(X), joint @ sets, atol=1e-9)
    listed, proba = chain.predict_set_proba(X)
    assert_allclose(proba @ listed.toarray(), joint @ sets, atol=1e-4)


@pytest.mark.parametrize("width", [1, 2, 3])
def test_beam_search_equals_a_plain_one(width):
    chain = ClassifierChain(inference="beam", beam_width=width).fit(X, Y)
    prefixes = [p for size in range(1, 5) for p in product([0, 1], repeat=size)]
    proba = {prefix: probability_of(chain, prefix) for prefix in prefixes}
    for row, predicted in enumerate(chain.predict(X)):
        beam = [()]
        for _ in range(4):
            longer = [(*prefix, bit) for prefix in beam for bit in (0, 1)]
            beam = sorted(longer, key=lambda prefix: -proba[prefix][row])[:width]
        assert tuple(predicted) == beam[0]


def test_exact_inference_on_many_labels_is_refused():
    with pytest.raises(ValueError, match=r"2\*\*40.*beam"):
        ClassifierChain(inference="exact").fit(X, np.tile(Y, 10))


def test_links_can_learn_from_out_of_fold_labels():
    chain = ClassifierChain(LogisticRegression(), cv=KFold(3)).fit(X, Y)
    first = cross_val_predict(LogisticRegression(), X, Y[:, 0], cv=KFold(3))
    second = LogisticRegression().fit(np.column_stack([X, first]), Y[:, 1])
    assert_allclose(chain.estimators_[1].coef_, second.coef_)


def test_an_unannotated_earlier_label_enters_as_its_prior():
    partial = Y.astype(float)
    partial[:90, 0] = np.nan
    filled = np.where(np.isnan(partial[:, 0]), Y[90:, 0].mean(), Y[:, 0])
    second = LogisticRegression().fit(np.column_stack([X, filled]), Y[:, 1])
    chain = ClassifierChain(LogisticRegression()).fit(X, partial)
    assert_allclose(chain.estimators_[1].coef_, second.coef_)


def test_named_orders():
    assert_array_equal(
        ClassifierChain(order="frequency").fit(X, Y).order_, np.argsort(-Y.sum(axis=0))
    )
    noise = np.random.default_rng(0).random((len(Y), 2)) < 0.5
    twins = np.column_stack([noise[:, 0], Y[:, 0], noise[:, 1], Y[:, 0]])
    assert set(ClassifierChain(order="dependence").fit(X, twins).order_[:2]) == {1, 3}
    frame = pd.DataFrame(Y, columns=list("abcd"))
    assert ClassifierChain(order=list("cadb")).fit(X, frame).order_.tolist() == ORDER
    with pytest.raises(ValueError, match="each of the 4 labels once"):
        ClassifierChain(order=[0, 1, 1, 2]).fit(X, Y)


def test_a_forest_gets_its_missing_values():
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    assert ClassifierChain(FOREST).fit(gaps, Y).score(gaps, Y) > 0.7


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame])
def test_a_frame_gains_named_label_columns(frame_of):
    frame, named = frame_of({"age": X[:, 0], "a": X[:, 1]}), pd.DataFrame(Y, columns=list("abcd"))

    def base(remainder):
        columns = make_column_transformer((StandardScaler(), ["age"]), remainder=remainder)
        return make_pipeline(columns, LogisticRegression())

    chain = ClassifierChain(base("passthrough")).fit(frame, named)
    assert chain.estimators_[2].feature_names_in_.tolist() == ["age", "a", "label_a", "b"]
    assert chain.predict(frame).shape == Y.shape
    with pytest.warns(UserWarning, match="discards the label columns"):
        ClassifierChain(base("drop")).fit(frame, named)


def test_raw_text_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="Vectorise before the chain"):
        ClassifierChain(make_pipeline(CountVectorizer(), GaussianNB())).fit(["aa", "bb"], np.eye(2))


@pytest.mark.parametrize(
    "base", [LinearClassifier(C=1, tol=1e-11), LogisticRegression(tol=1e-10)], ids=str
)
def test_an_ensemble_is_the_mean_of_scikit_learns_chains(base):
    ensemble = ChainEnsemble(base, n_estimators=5, random_state=0).fit(X, Y)
    peers = [
        multioutput.ClassifierChain(LogisticRegression(tol=1e-10), order=order).fit(X, Y)
        for order in ensemble.orders_
    ]
    expected = np.mean([peer.predict_proba(X) for peer in peers], axis=0)
    assert_allclose(ensemble.predict_proba(X), expected, atol=1e-4)
    assert len(np.unique(ensemble.orders_, axis=0)) > 1


def test_an_ensemble_can_subsample_rows():
    ensemble = ChainEnsemble(GaussianNB(), n_estimators=2, max_samples=0.5).fit(X, Y)
    assert [chain.estimators_[0].class_count_.sum() for chain in ensemble.chains_] == [100, 100]


def test_a_pipeline_that_uses_the_links_draws_no_warning(recwarn):
    never_first = Y * [0, 1, 1, 1]
    base = make_pipeline(OneHotEncoder(), LogisticRegression())
    ClassifierChain(base).fit((X > 0).astype(int), never_first)
    assert not recwarn


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_a_boosters_validation_set_gains_the_earlier_labels():
    lightgbm = pytest.importorskip("lightgbm")
    base = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    named = pd.DataFrame(Y, columns=["x:y", "x y", "x,y", "z"])
    chain = ClassifierChain(base, order=ORDER).fit(
        frame, named, eval_set=[(frame[:50], named[:50])]
    )
    linked = np.column_stack([X, Y[:, 2]])
    peer = base.fit(linked, Y[:, 0], eval_set=[(linked[:50], Y[:50, 0])])
    assert chain.estimators_[1].evals_result_ == peer.evals_result_


def test_out_of_fold_links_take_groups():
    groups = np.arange(len(X)) % 3
    chain = ClassifierChain(LogisticRegression(), cv=GroupKFold(3)).fit(X, Y, groups=groups)
    first = cross_val_predict(LogisticRegression(), X, Y[:, 0], cv=GroupKFold(3), groups=groups)
    second = LogisticRegression().fit(np.column_stack([X, first]), Y[:, 1])
    assert_allclose(chain.estimators_[1].coef_, second.coef_)
