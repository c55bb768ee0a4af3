"""Where `Dataset.parents` comes from."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from skmlx.datasets import FileFormatError, Layout, load_file, save_file
from skmlx.metrics import broken_rules, hierarchical_f1_score

INPUTS = Path(__file__).parent / "inputs"
LEAVES = "text,tags\none,cat|fox\ntwo,dog\nthree,fox\n"
PARENTS = {"cat": ["pet"], "dog": ["pet"], "pet": ["animal"], "fox": ["animal"]}


def sets_of(data):
    names = data.labels.space.names
    return [set(names[row == 1]) for row in data.labels.dense()]


def tagged(write, *cells, header="tags", name="rows.csv"):
    return write(name, f"text,{header}\n" + "".join(f"row {n},{c}\n" for n, c in enumerate(cells)))


def test_paths_are_a_hierarchy():
    data = load_file(INPUTS / "paths.csv", "tags")
    assert data.parents == {
        "Goods > Delivery": ["Goods"],
        "Goods > Quality": ["Goods"],
        "Money > Account": ["Money"],
        "Money > Billing": ["Money"],
    }
    assert sets_of(data)[0] == {"Money", "Money > Billing", "Goods", "Goods > Quality"}
    flat = load_file(INPUTS / "paths.csv", "tags", path_sep="none")
    assert (flat.parents, len(flat.label_names)) == (None, 4)


@pytest.mark.parametrize("header", ["tags", "category"])
@pytest.mark.parametrize("arrow", [" > ", ">", " -> ", " \u203a "])
@pytest.mark.parametrize("case", [str.lower, str.title])
def test_one_path_in_each_row_is_no_class_and_no_list_of_words(write, arrow, header, case):
    paths = ["a>c>d", "a>c", "a>e", "g>c", "g", "g>h"]
    cells = [case(path.replace(">", arrow)) for path in paths]
    data = load_file(tagged(write, *cells, header=header), header)
    assert sets_of(data)[0] == {case("a"), cells[1], cells[0]}
    assert data.parents[cells[3]] == [cells[4]]


def test_spellings_of_an_arrow_are_one_label(write):
    data = load_file(tagged(write, "A > B|A > C", "A>B"), "tags")
    assert sets_of(data)[1] == {"A", "A > B"}


def test_comparisons_and_slashes_are_no_paths_unless_the_caller_says_so(write):
    path = tagged(write, "age > 65|age > 80", "CI/CD|CI/lint", "size >= big|size >= huge")
    assert load_file(path, "tags").parents is None
    assert load_file(path, "tags", path_sep="/").parents == {"CI/CD": ["CI"], "CI/lint": ["CI"]}


def test_a_later_file_gets_the_ancestors_of_the_training_data(write):
    layout = load_file(INPUTS / "paths.csv", "tags").layout
    layout = Layout(**json.loads(json.dumps(asdict(layout))))
    with pytest.warns(UserWarning, match="Money > Refund"):
        later = load_file(tagged(write, "Goods > Quality", "Money > Refund"), like=layout)
    assert sets_of(later) == [{"Goods", "Goods > Quality"}, {"Money", "Money > Refund"}]


@pytest.mark.parametrize("ending", ["csv", "arff"])
def test_paths_survive_being_saved(tmp_path, ending):
    data = load_file(INPUTS / "paths.csv", "tags")
    save_file(data, tmp_path / f"copy.{ending}")
    again = load_file(tmp_path / f"copy.{ending}", like=data)
    assert (sets_of(again), again.parents) == (sets_of(data), data.parents)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "p.csv",
            "child,parent\ncat,pet\ndog,pet\npet,animal\nfox,animal\nanimal,ROOT\ncow,animal\n",
        ),
        ("p.csv", "Parent;Name\r\npet;cat\r\npet;dog\r\nanimal;pet\r\nanimal;fox\r\n"),
        ("p.csv", "n,label,parent\n1,cat,pet\n2,dog,pet\n3,pet,animal\n4,fox,animal\n"),
        ("p.tsv", "cat\tpet\ndog\tpet\npet\tanimal\nfox\tanimal\n"),
        ("p.json", '{"cat": "pet", "dog": ["pet"], "pet": "animal", "fox": "animal", "x": null}'),
        ("p.txt", "# taxonomy\nanimal\nanimal > pet > cat\nanimal > pet > dog\nanimal > fox\n"),
        (
            "p.xml",
            '<labels><label name="animal"><label name="fox"/><label name="pet">'
            '<label name="cat"/><label name="dog"/></label></label></labels>',
        ),
    ],
)
def test_a_file_of_parents_completes_rows_that_list_only_leaves(write, name, content):
    data = load_file(write("rows.csv", LEAVES), "tags", parents=write(name, content))
    assert data.parents == PARENTS
    assert sets_of(data)[1:] == [{"dog", "pet", "animal"}, {"fox", "animal"}]
    assert any("Added ancestors to 3 row(s)" in note for note in data.notes)
    assert sets_of(load_file(write("new.csv", LEAVES), like=data)) == sets_of(data)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "child,parent\ncat,pet\npet,cat\n", "cycle"),
        ("p.csv", "pet,cat\npet,dog\n", "Add a header"),
        ("p.csv", "id,name,parent_id\n1,pet,\n2,cat,1\n", "Name one child and one parent"),
        ("p.json", '{"pet": {"cat": {}}}', "give each child its parents"),
        ("p.json", '{"fox": ["cat", "dog"]}', "give each parent its children"),
        ("p.json", '{"cat": ', "not valid JSON"),
        ("p.txt", "pet > other\nwild > other\n", "'other' does not name one node"),
    ],
)
def test_a_doubtful_file_of_parents_is_refused(write, name, content, message):
    with pytest.raises(FileFormatError, match=message):
        load_file(write("rows.csv", LEAVES), "tags", parents=write(name, content))


def test_two_sheets_of_parents_are_refused_without_advice_that_is_for_the_data(write, tmp_path):
    pytest.importorskip("openpyxl")
    table = pd.DataFrame({"child": ["cat", "dog"], "parent": "pet"})
    with pd.ExcelWriter(tmp_path / "p.xlsx") as book:
        for title in "old", "new":
            table.to_excel(book, sheet_name=title, index=False)
    with pytest.raises(FileFormatError, match="as a file of its own"):
        load_file(write("rows.csv", LEAVES), "tags", parents=tmp_path / "p.xlsx")


@pytest.mark.parametrize("cells", [("cat", "dog|fox"), ("cat|pet", "dog|pet")])
def test_a_hierarchy_that_is_upside_down_is_refused(write, cells):
    with pytest.raises(ValueError, match="Name each child first"):
        load_file(tagged(write, *cells), "tags", parents={"pet": ["cat", "dog"]})


def test_nested_labels_in_mulans_xml_are_a_hierarchy(write):
    write("a.xml", '<labels><label name="pet"><label name="cat"/></label></labels>')
    header = "@relation a\n@attribute x numeric\n@attribute cat {0,1}\n@attribute pet {0,1}\n"
    data = load_file(write("a.arff", header + "@data\n1,1,?\n2,0,1\n"))
    assert (data.parents, data.Y.tolist()) == ({"cat": ["pet"]}, [[1, 1], [0, 1]])


def test_mulans_own_sample_has_the_hierarchy_that_its_names_spell(shared_data):
    data = load_file(shared_data / "format-samples" / "mulan-hierarchical-test.arff.gz")
    assert data.parents == {n: [n.rpartition("/")[0]] for n in data.label_names if "/" in n}
    assert broken_rules(data.labels, data.parents) == 0


def test_an_added_parent_is_unknown_where_a_child_is_blank_and_none_is_on(tmp_path):
    path, parents = tmp_path / "pets.csv", {"cat": "pet", "dog": "pet"}
    path.write_text("x,cat,dog\n1,1,0\n2,,0\n3,0,0\n4,,1\n")
    data = load_file(path, labels=["cat", "dog"], parents=parents)
    assert pd.Series(data.Y[:, 2]).fillna(-1).tolist() == [1, -1, 0, 1]
    # The wrong dog is one false cell; whether its row has a pet is not known.
    truth = pd.DataFrame({"cat": [1, None], "dog": [0, 0]})
    predicted = pd.DataFrame({"cat": [1, 0], "dog": [0, 1]})
    assert hierarchical_f1_score(truth, predicted, parents) == pytest.approx(4 / 5)
