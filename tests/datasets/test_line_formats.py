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
        ("1 1:1\nExported\n2 1:1\n", "line 2: 'Exported' is no whole number"),
        ('__label__a b\n"__label__a c"\n', "line 2: .* does not start a word"),
        ("__label__a,__label__b c\n", "line 1: .* does not start a word"),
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


def test_a_label_is_the_same_however_its_number_is_written(write):
    data = load_file(write("a.svm", "1.0,2.0 1:0.5\n+1 2:1\n2,2. 2:1\n"))
    assert (data.label_names, data.Y.tolist()) == (["1", "2"], [[1, 1], [1, 0], [0, 1]])
    assert load_file(write("b.svm", "1.0 1:1\n-1.0 2:1\n")).Y.tolist() == [1, -1]
    assert load_file(write("c.xmc", "1 1 2\n1.0,1 0:1\n")).Y.tolist() == [[0, 1]]


def test_comments_are_no_rows_and_rows_keep_their_places(write):
    data = load_file(write("a.svm", "# top\n1,2 1:0.5\n  # a note\n\n2 2:1 # more\n"))
    assert (cells(data.X), data.rows.tolist()) == ([[0.5, 0], [0, 1]], [1, 4])


def test_query_ids_are_set_aside(write):
    data = load_file(write("a.svm", "1,2 qid:7 1:0.5 3:1\n qid:8 2:1\n"))
    assert (cells(data.X), data.Y.tolist()) == ([[0.5, 0, 1], [0, 1, 0]], [[1, 1], [0, 0]])
    assert data.ignored["qid"].tolist() == ["7", "8"]


@pytest.mark.parametrize("zero_based", [(True, True), (True, False), (False, False)])
def test_a_stated_numbering_holds_where_the_first_column_is_empty(tmp_path, zero_based):
    paths = str(tmp_path / "train.svm"), str(tmp_path / "test.svm")
    rows = [[0, 1, 0], [0, 0, 2]], [[9, 1, 0], [0, 0, 2]]
    for X, path, is_zero in zip(rows, paths, zero_based, strict=True):
        dump_svmlight_file(np.array(X), [0, 1], path, zero_based=is_zero, comment="made here")
    assert cells(load_file(paths[1], like=load_file(paths[0])).X) == rows[1]


@pytest.mark.parametrize("test", ["1 0:9 1:1\n", "# Column indices are zero-based\n1 1:1\n"])
def test_a_test_file_that_counts_from_zero_is_neither_shifted_nor_cut(write, test):
    train = load_file(write("train.svm", "1 1:1\n2 2:1\n"))
    with pytest.raises(FileFormatError, match=r"numbered from 0, but .* from 1"):
        load_file(write("test.svm", test), like=train)


@pytest.mark.parametrize(
    ("text", "names", "texts"),
    [
        ("__label__a one\rtwo\n__label__b three\n", ["a", "b"], ["one\rtwo", "three"]),
        ("__label__a one\r__label__b three\r", ["a", "b"], ["one", "three"]),
        ("one __label__a\r\n__label__b\tthree\r\n", ["a", "b"], ["one", "three"]),
        (
            "__label__a\xa0b one\n__label__c\u3000d x\u2028y\n",
            ["a\xa0b", "c\u3000d"],
            ["one", "x\u2028y"],
        ),
    ],
)
def test_fasttext_ends_words_and_rows_where_fasttext_does(write, text, names, texts):
    data = load_file(write("a.txt", text))
    assert (data.label_names, data.X["text"].tolist()) == (names, texts)
    assert data.Y.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("name", "start", "size"),
    [
        ("a.txt", "__label__a ", 2**22),
        ("a.svm", "1 1:", 2**24),
        ("a.arff", "@relation 'r -C 1'\n@attribute y {0,1}\n@attribute t string\n@data\n1,", 2**22),
    ],
)
def test_overlong_lines_and_texts_are_refused(write, name, start, size):
    with pytest.raises(FileFormatError, match=f"limit of {size:,}"):
        load_file(write(name, start + "1" * (size + 1) + "\n"))
