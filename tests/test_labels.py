"""Reading targets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import LabelBinarizer, MultiLabelBinarizer

from skmlx._data.labels import read_labels
from skmlx._kernels.ranking import top_k
from skmlx.preprocessing import encode_labels

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=7)


@given(
    Y=arrays(float, SHAPES, elements=st.sampled_from([0, 1, np.nan])),
    form=st.sampled_from(
        [
            np.asfortranarray,
            np.ndarray.tolist,
            sparse.coo_array,
            sparse.csc_matrix,
            sparse.lil_array,
            lambda Y: pd.DataFrame(Y).astype("boolean"),
            lambda Y: pd.DataFrame(Y).astype(pd.SparseDtype(float, 0)),
            lambda Y: pl.DataFrame(Y, orient="row", nan_to_null=True),
        ]
    ),
)
def test_every_matrix_form_reads_back(Y, form):
    labels = read_labels(form(Y))
    assert_array_equal(labels.dense(), Y)
    weight = np.arange(Y.size).reshape(Y.shape)
    assert_allclose(labels.counts(weight), [(weight * (v == Y)).sum(axis=0) for v in (1, 0)])


@given(st.lists(st.lists(st.sampled_from(["NA", "c++", "é", ""])), min_size=1))
def test_tags_read_as_scikit_learn_reads_them(rows):
    binarizer = MultiLabelBinarizer().fit(rows)
    for form in (list, pd.Series):
        labels = read_labels(form(rows))
        assert labels.space.names.tolist() == binarizer.classes_.tolist()
        assert_array_equal(labels.dense(), binarizer.transform(rows))


def test_integer_tags_come_as_sets():
    assert read_labels([{7, 2}, set()]).space.names.tolist() == [2, 7]


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        (pd.DataFrame({"ham": [0, 1], "spam": [1, -1]}), r"'spam' holds -1 \(row 1\).*Y > 0"),
        (sparse.csr_array([[0, 2], [1, 0]]), r"column 1 holds 2 \(row 0\)"),
        ([[0.5, 1]], "cut-off"),
        ([[1], [2, 3]], "pass sets"),
        ([["a"], None], "row 1 is None"),
        ([["a"], ["b", None]], r"None in place of a tag.*row 1"),
        ([["a"], ["b", 1]], "mixes strings"),
        (["php,sql", "sql", "php"], "encode_labels"),
        (["php sql", "sql", "php"], "encode_labels"),
        (["['a', 'b']", "[]"], "encode_labels"),
        (["a;b", "b;c"], "encode_labels"),
        ([0.5, 1.5], "continuous"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), "names 'a' twice"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
    ],
)
def test_a_bad_target_is_refused_with_the_cause(Y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(Y)


@pytest.mark.parametrize(
    "y",
    [
        ["Lyon, France", "Paris, France", "Rome, Italy"],
        ["good", "very good", "bad"],
        pd.Series(["php,sql", "sql", "php"], dtype="category"),
        pl.Series(["php,sql", "sql", "php"], dtype=pl.Categorical),
    ],
)
def test_class_names_may_hold_separators(y):
    assert read_labels(y).plain().tolist() == list(y)


def test_labels_are_aligned_by_name():
    known, unseen = read_labels([["z", "b"], ["a"]]).align(read_labels([["a", "b", "c"]]).space)
    assert known.dense().tolist() == [[0, 1, 0], [1, 0, 0]]
    assert (unseen.space.names.tolist(), unseen.dense().tolist()) == (["z"], [[1], [0]])


@given(arrays(float, st.tuples(st.just(3), st.integers(2, 30)), elements=st.integers(0, 4)))
def test_top_k_breaks_ties_as_a_stable_sort_does(scores):
    assert_array_equal(top_k(scores, 2)[0], np.argsort(-scores, kind="stable")[:, :2])


def test_scikit_learn_keeps_the_order_of_many_labels_that_we_hand_it():
    tags = [[f"tag{at:03}"] for at in range(200)]
    for Y in (read_labels(tags).plain(), encode_labels(tags)):
        assert_array_equal(LabelBinarizer().fit_transform(Y), np.eye(200))


@pytest.mark.parametrize(("nullable", "plain"), [("boolean", bool), ("Int8", np.int8)])
def test_nullable_columns_come_back_in_their_plain_dtype(nullable, plain):
    labels = read_labels(pd.DataFrame({"a": [1, 0], "b": [0, None]}).astype(nullable))
    assert labels.space.predictions(labels.on).dtype == plain


def test_half_precision_labels_can_come_back_sparse():
    labels = read_labels(np.eye(3, dtype=np.float16))
    assert labels.space.predictions(labels.on, sparse_output=True).diagonal().tolist() == [1, 1, 1]
