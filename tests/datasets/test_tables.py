import bz2
import gzip
import json
import lzma
import tracemalloc
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from skmlx.datasets import FileFormatError, Layout, iter_file, load_file
from tests.datasets.comparing import assert_same, cells

CLEAN = """title,score,plan,tags
"Café, closed",1.5,free,"c++,NA"
Slow join,1234.25,paid,null
No tags here,,free,
Two of them,-3,paid,"NA,null"
"""
X = [["Café, closed", 1.5, "free"], ["Slow join", 1234.25, "paid"]]
X += [["No tags here", None, "free"], ["Two of them", -3, "paid"]]
Y = [[1, 1, 0], [0, 0, 1], [0, 0, 0], [1, 0, 1]]
SEMICOLONS = """title;score;plan;tags
Café, closed;1,5;free;c++,NA
Slow join;1.234,25;paid;null
No tags here;;free;
Two of them;-3;paid;NA, null
"""


def assert_clean(data):
    assert [name.lower() for name in data.feature_names] == ["title", "score", "plan"]
    assert data.label_names == ["NA", "c++", "null"]
    assert (cells(data.X), data.Y.tolist()) == (X, Y)


@pytest.fixture
def frame():
    tags = [["c++", "NA"], ["null"], [], ["NA", "null"]]
    return pd.DataFrame(X, columns=["title", "score", "plan"]).assign(tags=tags)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        SEMICOLONS.replace(";", " | "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        "Tickets, by month\n\n" + CLEAN,
        "Tags,,,\nExported:,2024-01-31,,\n" + CLEAN,
        "# made by a script, at night\n" + CLEAN,
        CLEAN.replace("title,score,plan,tags", " Title , SCORE,Plan , Tags "),
        CLEAN.replace(",free,", " , free , "),
        CLEAN.replace('",', '" , ').replace("\n", " \n"),
        CLEAN.replace("1234.25", '"$1,234.25"').replace(",,", ",N/A,"),
        CLEAN.replace("Slow", "title,score,plan,tags\nSlow"),
        CLEAN.replace('"c++,NA"', "c++;NA").replace('"NA,null"', "NA; null;"),
        CLEAN.replace('"c++,NA"', "c++|NA").replace('"NA,null"', "|NA|null|"),
        CLEAN.replace('"c++,NA"', "c++ NA").replace('"NA,null"', "NA  null"),
        CLEAN.replace('"c++,NA"', "\"['c++', 'NA']\"").replace('"NA,null"', "['NA' 'null']"),
        CLEAN.replace('"c++,NA"', "<c++><NA>").replace('"NA,null"', "<NA><null>"),
    ],
)
def test_ordinary_variants_give_the_clean_result(write, text):
    assert_clean(load_file(write("posts.csv", text), "tags"))


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_read_and_cut_ones_are_refused(write, ending, module):
    packed = module.compress(CLEAN.encode())
    assert_clean(load_file(write(f"posts.csv.{ending}", packed), "tags"))
    with pytest.raises(FileFormatError, match="cut short"):
        load_file(write(f"cut.csv.{ending}", packed[:-12]), "tags")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(write, encoding):
    path = write("posts.csv", CLEAN.encode(encoding))
    assert_clean(load_file(path, "tags", encoding=encoding))
    with pytest.raises(FileFormatError, match=r"line [12]: the text is not valid utf-8.*encoding="):
        load_file(path, "tags")


@pytest.mark.parametrize(
    "name", ["a.csv", "a.csv.zip", "a.tsv", "a.parquet", "a.jsonl", "a.json", "a.xlsx"]
)
def test_what_pandas_writes_reads_back(tmp_path, frame, name):
    path = tmp_path / name
    frame.index = [5, 9, 2, 7]
    if "json" in name:
        frame.to_json(path, orient="records", lines=name == "a.jsonl", indent=name == "a.json")
    elif "sv" in name:
        frame.to_csv(path, sep="\t" if "tsv" in name else ",")
    else:
        (frame.to_excel if "xlsx" in name else frame.to_parquet)(path)
    data = load_file(path, "tags")
    assert_clean(data)
    assert [row for piece in iter_file(path, data, chunk_rows=1) for row in cells(piece.X)] == X


def test_the_sheet_with_the_labels_is_found(tmp_path, frame):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("rows")
    for row in [["Tickets"], [], list(frame), *frame.assign(tags=frame.tags.str.join(";")).values]:
        sheet.append([None, *(None if pd.isna(cell) else cell for cell in row)])
    book.save(tmp_path / "a.xlsx")
    assert_clean(load_file(tmp_path / "a.xlsx", "tags"))
    with pytest.raises(FileFormatError, match="no sheet 'nope', only 'Sheet', 'rows'"):
        load_file(tmp_path / "a.xlsx", "tags", sheet="nope")


