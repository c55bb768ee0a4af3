"""The splitters and train_test_split keep the copies of a row on one side."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

from skmlx import LinearClassifier, TunedThresholdClassifier
from skmlx.datasets import make_multilabel
from skmlx.model_selection import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    MultilabelStratifiedShuffleSplit,
    RepeatedMultilabelStratifiedKFold,
    train_test_split,
)
from skmlx.sampling import MLSMOTE

X, Y = map(np.asarray, make_multilabel(300, n_labels=15, random_state=0))
ROWS = np.random.default_rng(0).permutation(np.r_[:300, :100, :30])
SPLITTERS = {
    "folds": MultilabelStratifiedKFold,
    "repeated": partial(RepeatedMultilabelStratifiedKFold, random_state=0),
    "shuffle": partial(MultilabelStratifiedShuffleSplit, random_state=0),
}
FORMS = {
    "array": np.asarray,
    "lists": np.ndarray.tolist,
    "coo": sparse.coo_matrix,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "images": lambda X: X[:, :4].reshape(-1, 2, 2),
    "list of images": lambda X: list(X[:, :4].reshape(-1, 2, 2)),
    "records": lambda X: [{"a": row[0], "b": row[1]} for row in X],
    "texts": lambda X: [f"ticket {row[0]} is about {row[1]}" for row in X],
}
each_splitter = pytest.mark.parametrize("make", SPLITTERS.values(), ids=list(SPLITTERS))


def held_out(splitter, X, Y):
    return [test.tolist() for _, test in splitter.split(X, Y)]


def n_parted(train, test):
    return len(np.intersect1d(ROWS[train], ROWS[test]))


@each_splitter
@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_copies_stay_together_in_splits_of_the_same_sizes(make, form):
    splits = [list(make(split_copies=on).split(form(X[ROWS]), Y[ROWS])) for on in (False, True)]
    for kept, parted in zip(*splits, strict=True):
        assert n_parted(*kept) == 0 < n_parted(*parted)
        assert len(kept[1]) == len(parted[1])


def test_labels_keep_their_share_and_repeats_differ():
    tests = held_out(SPLITTERS["repeated"](), X[ROWS], Y[ROWS])
    counts = np.array([Y[ROWS][test].sum(axis=0) for test in tests])
    assert np.abs(counts - Y[ROWS].sum(axis=0) / 5).mean() < 1.5
    assert max(len(np.intersect1d(tests[0], other)) for other in tests[5:]) < len(tests[0]) / 2


def test_copies_of_noise_earn_no_score():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(200, 300)), rng.random((200, 3)) < 0.4
    twice = noise.repeat(2, axis=0), labels.repeat(2, axis=0)
    cv = MultilabelStratifiedKFold()
    assert cross_val_score(LinearClassifier(), *twice, cv=cv, scoring="roc_auc").mean() < 0.6


@each_splitter
@pytest.mark.parametrize(
    "features",
    [X, Y, Y.astype(float), sparse.csr_array(Y), pd.DataFrame(Y), np.zeros(300), np.zeros((300, 4)),
     np.zeros((300, 0)), sparse.csr_array((300, 4)), X[:, :2] > 0, range(300), [""] * 300,
     [None] * 300, pd.RangeIndex(300), pd.DataFrame(index=range(300)), np.full((300, 2), np.nan),
     np.zeros((300, 2, 2), object)],
)  # fmt: skip
def test_placeholders_and_rows_without_copies_split_by_their_labels_alone(make, features):
    assert held_out(make(), features, Y) == held_out(make(split_copies=True), None, Y)


def test_too_few_distinct_rows_for_the_folds_are_split():
    folds = MultilabelStratifiedKFold(3)
    assert held_out(folds, np.eye(2).repeat(3, axis=0), Y[:6]) == held_out(folds, None, Y[:6])


def test_groups_that_share_a_copy_stay_together():
    splits = MultilabelStratifiedGroupKFold().split(X[ROWS], Y[ROWS], np.arange(430))
    assert [n_parted(*split) for split in splits] == [0] * 5


@pytest.mark.parametrize(
    "options", [{}, {"stratify": Y[ROWS]}, {"groups": np.arange(430)}, {"train_size": 200}]
)
def test_train_test_split_keeps_copies_on_one_side(options):
    arrays, options = (X[ROWS], np.arange(430)), options | {"test_size": 101, "random_state": 0}
    *_, train, test = train_test_split(*arrays, **options)
    assert n_parted(train, test) == 0
    assert len(test) == 101 or "groups" in options
    assert n_parted(*train_test_split(*arrays, split_copies=True, **options)[2:]) > 0


def test_a_split_in_order_stays_in_order():
    *_, train, test = train_test_split(X[ROWS], np.arange(430), shuffle=False)
    assert_array_equal(np.append(train, test), np.arange(430))


def test_synthetic_rows_stay_with_their_sources():
    sampler = MLSMOTE(random_state=0)
    X_more, Y_more = sampler.fit_resample(X, Y)
    *_, train, test = train_test_split(X_more, Y_more, np.arange(len(X_more)), random_state=0)
    for a, b in [(train, test), *MultilabelStratifiedKFold().split(X_more, Y_more)]:
        assert len(np.intersect1d(sampler.groups_[a], sampler.groups_[b])) == 0


def test_a_models_own_splitter_keeps_synthetic_rows_with_their_sources():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(400, 300)), rng.random((400, 5)) < [0.5, 0.4, 0.4, 0.05, 0.05]
    model = TunedThresholdClassifier(scoring="f1_macro", cv=MultilabelStratifiedKFold(3))
    # Guessing scores about 0.4.
    assert model.fit(*MLSMOTE(random_state=0).fit_resample(noise, labels)).best_score_ < 0.47


def test_rows_that_can_only_be_indexed_are_not_read():
    class Loader:
        def __len__(self):
            return len(Y)

        def __getitem__(self, row):
            raise AssertionError

    folds = MultilabelStratifiedKFold()
    assert held_out(folds, Loader(), Y) == held_out(folds, None, Y)
