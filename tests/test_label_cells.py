"""The parser of label cells: every form reads back, and two readings are asked about."""

import json
from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skmlx._data.labels import CellError, CellFormat, infer_format, read_cells, read_labels
from skmlx.datasets import load_file
from skmlx.preprocessing import encode_labels

NAN = np.nan
WORDS = ["account", "billing", "delivery", "quality"]
EVERY_SET = [list(row) for size in (1, 2, 3) for row in combinations(WORDS, size)]
ODD_NAMES = [
    "NA",
    "null",
    "c#",
    "it's",
    'a "b"',
    "é",
    "two words",
    "x,y",
    "a\\b",
    "007",
    "f(x)",
    "a: b",
]


def sets_of(cells, **options):
    frame = encode_labels(cells, **options)
    return [set(frame.columns[row]) for row in frame.to_numpy() == 1]


def studio(*choices, question="topic", **fields):
    result = {"from_name": question, "type": "choices", "value": {"choices": list(choices)}}
    return {"id": 1, "result": [result], **fields}


COLLECTION_FORMS = [
    list,
    lambda row: [{"id": at, "name": tag} for at, tag in enumerate(row)],
    lambda row: [{"uri": tag, "rank": 3} for tag in row],
    lambda row: [{"start": 0, "end": 4, "label": tag} for tag in row],
    lambda row: [[0, 4, tag] for tag in row if tag != "007"] + ["007"] * ("007" in row),
    lambda row: {"choices": row},
    lambda row: dict.fromkeys(row, True),
    lambda row: {tag: float(tag in row) for tag in ODD_NAMES},
    lambda row: {"text": "a", "accept": row, "answer": "accept"},
    lambda row: [studio(*row)],
]
ROWS = st.lists(st.lists(st.sampled_from(ODD_NAMES), max_size=3, unique=True), max_size=4).map(
    lambda rows: [["é", "c#"], *rows]
)


@given(ROWS, st.sampled_from(COLLECTION_FORMS), st.sampled_from([None, repr, json.dumps]))
def test_collections_and_exports_read_back_as_objects_and_as_text(rows, form, write):
    cells = [write(form(row)) if write else form(row) for row in rows]
    assert sets_of(cells) == list(map(set, rows))


@given(
    ROWS,
    st.sampled_from(
        [
            tuple,
            set,
            frozenset,
            np.array,
            lambda row: list(np.array(row)),
            lambda row: np.array(row, object),
        ]
    ),
    st.sampled_from([repr, str]),
)
def test_what_python_and_numpy_print_reads_back(rows, form, write):
    assert sets_of([write(form(row)) for row in rows]) == list(map(set, rows))


@given(
    st.permutations(EVERY_SET),
    st.sampled_from([",", ", ", ";", "; ", "|", " | ", "||", " ", "#", "\n", "\t", "、"]),
    st.sampled_from(["{}", " {} ", "[{}]", "{{{}}}"]),
)
def test_joined_tags_read_back_from_any_part_of_the_column(rows, sep, frame):
    cells = [frame.format(sep.join(row)) for row in rows]
    stored = CellFormat(**json.loads(json.dumps(asdict(infer_format(cells)))))
    for cell, row in zip(cells, rows, strict=True):
        assert read_cells([cell], stored).space.names.tolist() == row


