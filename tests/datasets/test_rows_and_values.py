"""Rows keep their places, and a value reads alike in training, in a new file and in a chunk."""

import csv
import io
import json
from decimal import Decimal
from zipfile import ZipFile

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from skmlx.datasets import FileFormatError, Layout, _dialect, iter_file, load_file
from tests.datasets.comparing import INPUTS, cells


def features(path, like, chunk_rows=1):
    """The features of a new file, which must be the same whole and in chunks."""
    whole = cells(load_file(path, [], like=like).X)
    pieces = iter_file(path, like, chunk_rows=chunk_rows)
    assert [row for piece in pieces for row in cells(piece.X)] == whole
    return whole


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    texts=st.lists(st.text('a,;"\t\r\n é', max_size=8), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t§"),
    block=st.integers(1, 40),
)
def test_what_the_csv_module_writes_reads_back_wherever_blocks_end(
    write, monkeypatch, texts, delimiter, block
):
    monkeypatch.setattr(_dialect, "_BLOCK_BYTES", block)
    rows = [[f"<{text}>", f"r{at}"] for at, text in enumerate(texts)]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([["text", "name"], *rows])
    data = load_file(write("a.csv", content.getvalue()), [], delimiter=delimiter, quotes=True)
    assert cells(data.X) == rows
    assert data.rows.tolist() == list(range(1, len(rows) + 1))


@pytest.mark.parametrize("padding", [" ", "\t", "\xa0", "\ufeff"])
@pytest.mark.parametrize("form", ["{}word", "word{}", "{}"])
def test_one_padded_cell_among_tidy_ones_is_trimmed(write, padding, form):
    path = write("a.csv", f"t,y\nvoilà,1\n,0\n{form.format(padding)},1\nlast,0\n")
    assert cells(load_file(path, "y").X) == [["voilà"], [None], [form.format("") or None], ["last"]]


def test_a_character_that_is_cut_short_before_a_block_of_ascii_is_refused(tmp_path, monkeypatch):
    head = b"t,y\n" + b"word,1\nother,0\n" * 5000
    monkeypatch.setattr(_dialect, "_BLOCK_BYTES", len(head) + 1)
    (tmp_path / "a.csv").write_bytes(head + b"\xc3,1\n")
    with pytest.raises(FileFormatError, match="line 10002: the text is not valid utf-8"):
        load_file(tmp_path / "a.csv", "y")


def test_skipped_rows_keep_their_numbers_and_are_reported(write):
    data = load_file(write("a.csv", "Report\n\nt,y\na,1\n\n,\nt,y\nb,0\n\n"), "y")
    assert data.rows.tolist() == [1, 5]
    assert "Skipped 1 row(s) above the table: 'Report'." in data.notes
    assert any("Skipped 3 blank row(s)" in note for note in data.notes)


def test_a_first_row_that_may_be_a_header_is_asked_about(write):
    path = write("a.tsv", "nice day\tweather\nslow join\tsql\nbad index\tsql\n")
    with pytest.raises(FileFormatError, match=r"'nice day'.*`header=False`"):
        load_file(path, 1)
    train = load_file(path, 1, header=False)
    assert features(write("b.tsv", "title\nmore text\n"), train) == [["title"], ["more text"]]


def test_new_rows_without_a_header_may_lack_the_label_column(write):
    train = load_file(write("a.tsv", "x\tone two\tid1\nx\ttwo three\tid2\n"), "0", ignore="2")
    assert features(write("b.tsv", "three four\tid3\n"), train) == [["three four"]]


def test_quotes_that_were_text_in_training_stay_text(write):
    train = load_file(write("a.tsv", 'text\ty\n"Hi" she said\t1\nno\t0\n'), "y")
    assert features(write("b.tsv", 'text\tn\n"Hi"\t1\n'), train) == [['"Hi"']]


def test_the_decimal_mark_of_training_settles_a_new_file():
    train = load_file(INPUTS / "german_train.csv", "tags")
    assert features(INPUTS / "german_new.csv", train) == [[2500], [15]]


def test_a_point_between_semicolons_is_not_guessed():
    with pytest.raises(FileFormatError, match=r"'2\.500', which may be 2\.5 or 2500.*`decimal="):
        load_file(INPUTS / "german_new.csv", [])


def test_numbers_that_json_holds_have_a_point_whatever_training_had(write):
    train = load_file(INPUTS / "german_train.csv", "tags")
    assert features(write("a.jsonl", '{"price": 2.125}\n'), train) == [[2.125]]
    assert features(write("b.jsonl", '{"price": "2.125"}\n'), train) == [[2125]]


def test_a_percentage_is_the_same_number_in_a_workbook_and_in_its_csv(write):
    train = load_file(INPUTS / "x_pct.xlsx", "tags")
    assert features(INPUTS / "x_pct_saved_as.csv", train) == cells(train.X) == [[0.25], [0.5]]
    train = load_file(INPUTS / "x_pct_saved_as.csv", "tags")
    assert features(INPUTS / "x_pct.xlsx", train) == [[0.25], [0.5]]
    with pytest.raises(FileFormatError, match="'25' has no % sign"):
        features(write("a.csv", "p\n25\n"), train)


def test_a_layout_of_the_first_release_reads_percentages_as_it_did():
    assert features(INPUTS / "x_pct_saved_as.csv", Layout(["p"], text=[])) == [[25], [50]]