@pytest.mark.parametrize("labels", ["is_*", "IS_*", "is_a,is_b", ["is_a", "is_b"], -2, [1, 2]])
def test_flag_columns_are_chosen_by_name_glob_or_position(write, labels):
    data = load_file(write("a.csv", "x,is_a,is_b\n1, Yes,FALSE\n2,no,1.0\n3,,?\n"), labels)
    assert data.label_names == ["is_a", "is_b"]
    assert cells(data.Y) == [[1, 0], [0, 1], [None, None]]


def test_blank_means_off_in_a_sheet_of_ticks(write):
    data = load_file(write("a.csv", "n,a,b\n1,x,\n2,,X\n3,,\n"), "a,b")
    assert data.Y.tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    "classes",
    [["NA", "null", "NA"], ["x", "y", "x"], [3, 10, 0], ["very good", "good", "very bad"]],
)
def test_one_value_a_row_is_a_class(write, classes):
    rows = "".join(f"{at},{value}\n" for at, value in enumerate(classes))
    assert list(load_file(write("a.csv", "n,kind\n" + rows), "kind").Y) == classes


def test_a_plural_header_says_that_spaces_join_tags(write):
    rows = "1,php sql\n2,java\n"
    assert load_file(write("a.csv", "n,tags\n" + rows), "tags").label_names == [
        "java",
        "php",
        "sql",
    ]
    assert load_file(write("a.csv", "n,kind\n" + rows), "kind").label_names == ["java", "php sql"]


def test_json_vectors_and_nested_keys_become_columns(write):
    rows = [{"v": [0.5, 2], "m": {"k": "a"}, "y": [0, 1, 1]}, {"v": [1, 3], "y": [1, 0, 0]}]
    path = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    data = load_file(path, "y")
    assert data.feature_names == ["v[0]", "v[1]", "m.k"]
    assert (cells(data.X), data.Y.tolist()) == (
        [[0.5, 2, "a"], [1, 3, None]],
        [[0, 1, 1], [1, 0, 0]],
    )
    assert_same(load_file(path, like=data), data)


def test_a_file_without_header_or_quoting_keeps_every_row(write):
    data = load_file(write("a.tsv", '"Hi" she said\t10,2\n"open\t2\nlast\t1\n'), "1")
    assert cells(data.X) == [['"Hi" she said'], ['"open'], ["last"]]
    assert data.label_names == ["1", "2", "10"]


def test_ignored_columns_and_text_columns_stay_as_written(write):
    path = write("a.csv", "id,zip,y\n007,01234,a\n008,99999,b\n")
    data = load_file(path, "y", ignore="ID", text="zip")
    assert cells(data.ignored) == [["007"], ["008"]]
    assert cells(data.X) == [["01234"], ["99999"]]


def test_an_ambiguous_number_is_not_guessed(write):
    path = write("a.csv", "n;y\n1,234;a\n5;b\n")
    with pytest.raises(FileFormatError, match=r"line 2: .* may be 1234 or 1\.234"):
        load_file(path, "y")
    assert load_file(path, "y", decimal=",").X.n[0] == 1.234
    assert load_file(path, "y", decimal=".").X.n[0] == 1234
    assert cells(load_file(write("b.csv", "n;m;y\n1.234;0,5;a\n"), "y").X) == [[1234, 0.5]]


def test_a_test_file_is_aligned_by_name(write):
    train = load_file(write("train.csv", CLEAN), "tags")
    path = write("test.csv", "Tags,extra,PLAN,score,title\nnull;rust,1,7,2,12\nc++,1,8,3,13\n")
    with pytest.warns(UserWarning, match="training data lacks: 'rust'"):
        test = load_file(path, like=Layout(**json.loads(json.dumps(asdict(train.layout)))))
    assert (test.feature_names, test.label_names) == (train.feature_names, train.label_names)
    assert cells(test.X) == [["12", 2, "7"], ["13", 3, "8"]]
    assert test.Y.tolist() == [[0, 0, 1], [0, 1, 0]]
    assert test.Y_frame["rust"].tolist() == [1, 0]
    with pytest.raises(FileFormatError, match="lacks the training data's feature column 'plan'"):
        load_file(write("less.csv", "title,score,tags\na,1,null\n"), like=train)


def test_a_file_of_one_text_column_needs_no_quotes(write):
    train = load_file(write("train.csv", CLEAN), "tags", ignore="score,plan")
    [piece] = iter_file(write("new.csv", 'title\none, two\n""\nthree, four\n'), train)
    assert cells(piece.X) == [["one, two"], [None], ["three, four"]]