@given(
    st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=3, max_size=3), max_size=4),
    st.sampled_from(
        [
            list,
            repr,
            json.dumps,
            lambda row: repr(tuple(row)),
            lambda row: str(np.array(row, float)),
            lambda row: repr(list(np.array(row, float))),
            lambda row: json.dumps([None if flag is None else bool(flag) for flag in row]),
            lambda row: " ".join(map(json.dumps, row)),
            lambda row: ",".join(map(str, row)),
        ]
    ),
)
def test_multi_hot_vectors_read_back_with_their_gaps(rows, form):
    rows = [[1, 0, 0], *rows]
    cells = list(map(form, rows))
    assert_array_equal(encode_labels(cells), np.array(rows, float))
    assert_array_equal(read_labels(cells).dense(), np.array(rows, float))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["(10, 24)", "(31,)", "()"], [{"10", "24"}, {"31"}, set()]),
        (["[0042, 042]", "[ 3 17]"], [{"0042", "042"}, {"3", "17"}]),
        (["101,202", "tensor([3, 7])"], [{"101", "202"}, {"3", "7"}]),
        (["0", "1", "0,1"], [{"0"}, {"1"}, {"0", "1"}]),
        (["[np.int64(3), np.int64(7)]"], [{"3", "7"}]),
        (["<urn:a> <urn:b>", "<a><b>"], [{"urn:a", "urn:b"}, {"a", "b"}]),
        (['c("a", "b")', '"a", "c"', "[a][b]"], [{"a", "b"}, {"a", "c"}, {"a", "b"}]),
        (['{a,"b c"}', "[b c, d]"], [{"a", "b c"}, {"b c", "d"}]),
        (["#a #b", "#c"], [{"#a", "#b"}, {"#c"}]),
        (["c#", "c", "f#"], [{"c#"}, {"c"}, {"f#"}]),
        (["A|B", "(no genres listed)"], [{"A", "B"}, {"(no genres listed)"}]),
        (["(0, 10]", "(10, 20]"], [{"(0, 10]"}, {"(10, 20]"}]),
        (["<=50K", ">50K", ":)", "'80s", '12"'], [{"<=50K"}, {">50K"}, {":)"}, {"'80s"}, {'12"'}]),
        (["Pay (card, cash), Post", "Post"], [{"Pay (card, cash)", "Post"}, {"Post"}]),
        (['a,"b, c"', "a"], [{"a", "b, c"}, {"a"}]),
        (
            ["Slow, late, Cost", "Slow, late", "Cost"],
            [{"Slow, late", "Cost"}, {"Slow, late"}, {"Cost"}],
        ),
        (["Pay, cash;Post", "Pay, cash"], [{"Pay, cash", "Post"}, {"Pay, cash"}]),
        (["a,b", "a;b", "a", "b"], [{"a", "b"}, {"a", "b"}, {"a"}, {"b"}]),
        (["spam", "not spam"], [{"spam"}, {"not spam"}]),
        (["a", '{"choices": ["a", "b"]}'], [{"a"}, {"a", "b"}]),
        (['{"10": "a", "31": "b"}', "{}"], [{"a", "b"}, set()]),
        ([[{"name": "a", "value": True}, {"name": "b", "value": False}]], [{"a"}]),
        ([{"text": "t", "cats": {"a": 1, "b": 0}}], [{"a"}]),
        ([{"taxonomy": [["a", "b"], ["c"]]}], [{"a > b", "c"}]),
        (["e\u0301", "é"], [{"é"}, {"é"}]),
    ],
)
def test_cells_with_one_sensible_reading_get_it(cells, expected):
    assert sets_of(cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["Billing Error", "Billing", "Refund"], r"""'Billing Error'.*`sep=" "`.*`sep="none"`"""),
        (["Fracture", "Fracture, Open", "Burn"], r"""'Fracture, Open'.*`sep=","`"""),
        (["Yes, Often, A", "Yes, Often, B", "Yes, Often", "A", "B"], "'Yes, Often' may be one"),
        (["Comedy/Drama", "Comedy", "Drama"], '`sep="/"`'),
        (["$1,000-$2,000", "Other"], "two readings"),
        (["Aa", "aa"], "`match_case=True`"),
        ([[{"code": "b1", "title": "Billing"}]], "'code', 'title'.*label_key"),
        ([[studio("a"), studio("b", question="mood")]], "'topic', 'mood'.*label_key"),
        (["['a', 'b']", "['a', 'b"], "row 1.*stray bracket"),
        (["a,b", '{"name": "a", "id'], "row 1.*stray bracket"),
        ([["['a'", "'b']"]], "stray bracket"),
        (["['a' ... 'z']"], "cut short"),
        (["[0, 1, 0]", "[1, 1, 0]", "[0, 1]"], "row 2.*has 2 entries"),
        (["[0.9, 0.1]", "[0.2, 0.7]"], "value '0.9'"),
        ([[1, -1, 1], [-1, -1, 1]], "value '-1'"),
        ([{"a": 0.7, "b": 0}], "value '0.7'"),
    ],
)
def test_broken_cells_and_those_with_two_readings_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(cells)