def test_a_unit_beside_every_number_must_stay_the_same(write):
    train = load_file(write("a.csv", "w,y\n1.5 kg,a\n2 kg,b\n3 kg,a\n"), "y")
    assert features(write("b.csv", "w\n4 kg\n5\n"), train) == [[4], [5]]
    with pytest.raises(FileFormatError, match="'4 lb' is not one"):
        features(write("c.csv", "w\n4 lb\n"), train)


def test_long_ids_are_not_rounded(write):
    data = load_file(write("a.csv", f"post,y\n{2**60 + 1},a\n{2**60 + 2},b\n"), "y")
    assert data.X["post"].tolist() == [2**60 + 1, 2**60 + 2]


def test_null_in_a_vector_is_a_gap_in_its_place(write):
    train = load_file(INPUTS / "json_emb_null.jsonl", "labels")
    assert cells(train.X) == [[0.5, None, 0.25], [None, 0.1, 0.2]]
    path = write("a.jsonl", '{"e": null}\n{"e": [1, 2, 3]}\n')
    assert features(path, train) == [[None] * 3, [1, 2, 3]]
    with pytest.raises(FileFormatError, match=r"line 2: .*lists of 3 numbers"):
        features(write("b.jsonl", '{"e": [1, 2, 3]}\n{"e": [1, 2]}\n'), train)


def test_an_absent_key_is_a_gap_but_a_file_without_the_features_is_refused(write):
    train = load_file(INPUTS / "optional_key.jsonl", "tags")
    lines = (INPUTS / "optional_key_new.jsonl").read_text().splitlines()
    expected = [[json.loads(line)["text"], None] for line in lines]
    assert features(INPUTS / "optional_key_new.jsonl", train) == expected
    with pytest.raises(FileFormatError, match="lacks the training data's feature column 'text'"):
        features(write("a.jsonl", '{"body": "a", "flagged": true}\n'), train)


def test_a_model_of_one_text_column_reads_one_line_a_row():
    lines = (INPUTS / "plain_new.txt").read_text().splitlines()
    train = load_file(INPUTS / "plain.csv", "tags")
    assert features(INPUTS / "plain_new.txt", train, 2) == [[line] for line in lines]


def test_the_row_names_of_r_are_no_feature():
    data = load_file(INPUTS / "csv_r.csv", "tags")
    assert (cells(data.X), list(data.Y)) == ([["a", 1], ["b", 2]], ["x", "y"])


def test_a_zipped_folder_with_one_file_is_read():
    expected = pd.read_csv(io.BytesIO(ZipFile(INPUTS / "folder.csv.zip").read("d/a.csv")))
    assert cells(load_file(INPUTS / "folder.csv.zip", []).X) == cells(expected)


def test_bytes_in_parquet_matter_only_in_a_column_that_is_used():
    assert cells(load_file(INPUTS / "pq_bytes.parquet", "tags", ignore="img").X) == [[1], [2]]
    with pytest.raises(FileFormatError, match=r'bytes that are not text.*`ignore="img"`'):
        load_file(INPUTS / "pq_bytes.parquet", "tags")


def test_a_line_that_is_cut_short_is_called_so():
    with pytest.raises(FileFormatError, match="line 6: the line is cut short"):
        load_file(INPUTS / "cut_short.jsonl", "tags")


def test_rows_wrapped_in_an_object_are_read_and_columns_in_one_are_refused(write):
    frame = pd.DataFrame({"text": ["a", "b"], "y": [1, 0]})
    assert len(load_file(write("a.json", frame.to_json(orient="table", index=False)), "y").X) == 2
    with pytest.raises(FileFormatError, match='orient="records"'):
        load_file(write("b.json", frame.to_json()), "y")


def test_two_sheets_with_the_labels_are_asked_about(tmp_path):
    book = Workbook()
    for sheet in book.active, book.create_sheet("more"):
        for row in ["text", "y"], [sheet.title, 1], ["b", 0]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(FileFormatError, match=r"'Sheet', 'more'.*`sheet="):
        load_file(tmp_path / "a.xlsx", "y")
    train = load_file(tmp_path / "a.xlsx", "y", sheet="more")
    assert features(tmp_path / "a.xlsx", train) == [["more"], ["b"]]


def test_a_cell_of_several_lines_raises_no_question_in_a_file_that_uses_quotes(write):
    data = load_file(write("a.csv", 'text,y\n"one, two\nthree",a\nfour,"a,b"\n'), "y")
    assert cells(data.X) == [["one, two\nthree"], ["four"]]


def test_the_types_of_parquet_keep_their_values(tmp_path):
    columns = {
        "price": [Decimal("1.234"), None],
        "vector": [[1.0, None], None],
        "ragged": [[1.5], [2.0, 3.0]],
        "y": [{"a": True, "b": False}, {"a": False, "b": True}],
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    data = load_file(tmp_path / "a.parquet", "y")
    assert cells(data.X) == [[1.234, 1, None, "[1.5]"], [None, None, None, "[2.0, 3.0]"]]
    assert (data.label_names, data.Y.tolist()) == (["a", "b"], [[1, 0], [0, 1]])


def test_a_row_of_units_is_no_data_and_a_row_of_totals_is_named(write):
    rows = "".join(f"r{at},0.{at}5,1\n" for at in range(4))
    data = load_file(write("a.csv", "ref,share,y\n,%,\n" + rows), "y")
    assert data.X["share"].tolist() == [0.05, 0.15, 0.25, 0.35]
    with pytest.raises(FileFormatError, match="line 6: the last row holds the totals"):
        load_file(write("b.csv", f"ref,share,y\n{rows}Total,,4\n"), "y")
