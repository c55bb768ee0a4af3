from math import ceil, comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skmlx import ClassifierChain, LabelPartitionClassifier, LabelPowerset, LinearClassifier, RAkEL
from skmlx.datasets import make_multilabel

X, Y = make_multilabel(150, 8, 7, random_state=0)


def powerset_by_hand(base, subset, method):
    sets, classes = np.unique(Y[:, subset], axis=0, return_inverse=True)
    model = base.fit(X, classes.ravel())
    return sets[model.predict(X)] if method == "predict" else model.predict_proba(X) @ sets


def mean_by_hand(base, subsets, method):
    scores = np.full((len(subsets), *Y.shape), np.nan)
    for own, subset in zip(scores, subsets, strict=True):
        own[:, subset] = powerset_by_hand(base, subset, method)
    return np.nanmean(scores, axis=0)


def as_lists(model):
    return sorted(subset.tolist() for subset in model.subsets_)


@given(
    n_labels=st.integers(1, 11),
    size=st.integers(1, 6),
    extra=st.none() | st.integers(0, 30),
    overlap=st.booleans(),
    seed=st.integers(0, 99),
)
def test_rakel_covers_every_label_with_distinct_subsets(n_labels, size, extra, overlap, seed):
    fewest, full = ceil(n_labels / size), min(size, n_labels)
    count = None if extra is None else fewest + extra * overlap
    model = RAkEL(labelset_size=size, n_estimators=count, overlap=overlap, random_state=seed)
    subsets = as_lists(model.fit(X[:2], np.ones((2, n_labels))))
    everything = np.concatenate(subsets)
    assert set(everything) == set(range(n_labels))
    assert len(set(map(tuple, subsets))) == len(subsets)
    if overlap:
        assert len(subsets) == min(count or 2 * n_labels, comb(n_labels, full))
        assert {len(set(subset)) for subset in subsets} == {full}
    else:
        assert (len(subsets), len(everything), max(map(len, subsets))) == (fewest, n_labels, full)


def test_rakel_averages_the_marginals_of_its_members():
    model = RAkEL(GaussianNB(), random_state=0).fit(sparse.csr_array(X), Y)
    expected = mean_by_hand(GaussianNB(), model.subsets_, "predict_proba")
    assert_allclose(model.predict_proba(sparse.csr_array(X)), expected, atol=1e-6)
    assert_array_equal(model.predict(X), expected > 0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_default_members_are_softmax_regressions(form):
    model = RAkEL(random_state=0).set_params(estimator__C=0.5, estimator__tol=1e-6).fit(form(X), Y)
    base = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000)
    expected = mean_by_hand(base, model.subsets_, "predict_proba")
    assert_allclose(model.predict_proba(form(X)), expected, atol=5e-3)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
def test_disjoint_linear_members_predict_their_likeliest_sets(loss, size):
    base = LinearClassifier(loss, C=1, tol=1e-8)
    model = RAkEL(base, labelset_size=size, overlap=False, random_state=0).fit(X, Y)
    assert_array_equal(model.predict(X), mean_by_hand(base, model.subsets_, "predict"))


def test_members_without_probabilities_vote():
    model = RAkEL(LinearSVC(), random_state=0).fit(X, Y)
    shares = mean_by_hand(LinearSVC(), model.subsets_, "predict")
    assert not hasattr(model, "predict_proba")
    assert_allclose(model.decision_function(X), shares - 0.5)
    assert_array_equal(model.predict(X), shares > 0.5)


def test_disjoint_members_predict_their_likeliest_sets():
    model = RAkEL(GaussianNB(), overlap=False, random_state=0).fit(X, Y)
    assert_array_equal(model.predict(X), mean_by_hand(GaussianNB(), model.subsets_, "predict"))


def test_weights_that_cannot_fit_are_refused_at_once():
    wide = sparse.csr_array((2, 10**9))
    with pytest.raises(MemoryError, match=r"4,000 linear models.*LabelTreeClassifier"):
        RAkEL().fit(wide, np.ones((2, 2000)))


