import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from skmlx.datasets import FileFormatError, iter_file, load_file, make_multilabel
from tests.datasets.comparing import cells, dense


@pytest.mark.parametrize("zero_based", [True, False])
def test_what_scikit_learn_writes_reads_back(tmp_path, zero_based):
    X, Y = make_multilabel(200, 30, 12, noise=0.1, sparse=True, random_state=0)
    path = str(tmp_path / "rows.txt")
    dump_svmlight_file(X, Y, path, multilabel=True, zero_based=zero_based, comment="made here")
    data = load_file(path)
    np.testing.assert_allclose(dense(data.X), dense(X))
    np.testing.assert_array_equal(data.Y, dense(Y))


def test_a_test_file_takes_the_numbering_and_width_of_the_training_file(write):
    train = load_file(write("train.svm", "1,3 0:1 2:1\n2 1:1\n"))
    path = write("test.svm", "3, 2 9:7 1:5 # note\n 2:4\n")
    test = load_file(path, like=train)
    assert (cells(test.X), test.Y.tolist()) == ([[0, 5, 0], [0, 0, 4]], [[0, 1, 1], [0, 0, 0]])
    assert [cells(piece.X)[0] for piece in iter_file(path, train, chunk_rows=1)] == cells(test.X)


def test_plus_and_minus_one_are_classes(write):
    assert load_file(write("a.svm", "+1 1:1\n-1 2:1\n")).Y.tolist() == [1, -1]


def test_a_header_of_sizes_keeps_unused_columns_and_empty_rows(write):
    data = load_file(write("a.txt", "4 3 4\r\n2,0 1:0.5\r\n 0:1\r\n1\r\n \r\n"))
    assert cells(data.X) == [[0, 0.5, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert data.Y.tolist() == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]


def test_labels_of_a_very_large_file_stay_sparse(write):
    data = load_file(write("a.txt", "3000 2 100000\n" + "99999 1:1\n" * 3000))
    assert (data.Y.shape, data.Y.nnz) == ((3000, 100_000), 3000)


def test_fasttext_labels_stand_anywhere(write):
    text = "__label__c++ __label__NA Move it, now\n\nNo label\nLast __label__NA\n"
    data = load_file(write("a.train", text))
    assert cells(data.X) == [["Move it, now"], ["No label"], ["Last"]]
    assert (data.label_names, data.Y.tolist()) == (["NA", "c++"], [[1, 1], [0, 0], [1, 0]])
    [piece] = iter_file(write("new.txt", "one, two\nthree\n"), data)
    assert cells(piece.X) == [["one, two"], ["three"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:1\n2 1:x\n", "line 2: 'x' is not a number"),
        ("1 1:1\n2 1:1 7\n", "line 2: '7' is not of the form 'index:value'"),
        ("1 1:1\n2 7 1:1\n", "line 2: '2 7' is not a list of labels"),
        ("1 1:1\n2 -1:1\n", "line 2: the index '-1'"),
        ("1 1:1 2000000000:1\n", "index 2,000,000,000, which is impossible"),
        ("1 2 2\n0 2:1\n", "line 2: the index '2' is not between 0 and 1"),
        ("1 2 2\n2 1:1\n", "line 2: the index '2' is not between 0 and 1"),
        ("3 2 2\n0 1:1\n", "line 1: the header claims 3 rows, but there are 1"),
        ("1000000000000 2 2\n0 1:1\n", "line 1: the header claims .* fewer bytes"),
        ("1 1000000000000 2\n0 1:1\n", "line 1: the header claims .* impossible"),
        ("1 2 900000000\n0 1:1\n", "line 1: the header claims .* impossible"),
    ],
)
def test_a_broken_file_gets_its_name_line_and_cause(write, text, message):
    with pytest.raises(FileFormatError, match=f"a.txt.*{message}"):
        load_file(write("a.txt", text))
