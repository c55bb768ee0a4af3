"""Files that invite a false score, from `train` to `evaluate` and `predict`."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from tests.datasets.comparing import INPUTS


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.skmlx"


@pytest.fixture
def train(run, model):
    def train(file, labels="tags", status=0, effort="fast"):
        options = "--labels", labels, "--effort", effort, "--jobs", 1, "--out", model
        return run("train", file, *options, status=status)

    return train


def score(printed):
    return float(re.search(r"f1_micro:? +(\d\.\d+)", printed)[1])


def predicted(run, model, file):
    return pd.read_csv(io.StringIO(run("predict", model, file)), keep_default_na=False)


def chance(tags):
    """The micro-F1 of predicting every label for every row, which is the best that noise allows."""
    density = pd.get_dummies(tags.explode().dropna()).sum().mean() / len(tags)
    return 2 * density / (1 + density)


def test_an_id_that_drifts_spoils_neither_score(run, train, model):
    assert score(train(INPUTS / "drifting_id.csv", effort="normal")) == 1
    assert score(run("evaluate", model, INPUTS / "drifting_id_new.csv")) == 1


def test_predictions_bear_the_id_of_their_row(run, train, model):
    file = INPUTS / "post_id.csv"
    train(file)
    assert predicted(run, model, file)["post_id"].equals(pd.read_csv(file)["post_id"])


def test_columns_that_repeat_the_tags_leave_a_score_of_chance(train):
    file = INPUTS / "labels_twice.csv"
    printed = train(file)
    assert printed.count("label copy, set aside") == 4
    tags = pd.read_csv(file)["tags"].str.split(",")
    assert score(printed) == pytest.approx(chance(tags), abs=0.05)


def test_spans_that_repeat_the_tags_leave_a_score_of_chance(train):
    file = INPUTS / "accept_and_spans.jsonl"
    printed = train(file, "accept")
    assert re.search("spans +label copy, set aside", printed)
    # A task that was skipped has unknown labels, and is not scored.
    tags = pd.read_json(file, lines=True).query("answer == 'accept'")["accept"]
    assert score(printed) == pytest.approx(chance(tags), abs=0.05)


def test_a_file_of_ids_alone_is_refused(train, model):
    assert "no usable feature" in train(INPUTS / "only_ids.csv", status=1)
    assert not model.exists()


def test_repeated_noise_scores_as_chance(train):
    file = INPUTS / "repeated_rows.csv"
    tags = pd.read_csv(file)["tags"].str.split(",")
    assert score(train(file)) == pytest.approx(chance(tags), abs=0.05)


def test_five_rows_give_no_score_and_a_model_that_tags_them(run, train, model):
    file = INPUTS / "five_rows.csv"
    assert "No score" in train(file)
    found, true = predicted(run, model, file)["labels"], pd.read_csv(file)["tags"]
    assert found.str.split(",").map(set).tolist() == true.str.split(",").map(set).tolist()


def patients(rng, first):
    """Five visits each, with labels that are noise and features that mark the patient."""
    patient = np.repeat(np.arange(100), 5)
    cells = rng.normal(size=(100, 6))[patient] + rng.normal(0, 0.05, (500, 6))
    labels = pd.DataFrame(rng.binomial(1, 0.3, (100, 3))[patient]).add_prefix("y")
    codes = [f"ABC-01-{number + first:04}" for number in patient]
    return pd.DataFrame(cells).add_prefix("x").assign(who=codes).join(labels)


def sorted_by_label(rng, first):
    x = rng.normal(size=(500, 3))
    labels = pd.DataFrame(x + rng.normal(size=(500, 3)) > 0.5).astype(int).add_prefix("y")
    table = pd.DataFrame(x).add_prefix("x").join(labels).sort_values(list(labels))
    return table.assign(views=first + rng.integers(0, 9, 500).cumsum())


@pytest.mark.parametrize("make", [patients, sorted_by_label])
def test_the_printed_score_holds_on_new_rows(run, train, model, tmp_path, make):
    rng = np.random.default_rng(0)
    make(rng, 0).to_csv(tmp_path / "old.csv", index=False)
    make(rng, 5000).to_csv(tmp_path / "new.csv", index=False)
    printed = score(train(tmp_path / "old.csv", "y*"))
    assert printed == pytest.approx(score(run("evaluate", model, tmp_path / "new.csv")), abs=0.08)
