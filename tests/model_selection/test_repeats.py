"""Copies of a row stay in one fold, rows that recur by nature do not, and time runs forwards."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder

from skmlx.model_selection import copy_groups, cross_val_predict, join_groups, time_ordered_folds


def rich(n_rows, form):
    rng = np.random.default_rng(0)
    numbers, words = rng.normal(size=(n_rows, 3)), rng.integers(300, size=(n_rows, 6))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return {
        "array": numbers,
        "one measurement": numbers[:, :1],
        "integers": words % 10,
        "images": words.reshape(-1, 2, 3).astype(np.uint16),
        "sparse": OneHotEncoder().fit_transform(words),
        "texts": np.array(texts),
        "frame": pd.DataFrame({"text": texts, "kind": words[:, 0] % 2}),
        "polars": pl.DataFrame({"text": texts, "size": numbers[:, 0]}),
        "vectors": pd.Series(list(numbers)),
    }[form]


@pytest.mark.parametrize("copies", ["twice", "ten times", "some", "resampled", "oversampled"])
@pytest.mark.parametrize(
    "form",
    ["array", "one measurement", "integers", "images", "sparse", "texts", "frame", "polars",
     "vectors"],
)  # fmt: skip
def test_copies_are_found_in_every_form(form, copies):
    rows = {
        "twice": np.tile(np.arange(100), 2),
        "ten times": np.repeat(np.arange(100), 10),
        "some": np.append(np.arange(100), [3, 3, 50]),
        "oversampled": np.append(np.arange(100), np.repeat(np.arange(5), 15)),
        "resampled": np.random.default_rng(0).integers(100, size=300),
    }[copies]
    X = rich(100, form)
    assert copy_groups(X) is None
    assert_array_equal(copy_groups(getattr(X, "iloc", X)[rows]), pd.factorize(rows)[0])


@pytest.mark.parametrize("form", ["array", "texts", "frame"])
def test_rich_rows_are_copies_however_often_they_are_drawn(form):
    X, rows = rich(100, form), np.random.default_rng(0).integers(100, size=1000)
    assert_array_equal(copy_groups(getattr(X, "iloc", X)[rows]), pd.factorize(rows)[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(annotator="second"),
        lambda frame: frame.assign(text="Re: " + frame["text"]),
        lambda frame: frame.assign(text=frame["text"] + " ticket-" + frame.index.astype(str)),
        lambda frame: frame.assign(text=[" ".join(text.split()[::-1]) for text in frame["text"]]),
    ],
)
def test_a_text_stays_a_copy_when_little_else_changes(change):
    words = np.random.default_rng(0).integers(2000, size=(200, 8))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    frame = pd.DataFrame({"text": texts, "annotator": "first"})
    assert_array_equal(copy_groups(pd.concat([frame, change(frame)])), np.tile(np.arange(200), 2))


def test_descriptions_that_many_rows_share_are_a_category():
    rng = np.random.default_rng(0)
    products = rich(50, "texts")[rng.integers(50, size=1000)]
    assert copy_groups(pd.DataFrame({"product": products, "price": rng.random(1000)})) is None


def test_case_and_spacing_do_not_hide_a_copy_and_empty_texts_are_no_copies():
    texts = rich(50, "texts").tolist()
    groups = copy_groups([*texts, f" {texts[0].upper()}", *[""] * 20])
    assert groups[50] == groups[0]
    assert len(set(groups)) == 70


@pytest.mark.parametrize("levels", [(2, 2), (3, 4), (100,), (5, 5, 5), (10, 20)])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, "strings", "one-hot"])
def test_a_table_of_few_distinct_rows_is_learnt_and_scored_as_new_rows_would_be(levels, form):
    rng = np.random.default_rng(0)
    cells = np.column_stack([rng.integers(k, size=1000) for k in levels])
    if form == "strings":
        X = pd.DataFrame(cells).map("kind {}".format)
    else:
        X = OneHotEncoder().fit_transform(cells) if form == "one-hot" else form(cells)
    assert copy_groups(X) is None
    Y = rng.integers(2, size=(*levels, 2))[tuple(cells.T)]
    assert (cross_val_predict(KNeighborsClassifier(1), cells, Y) == Y).mean() > 0.97


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_noise_with_every_row_twice_scores_at_chance(form):
    X, Y = rich(300, "array"), np.random.default_rng(1).integers(2, size=(300, 3))
    X, Y = np.vstack([X, X]), np.vstack([Y, Y])
    X = form(np.hstack([X, np.zeros((600, 1))]))
    assert (cross_val_predict(KNeighborsClassifier(1), X, Y) == Y).mean() < 0.56


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=15))
def test_joined_groups_are_the_transitive_closure(pairs):
    first, second = np.array(pairs).T
    linked = (first[:, None] == first) | (second[:, None] == second)
    joined = join_groups(first, second)
    assert_array_equal(joined[:, None] == joined, np.linalg.matrix_power(linked, 16))


@given(st.lists(st.integers(0, 20), min_size=2, max_size=60).filter(lambda t: len(set(t)) > 1))
def test_time_ordered_folds_never_look_ahead(days):
    times = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(days, unit="D")
    folds, days = time_ordered_folds(times), np.array(days)
    assert days[folds[0][1]].max() == days.max()
    for train, test in folds:
        assert_array_equal(train, np.flatnonzero(days < days[test].min()))


def test_time_ordered_folds_leave_out_the_past_of_a_tested_group():
    [(train, test)] = time_ordered_folds([1, 2, 3, 4], 1, groups=["a", "b", "a", "c"])
    assert (train.tolist(), test.tolist()) == ([1], [2, 3])


@pytest.mark.parametrize(
    ("times", "cause"), [([1, 1], "same time"), ([1, np.nan], "no time"), (["1/2/26"], "datetimes")]
)
def test_times_that_give_no_order_are_refused(times, cause):
    with pytest.raises(ValueError, match=cause):
        time_ordered_folds(times)


@pytest.mark.parametrize("rows_each", [1.1, 2, 5])
def test_people_named_beside_a_text_do_not_chain_its_rows_together(rows_each):
    rng = np.random.default_rng(0)
    names = np.array([f"Person Number {at} <{at}@example.org>" for at in range(5000)])
    people = {role: names[rng.integers(1000 // rows_each, size=1000)] for role in "abcd"}
    frame = pd.DataFrame({**people, "text": rich(1000, "texts")})
    repeated = pd.concat([frame, frame.assign(text=frame["text"][::-1].to_numpy())[-50:]])
    groups = copy_groups(repeated)
    assert_array_equal(groups[1000:], groups[:50][::-1])
    assert np.bincount(groups).max() < 105


def test_an_author_with_many_rows_makes_no_copies():
    authors = np.random.default_rng(0).zipf(1.3, 1000)
    frame = pd.DataFrame({"text": rich(1000, "texts"), "by": [f"A. N. Author{n}" for n in authors]})
    assert copy_groups(frame) is None


@pytest.mark.parametrize("repeats", [[1, 2, 3, 4, 5], [1, 1, 1, 1, 5], [1] * 19 + [30]])
def test_a_repeated_text_is_a_copy_beside_a_longer_note(repeats):
    rows = np.repeat(np.arange(400), np.resize(repeats, 400))
    notes = [" ".join(f"n{row}x{word}" for word in range(14)) for row in range(len(rows))]
    frame = pd.DataFrame({"text": rich(400, "texts")[rows], "note": notes})
    assert_array_equal(copy_groups(frame), rows)


def test_a_title_that_comes_again_above_another_body_is_a_copy():
    texts = rich(600, "texts").tolist()
    bodies = [
        f"{first} {second}" for first, second in zip(texts[:200], texts[200:400], strict=True)
    ]
    groups = copy_groups(pd.DataFrame({"title": texts[400:590] + texts[400:410], "body": bodies}))
    assert_array_equal(groups, np.r_[:190, :10])
