import gzip
import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import arff

from skmlx.datasets import FileFormatError, iter_file, load_file
from tests.datasets.comparing import assert_same, cells, dense

HEADER = """% A comment
@RELATION 'demo: -C -2'
@attribute size numeric
@attribute 'the weight' REAL % in grams
@attribute a {0,1}
@attribute 'b\\'s' {0, 1}
@data
"""
ROWS = "1.5,0,1,0\n?,2,0,?\n0,0,0,0\n"
XML = '<labels xmlns="http://mulan.sourceforge.net/labels">{}</labels>'


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        "{0 1.5,2 1}\n{0 ?, 1 2, 3 ?}\n{}\n",
        "{2 1, 0 1.5}\n?,2,0,?\n{ }",
        " 1.5 , 0,'1',\"0\" % note, it's\r\n\r\n% skipped\r\n?,+2e0,0,?,\r\n0,0,0,0",
        "1.5\t0\t1\t0\n? 2 0 ?\n0 0 0 0\n",
    ],
)
def test_rows_read_alike_however_they_are_written(write, rows):
    data = load_file(write("demo.arff", HEADER + rows))
    assert (data.feature_names, data.label_names) == (["size", "the weight"], ["a", "b's"])
    assert cells(data.X) == [[1.5, 0], [None, 2], [0, 0]]
    assert cells(data.Y) == [[1, 0], [0, None], [0, 0]]
    assert sparse.issparse(data.X) == ("{" in rows)


def test_a_sparse_row_leaves_out_the_first_value_of_a_nominal(write):
    declared = ["zone {3,1,0}", "colour {red,blue}", "seen {yes,no}", "label {1,0}"]
    header = "@relation 'r -C -1'\n" + "".join(f"@attribute {each}\n" for each in declared)
    data = load_file(write("r.arff", header + "@data\n{}\n{0 0,1 blue,2 no,3 0}\n"))
    assert cells(data.X) == [[3, "red", 1], [0, "blue", 0]]
    assert data.Y.tolist() == [[1], [0]]


def test_an_xml_file_wins_over_the_relation_and_labels_keep_the_order_of_the_attributes(write):
    write("demo.xml", XML.format('<label name="b\'s"><label name="a"/></label>'))
    path = write("demo-train.arff", HEADER.replace("-C -2", "-C 2") + ROWS)
    assert load_file(path).label_names == ["a", "b's"]


@pytest.mark.parametrize("labels", [-2, "-2", ["a", "b's"], "a,b*", "other.xml"])
def test_labels_can_be_given(write, labels):
    xml = write("other.xml", XML.format('<label name="a"/><label name="b\'s"/>'))
    path = write("plain.arff", HEADER.replace("-C -2", "") + ROWS)
    expected = load_file(write("demo.arff", HEADER + ROWS))
    assert_same(load_file(path, xml if labels == "other.xml" else labels), expected)
    assert_same(load_file(path, like=expected), expected)


def test_one_attribute_can_hold_classes_or_tags(write):
    header = "@relation r\n@attribute x real\n@attribute kind {a,b,c}\n@attribute tags string\n"
    path = write("r.arff", header + "@data\n1,c,'p,q'\n2,a,q\n")
    assert list(load_file(path, "kind", ignore="tags").Y) == ["c", "a"]
    assert load_file(path, "tags").Y.tolist() == [[1, 1], [0, 1]]


