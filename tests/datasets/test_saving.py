import sys
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from skmlx._runtime.atomic import atomic_write
from skmlx.datasets import Dataset, FileFormatError, load_file, make_multilabel, save_file
from tests.datasets.comparing import assert_same, cells, dense

WORDS = st.text("ab1 ,;'\"\\%{}?=\n\té#", min_size=1, max_size=6).map(lambda w: w.strip() or "a")
NUMBERS = st.sampled_from([0.0, 1.0, np.nan]) | st.floats(allow_infinity=False)


@st.composite
def datasets(draw, with_words, with_gaps=True):
    n_rows = draw(st.integers(1, 4))

    def column(values):
        return draw(st.lists(values, min_size=n_rows, max_size=n_rows))

    words = WORDS.map("{}a".format) | WORDS.map("b{}".format)
    names = draw(st.lists(words, min_size=5, max_size=5, unique_by=lambda w: tuple(w.split())))
    X = pd.DataFrame({name: column(NUMBERS) for name in names[:3]})
    if with_words:
        X[names[1]] = pd.Series(column(WORDS | st.none()), dtype=object)
        X[names[2]] = pd.Categorical(column(WORDS))
    else:
        X = draw(st.sampled_from([np.asarray, sparse.csr_matrix]))(X.to_numpy())
    flags = st.sampled_from([0, 1, np.nan] if with_gaps else [0, 1])
    return Dataset(X, np.column_stack([column(flags), column(flags)]), names[:3], names[3:])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@settings(max_examples=60)
@given(data=datasets(True) | datasets(False), name=st.sampled_from(["a.csv", "a.tsv.gz"]))
def test_csv_reads_back_equal(folder, data, name):
    save_file(data, folder / name)
    assert_same(load_file(folder / name, like=data), data)


@settings(max_examples=60)
@given(data=datasets(True) | datasets(False))
def test_arff_reads_back_equal(folder, data):
    save_file(data, folder / "a.arff")
    assert_same(load_file(folder / "a.arff"), data)


@given(data=datasets(False, with_gaps=False))
def test_libsvm_reads_back_equal(folder, data):
    save_file(data, folder / "a.svm.bz2")
    assert_same(load_file(folder / "a.svm.bz2"), data)
    save_file(data, folder / "a.txt", format="xmc")
    assert_same(load_file(folder / "a.txt", like=data), data)


