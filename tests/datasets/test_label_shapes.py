"""Labels as real exports write them: in one cell, over columns or rows, or in a second file."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from skmlx.datasets import FileFormatError, Layout, iter_file, load_file
from tests.datasets.comparing import INPUTS, cells, tag_sets

TOPICS = ["account", "billing", "delivery", "quality"]
WORDS = {
    "account": {"login", "password", "locked", "profile"},
    "billing": {"invoice", "charge", "overpaid", "receipt"},
    "delivery": {"parcel", "courier", "late", "tracking"},
    "quality": {"torn", "cracked", "flimsy", "faded"},
}


def topics_of_texts(data):
    """In these files a row has a topic exactly if its text has one of the topic's words."""
    texts = data.X[data.layout.text[-1]]
    return [{topic for topic in WORDS if WORDS[topic] & set(text.split())} for text in texts]


@pytest.mark.filterwarnings("ignore:.*case")
@pytest.mark.parametrize(
    ("name", "labels", "options"),
    [
        ("list_of_objects.csv", "topics", {}),
        ("list_of_objects.jsonl", "subjects", {}),
        ("choices_object.csv", "topic", {}),
        ("annotation_tool_full.json", "annotations", {}),
        ("cats_object.jsonl", "cats", {}),
        ("angle_uris.tsv", "1", {}),
        ("numpy2_list.csv", "labels", {}),
        ("hash_joined.csv", "label", {}),
        ("case_variants.csv", "tags", {}),
        ("blank_means_no.csv", -4, {"blank": "off"}),
        ("unlabelled_rows.csv", "tags", {"untagged": "drop"}),
        ("vote_shares.csv", -4, {"cut": 0.5}),
        ("tag_columns.csv", "tag1,tag2,tag3", {}),
        ("option_name_cells.csv", TOPICS, {}),
        ("ragged_tags.tsv", "tags", {}),
        ("long_format.csv", "tag", {"id": "doc"}),
        ("stray_quotes.tsv", "tags", {"quotes": False}),
    ],
)
def test_each_row_gets_the_topics_of_its_text_and_the_layout_repeats_that(name, labels, options):
    data = load_file(INPUTS / name, labels, **options)
    found = [{tag.lower().removeprefix("urn:topic:") for tag in row} for row in tag_sets(data)]
    assert len(data.label_names) == 4
    assert len(found) in (60, 120)
    assert found == topics_of_texts(data)
    layout = Layout(**json.loads(json.dumps(asdict(data.layout))))
    again = load_file(INPUTS / name, like=layout)
    assert (cells(again.X), again.Y.tolist()) == (cells(data.X), data.Y.tolist())
    if not layout.long:
        pieces = iter_file(INPUTS / name, layout, None, chunk_rows=25)
        assert [row for piece in pieces for row in piece.Y.tolist()] == data.Y.tolist()


@pytest.mark.parametrize(
    ("name", "labels", "names"),
    [
        ("multi_hot_spaces.csv", "labels", [f"labels[{at}]" for at in range(4)]),
        ("json_bool_rows.jsonl", "labels", [f"labels[{at}]" for at in range(3)]),
        ("int_tuple.csv", "labels", ["10", "17", "24", "31"]),
        ("zero_codes_single.csv", "code", ["0042", "042", "42", "7"]),
        ("headerless_rare_first.tsv", "1", ["1", "2", "3", "4"]),
    ],
)
def test_labels_have_clean_names_and_no_row_is_lost(name, labels, names):
    data = load_file(INPUTS / name, labels)
    assert data.label_names == names
    assert len(data.X) == (2 if "json" in name else 60)


def test_null_in_a_vector_of_labels_is_not_annotated():
    data = load_file(INPUTS / "json_null_rows.jsonl", "labels")
    assert cells(data.Y) == [[1, None, 0], [0, 1, 1]]


def test_an_option_with_commas_in_it_is_one_label():
    assert len(load_file(INPUTS / "commas_in_options.csv", "reasons").label_names) == 4


def test_prodigy_rows_that_were_ignored_are_not_annotated():
    path = INPUTS / "accept_and_spans.jsonl"
    data, rows = load_file(path, "accept"), list(map(json.loads, path.read_text().splitlines()))
    assert "answer" not in data.feature_names
    assert np.isnan(data.Y).all(axis=1).tolist() == [row["answer"] == "ignore" for row in rows]
    assert tag_sets(data) == [set(row["accept"]) for row in rows]