def test_pieces_make_up_the_whole(write):
    path = write("demo.arff", HEADER + ROWS * 3)
    whole = load_file(path)
    pieces = list(iter_file(path, whole, chunk_rows=4))
    assert [piece.Y.shape for piece in pieces] == [(4, 0), (4, 0), (1, 0)]
    np.testing.assert_array_equal(np.vstack([piece.X for piece in pieces]), whole.X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "1,2,0\n", "line 11: the row has 3 values, but there are 4"),
        (HEADER + ROWS + "1,abc,0,0\n", "line 11: 'abc' is not a number"),
        (HEADER + "1,1,2,0\n", "line 8: '2' is not a value of 'a'"),
        (HEADER + "{0 1}\n{4 1}\n", "line 9: the index '4' is not between 0 and 3"),
        (HEADER + "{0 1,0 2}\n", "line 8: '0 2' repeats an index"),
        (HEADER + "{0 1,2\n", "line 8: the row is cut short"),
        (HEADER + "{0 1,2}\n", "line 8: '2' is not of the form"),
        (HEADER + "1,1,'0,0\n", "line 8: a quote in the row is not closed"),
        (HEADER.replace("REAL", "relational"), "line 4: the attribute 'the weight' has the type"),
        (HEADER.replace("size", "a"), "line 5: a second attribute is named 'a'"),
        (HEADER.replace("-2", "999") + ROWS, "claims 999 labels"),
        (HEADER.replace("-C -2", "") + ROWS, "nothing says which .* Likely: 'a'"),
        (HEADER.replace("a {0,1}", "a numeric") + "1,1,5,0\n", "line 8: .* 'a' holds '5'"),
        (HEADER.replace("{0,1}", "{0,1,2}") + ROWS, "multi-target"),
        (HEADER[:60], "cut short|expected @attribute"),
        (HEADER, "no rows"),
    ],
)
def test_a_broken_file_gets_its_name_line_and_cause(write, text, message):
    with pytest.raises(FileFormatError, match=f"broken.arff.*({message})"):
        load_file(write("broken.arff", text))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("meka-weather.arff", (14, 4, 3)),
        ("meka-Music-test.arff", (101, 71, 6)),
        ("meka-Music_missing_classes.arff.gz", (592, 71, 6)),
        ("mulan-sparseDataSet-train.arff", (154, 499, 6)),
        ("mulan-hierarchical-test.arff.gz", (800, 82, 364)),
        ("boomer-langlog.arff.gz", (1460, 1004, 75)),
        ("boomer-breast-cancer.arff", (286, 9, 1)),
        ("liac-issue69.arff", (4, 4, 0)),
        ("weka-FilterTest.arff", (21, 7, 0)),
    ],
)
def test_public_samples_have_their_known_shapes(shared_data, name, shape):
    data = load_file(shared_data / "format-samples" / name, None if shape[2] else [])
    assert (*data.X.shape, data.Y.shape[1]) == shape
    assert np.isnan(data.Y).all() == ("missing" in name or not shape[2])


def test_a_public_set_agrees_with_scipy(shared_data):
    path = shared_data / "yeast" / "yeast-test.arff.gz"
    records, _ = arff.loadarff(io.StringIO(gzip.decompress(path.read_bytes()).decode()))
    np.testing.assert_array_equal(
        np.hstack(list(load_file(path))), pd.DataFrame(records).astype(float)
    )


def test_a_public_set_reads_alike_in_two_formats(shared_data):
    first = load_file(shared_data / "bibtex" / "bibtex-test.arff.gz")
    second = load_file(shared_data / "xmc" / "bibtex_test.txt.gz")
    np.testing.assert_array_equal(dense(first.X), dense(second.X))
    np.testing.assert_array_equal(first.Y, second.Y)


def with_nominal(write, values, rows, n_labels=2):
    attributes = f"@attribute a {{{values}}}\n@attribute b {{0 1}}\n@attribute x real\n"
    return write("r.arff", f"@relation 'r: -C {n_labels}'\n{attributes}@data\n{rows}")


@pytest.mark.parametrize(
    ("on", "off"),
    [("present", "absent"), ("pos", "neg"), ("Y", "N"), ("1", "-1"), ("spam", "not_spam")],
)
@pytest.mark.parametrize("order", ["{0},{1}", "{1},{0}", "{0} {1}"])
def test_a_label_is_on_by_the_meaning_of_its_word(write, on, off, order):
    path = with_nominal(write, order.format(on, off), f"{on},0,5\n{off},1,6\n")
    assert load_file(path).Y.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(("first", "second"), [("ja", "nein"), ("1", "2")])
