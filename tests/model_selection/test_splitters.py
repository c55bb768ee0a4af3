import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context, model_selection

from skmlx import LinearClassifier
from skmlx.datasets import make_multilabel
from skmlx.model_selection import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    MultilabelStratifiedShuffleSplit,
    RepeatedMultilabelStratifiedKFold,
    train_test_split,
)
from tests.metrics.cases import seeds

X, Y = map(np.asarray, make_multilabel(600, n_labels=15, random_state=0))
GROUPS = np.random.default_rng(0).integers(80, size=len(Y))


def held_out(splitter, y=Y, **options):
    return [test.tolist() for _, test in splitter.split(None, y, **options)]


def imbalance(cells, parts):
    return np.std([cells[part].sum(axis=0) for part in parts], axis=0).mean()


@given(seeds, st.integers(2, 7), st.integers(7, 60), st.sampled_from([1, 2]))
def test_folds_partition_the_rows_in_exact_sizes(seed, n_splits, n_rows, order):
    rng = np.random.default_rng(seed)
    labels = rng.random((n_rows, 4)) < rng.random() ** 2
    splitter = MultilabelStratifiedKFold(n_splits, shuffle=True, random_state=seed, order=order)
    folds = list(splitter.split(labels, labels))
    plain = model_selection.KFold(n_splits).split(labels)
    assert [len(test) for _, test in folds] == [len(test) for _, test in plain]
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(n_rows))
    assert all(sorted([*train, *test]) == list(range(n_rows)) for train, test in folds)


@given(seeds, st.integers(2, 7))
def test_each_class_is_spread_to_within_one_row(seed, n_splits):
    y = np.random.default_rng(seed).choice(4, 83, p=[0.6, 0.25, 0.1, 0.05])
    parts = held_out(MultilabelStratifiedKFold(n_splits, shuffle=True, random_state=seed), y)
    assert np.ptp([np.bincount(y[part], minlength=4) for part in parts], axis=0).max() <= 1


def test_labels_are_far_better_balanced_than_by_chance():
    chance = np.array_split(np.arange(600), 5)
    assert imbalance(Y, held_out(MultilabelStratifiedKFold())) < imbalance(Y, chance) / 5


def test_the_second_order_balances_pairs():
    first, second = np.triu_indices(Y.shape[1], 1)
    pairs = Y[:, first] * Y[:, second]
    by_order = [imbalance(pairs, held_out(MultilabelStratifiedKFold(order=o))) for o in (1, 2)]
    assert by_order[1] < 0.75 * by_order[0]


def test_unannotated_cells_are_spread_too():
    holed = Y.astype(float)
    holed[:50, 0] = np.nan
    counts = [np.isnan(holed[part]).sum() for part in held_out(MultilabelStratifiedKFold(), holed)]
    assert np.ptp(counts) <= 2


def test_every_target_form_gives_the_same_folds():
    splitter = MultilabelStratifiedKFold(shuffle=True, random_state=0)
    tags = [set(np.flatnonzero(row)) for row in Y]
    for target in (sparse.csc_array(Y), pd.DataFrame(Y), pl.DataFrame(Y), Y.tolist(), tags):
        assert held_out(splitter, target) == held_out(splitter)


