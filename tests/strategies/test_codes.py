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


def test_decoding_equals_brute_force_likelihood():
    X, Y = make_multilabel(150, 8, 6, noise=2, random_state=0)
    model = OutputCodeClassifier(LogisticRegression(), random_state=0).fit(X, Y)
    groups = model.groups_.toarray()
    temper = (1 + groups.sum() / 6) ** -0.5
    on = np.column_stack([bit.predict_proba(X)[:, 1] for bit in model.estimators_])
    seen = [tuple(row) for row in Y]
    for bits, predicted in zip(on, model.predict(X), strict=True):

        def score(labels, bits=bits):
            word = np.concatenate([labels, groups @ labels > 0])
            likelihood = np.log(np.where(word, bits, 1 - bits)).sum()
            return temper * likelihood + np.log(seen.count(labels) or 0.5)

        assert tuple(predicted) == max({*seen, tuple(1 * (bits[:6] > 0.5))}, key=score)
    sets, proba = model.predict_set_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(sets[np.ravel(proba.argmax(axis=1))].toarray(), model.predict(X))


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