@pytest.mark.parametrize(
    ("name", "labels", "question"),
    [
        ("class_names.csv", "intent", "'Billing Error'.*`sep=\"none\"`"),
        ("blank_means_no.csv", -4, 'line 2: .*\'billing\'.*`blank="off"`.*`blank="unknown"`'),
        ("unlabelled_rows.csv", "tags", 'line 62: .*180 of 240.*`untagged="drop"`'),
        ("minus_one_rows.csv", -4, "line 2: .*'-1'.*`minus_one=\"unknown\"`"),
        ("vote_shares.csv", -4, "line 2: .*'0.33'.*`cut=0.5`"),
        ("long_format.csv", "tag", 'line 3: \'d0\'.*`id="doc"`.*`id="none"`'),
        ("stray_quotes.tsv", "tags", "line 12: .*this order.* line 42.*`quotes=False`"),
        ("x_errors.xlsx", "tags", "cell B3: .*'#N/A'"),
        ("x_formula_tags.xlsx", "tags", "cell B3: .*formula without its result"),
    ],
)
def test_a_file_with_two_readings_is_refused_with_the_cell_and_the_option(name, labels, question):
    with pytest.raises(FileFormatError, match=question):
        load_file(INPUTS / name, labels)


def test_the_other_answer_to_each_question_is_taken_too():
    assert len(load_file(INPUTS / "class_names.csv", "intent", sep="none").label_names) == 6
    assert load_file(INPUTS / "long_format.csv", "tag", id="none").Y.shape == (107,)
    assert len(load_file(INPUTS / "stray_quotes.tsv", "tags", quotes=True).X) == 30
    assert load_file(INPUTS / "unlabelled_rows.csv", "tags", untagged="off").Y[60:].sum() == 0
    written = pd.read_csv(INPUTS / "blank_means_no.csv").iloc[:, 1:]
    assert cells(load_file(INPUTS / "blank_means_no.csv", -4, blank="unknown").Y) == cells(written)


@pytest.mark.parametrize(("meaning", "value"), [("off", 0), ("unknown", np.nan)])
def test_minus_one_means_what_the_option_says(meaning, value):
    written = pd.read_csv(INPUTS / "minus_one_rows.csv").iloc[:, 1:]
    data = load_file(INPUTS / "minus_one_rows.csv", -4, minus_one=meaning)
    assert cells(data.Y) == cells(written.replace(-1, value))


def test_minus_one_is_off_where_nothing_else_is(write):
    data = load_file(write("a.csv", "x,a,b\n1,1,-1\n2,-1,+1\n"), "a,b")
    assert data.Y.tolist() == [[1, 0], [0, 1]]


def test_blanks_among_many_zeros_are_gaps_also_in_a_chunk_without_zeros(write):
    path = write("a.csv", "x,a,b\n1,1,\n2,0,0\n3,0,1\n4,0,0\n")
    train = load_file(path, "a,b")
    first = next(iter_file(path, train, None, chunk_rows=1))
    assert cells(first.Y) == cells(train.Y)[:1] == [[1, None]]


def test_answers_in_words_are_not_taken_for_tag_columns(write):
    path = write("a.csv", "x,a,b\n1,present,absent\n2,absent,absent\n3,present,present\n")
    with pytest.raises(FileFormatError, match=r"'present'.*`positive=`"):
        load_file(path, "a,b")
    assert load_file(path, "a,b", positive="present").Y.tolist() == [[1, 0], [0, 0], [1, 1]]


def test_tag_columns_may_hold_phrases_and_fillers(write):
    rows = "x,t1,t2,t3\n1,Late parcel,N/A,N/A\n2,Refund,Late parcel,\n3,Late,-,-\n"
    assert tag_sets(load_file(write("a.csv", rows), "t?")) == [
        {"Late parcel"},
        {"Refund", "Late parcel"},
        {"Late"},
    ]


def test_unquoted_tags_after_a_comma_need_the_word_of_the_user(write):
    path = write("a.csv", "text,tags\nfirst,php,sql\nsecond,sql\n")
    with pytest.raises(FileFormatError, match=r'line 2: .*`sep=","`'):
        load_file(path, "tags")
    assert tag_sets(load_file(path, "tags", sep=",")) == [{"php", "sql"}, {"sql"}]


