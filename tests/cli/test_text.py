import json

import pandas as pd
import pytest

from tests.text.tickets import TOPICS, tickets


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, Y = tickets(150, topics=tuple(TOPICS)[:-1], names_share=0.5)
    Y.assign(text=texts).to_csv("tickets.csv", index=False)
    (tmp_path / "meanings.csv").write_text("label,description\nprivacy,personal data\n")
    (tmp_path / "new.csv").write_text("text\nplease help with my privacy today\n")
    return "tickets.csv", "--labels", "5"


@pytest.mark.parametrize("strategy", ["auto", "label-text"])
def test_a_described_label_is_announced_and_predicted(run, files, strategy):
    options = "--descriptions", "meanings.csv", "--strategy", strategy
    out = run("train", *files, *options, "--out", "m.skmlx")
    assert "known only by their descriptions: 'privacy'" in out
    assert out.count("--pretrained") == 1
    run("predict", "m.skmlx", "new.csv", "--out", "tagged.csv")
    assert "privacy" in pd.read_csv("tagged.csv").to_string()
    assert "f1_micro" in run("evaluate", "m.skmlx", "tickets.csv")


def test_train_and_benchmark_take_a_pretrained_model(run, files, pretrained_model):
    assert "--pretrained" not in run("train", *files, "--pretrained", "--out", "m.skmlx")
    options = "--strategies", "relevance,boosted-trees,label-text", "--cv", 2, "--out", "results"
    run("benchmark", *files, "--pretrained", pretrained_model, *options)
    with open("results/results.json") as file:
        cells = json.load(file)["cells"]
    assert not any(cell["error"] for cell in cells)
    uses = {cell["strategy"] for cell in cells if pretrained_model in str(cell["code"])}
    assert uses == {"relevance", "label-text"}


def test_descriptions_that_no_strategy_would_read_are_refused(run, files):
    options = "--descriptions", "meanings.csv", "--strategies", "chain"
    assert "label-text and auto" in run("benchmark", *files, *options, status=1)


def test_the_model_never_replaces_the_descriptions(run, files):
    options = "--descriptions", "meanings.csv", "--out", "meanings.csv", "--overwrite"
    run("train", *files, *options, status=1)
    assert pd.read_csv("meanings.csv")["label"].tolist() == ["privacy"]