@settings(max_examples=150)
@given(
    name=st.sampled_from(["d.arff", "s.arff", "d.csv", "d.tsv", "s.svm", "s.xmc"]),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 30), st.text("0-1.,:' \"{}?%\n\0é#@[", max_size=3)
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(folder, name, edits):
    data = make_multilabel(4, 3, 3, sparse=name[0] == "s", random_state=0)
    if name[0] == "d":
        data.X = pd.DataFrame(data.X.round(1)).assign(word=["a b", "c", "it's", None]).iloc[:, 1:]
    save_file(data, folder / name)
    text = (folder / name).read_text()
    for place, length, inserted in edits:
        at = int(place * len(text))
        text = text[:at] + inserted + text[at + length // 4 :]
    (folder / name).write_bytes(text.encode())
    with suppress(FileFormatError), warnings.catch_warnings(action="error"):
        found = load_file(folder / name, "label*" if name.endswith("sv") else None)
        assert found.X.shape == (found.Y.shape[0], len(found.feature_names))


@pytest.mark.parametrize("name", ["b.csv", "b.arff"])
@pytest.mark.parametrize("column", ['"a,b"\nb,2,b', "x y\nb,2,z"])
def test_tags_and_classes_from_a_file_read_back_equal(write, tmp_path, name, column):
    data = load_file(write("a.csv", f"text,n,y\nsome words,1,{column}\n"), "y")
    save_file(data, tmp_path / name)
    assert_same(load_file(tmp_path / name, like=data), data)


def test_scikit_learn_reads_our_libsvm(tmp_path):
    data = make_multilabel(50, 20, 5, sparse=True, random_state=0)
    save_file(data, tmp_path / "a.svm")
    X, tags = load_svmlight_file(str(tmp_path / "a.svm"), multilabel=True)
    np.testing.assert_array_equal(dense(X), dense(data.X))
    assert [list(row) for row in tags] == [row.indices.tolist() for row in data.Y]


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    data = Dataset(["=1+1", "'@a", "plain"], [["-x"], ["+y"], []])
    save_file(data, tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv")
    assert [*written.columns[1:], *written.iloc[:2, 0]] == ["'+y", "'-x", "'=1+1", "''@a"]
    assert cells(load_file(tmp_path / "a.csv", -2).X) == [["=1+1"], ["'@a"], ["plain"]]


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (Dataset(["a b"], [[1, 0]]), "a.svm", "only numbers"),
        (Dataset([[1.0]], [[1, np.nan]]), "a.svm", "not annotated"),
        (Dataset([[2**60]], [[1, 0]]), "a.svm", "would round"),
        (Dataset(sparse.csr_matrix([[2**60]]), [[1, 0]]), "a.arff", "would round"),
        (Dataset([[1]], [[1, 0]], ignored=pd.DataFrame({"id": [1]})), "a.svm", "ignored column"),
        (Dataset([[1.0]], [["a"]], ["a"]), "a.csv", "'a' would name two"),
        (Dataset([[1.0]], [[1, 0], [0, 1]]), "a.csv", "2 rows of labels"),
        (Dataset([[1.0]], [[1, 0]]), "a.parquet", "format must be one of"),
    ],
)
def test_a_refused_save_leaves_the_old_file(write, tmp_path, data, name, message):
    path = write(name, "old")
    with pytest.raises(ValueError, match=message):
        save_file(data, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_replacing_a_file_keeps_its_links_and_permissions(write, tmp_path):
    path, link = write("a", "old"), tmp_path / "link"
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


IDS = [2**62 + 1, 2**62 + 2, -(2**53) - 1]


@pytest.mark.parametrize("dtype", ["int64", "Int64"])
@pytest.mark.parametrize("name", ["a.csv", "a.arff"])
def test_large_integers_keep_every_digit(tmp_path, name, dtype):
    data = Dataset(pd.DataFrame({"id": pd.array(IDS, dtype), "x": [0.5, 1, 2]}), np.eye(3))
    save_file(data, tmp_path / name)
    assert load_file(tmp_path / name, -3, ignore="id").ignored["id"].tolist() == list(map(str, IDS))
    assert load_file(tmp_path / name, like=data).X["id"].tolist() == IDS


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", ["a.csv", "a.arff"])
def test_ignored_columns_are_written_and_stay_ignored(tmp_path, name, container):
    ignored = pd.DataFrame({"id": ["007", "a b", str(IDS[0])], "ward": ["x", None, "y"]}, [5, 3, 1])
    data = Dataset(container(np.eye(3)), [["a"], ["a", "b"], []], ignored=ignored)
    save_file(data, tmp_path / name)
    found = load_file(tmp_path / name, like=data if name == "a.csv" else None)
    assert (list(found.ignored), cells(found.ignored)) == (list(ignored), cells(ignored))
    assert (cells(found.X), found.Y.tolist()) == (cells(data.X), [[1, 0], [1, 1], [0, 0]])


@pytest.mark.parametrize(
    "classes", [["Billing Error", "Billing"], ["a,b", "a"], ["Aa", "aa"], [0, 1]]
)
@pytest.mark.parametrize("name", ["a.csv", "a.arff"])
def test_classes_that_look_like_tags_read_back_as_classes(tmp_path, name, classes):
    data = Dataset(np.eye(2), pd.Categorical(classes))
    save_file(data, tmp_path / name)
    assert list(load_file(tmp_path / name, like=data if name == "a.csv" else None).Y) == classes


@pytest.mark.parametrize(
    ("cells_of_rows", "options"),
    [
        (["ja,nein", "nein,ja"], {"positive": "ja"}),
        (["0,1", "1,0"], {"positive": "0"}),
        (["5,1", "2,4"], {"cut": 3}),
        (["1,", ",1"], {}),
    ],
)
@pytest.mark.parametrize("name", ["b.csv", "b.arff"])
def test_labels_that_were_read_with_options_read_back(
    write, tmp_path, name, cells_of_rows, options
):
    path = write("a.csv", "x,a,b\n" + "".join(f"7,{row}\n" for row in cells_of_rows))
    data = load_file(path, "a,b", **options)
    save_file(data, tmp_path / name)
    assert load_file(tmp_path / name, like=data).Y.tolist() == [[1, 0], [0, 1]]