def test_the_named_options_settle_it():
    cells = ["Billing Error", "Billing"]
    assert sets_of(cells, sep="none") == [{"Billing Error"}, {"Billing"}]
    assert sets_of(cells, labels=cells) == [{"Billing Error"}, {"Billing"}]
    assert sets_of(cells, sep=" ") == [{"Billing", "Error"}, {"Billing"}]
    assert sets_of(["Aa", "aa"], match_case=True) == [{"Aa"}, {"aa"}]
    assert sets_of([[{"code": "b1", "title": "Billing"}]], label_key="title") == [{"Billing"}]
    both = studio("a") | {"result": studio("a")["result"] + studio("b", question="mood")["result"]}
    assert sets_of([[both]], label_key="mood") == [{"b"}]


@pytest.mark.parametrize("cells", [["spam", "not spam"], ["deep learning", "machine learning"]])
def test_repeated_phrases_under_a_plural_header_are_asked_about(cells):
    with pytest.raises(CellError, match="two readings"):
        infer_format(cells, header="labels", counts=np.array([30, 30]))


@pytest.mark.parametrize("variant", ["account.", "\uff41ccount"])
def test_a_slip_in_a_name_makes_no_new_label(variant):
    with pytest.warns(UserWarning, match="as 'account'"):
        assert sets_of(["account", "account;post", variant])[2] == {"account"}


def test_fit_takes_doubtful_names_for_classes_unless_their_parts_are_tags():
    for classes in ["Billing Error", "Billing", "Refund"], ["Smith, John", "Doe, Jane"]:
        assert read_labels(classes).plain().tolist() == classes
    for cells in ["Python, SQL", "Python"], ["php sql", "php", "sql", "java spring"]:
        with pytest.raises(ValueError, match="encode_labels"):
            read_labels(cells)


def test_case_variants_take_the_commonest_or_the_known_spelling():
    with pytest.warns(UserWarning, match="'Billing' as 'billing'"):
        assert sets_of(["Billing", "billing,post", "billing"])[0] == {"billing"}
    with pytest.warns(UserWarning, match="'BILLING' as 'Billing'"):
        assert sets_of(["BILLING"], labels=["Billing"]) == [{"Billing"}]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [(["0042", "042", "42"], ["0042", "042", "42"]), (["3", "10.0", "-1"], [3, 10, -1])],
)
def test_classes_are_numbers_only_if_none_is_padded(cells, classes):
    assert read_cells(cells, infer_format(cells)).plain().tolist() == classes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            [{"accept": ["a"], "answer": answer} for answer in ("accept", "reject", "ignore")],
            [[1], [NAN], [NAN]],
        ),
        (
            [{"label": "a", "answer": "accept"}, {"label": "b", "answer": "reject"}],
            [[1, NAN], [NAN, 0]],
        ),
        (
            [[studio("a", "b"), studio("a")], [], [studio("a", was_cancelled=True)], [studio()]],
            [[1, NAN], [NAN, NAN], [NAN, NAN], [0, 0]],
        ),
        ([[studio("a", "b"), studio("b", ground_truth=True)], [studio("a")]], [[0, 1], [1, 0]]),
    ],
)
def test_what_annotators_skipped_or_dispute_is_not_annotated(cells, expected):
    assert_array_equal(encode_labels(cells), expected)


def test_a_test_file_may_join_known_tags_its_own_way():
    labels = read_cells(["a;new", "a b", "a c"], CellFormat(sep=","), known=["a", "b"])
    assert labels.space.names.tolist() == ["a", "a c", "b", "new"]


@pytest.mark.parametrize(
    ("path", "column", "sep"),
    [
        ("stackoverflow/so_titles.csv.gz", "tags", ","),
        ("stackexchange/biology.csv.gz", "tags", " "),
        ("stackexchange/crypto.csv.gz", "tags", " "),
    ],
)
@pytest.mark.parametrize("n_rows", [100, None])
def test_real_tags_are_read_without_asking(shared_data, path, column, sep, n_rows):
    cells = pd.read_csv(shared_data / path, nrows=n_rows, keep_default_na=False)[column]
    assert sets_of(cells) == [set(cell.split(sep)) for cell in cells]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("common", "rare"), [("Billing", "billing"), ("billing", "Billing")])
def test_a_merged_label_is_spelt_as_in_most_rows(common, rare, tmp_path):
    cells = [f"{common};tax"] * 10 + [rare, f"{rare};post", f"{rare};web"]
    path = tmp_path / "tickets.csv"
    pd.DataFrame({"size": range(13), "tags": cells}).to_csv(path, index=False)
    assert common in load_file(path, "tags").label_names
    assert common in encode_labels(cells)
    assert common in encode_labels([cell.split(";") for cell in cells])
