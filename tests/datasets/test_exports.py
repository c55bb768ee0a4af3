"""What databases, survey tools and issue trackers write."""

import pandas as pd
import pytest

from skmlx.datasets import FileFormatError, iter_file, load_file
from skmlx.preprocessing import encode_labels
from tests.datasets.comparing import cells, tag_sets

SETS = [{"late", "torn"}, {"late"}, {"torn"}]
QUALTRICS = """id,Q1,Q2
Response ID,Tell us more,Which apply?
"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"
r1,one,"late,torn"
r2,two,late
r3,three,torn
"""
SURVEY_MONKEY = """id,Comment,Which apply?,
,Open-Ended Response,late,torn
r1,one,late,torn
r2,two,late,
r3,three,,torn
"""
JIRA = "id,Labels,text,Labels\nr1,late,one,torn\nr2,late,two,\nr3,,three,torn\n"
ACCESS = "id,text,late,torn\nr1,one,-1,-1\nr2,two,-1,0\nr3,three,0,-1\n"


def with_tags(*written):
    rows = zip(["r1,one", "r2,two", "r3,three"], written, strict=True)
    return "id,text,tags\n" + "".join(f'{row},"{cell}"\n' for row, cell in rows)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("text", "labels", "options"),
    [
        (QUALTRICS, "Q2", {}),
        (SURVEY_MONKEY, -2, {}),
        (SURVEY_MONKEY, "late,torn", {}),
        (JIRA, "labels", {}),
        (ACCESS, -2, {"positive": "-1"}),
        (with_tags("late;#torn", "late", "torn"), "tags", {}),
        (with_tags(";#late;#torn;#", ";#late;#", ";#torn;#"), "tags", {}),
        (with_tags("late;#3;#torn;#12", "late;#3", "torn;#12"), "tags", {}),
        (with_tags("late:1,torn:1", "late:1,torn:0", "late:0,torn:1"), "tags", {}),
        (with_tags("late=true torn=true", "late=true", "torn=true"), "tags", {}),
        (with_tags("late:0.9,torn:0.5", "late:1,torn:0.2", "late:0,torn:1"), "tags", {"cut": 0.5}),
        (
            with_tags("{'late':1,'torn':1}", "{'late':1,'torn':-1}", "{'late':-1,'torn':1}"),
            "tags",
            {"minus_one": "off"},
        ),
    ],
)
def test_an_export_gives_its_rows_and_tags_and_the_layout_repeats_that(
    write, ending, text, labels, options
):
    path = write("a.csv", text)
    if ending == "xlsx":
        frame, path = pd.read_csv(path, header=None, dtype=str), path.with_suffix(".xlsx")
        frame.to_excel(path, header=False, index=False)
    train = load_file(path, labels, **options)
    for data in train, load_file(path, like=train):
        assert cells(data.X) == [["r1", "one"], ["r2", "two"], ["r3", "three"]]
        assert tag_sets(data) == SETS


def test_the_null_of_a_database_is_a_blank(write):
    data = load_file(write("a.csv", "n,a,b\n1,late,torn\n\\N,late,\\N\n3,torn,\\N\n"), "a,b")
    assert (cells(data.X), tag_sets(data)) == ([[1], [None], [3]], SETS)


def test_a_test_file_may_repeat_the_column_of_tags_more_often(write):
    train = load_file(write("a.csv", JIRA), "Labels")
    path = write("b.csv", "id,text,Labels,Labels,Labels\nr4,four,late,,torn\n")
    assert tag_sets(load_file(path, like=train)) == SETS[:1]


def test_yes_no_columns_with_one_name_are_not_joined(write):
    with pytest.raises(FileFormatError, match="2 columns are named 'y'"):
        load_file(write("a.csv", "n,y,y\n1,0,1\n2,1,1\n"), "y")


