import io
import json

import numpy as np
import pandas as pd
import pytest

import skmlx
import skmlx.datasets
from skmlx.cli import main


def read(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def numbered(posts):
    """No two titles are equal."""
    return posts.drop(columns="author").assign(title=posts["title"] + " case" + posts["id"])


@pytest.fixture(scope="module")
def model(numbered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    numbered.to_csv(folder / "train.csv", index=False)
    options = ["--labels", "tags", "--untagged", "off", "--effort", "fast"]
    assert main(["train", str(folder / "train.csv"), *options, "--out", str(folder / "m")]) == 0
    return folder / "m"


@pytest.fixture
def spoilt(numbered, tmp_path):
    """A file with a forgotten tag, a copy that disagrees, and a tag under two names."""
    frame = numbered.copy()
    forgot, copied, renamed = frame.index[frame["tags"] == "sql"][:3]
    frame.loc[forgot, "tags"] = ""
    frame.loc[renamed, "tags"] = "sql|sqls"
    frame.loc[120] = ["0120", frame["title"][copied], "sql|=cmd"]
    frame.to_csv(tmp_path / "spoilt.csv", index=False)
    return tmp_path / "spoilt.csv", frame.loc[forgot], frame.loc[copied]


@pytest.mark.parametrize("options", [[], ["--strategy", "relevance", "--jobs", 1]], ids=str)
def test_audit_writes_every_kind_of_finding_with_ids_as_written(run, spoilt, tmp_path, options):
    path, forgot, copied = spoilt
    out = tmp_path / "found.csv"
    shown = run("audit", path, "--labels", "tags", "--out", out, "--worst", 2, *options)
    assert forgot["title"][:30] in shown
    found = read(out).drop(columns="score")
    assert list(found) == ["id", "kind", "label", "same_as", "labels", "title"]
    assert sorted(found.to_numpy().tolist(), key=lambda line: (line[1], line[0])) == [
        [copied["id"], "conflict", "'=cmd", copied["id"], "sql", copied["title"]],
        ["0120", "conflict", "'=cmd", copied["id"], "'=cmd|sql", copied["title"]],
        ["", "duplicate", "sqls", "sql", "", ""],
        [forgot["id"], "missing", "sql", "", "", forgot["title"]],
        ["0120", "wrong", "'=cmd", "", "'=cmd|sql", copied["title"]],
    ]
    assert "exists" in run("audit", path, "--labels", "tags", "--out", out, status=1)


def test_audit_numbers_the_rows_of_a_file_without_ids(run, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    Y, row = (X > 0).astype(int), X[:, 0].argmax()
    Y[row, 0] = 0
    skmlx.datasets.save_file(skmlx.datasets.Dataset(X, Y), tmp_path / "rows.arff")
    run("audit", tmp_path / "rows.arff", "--out", tmp_path / "found.jsonl")
    first = json.loads((tmp_path / "found.jsonl").read_text().splitlines()[0])
    assert (first["row"], first["kind"]) == (row + 1, "missing")


def test_audit_takes_groups_and_refuses_time(run, file):
    assert "named by --groups" in run("audit", file, "--labels", "tags", "--groups", "author")
    assert "--ignore" in run("audit", file, "--labels", "tags", "--time", "id", status=1)


def test_suggest_skips_labelled_rows_and_copies(run, model, numbered, tmp_path):
    titles = ["what is a shell", "What is a  shell", "=select a colour", "why a template"]
    new = pd.DataFrame({"id": ["0900", "0901", "0902", "0903"], "title": titles})
    labelled = numbered[numbered["tags"] != ""]
    for name, frame in {"new.csv": new, "both.csv": pd.concat([labelled, new])}.items():
        frame.to_csv(tmp_path / name, index=False)
        chosen = read(io.StringIO(run("suggest", model, tmp_path / name, "-n", 10))).set_index("id")
        assert sorted(chosen.index) == ["0900", "0902", "0903"]
        assert chosen.loc["0902", "title"] == "'=select a colour"
        assert chosen.loc["0903", "predicted"] == "c++"
    labelled.to_csv(tmp_path / "done.csv", index=False)
    assert "Every row" in run("suggest", model, tmp_path / "done.csv", status=1)


def test_explain_shows_and_writes_the_words_of_the_rows_asked_for(run, model, tmp_path):
    path, out = tmp_path / "new.csv", tmp_path / "why.jsonl"
    path.write_text("id,title\n007,how to Select\n008,why does my Template\n")
    shown = run("explain", model, path, "--rows", "008", "--top", 1, "--out", out)
    assert "id 008: c++" in shown
    assert "% of the contributions" in shown
    line = json.loads(out.read_text())
    assert line.pop("contribution") > 0
    assert line == {"id": "008", "label": "c++", "feature": "title: Template", "value": 1}
    assert run("explain", model, path, "--label", "[red]x").count(": [red]x (score") == 2
    assert "no row '9'" in run("explain", model, path, "--rows", "007,9", status=1)
    assert "no label 'cow'" in run("explain", model, path, "--label", "cow", status=1)


def test_explain_refuses_a_model_that_it_cannot_explain_in_a_sentence(run, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    skmlx.save(skmlx.LabelPowerset().fit(frame, frame > 0), tmp_path / "m")
    assert "FeatureEncoder" in run("explain", tmp_path / "m", tmp_path / "rows.csv", status=1)


def test_evaluate_notices_the_training_rows_and_points_to_audit(run, model, numbered, tmp_path):
    files = {
        "part.csv": numbered.iloc[:40:-1],
        "new.csv": numbered.assign(title="so " + numbered["title"]),
    }
    for name, frame in files.items():
        frame.to_csv(tmp_path / name, index=False)
    shown = run("evaluate", model, tmp_path / "part.csv")
    assert "was trained on rows" in shown
    assert "skmlx audit" in shown
    assert "was trained on rows" not in run("evaluate", model, tmp_path / "new.csv")
