import pytest

from skmlx.datasets import FileFormatError, load_descriptions

LABELS = ["billing", "delivery"]
EXPECTED = {"billing": "invoices, refunds", "delivery": "late parcels", "privacy": "personal data"}


def read(tmp_path, name, content, labels=LABELS):
    (tmp_path / name).write_text(content, "utf-8")
    return load_descriptions(tmp_path / name, labels)


@pytest.mark.parametrize(
    ("name", "start", "line"),
    [
        ("plain.csv", "label,description\n", '{0},"{1}"'),
        ("bare.csv", "", '{0},"{1}"'),
        ("titled.csv", "Our tags\n\nMeaning;Owner;Tag\n", "{1};support;{2}"),
        ("ids.tsv", "id\tname\tdescription\n", "7\t{0}\t{1}"),
        ("lines.txt", "", "{0}: {1}"),
        ("pasted.txt", "", "{0}:\xa0{1}"),
        ("dashes.txt", "", "{0} \u2013 {1}"),
        ("tabs.txt", "label\tdescription\n", "{0}\t{1}"),
    ],
)
def test_descriptions_are_read_as_people_save_them(tmp_path, name, start, line):
    other_case = {"billing": "Billing"}
    rows = (line.format(k, text, other_case.get(k, k)) for k, text in EXPECTED.items())
    assert read(tmp_path, name, start + "\n".join(rows)) == EXPECTED


def test_json_and_a_text_for_each_numbered_label(tmp_path):
    assert read(tmp_path, "a.json", '{"billing": "money"}') == {"billing": "money"}
    assert read(tmp_path, "a.txt", "joy\nanger: rage\n", ["1", "0"]) == {
        "0": "joy",
        "1": "anger: rage",
    }


@pytest.mark.parametrize(
    ("name", "content", "labels", "message"),
    [
        ("a.txt", "money\nparcels", LABELS, "names no label"),
        ("a.txt", "joy\nanger", ["1", "2"], "names no label"),
        ("a.txt", "joy\nanger\nfear", ["1", "2"], "from 0 or from 1"),
        ("a.csv", "money,billing\nparcels,delivery", LABELS, "header label and description"),
        ("a.csv", "billing,money\nbilling,cash", LABELS, "twice"),
        ("a.csv", "label,description\n,money", LABELS, "has no label"),
        ("a.json", '{"billing": "money", "billing": "cash"}', LABELS, "twice"),
        ("a.json", '{"billing": {"text": "money"}}', LABELS, "give each label a text"),
        ("a.json", '["money"]', LABELS, "give each label a text"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, name, content, labels, message):
    with pytest.raises(FileFormatError, match=message):
        read(tmp_path, name, content, labels)