def test_memory_does_not_grow_with_the_rows_of_a_file_read_in_pieces(write):
    train = load_file(write("train.csv", CLEAN), "tags")

    def peak(n_rows):
        path = write("new.csv", "id,title,score,plan\n" + "007,Some title,1.5,free\n" * n_rows)
        tracemalloc.start()
        ids = {piece.ignored["id"][0] for piece in iter_file(path, train)}
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert ids == {"007"}
        return most

    assert peak(600_000) < 1.5 * peak(200_000)


@pytest.mark.parametrize("chunk_rows", [7, 61, 1000])
def test_odd_rows_far_down_read_as_they_do_at_the_top(write, chunk_rows):
    plain = "word, 1.5 ,a\r\n" * 120
    text = f't,n,y\n{plain},,\n{plain}\n{plain}t,n,y\n{plain}"two\nlines",2,b\n{plain}'
    path = write("a.csv", text)
    pieces = iter_file(path, load_file(path, "y"), chunk_rows=chunk_rows)
    expected = [["word", 1.5]] * 480 + [["two\nlines", 2]] + [["word", 1.5]] * 120
    assert [row for piece in pieces for row in cells(piece.X)] == expected
    for row in "word,1.5\n", "word,abc,a\n":
        with pytest.raises(FileFormatError, match="line 607"):
            list(iter_file(write("b.csv", text + row), load_file(path, "y"), chunk_rows=chunk_rows))


def test_long_cells_and_long_files_are_read_whole(write):
    rows = "".join(f"{at},word,a\n" for at in range(40_000))
    data = load_file(write("a.csv", f"n,text,y\n{rows}0.5,{'w' * 200_000},b\n"), "y")
    np.testing.assert_array_equal(data.X.n, [*range(40_000), 0.5])
    assert len(data.X.text.iloc[-1]) == 200_000


@pytest.mark.parametrize(
    ("name", "text", "labels", "message"),
    [
        ("a.csv", CLEAN, None, "with `labels=`.* Likely: 'tags'"),
        ("a.csv", CLEAN, "tag", "names 'tag', but no column matches.* 'plan', 'tags'"),
        ("a.csv", CLEAN, "*", "no column is left"),
        ("a.csv", "x,a,b\n1,0,free\n2,1,1\n", "a,b", "line 2: the label column 'b' holds 'free'"),
        ("a.csv", "x,a,b\n1,3,2\n2,4,4\n", "a,b", "line 2: the label column 'a' holds '3'"),
        ("a.csv", CLEAN + '"a\nb",1,c,d\nshort,1\n', "tags", "line 8: the row has 2 cells"),
        ("a.csv", CLEAN + "a,1,free,php,sql\n", "tags", "line 6: the row has 5 cells"),
        ("a.csv", CLEAN + '"open,1,free,a\nb,2,free,a\n', "tags", "line 6: a quoted cell"),
        ("a.csv", CLEAN + "a,1.5x,free,a\n", "tags", "line 6: the column 'score' .* '1.5x'"),
        ("a.csv", CLEAN + "Total,1232.75,,\n", "tags", "line 6: .* totals"),
        ("a.csv", CLEAN.replace("plan", "score"), "tags", "2 columns are named 'score'"),
        ("a.csv", "", "tags", "no rows"),
        ("a.jsonl", '{"a": 1}\n\n{a}\n', "a", "line 3: it is not valid JSON"),
        ("a.jsonl", '{"a": 1}\n[1]\n', "a", "line 2: a row must be a JSON object"),
        ("a.parquet", CLEAN, "tags", "not Parquet"),
        ("a.xlsx", CLEAN, "tags", "not an xlsx workbook"),
        ("a.xls", CLEAN, "tags", "Save it as .xlsx"),
    ],
)
def test_a_broken_file_gets_its_name_line_and_cause(write, name, text, labels, message):
    with pytest.raises(FileFormatError, match=f"{name}.*{message}"):
        load_file(write(name, text), labels)


@pytest.mark.parametrize(
    ("name", "labels", "shapes"),
    [
        ("stackoverflow/so_titles.csv.gz", "tags", [(30001, 1), (30001, 100)]),
        ("stackexchange/robotics.csv.gz", "tags", [(2771, 3), (2771, 231)]),
        ("goemotions/test.tsv.gz", 1, [(5427, 2), (5427, 28)]),
        ("mushroom/mushrooms.csv", "class", [(8124, 22), (8124,)]),
        ("zoo/data-04-zoo.csv", -1, [(101, 16), (101,)]),
    ],
)
def test_public_tables_have_their_known_shapes(shared_data, name, labels, shapes):
    assert [part.shape for part in load_file(shared_data / name, labels)] == shapes
