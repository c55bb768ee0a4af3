from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import jaccard_score

from skmlx.review import conflicting_rows, duplicate_labels


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**16), st.sampled_from([np.asarray, sparse.csr_array]))
def test_conflicts_are_those_of_a_comparison_of_all_pairs(seed, storage):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(14, 2)).astype(float)
    Y = rng.choice([0, 1, np.nan], (14, 3), p=[0.6, 0.15, 0.25])
    expected = {}
    for row in range(14):
        equal = Y[(X[row] == X).all(axis=1)]
        if disputed := np.flatnonzero((equal == 1).any(axis=0) & (equal == 0).any(axis=0)).tolist():
            expected[row] = disputed
    found = conflicting_rows(storage(X), Y)
    assert dict(zip(found["row"], found["disputed"], strict=True)) == expected
    assert found["labels"].tolist() == [
        np.flatnonzero(Y[row] == 1).tolist() for row in found["row"]
    ]
    assert (X[found["first"]] == X[found["row"]]).all()


def test_ids_case_and_spacing_do_not_hide_a_conflict():
    texts = [f"my parcel number {at} is late" for at in range(40)] + ["My parcel  number 3 is late"]
    frame = pd.DataFrame({"ticket_id": range(100, 141), "body": texts})
    found = conflicting_rows(frame, [["delivery"]] * 40 + [["delivery", "billing"]])
    assert found[["row", "first", "ticket_id"]].to_numpy().tolist() == [[3, 3, 103], [40, 3, 140]]
    assert found["disputed"].tolist() == [["billing"]] * 2
    assert conflicting_rows(frame, [["delivery"]] * 41).empty


def about(words, n_rows):
    rng = np.random.default_rng(0)
    return [" ".join(["news of the", *rng.choice(words.split(), 4)]) for _ in range(n_rows)]


@pytest.mark.parametrize("n_rare", [1, 3, 20])
def test_near_names_with_unlike_rows_are_two_labels(n_rare):
    texts = about("dublin punt beef", 20) + about("reykjavik krona cod", n_rare)
    texts += about("paris franc wine", 40)
    tags = [["ireland"]] * 20 + [["iceland"]] * n_rare + [["france"]] * 40
    assert duplicate_labels(tags, X=texts).empty
    assert duplicate_labels(tags).empty


def test_near_names_are_not_one_label_for_want_of_readable_rows():
    tags = [["ireland"]] * 20 + [["iceland"]] * 2 + [["france"]] * 40
    paths = pd.DataFrame({"image_name": [f"pic_{row}" for row in range(62)]})
    assert duplicate_labels(tags, X=paths).empty


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("Billing", "billing ", "name"),
        ("e-mail", "email", "name"),
        ("unit_test", "UnitTests", "name"),
        ("query", "queries", "name"),
        ("class", "classes", "name"),
        ("late delivery", "delivery-late", "name"),
        ("delivery", "delivry", "spelling"),
        ("delivery", "delviery", "spelling"),
        ("optimisation", "optimization", "spelling"),
        ("account", "acount", "spelling"),
        ("c", "c++", None),
        ("c#", "c++", None),
        ("cs", "css", None),
        ("python2", "python3", None),
        ("v1.10", "v11.0", None),
        ("mysql", "mssql", None),
        ("roasting", "toasting", None),
        ("vitamin-a", "vitamin-c", None),
        ("category_a", "category_b", None),
        ("A", "A-", None),
        ("-1", "1", None),
        ("java", "javascript", None),
    ],
)
def test_names_are_duplicates_only_if_they_mean_the_same(first, second, reason):
    texts = about("parcel courier van", 12) + about("invoice refund card", 20)
    found = duplicate_labels([[second]] * 2 + [[first]] * 10 + [[]] * 20, X=texts)
    expected = [[first, second, reason]] if reason else []
    assert found[["label", "other", "reason"]].to_numpy().tolist() == expected


def test_labels_that_mark_the_same_annotated_rows_are_duplicates():
    rng = np.random.default_rng(0)
    Y = ((rng.random((200, 1)) < 0.3) ^ (rng.random((200, 6)) < np.arange(6) / 80)).astype(float)
    Y[rng.random(Y.shape) < 0.2] = np.nan
    expected = {}
    for pair in combinations(range(6), 2):
        known = Y[:, pair][~np.isnan(Y[:, pair]).any(axis=1)]
        if (overlap := jaccard_score(*known.T)) >= 0.8:
            expected[frozenset(pair)] = overlap
    found = duplicate_labels(Y)
    pairs = map(frozenset, zip(found["label"], found["other"], strict=True))
    assert 0 < len(expected) < 15
    assert dict(zip(pairs, found["overlap"], strict=True)) == pytest.approx(expected)


def test_labels_that_share_their_only_row_are_no_duplicates():
    assert duplicate_labels([["red", "green"], ["blue"]]).empty