def test_very_wide_sparse_labels_stay_sparse():
    rows = np.arange(200_000)
    wide = sparse.csr_array((np.ones(len(rows)), (rows, rows // 2)), (len(rows), 500_000))
    first, _ = held_out(MultilabelStratifiedKFold(2, order=2), wide)
    assert (np.array(first) // 2 == np.arange(100_000)).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: MultilabelStratifiedKFold(shuffle=True, random_state=seed),
        lambda seed: RepeatedMultilabelStratifiedKFold(n_repeats=2, random_state=seed),
        lambda seed: MultilabelStratifiedShuffleSplit(3, random_state=seed),
    ],
)
def test_a_seed_fixes_the_splits_and_no_global_state_is_touched(make):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    splitter = make(0)
    parts = held_out(splitter)
    assert parts == held_out(splitter) != held_out(make(1))
    assert held_out(make(None)) != held_out(make(None))
    assert len({tuple(part) for part in parts}) == splitter.get_n_splits()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    with pytest.warns(UserWarning, match="ignores groups"):
        held_out(splitter, groups=GROUPS)


@given(seeds, st.integers(2, 6))
def test_groups_stay_whole_and_no_fold_is_empty(seed, n_splits):
    rng = np.random.default_rng(seed)
    groups = np.concatenate([np.arange(6), rng.zipf(2, 54) % 8])
    splitter = MultilabelStratifiedGroupKFold(n_splits, shuffle=True, random_state=seed)
    for train, test in splitter.split(None, Y[:60], [f"user {g}" for g in groups]):
        assert len(test) > 0
        assert set(groups[train]).isdisjoint(groups[test])


def test_group_folds_balance_labels_better_than_group_k_fold():
    plain = [test for _, test in model_selection.GroupKFold().split(X, Y, GROUPS)]
    parts = held_out(MultilabelStratifiedGroupKFold(), groups=GROUPS)
    assert imbalance(Y, parts) < imbalance(Y, plain) / 1.5
    assert np.ptp([len(part) for part in parts]) <= 10


def test_groups_are_routed_to_the_group_splitter():
    cv = MultilabelStratifiedGroupKFold(2)
    with config_context(enable_metadata_routing=True):
        result = model_selection.cross_validate(
            LinearClassifier(), X, Y, cv=cv, params={"groups": GROUPS}, return_indices=True
        )
    assert [test.tolist() for test in result["indices"]["test"]] == held_out(cv, groups=GROUPS)


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"test_size": 0.33},
        {"train_size": 0.71},
        {"test_size": 7},
        {"train_size": 0.2, "test_size": 0.3},
    ],
)
def test_a_hold_out_has_scikit_learns_sizes_and_keeps_each_labels_share(sizes):
    parts = train_test_split(X, Y, stratify=Y, random_state=0, **sizes)
    expected = model_selection.train_test_split(X, Y, **sizes)
    assert [part.shape for part in parts] == [part.shape for part in expected]
    for part in parts[2:]:
        assert np.abs(part.sum(axis=0) - len(part) * Y.mean(axis=0)).max() <= 2


def test_each_input_comes_back_in_its_own_type_with_the_same_rows():
    ids = np.arange(len(Y))
    texts = pd.Series(ids.astype(str), index=ids[::-1])
    inputs = [ids, ids.tolist(), texts, texts.to_frame(), pl.DataFrame({"id": ids}), pl.Series(ids)]
    inputs.append(sparse.csc_matrix(ids[:, None]))
    parts = train_test_split(*inputs, stratify=Y, random_state=0)
    for place, part in enumerate(parts):
        assert type(part) is type(inputs[place // 2])
        values = part.toarray() if sparse.issparse(part) else np.asarray(part)
        np.testing.assert_array_equal(values.ravel().astype(int), parts[place % 2])


def test_an_unshuffled_split_keeps_the_order():
    assert train_test_split(list("abcd"), shuffle=False) == [list("abc"), ["d"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: held_out(MultilabelStratifiedKFold(), Y[:3]), "5 folds of 3 rows"),
        (
            lambda: held_out(MultilabelStratifiedGroupKFold(), groups=GROUPS % 2),
            "5 folds of 2 groups",
        ),
        (lambda: held_out(MultilabelStratifiedGroupKFold()), "needs groups"),
        (lambda: held_out(MultilabelStratifiedGroupKFold(2), Y[:3], groups=[1, None, 2]), "row 1"),
        (lambda: MultilabelStratifiedKFold().split(X[:9], Y), "X has 9 rows, but Y has 600"),
        (lambda: held_out(MultilabelStratifiedKFold(order=3)), "order must be one of 1, 2"),
        (lambda: MultilabelStratifiedKFold(random_state=0), "shuffle=True"),
        (lambda: train_test_split(X, Y[:9]), "array 2 has 9 rows"),
        (lambda: train_test_split(X, test_size=600), "0 for training"),
        (lambda: train_test_split(X, test_size=1.5), "test_size must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
