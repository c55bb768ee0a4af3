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


def test_audit_without_findings_writes_the_header(run, posts, tmp_path):
    clean, out = tmp_path / "clean.csv", tmp_path / "found.csv"
    posts.to_csv(clean, index=False)
    assert "Wrote 0 findings" in run("audit", clean, "--labels", "tags", "--out", out)
    assert out.read_text() == "id,kind,label,score,same_as,labels,title\n"


def test_audit_shows_a_missing_text_as_blank(run, spoilt, tmp_path):
    path, forgot, _ = spoilt
    rows = read(path)
    rows["body"] = rows["title"].mask(rows["id"] == forgot["id"], "")
    rows.to_csv(tmp_path / "gaps.csv", index=False)
    shown = run("audit", tmp_path / "gaps.csv", "--labels", "tags")
    [line] = [line for line in shown.splitlines() if line.startswith(forgot["id"])]
    assert line.rstrip().endswith(forgot["title"])


def test_evaluate_without_errors_writes_the_header(run, file, tmp_path):
    model, out = tmp_path / "m.skmlx", tmp_path / "errors.csv"
    run("train", file, "--labels", "tags", "--ignore", "author", "--effort", "fast", "--out", model)
    assert "Wrote the 0 worst rows" in run("evaluate", model, file, "--errors", out)
    assert out.read_text() == "id,true,missed,false_alarms,title\n"


@pytest.mark.parametrize(("command", "is_offered"), [("audit", False), ("train", True)])
def test_help_offers_time_only_where_it_is_taken(run, capsys, command, is_offered):
    with pytest.raises(SystemExit):
        run(command, "--help")
    assert ("--time" in capsys.readouterr().out) == is_offered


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


def test_suggest_reads_a_file_of_several_blocks(run, model, tmp_path):
    titles = ["select" + " " * 4000 + "a row"] * 1500 + ["why a template"]
    pd.DataFrame({"id": range(1501), "title": titles}).to_csv(tmp_path / "long.csv", index=False)
    assert (tmp_path / "long.csv").stat().st_size > 6e6
    chosen = read(io.StringIO(run("suggest", model, tmp_path / "long.csv")))
    assert sorted(chosen["id"]) == ["0", "1500"]


def test_suggest_skips_the_copies_of_labelled_rows(run, model, tmp_path):
    path = tmp_path / "both.csv"
    path.write_text("id,title,tags\n1,Select a row,\n2,select a row,sql\n3,why a template,\n")
    assert read(io.StringIO(run("suggest", model, path)))["id"].tolist() == ["3"]


def test_suggest_skips_every_row_of_a_labelled_item(run, numbered, tmp_path):
    long = numbered.assign(tags=numbered["tags"].str.split("|")).explode("tags").query("tags != ''")
    # Only an item's first row need have its features.
    long["title"] = long["title"].mask(long["id"].duplicated().to_numpy(), "")
    new = pd.DataFrame({"id": ["0900"], "title": ["why a template"]})
    path, model = tmp_path / "long.csv", tmp_path / "m"
    pd.concat([long, new]).to_csv(path, index=False)
    options = ["--labels", "tags", "--id", "id", "--untagged", "drop", "--effort", "fast"]
    run("train", path, *options, "--out", model)
    assert read(io.StringIO(run("suggest", model, path)))["id"].tolist() == ["0900"]


def test_suggest_does_not_take_unreadable_labels_for_no_labels(run, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["x", "y"])
    frame = frame.assign(a=np.where(frame["x"] > 0, "1", "0"), b=np.where(frame["y"] > 0, "1", "0"))
    path, model = tmp_path / "rows.csv", tmp_path / "m"
    frame.to_csv(path, index=False)
    run("train", path, "--labels", "a,b", "--effort", "fast", "--out", model)
    frame.assign(a=["maybe", *frame["a"][1:]]).to_csv(path, index=False)
    assert "'maybe'" in run("suggest", model, path, status=1)
    for blank in ("", "NA"):
        frame.assign(a=blank, b=blank).to_csv(path, index=False)
        assert len(read(io.StringIO(run("suggest", model, path)))) == 60


def test_suggest_takes_the_rows_of_an_arff_file_whose_labels_are_all_unknown(run, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    Y, path, model = (X > 0).astype(float), tmp_path / "rows.arff", tmp_path / "m"
    Y[[4, 9]], Y[20, 0] = np.nan, np.nan
    skmlx.datasets.save_file(skmlx.datasets.Dataset(X, Y), path)
    run("train", path, "--effort", "fast", "--out", model)
    assert sorted(read(io.StringIO(run("suggest", model, path)))["row"]) == ["10", "5"]


def test_suggest_skips_the_labelled_lines_of_a_fasttext_file(run, tmp_path):
    path, model = tmp_path / "rows.txt", tmp_path / "m"
    lines = (f"__label__sql join {n}\n__label__py __label__sql import {n}\n" for n in range(20))
    path.write_text("".join(lines))
    run("train", path, "--effort", "fast", "--out", model)
    path.write_text("__label__sql join it\nimport this\n")
    assert read(io.StringIO(run("suggest", model, path)))["row"].tolist() == ["2"]


def test_explain_lists_a_label_once_and_claims_no_share_of_nothing(run, model, tmp_path):
    path, out = tmp_path / "new.csv", tmp_path / "why.csv"
    path.write_text("id,title\n1,how to select\n2,\n")
    options = ["--label", "sql", "--label", "sql", "--top", 1, "--out", out]
    shown = run("explain", model, path, *options)
    assert read(out)["feature"].tolist() == ["title: select"]
    assert shown.count("% of the contributions") == shown.count("No word or column") == 1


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


def test_audit_tells_a_misspelt_label_from_another_word(run, tmp_path):
    topics = {"ireland": "dublin beef", "iceland": "reykjavik cod", "portugal": "lisbon cork"}
    rows = [(f"story {at} on {topics[tag]} today", tag) for tag in topics for at in range(20)]
    rows += [("a story on lisbon cork today", "portgual")]
    pd.DataFrame(rows, columns=["text", "tags"]).to_csv(tmp_path / "news.csv", index=False)
    run("audit", tmp_path / "news.csv", "--labels", "tags", "--out", tmp_path / "found.csv")
    found = read(tmp_path / "found.csv").query("kind == 'duplicate'")
    assert found[["label", "same_as"]].to_numpy().tolist() == [["portgual", "portugal"]]


def test_explain_writes_its_header_even_with_nothing_to_say(run, model, tmp_path):
    for name, title in ("empty", ""), ("full", "how to select"):
        (tmp_path / "new.csv").write_text(f"id,title\n1,{title}\n")
        run("explain", model, tmp_path / "new.csv", "--label", "sql", "--out", tmp_path / name)
    assert read(tmp_path / "empty").empty
    assert list(read(tmp_path / "empty")) == list(read(tmp_path / "full"))


def test_evaluate_speaks_of_new_labels_in_its_own_terms(model, tmp_path, capsys):
    (tmp_path / "new.csv").write_text("id,title,tags\n1,how to select,sql|rust\n2,a shell,=cmd\n")
    assert main(["evaluate", str(model), str(tmp_path / "new.csv")]) == 0
    (warning,) = [line for line in capsys.readouterr().err.splitlines() if "'rust'" in line]
    assert "count as misses" in warning
    assert "--sep" in warning
    assert "Dataset" not in warning
