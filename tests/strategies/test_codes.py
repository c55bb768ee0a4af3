from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn import multiclass
from sklearn.datasets import load_digits, load_iris, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from skmlx import BinaryRelevance, LinearClassifier, OutputCodeClassifier
from skmlx.datasets import make_multilabel
from skmlx.strategies._code_books import class_code


@given(n_classes=st.integers(3, 70), n_bits=st.integers(0, 40), seed=st.integers(0, 99))
@pytest.mark.parametrize("spread", [None, 0, 1])
def test_code_words_are_distinct_and_every_bit_varies(spread, n_classes, n_bits, seed):
    rng = np.random.default_rng(seed)
    means = None if spread is None else spread * rng.normal(size=(n_classes, 2))
    words = class_code(n_classes, n_bits, rng, means)
    assert words.shape[1] == max(n_bits, np.ceil(np.log2(n_classes)))
    assert len(np.unique(words, axis=0)) == n_classes
    assert words.std(axis=0).all()


def test_classes_get_better_separated_words_than_scikit_learns():
    X, y = load_digits(return_X_y=True)
    ours = OutputCodeClassifier(LogisticRegression(), code_size=1.5, random_state=0).fit(X / 16, y)
    peer = multiclass.OutputCodeClassifier(LogisticRegression(), code_size=1.5, random_state=0)
    peer.fit(X / 16, y)
    assert ours.code_book_.shape == peer.code_book_.shape
    assert pdist(ours.code_book_, "hamming").min() > pdist(peer.code_book_, "hamming").min()
    assert ours.score(X / 16, y) > 0.88


@pytest.mark.parametrize("seed", range(5))
def test_three_classes_use_each_of_their_splits(seed):
    X, y = load_iris(return_X_y=True)
    model = OutputCodeClassifier(random_state=seed).fit(X, y)
    assert sorted(pdist(model.code_book_ * 1, "cityblock")) == [2, 3, 3]
    assert model.score(X, y) > 0.9


def test_bits_cut_by_planes_suit_a_linear_model():
    X, y = make_classification(
        1500, n_informative=12, n_classes=40, n_clusters_per_class=1, class_sep=2, random_state=1
    )
    ours = OutputCodeClassifier(LinearClassifier(C=1), random_state=0).fit(X[:1000], y[:1000])
    peer = multiclass.OutputCodeClassifier(LogisticRegression(), code_size=1.5, random_state=0)
    peer.fit(X[:1000], y[:1000])
    assert ours.score(X[1000:], y[1000:]) > peer.score(X[1000:], y[1000:]) + 0.05


def test_set_probabilities_follow_the_likelihood_of_the_code_and_the_counts():
    X, Y = make_multilabel(150, 8, 6, noise=2, random_state=0)
    model = OutputCodeClassifier(LogisticRegression(), random_state=0).fit(X, Y)
    on = np.column_stack([bit.predict_proba(X)[:, 1] for bit in model.estimators_])
    sets, proba = model.predict_set_proba(X)
    sets, (rows, columns) = sets.toarray(), proba.nonzero()
    words = np.hstack([sets, sets @ model.groups_.toarray().T])
    likelihood = np.log(np.where(words[columns], on[rows], 1 - on[rows])).sum(axis=1)
    counts = (sets[:, None] == Y).all(axis=2).sum(axis=1)[columns]
    # Within a row, log P(set) - log(count) must be one rising line in the log-likelihood.
    evidence = np.log(proba[rows, columns][counts > 0] / counts[counts > 0])
    design = np.column_stack([likelihood, np.eye(150)[rows]])[counts > 0]
    line = np.linalg.lstsq(design, evidence, rcond=None)[0]
    assert len(evidence) > 1000
    assert_allclose(design @ line, evidence, atol=1e-3)
    assert 0 < line[0] < 1
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(sets[np.ravel(proba.argmax(axis=1))], model.predict(X))


def test_the_or_bits_correct_a_wrong_label_bit():
    sets = np.eye(6, dtype=int) + np.roll(np.eye(6, dtype=int), 1, axis=1)
    Y = np.tile(sets, (20, 1))
    model = OutputCodeClassifier(DecisionTreeClassifier(), random_state=0).fit(Y, Y)
    first = model.estimators_[0].tree_
    first.value[:] = first.value[:, :, ::-1].copy()
    assert_array_equal(model.estimators_[0].predict(sets), 1 - sets[:, 0])
    assert_array_equal(model.predict(sets), sets)


def test_a_set_never_seen_is_predicted_when_the_label_bits_are_clear():
    sets = np.array(list(product([0, 1], repeat=5)))
    Y = np.tile(sets[sets.sum(axis=1) <= 2], (20, 1))
    model = OutputCodeClassifier(random_state=0).fit(Y, Y)
    assert model.predict([[1, 1, 1, 0, 1]]).tolist() == [[1, 1, 1, 0, 1]]


def test_codes_get_more_sets_right_than_relevance():
    X, Y = make_multilabel(1500, 40, 12, noise=2, random_state=0)
    codes, relevance = OutputCodeClassifier(random_state=0), BinaryRelevance()
    scores = [model.fit(X[:500], Y[:500]).score(X[500:], Y[500:]) for model in (codes, relevance)]
    assert scores[0] > scores[1]


@pytest.mark.parametrize(("code_size", "n_bits"), [(0.5, 40), (1.5, 60)])
def test_code_size_counts_bits_per_label(code_size, n_bits):
    X, Y = make_multilabel(400, 10, 40, tail=0, random_state=0)
    model = OutputCodeClassifier(code_size=code_size, random_state=0).fit(X, Y)
    assert model.code_book_.shape[1] == n_bits