def test_a_seed_fixes_random_members_in_worker_processes():
    model = RAkEL(ExtraTreesClassifier(2), n_estimators=3, random_state=0)
    serial = model.fit(X, Y).predict_proba(-X)
    assert_array_equal(model.set_params(n_jobs=2).fit(X, Y).predict_proba(-X), serial)


@pytest.mark.parametrize("model", [RAkEL, LabelPartitionClassifier])
def test_raw_text_reaches_a_pipeline(model):
    texts, tags = ["red apple", "green apple", "red car"], [["fruit", "red"], ["fruit"], ["red"]]
    base = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    assert model(base).fit(texts, tags).score(texts, tags) == 1


def blocks(n_blocks, size):
    """Labels that occur only with those whose column has the same remainder."""
    rng = np.random.default_rng(0)
    own = np.arange(n_blocks * size) % n_blocks == np.arange(150)[:, None] % n_blocks
    return own & (rng.random(own.shape) < 0.8)


@pytest.mark.parametrize(
    "groups", ["communities", KMeans(3), AgglomerativeClustering(3), DBSCAN(1, min_samples=2)]
)
@pytest.mark.parametrize("weight", [None, np.linspace(1, 2, 150)])
def test_labels_that_occur_together_are_grouped(groups, weight):
    model = LabelPartitionClassifier(DummyClassifier(), groups=groups, random_state=0)
    model.fit(X, blocks(3, 3), sample_weight=weight)
    assert as_lists(model) == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]


def test_large_communities_are_split():
    model = LabelPartitionClassifier(DummyClassifier(), max_group_size=None, random_state=0)
    assert [len(subset) for subset in model.fit(X, blocks(2, 20)).subsets_] == [20, 20]
    model.set_params(max_group_size=6).fit(X, blocks(2, 20))
    assert all(len(subset) <= 6 and len(set(subset % 2)) == 1 for subset in model.subsets_)
    assert (model.coverage_ == 1).all()


def test_listed_groups_take_names_or_positions_and_the_rest_stand_alone():
    frame = pd.DataFrame(Y, columns=[*"abcdefg"])
    model = LabelPartitionClassifier(groups=[["g", "a"], [], {1, 2, "d"}]).fit(X, frame)
    assert as_lists(model) == [[0, 6], [1, 2, 3], [4], [5]]


def test_each_group_gets_the_multilabel_model_as_given():
    model = LabelPartitionClassifier(ClassifierChain(), groups=[[0, 2, 5], [1, 3, 4, 6]]).fit(X, Y)
    expected = ClassifierChain().fit(X, Y[:, [0, 2, 5]]).predict_proba(X)
    assert_allclose(model.predict_proba(X)[:, [0, 2, 5]], expected)


def test_one_group_of_all_labels_is_a_label_powerset():
    model = LabelPartitionClassifier(groups=[range(7)]).fit(X, Y)
    assert_array_equal(model.predict(X), LabelPowerset().fit(X, Y).predict(X))


def test_a_forest_copes_with_constant_labels_alone_or_in_a_group():
    wide = np.column_stack([Y[:, :2], np.zeros((150, 2)), np.ones(150)])
    model = LabelPartitionClassifier(ExtraTreesClassifier(3), groups=[[0, 1, 2]]).fit(X, wide)
    assert_array_equal(model.predict(X), wide)
    assert_allclose(model.predict_proba(X), wide, atol=1e-12)


@pytest.mark.parametrize(
    "model, message",
    [
        (RAkEL(n_estimators=2), "at least 3 subsets of 3 to cover 7 labels"),
        (RAkEL(n_estimators=4, overlap=False), "exactly 3 disjoint subsets"),
        (RAkEL(labelset_size=0), "labelset_size must be an integer"),
        (LabelPartitionClassifier(groups=[[0, 7]]), "groups holds 7, which is not one of the 7"),
        (LabelPartitionClassifier(groups=[0, 1]), "list of lists of labels"),
        (LabelPartitionClassifier(groups="louvain"), "groups must be 'communities'"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
