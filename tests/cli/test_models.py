import io
import json
import re

import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

import skmlx
from skmlx.cli import main
from skmlx.cli._output import row_writer
from skmlx.preprocessing import FeatureEncoder, encode_labels

TRAIN = ("--labels", "tags", "--ignore", "id,author", "--effort", "fast", "--jobs", "1")


@pytest.fixture(scope="module")
def model(file, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "posts.skmlx"
    assert main(["train", str(file), *TRAIN, "--out", str(path)]) == 0
    return path


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_train_reports_its_score_and_replaces_a_model_only_if_asked(run, file, tmp_path):
    command = ("train", file, *TRAIN, "--out", tmp_path / "model")
    (tmp_path / "model").write_text("earlier")
    assert "--overwrite" in run(*command, status=1)
    out = run(*command, "--overwrite")
    score = skmlx.load(tmp_path / "model").best_score_
    assert f"Cross-validated f1_micro: {score:.3f}" in out
    assert re.search(r"\[red\]x +\d+", out)


def test_predict_keeps_order_and_ids_whatever_the_chunks(run, model, posts, tmp_path):
    new = posts[::-1].drop(columns="tags")
    new.to_csv(tmp_path / "new.csv", index=False)
    out = run("predict", model, tmp_path / "new.csv", "--chunk-rows", 7)
    assert out == run("predict", model, tmp_path / "new.csv")
    found = read(out)
    assert found["id"].tolist() == new["id"].tolist()
    assert not found["labels"].str.startswith("=").any()
    expected = skmlx.predict_labels(skmlx.load(model), new[["title"]])
    assert found["labels"].str.removeprefix("'").tolist() == ["|".join(row) for row in expected]


def test_top_k_comes_with_probabilities_as_csv_or_json_lines(run, model, file, posts, tmp_path):
    run("predict", model, file, "--top-k", 2, "--id", "author", "--out", tmp_path / "out.jsonl")
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [row["author"] for row in rows] == posts["author"].tolist()
    best = skmlx.load(model).predict_proba(posts[["title"]]).max(axis=1)
    assert [row["scores"][0] for row in rows] == pytest.approx(best, abs=1e-5)
    table = read(run("predict", model, file, "--top-k", 2))
    assert list(table) == ["id", "label_1", "score_1", "label_2", "score_2"]
    assert table["score_2"].astype(float).tolist() == [row["scores"][1] for row in rows]


def test_a_missing_feature_column_is_named_and_no_output_is_left(run, model, posts, tmp_path):
    posts.drop(columns="title").to_csv(tmp_path / "new.csv", index=False)
    error = run("predict", model, tmp_path / "new.csv", "--out", tmp_path / "out.csv", status=1)
    assert "feature column 'title'" in error
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_an_input_is_never_overwritten(run, model, file):
    assert "is an input" in run("predict", model, file, "--out", file, "--overwrite", status=1)


def test_a_file_that_is_no_model_gets_a_message(run, file):
    assert "posts.csv" in run("predict", file, file, status=1)


def test_evaluate_scores_and_lists_the_worst_rows(run, model, posts, tmp_path):
    changed = posts.copy()
    row = posts.index[posts["tags"] == "sql"][0]
    changed.loc[row, "tags"] = "c++|brand new"
    changed.to_csv(tmp_path / "test.csv", index=False)
    out = run("evaluate", model, tmp_path / "test.csv", "--errors", tmp_path / "errors.csv")
    fitted, truth = skmlx.load(model), encode_labels(changed["tags"], sep="|")
    predicted = pd.DataFrame(fitted.predict(posts[["title"]]), columns=fitted.label_names_)
    f1 = f1_score(truth, predicted.reindex(columns=truth.columns, fill_value=0), average="micro")
    assert re.search(rf"f1_micro +{f1:.3f}", out)
    worst = read((tmp_path / "errors.csv").read_text()).iloc[0]
    assert worst[["id", "title"]].tolist() == posts.loc[row, ["id", "title"]].tolist()
    assert worst[["missed", "false_alarms"]].tolist() == ["c++|brand new", "sql"]


@pytest.mark.parametrize("as_frame", [True, False])
def test_a_model_saved_from_python_is_served(run, file, posts, tmp_path, as_frame):
    X = posts[["title"]] if as_frame else posts["title"].tolist()
    pipeline = make_pipeline(FeatureEncoder(), skmlx.BinaryRelevance())
    skmlx.save(pipeline.fit(X, encode_labels(posts["tags"], sep="|")), tmp_path / "model")
    options = () if as_frame else ("--ignore", "id,author")
    command = (tmp_path / "model", file, "--labels", "tags", *options)
    assert re.search(r"f1_micro +(1\.000|0\.9)", run("evaluate", *command))
    assert read(run("predict", *command))["id"].tolist() == posts["id"].tolist()


def test_a_class_column_goes_from_training_to_evaluation(run, posts, tmp_path):
    kinds = posts["tags"].str.contains("sql").map({True: "database", False: "other"})
    posts.assign(kind=kinds)[["title", "kind"]].to_csv(tmp_path / "a.csv", index=False)
    run(
        "train", tmp_path / "a.csv", "--labels", "kind", "--out", tmp_path / "m", "--effort", "fast"
    )
    found = read(run("predict", tmp_path / "m", tmp_path / "a.csv"))
    assert found["row"].tolist() == list(map(str, range(1, 121)))
    accuracy = (found["labels"] == kinds).mean()
    out = run("evaluate", tmp_path / "m", tmp_path / "a.csv")
    assert re.search(rf"subset_accuracy +{accuracy:.3f}", out)


def test_a_tag_with_the_separator_in_it_reads_back_whole(tmp_path):
    with row_writer(tmp_path / "out.csv", "csv", ",") as write:
        write([{"id": 1, "labels": ["a,b", "c"]}, {"id": 2, "labels": ["c", "d"]}])
    written = pd.read_csv(tmp_path / "out.csv")["labels"]
    assert encode_labels(written, sep=",").columns.tolist() == ["a,b", "c", "d"]
