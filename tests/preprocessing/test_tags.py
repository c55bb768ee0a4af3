import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MultiLabelBinarizer

from skmlx._data.labels import read_labels
from skmlx.preprocessing import encode_labels

TAGS = st.sampled_from(["NA", "null", "c++", "it's", 'a "b"', "é", "two words", "x,y", "a\\b"])


@given(
    st.lists(st.lists(TAGS, max_size=3), min_size=1, max_size=5),
    st.sampled_from([list, set, repr, json.dumps, lambda row: repr(tuple(row))]),
)
def test_collections_and_their_literals_agree_with_scikit_learn(rows, form):
    binarizer = MultiLabelBinarizer()
    expected = binarizer.fit_transform(rows)
    found = encode_labels(list(map(form, rows)))
    assert list(found) == list(binarizer.classes_)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("sep", [",", ", ", ";", "|", " "])
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_the_separator_is_found(sep, container):
    found = encode_labels(container([f"a{sep}b", f"b{sep}c", f"a{sep}c", ""]))
    assert found.to_dict("list") == {"a": [1, 0, 1, 0], "b": [1, 1, 0, 0], "c": [0, 1, 1, 0]}


def test_tags_of_several_words_stay_whole_unless_the_separator_is_a_space():
    rows = ["machine learning", "deep learning", "statistics"]
    assert list(encode_labels(rows)) == sorted(rows)
    assert list(encode_labels(rows, sep=" ")) == ["deep", "learning", "machine", "statistics"]


def test_given_labels_fix_the_columns_and_the_index_is_kept():
    tags = pd.Series(["b,new", None, np.nan], index=[7, 8, 9])
    with pytest.warns(UserWarning, match="'new'"):
        found = encode_labels(tags, labels=["b", "a"])
    assert found.to_dict() == {"b": {7: 1, 8: 0, 9: 0}, "a": {7: 0, 8: 0, 9: 0}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["a,b"], "one entry per row"), ([["a"], ""], "sep must not"), ([["a"], ",", "aa"], "twice")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(*arguments)


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        np.array,
        str,
        lambda row: str(np.array(row, float)),
        "{0[0]} {0[1]} {0[2]}".format,
    ],
)
def test_multi_hot_vectors_give_labels_by_position(form):
    rows = [[0, 1, 0], [1, 1, 0], [0, 1, 0]]
    cells = list(map(form, rows))
    assert encode_labels(cells).to_numpy().tolist() == rows
    assert read_labels(cells).dense().tolist() == rows


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([{"b": 1, "a": 0}, {"a": True, "b": False}], [[0, 1], [1, 0]]),
        ([{"b": 1}, {"a": 1}, {}], [[0, 1], [1, 0], [0, 0]]),
        ([{"b": 1, "a": 0}, {"a": 1}], [[0, 1], [1, np.nan]]),
    ],
)
def test_dicts_give_labels_by_key(cells, expected):
    frame, labels = encode_labels(cells), read_labels(cells)
    assert list(frame) == labels.space.names.tolist() == ["a", "b"]
    np.testing.assert_array_equal(frame, expected)
    np.testing.assert_array_equal(labels.dense(), expected)


@given(st.lists(st.text("ab ,;", min_size=1, max_size=5).map("x{}y".format), min_size=1))
def test_fit_refuses_the_strings_that_are_split_and_no_others(cells):
    try:
        is_split = set(encode_labels(cells)) != set(cells)
    except ValueError:  # two readings
        return
    if is_split:
        with pytest.raises(ValueError, match="encode_labels"):
            read_labels(cells)
    else:
        assert read_labels(cells).plain().tolist() == cells
