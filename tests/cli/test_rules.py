"""Hierarchies and exclusions, from a file to its predictions."""

import json
import re
from pathlib import Path

import pytest

from skmlx.metrics import broken_rules

INPUTS = Path(__file__).parents[1] / "datasets" / "inputs"
COMPLAINTS = dict.fromkeys(["billing", "delivery", "quality", "account"], "complaint")


@pytest.fixture
def train(run, tmp_path):
    """Train on a file, and return what was printed and a function that tags the file."""

    def train(path, *options):
        model = tmp_path / "model.skmlx"
        printed = run("train", path, "--out", model, "--effort", "fast", "--jobs", 1, *options)

        def tags(*options):
            lines = run("predict", model, path, "--to", "jsonl", *options).splitlines()
            return [json.loads(line)["labels"] for line in lines]

        return printed, tags

    return train


@pytest.mark.parametrize(
    ("name", "options", "rules", "sentence"),
    [
        ("none_label.csv", ["--labels", "findings"], {"none_label": "No Finding"}, "excludes all"),
        (
            "parent_child.csv",
            ["--labels", "-5", "--metric", "f1_macro"],
            {"parents": COMPLAINTS},
            "'billing' implies 'complaint'",
        ),
        (
            "paths.csv",
            ["--labels", "tags"],
            {"parents": {"Money > Billing": "Money", "Goods > Quality": "Goods"}},
            "'Money > Billing' implies 'Money'",
        ),
    ],
)
def test_the_rules_of_a_file_are_shown_and_kept(train, name, options, rules, sentence):
    printed, tags = train(INPUTS / name, *options)
    assert sentence in printed
    for asked in [], ["--threshold", 0.05], ["--top-k", 2]:
        assert broken_rules(tags(*asked), **rules) == 0


def test_finding_rules_can_be_turned_off(train):
    printed, tags = train(INPUTS / "none_label.csv", "--labels", "findings", "--no-find-rules")
    assert "excludes" not in printed
    assert broken_rules(tags("--threshold", 0.05), none_label="No Finding") > 0


@pytest.mark.parametrize("strategy", ["auto", "relevance"])
def test_given_rules_reach_any_strategy_and_evaluate(train, run, file, tmp_path, strategy):
    (tmp_path / "parents.csv").write_text("child,parent\nc++,code\nsql,code\n")
    options = ["--parents", tmp_path / "parents.csv", "--exclusive", "sql, =cmd"]
    printed, tags = train(file, "--labels", "tags", "--strategy", strategy, *options)
    assert ("score is without the label rules" in printed) == (strategy != "auto")
    assert ["code"] in map(list, map({"code"}.intersection, tags()))
    assert broken_rules(tags(), {"c++": "code", "sql": "code"}, ["sql", "=cmd"]) == 0
    printed = run("evaluate", tmp_path / "model.skmlx", file)
    assert re.search(r"hierarchical_f1_micro +0\.\d+\s+broken_rules +0\b", printed)


def test_an_unknown_label_in_a_group_is_refused(run, file, tmp_path):
    options = ["--labels", "tags", "--out", tmp_path / "m.skmlx", "--exclusive", "sql,java"]
    assert "--exclusive names 'java'" in run("train", file, *options, status=1)


def test_describe_lists_the_rules(run):
    assert "'Goods > Quality' implies" in run("describe", INPUTS / "paths.csv", "--labels", "tags")
    printed = run("describe", INPUTS / "none_label.csv", "--labels", "findings")
    assert "'No Finding' excludes all other labels" in printed
