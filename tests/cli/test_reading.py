"""Awkward files, from `train` to `predict`."""

import csv
import io
import sys

import pandas as pd
import pytest

from skmlx.cli import main
from skmlx.cli._output import row_writer
from tests.datasets.comparing import INPUTS

FAST = ("--effort", "fast", "--jobs", "1")


def trained(folder, name, *options):
    path = folder / "model.skmlx"
    assert main(["train", str(INPUTS / name), *options, *FAST, "--out", str(path)]) == 0
    return path


def read(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model of one text column, `title`."""
    folder = tmp_path_factory.mktemp("model")
    pd.read_csv(INPUTS / "plain.csv").set_axis(["title", "tags"], axis=1).to_csv(folder / "a.csv")
    return trained(folder, folder / "a.csv", "--labels", "tags")


@pytest.mark.parametrize(
    ("name", "labels", "flag"),
    [
        ("windows.csv", "tags", "--encoding cp1252"),
        ("blank_means_no.csv", "-4", "--blank off"),
        ("minus_one_rows.csv", "-4", "--minus-one unknown"),
        ("vote_shares.csv", "-4", "--cut 0.5"),
        ("unlabelled_rows.csv", "tags", "--untagged drop"),
        ("long_format.csv", "tag", "--id doc"),
        ("stray_quotes.tsv", "tags", "--no-quotes"),
        ("class_names.csv", "intent", "--sep none"),
    ],
)
def test_a_refusal_names_a_flag_that_settles_it(run, name, labels, flag):
    command = ("describe", INPUTS / name, "--labels", labels)
    assert f"`{flag}`" in run(*command, status=1)
    run(*command, *flag.split())


@pytest.mark.parametrize("chunk_rows", [1, 100])
def test_row_is_the_place_in_the_file(run, model, tmp_path, chunk_rows):
    found = read(run("predict", model, INPUTS / "blank_row.csv", "--chunk-rows", chunk_rows))
    assert [row["row"] for row in found] == list("123456")
    (tmp_path / "a.csv").write_text("title,n\nlate parcel,1\n,\n\ntitle,n\ntorn,2\n")
    found = read(run("predict", model, tmp_path / "a.csv", "--chunk-rows", chunk_rows))
    assert [row["row"] for row in found] == ["1", "5"]


def test_plain_text_is_tagged_a_line_at_a_time(run, model):
    found = read(run("predict", model, INPUTS / "plain_new.txt"))
    assert [row["row"] for row in found] == list("12345")
    assert found[1]["labels"] == "quality"


def test_a_carriage_return_stays_inside_its_cell(run, model):
    assert [row["id"] for row in read(run("predict", model, INPUTS / "bare_cr.jsonl"))] == [
        "a\r=1+1"
    ]


@pytest.mark.parametrize(
    ("name", "id"), [("post_id.csv", "post_id"), ("drifting_id.csv", "postId")]
)
def test_an_identifier_is_written_as_it_stands_and_need_not_be_there(
    run, tmp_path, capsys, name, id
):
    model = trained(tmp_path, name, "--labels", "tags")
    capsys.readouterr()
    new = pd.read_csv(INPUTS / name)[:3].assign(**{id: ["007", "1e3", "x"]})
    new.to_csv(tmp_path / "with.csv", index=False)
    new[["text"]].to_csv(tmp_path / "without.csv", index=False)
    with_id, without = (
        read(run("predict", model, tmp_path / f)) for f in ("with.csv", "without.csv")
    )
    assert [row[id] for row in with_id] == ["007", "1e3", "x"]
    assert [row["labels"] for row in with_id] == [row["labels"] for row in without]


def test_a_model_of_joined_files_is_evaluated_on_joined_files(run, tmp_path, capsys):
    joined = ("--labels-file", str(INPUTS / "labels_by_id.csv"))
    model = trained(tmp_path, "features_by_id.csv", *joined)
    assert "67 rows" in run("evaluate", model, INPUTS / "features_by_id.csv", *joined)
    found = read(run("predict", model, INPUTS / "features_by_id.csv"))
    assert [row["ref"] for row in found] == list(map(str, range(67)))


def test_a_console_that_lacks_a_script_spells_it_out(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("text,tags\na,請求|x\nb,x\n", "utf-8")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["describe", str(tmp_path / "a.csv"), "--labels", "tags"]) == 0
    assert rb"\u8acb\u6c42" in console.buffer.getvalue()


def test_an_output_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(FileExistsError), row_writer(path, "csv", ",") as write:
        write([{"row": 1, "labels": ["a"]}])
        path.write_text("another command's")
    assert path.read_text() == "another command's"