def test_minus_one_beside_zero_alone_may_mean_yes(write):
    path = write("a.csv", ACCESS)
    with pytest.raises(FileFormatError, match='`positive="-1"`'):
        load_file(path, -2)
    with pytest.raises(FileFormatError, match="no row has a label"):
        load_file(path, -2, minus_one="off")


@pytest.mark.parametrize("has_id", [False, True])
def test_a_row_for_each_tag_is_merged_on_the_advised_column_and_keeps_its_text(write, has_id):
    rows = [(f"parcel number {at}", at, tag) for at in range(30) for tag in ("late", "torn")]
    frame = pd.DataFrame(rows, columns=["text", "doc", "tag"])
    path = write("a.csv", frame.drop(columns=[] if has_id else "doc").to_csv(index=False))
    advised = "doc" if has_id else "text"
    with pytest.raises(FileFormatError, match=f'`id="{advised}"`'):
        load_file(path, "tag")
    data = load_file(path, "tag", id=advised)
    assert (data.feature_names, tag_sets(data)) == (["text"], SETS[:1] * 30)


def test_a_column_that_was_blank_in_training_may_hold_anything_later(write):
    train = load_file(write("a.csv", "n,note,y\n1,,a\n2, ,b\n"), "y")
    path = write("b.csv", "n,note\n3,called back\n4,2.5\n")
    pieces = [row for piece in iter_file(path, train, chunk_rows=1) for row in cells(piece.X)]
    assert cells(load_file(path, [], like=train).X) == pieces == [[3, None], [4, 2.5]]


@pytest.mark.parametrize("sign", ["c#", "c++"])
def test_a_sign_at_the_end_of_a_tag_joins_nothing(sign):
    written = [sign, "c", "java", "php", f"{sign} java", "java php", f"{sign} php", "c php"]
    assert list(encode_labels(written)) == ["c", sign, "java", "php"]


def test_counts_beside_names_are_asked_about():
    written = ["area:1,priority:3", "area:2"]
    with pytest.raises(ValueError, match=r"'area:1,priority:3'.*`sep=\",\"`"):
        encode_labels(written)
    assert list(encode_labels(written, sep=",")) == ["area:1", "area:2", "priority:3"]


@pytest.mark.parametrize("word", ["nan", "None", "<NA>"])
def test_a_bare_null_among_lists_is_a_blank(write, word):
    path = write("a.csv", with_tags("['late', 'torn']", word, "['torn']"))
    train = load_file(path, "tags")
    pieces = iter_file(path, train, None, chunk_rows=1)
    assert tag_sets(train) == [tag_sets(piece)[0] for piece in pieces] == [SETS[0], set(), SETS[2]]
    assert len(load_file(path, "tags", untagged="drop").X) == 2
    assert list(encode_labels([["late", "torn"], word])) == ["late", "torn"]


def test_none_is_a_name_where_other_names_stand_without_brackets():
    assert list(encode_labels(["['a', 'b']", "a", "None", "nan"])) == ["None", "a", "b"]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1252", "café"), ("utf-16", "café"), ("utf-16-le", "café"), ("shift_jis", "配送")],
)
def test_a_new_file_is_in_the_encoding_of_training_or_in_utf8(write, encoding, word):
    text = f"text,y\n{word},a\nplain,b\n"
    train = load_file(write("a.csv", text.encode(encoding)), "y", encoding=encoding)
    for written_in in encoding, "utf-8", "utf-8-sig":
        data = load_file(write("b.csv", text.encode(written_in)), like=train)
        assert cells(data.X) == [[word], ["plain"]]


def test_damaged_utf8_is_not_read_in_the_encoding_of_training(write):
    train = load_file(write("a.csv", "text,y\né,a\n".encode("cp1252")), "y", encoding="cp1252")
    with pytest.raises(FileFormatError, match="line 3: the text is not valid utf-8"):
        load_file(write("b.csv", "text,y\nété,a\n".encode() + b"\xc3,a\n"), like=train)