def test_a_merged_cell_gives_its_tags_to_each_of_its_rows():
    assert tag_sets(load_file(INPUTS / "x_merged.xlsx", "tags")) == [{"x", "y"}] * 3 + [{"y"}]


def test_rows_of_one_item_must_agree_on_their_features(write):
    path = write("a.csv", "doc,text,tag\n1,a,x\n1,,y\n2,b,x\n2,c,y\n")
    with pytest.raises(FileFormatError, match="line 5: the column 'text' holds 'c'"):
        load_file(path, "tag", id="doc")


def test_labels_in_a_second_file_are_joined_by_id():
    data = load_file(INPUTS / "features_by_id.csv", labels_file=INPUTS / "labels_by_id.csv")
    assert (data.feature_names, len(data.X)) == (["text"], 67)
    assert tag_sets(data) == topics_of_texts(data)


def test_ids_that_only_one_file_has_are_reported(write):
    rows = write("rows.csv", "ref,text\na,one\nb,two\nc,three\n")
    tags = write("tags.jsonl", "".join(f'{{"Ref": "{r}", "tag": "{t}"}}\n' for r, t in PAIRS))
    with pytest.warns(UserWarning, match="such as") as reports:
        data = load_file(rows, labels_file=tags)
    assert "'b'" in str(reports[0].message) and "'z'" in str(reports[1].message)
    assert (tag_sets(data), data.rows.tolist()) == ([{"x"}, {"x", "y"}], [1, 3])
    with pytest.warns(UserWarning, match="such as"):
        kept = load_file(rows, labels_file=tags, untagged="off")
    assert tag_sets(kept) == [{"x"}, set(), {"x", "y"}]


PAIRS = [("c", "x"), ("a", "x"), ("c", "y"), ("z", "y")]


def test_several_files_are_read_as_one(write, tmp_path):
    first = write("a.csv", "code,n,tags\n1,1,php\n2,2,sql\n")
    pd.DataFrame({"N": [3.5], "tags": ["php|c++"], "Code": ["x"]}).to_parquet(
        tmp_path / "b.parquet"
    )
    data = load_file([first, tmp_path / "b.parquet"], "tags")
    assert cells(data.X) == [["1", 1], ["2", 2], ["x", 3.5]]
    assert tag_sets(data) == [{"php"}, {"sql"}, {"php", "c++"}]
    with pytest.raises(FileFormatError, match=r"c\.csv: .*has the column 'n'"):
        load_file([first, write("c.csv", "code,tags\n1,php\n")], "tags")
    with pytest.raises(FileFormatError, match=r"d\.csv, line 2: .*'#REF!'"):
        load_file([first, write("d.csv", "code,n,tags\n1,1,#REF!\n")], "tags")


def test_several_files_of_lines_are_read_as_one(write):
    parts = [write("a.svm", "1,2 1:1\n"), write("b.svm", "3 1:2 3:5\n2 2:1\n")]
    data = load_file(parts)
    assert cells(data.X) == [[1, 0, 0], [2, 0, 5], [0, 1, 0]]
    assert tag_sets(data) == [{"1", "2"}, {"3"}, {"2"}]


@pytest.mark.parametrize(
    ("name", "labels", "shape"),
    [
        ("reuters21578/reuters21578.csv.gz", "topics", (21578, 120)),
        ("flights/flights.csv.gz", -8, (120000, 8)),
    ],
)
def test_public_tables_with_blank_labels_raise_no_question(shared_data, name, labels, shape):
    assert load_file(shared_data / name, labels).Y.shape == shape


@pytest.mark.parametrize(
    "rows", [[{"a": 0.7, "b": 0.2}, {"a": 0.0, "b": 0.5}], [[0.7, 0.2], [0.0, 0.5]]]
)
def test_shares_inside_one_cell_are_cut_too(write, rows):
    path = write("a.jsonl", "".join(json.dumps({"t": "a", "y": row}) + "\n" for row in rows))
    with pytest.raises(FileFormatError, match=r"0\.7.*`cut="):
        load_file(path, "y")
    data = load_file(path, "y", cut=0.5)
    assert data.Y.tolist() == load_file(path, like=data).Y.tolist() == [[1, 0], [0, 1]]