def test_words_that_do_not_say_are_asked_about_or_are_classes(write, first, second):
    rows = f"{first},0,5\n{second},0,6\n"
    path = with_nominal(write, f"{first},{second}", rows)
    with pytest.raises(FileFormatError, match=f"line 2: .*'{first}'.*positive="):
        load_file(path)
    data = load_file(path, positive="ja" if first == "ja" else "2")
    assert data.Y[:, 0].tolist() == ([1, 0] if first == "ja" else [0, 1])
    assert_same(load_file(path, like=data), data)
    single = load_file(with_nominal(write, f"{first},{second}", rows, n_labels=1))
    assert list(map(str, single.Y)) == [first, second]


@pytest.mark.parametrize("values", [("18_24", "25_34"), ("01", "02"), ("inf", "1")])
def test_nominals_that_only_python_takes_for_numbers_are_categories(write, values):
    path = with_nominal(write, ",".join(values), f"{values[1]},0,5\n")
    assert load_file(path, "b").X["a"].tolist() == [values[1]]


def test_a_test_file_has_words_where_the_training_file_had(write):
    train = load_file(with_nominal(write, "1,2,more", "more,0,5\n"), "b")
    test = load_file(with_nominal(write, "1,2", "% skipped\n2,0,5\n"), like=train)
    assert (test.X["a"].tolist(), test.rows.tolist()) == (["2"], [2])
    with pytest.raises(FileFormatError, match="line 6: 'a' holds 'more', but numbers"):
        numbers = load_file(with_nominal(write, "1,2", "2,0,5\n"), "b")
        load_file(with_nominal(write, "1,more", "more,0,5\n"), like=numbers)


def clus(declared, *rows):
    header = f"@relation r\n@attribute x numeric\n@attribute class hierarchical {declared}\n@data\n"
    return header + "".join(f"{at},{row}\n" for at, row in enumerate(rows))


def test_a_path_in_a_tree_implies_its_ancestors(write):
    path = write("a.arff", clus("01/01/03,01,02,02/01", "01/01/03", "02@01", "?"))
    data = load_file(path)
    assert data.label_names == ["01", "01/01", "01/01/03", "02", "02/01"]
    assert cells(data.Y) == [[1, 1, 1, 0, 0], [1, 0, 0, 1, 0], [None] * 5]
    assert data.parents == {"01/01": ["01"], "01/01/03": ["01/01"], "02/01": ["02"]}
    assert cells(load_file(path, like=data).Y) == cells(data.Y)


def test_a_node_of_a_graph_implies_all_its_parents(write):
    text = clus("root/a,root/b,a/c,b/c,c/d", "d", "b")
    data = load_file([write("a.arff", text), write("b.arff", text)])
    assert data.label_names == ["a", "b", "c", "d"]
    assert data.Y.tolist() == [[1, 1, 1, 1], [0, 1, 0, 0]] * 2
    assert data.parents == {"c": ["a", "b"], "d": ["c"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (clus("a,a/b", "a", "a/c"), "line 6: 'a/c' is no node"),
        (clus("root/a,a/b,b/a", "a"), "line 3: the hierarchy has a cycle"),
    ],
)
def test_a_broken_hierarchy_is_refused(write, text, message):
    with pytest.raises(FileFormatError, match=message):
        load_file(write("a.arff", text))


@pytest.mark.parametrize(("name", "n_labels"), [("cellcycle_FUN", 499), ("eisen_GO", 3573)])
def test_public_hierarchies_have_their_published_sizes(shared_data, name, n_labels):
    assert load_file(shared_data / f"hierarchies/{name}.test.arff.gz").Y.shape[1] == n_labels
