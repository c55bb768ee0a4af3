"""Promises made by skmlx train, the rows that predict marks, and the verdict of evaluate."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import f1_score, precision_score, recall_score

import skmlx
from skmlx.cli import _train

NAMES = ["=cmd", "billing", "late, again"]


def tickets(n_rows, seed=0, signal=5.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    Y = signal * X + rng.logistic(size=X.shape) > 1
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).join(pd.DataFrame(Y.astype(int), None, NAMES))
    return frame.assign(ticket_id=np.arange(n_rows) + 10**6 * seed)


@pytest.fixture
def train(run, tmp_path):
    def train(frame, *options, status=0):
        frame.to_csv(tmp_path / "train.csv", index=False)
        quick = "--labels", "=cmd,billing,late*", "--effort", "fast", "--jobs", "1", "--overwrite"
        paths = tmp_path / "train.csv", "--out", tmp_path / "model"
        return run("train", *paths, *quick, *options, status=status)

    return train


@pytest.fixture
def use(run, tmp_path):
    def use(command, frame, *options, status=0):
        frame.to_csv(tmp_path / "new.csv", index=False)
        return run(command, tmp_path / "model", tmp_path / "new.csv", *options, status=status)

    return use


@pytest.fixture
def predict(use):
    def predict(frame):
        lines = use("predict", frame[["a", "b", "c"]], "--to", "jsonl").splitlines()
        rows = [json.loads(line) for line in lines]
        sets = np.array([[name in row["labels"] for name in NAMES] for row in rows])
        return sets, np.array([row["review"] for row in rows])

    return predict


@pytest.mark.parametrize("strategy", ["auto", "chain"])
def test_each_promise_holds_on_a_new_file(train, predict, strategy):
    new = tickets(3000, 1)
    truth = new[NAMES].to_numpy()
    assert "95% of the predicted" in train(
        tickets(1600), "--min-precision", 0.95, "--strategy", strategy
    )
    sets, review = predict(new)
    assert precision_score(truth, sets, average="micro") >= 0.95
    assert recall_score(truth, sets, average="micro") > 0.4
    assert 0 < review.mean() < 0.7

    train(tickets(1600), "--min-recall", 0.97, "--strategy", strategy)
    sets, review = predict(new)
    tagged = truth.any(axis=1)
    assert recall_score(truth[tagged], sets[tagged], average="samples") == approx(0.97, abs=0.02)

    train(tickets(1600), "--min-accuracy", 0.85, "--strategy", strategy)
    sets, review = predict(new)
    is_right = (sets == truth).all(axis=1)
    assert is_right[~review].mean() >= 0.85 > is_right.mean()
    assert review.mean() < 0.8


def test_the_printed_score_is_that_of_the_saved_model_on_the_latest_rows(train, predict):
    frame = tickets(800).assign(day=np.arange(800)[::-1])
    out = train(frame, "--min-recall", 0.95, "--time", "day")
    sets, review = predict(frame[:200])
    expected = f1_score(frame[NAMES][:200], sets, average="micro")
    assert f"f1_micro on the 200 latest rows held back: {expected:.3f}" in out
    assert f"Rows marked for review: {review.mean():.1%}" in out
    assert re.search(rf"labels in a row +\S+ +{sets.sum() / 200:.3f}", out)
    assert "Cross-validated" not in out


def test_no_group_or_copy_is_both_learnt_and_held_back(train, monkeypatch):
    splits, hold_back = [], _train.hold_back
    monkeypatch.setattr(_train, "hold_back", lambda *a: splits.append(hold_back(*a)) or splits[-1])
    frame = tickets(300).assign(shop=np.arange(300) // 3)
    frame = pd.concat([frame, frame[:30].assign(shop=np.arange(500, 530))], ignore_index=True)
    train(frame.drop(columns="ticket_id"), "--min-recall", 0.8, "--groups", "shop")
    [(learnt, held_back)] = splits
    for column in "shop", "a":
        assert not set(frame[column][learnt]) & set(frame[column][held_back])


def test_accuracy_can_be_promised_beside_precision(train, predict, use):
    train(tickets(2400), "--min-precision", 0.9, "--min-accuracy", 0.8)
    new = tickets(3000, 1)
    sets, review = predict(new)
    assert precision_score(new[NAMES], sets, average="micro") >= 0.9
    assert (sets == new[NAMES]).all(axis=1)[~review].mean() >= 0.8
    assert use("evaluate", new).count("It held") == 2


def test_evaluate_checks_both_averages_of_a_promised_recall(train, predict, use):
    train(tickets(1200), "--min-recall", 0.9)
    new = tickets(1000, 1)
    truth, sets, out = new[NAMES], predict(new)[0], use("evaluate", new)
    tagged = truth.any(axis=1).to_numpy()
    by_row = recall_score(truth[tagged], sets[tagged], average="samples")
    assert f"the recall is {recall_score(truth, sets, average='micro'):.3f}" in out
    assert f"the recall of a row is {by_row:.3f}" in out


def test_a_tag_that_only_the_held_back_rows_have_is_a_miss_though_its_name_gives_it_away(train):
    rng = np.random.default_rng(0)
    tags = [f"topic{at % 4}" if at % 3 else f"rare{at}" for at in range(600)]
    texts = [f"a note on {tag} and w{rng.integers(50)} w{rng.integers(50)}" for tag in tags]
    frame = pd.DataFrame({"text": texts, "tags": [f"{tag},note" for tag in tags]})
    error = train(frame, "--labels", "tags", "--min-recall", 0.9, status=1)
    # One label in six is new.
    assert float(re.search(r"prove (\S+) at most", error)[1]) == approx(5 / 6, abs=0.04)


def test_evaluate_counts_new_tags_against_a_promised_recall(train, use):
    def tagged(frame, *more):
        tags = [",".join([*np.compress(row, NAMES), *more]) for row in frame[NAMES].to_numpy()]
        return frame[["a", "b", "c"]].assign(tags=tags)

    train(tagged(tickets(1200)), "--labels", "tags", "--untagged", "off", "--min-recall", 0.9)
    assert "It did not hold" not in use("evaluate", tagged(tickets(500, 1)))
    assert use("evaluate", tagged(tickets(500, 1), "new")).count("It did not hold") == 2


def test_evaluate_says_whether_the_promise_held(train, predict, use):
    train(tickets(1200), "--min-precision", 0.9)
    new = tickets(1000, 1)
    expected = precision_score(new[NAMES], predict(new)[0], average="micro")
    assert f"It held: the precision is {expected:.3f}" in use("evaluate", new)
    assert "It did not hold" in use("evaluate", tickets(1000, 2, signal=1))


def test_a_promise_that_cannot_be_proved_saves_nothing_and_says_what_can(train, tmp_path):
    error = train(tickets(100), "--min-recall", 0.99, status=1)
    assert not (tmp_path / "model").exists()
    level, n_rows = re.search(r"prove (\S+) at most.* about (\S+) rows", error).groups()
    train(tickets(100), "--min-recall", level)
    train(tickets(int(1.2 * int(n_rows))), "--min-recall", 0.99)


def test_precision_and_recall_are_not_promised_together(train):
    error = train(tickets(50), "--min-recall", 0.9, "--min-precision", 0.9, status=1)
    assert "one threshold" in error


def test_other_labels_than_the_promised_ones_are_not_marked(train, use):
    train(tickets(200), "--min-recall", 0.9)
    assert "review" in use("predict", tickets(5))
    assert "review" not in use("predict", tickets(5), "--top-k", 1)


def test_probabilities_are_written_for_each_label(train, use, tmp_path):
    train(tickets(100))
    new = tickets(7, 1)
    expected = skmlx.load(tmp_path / "model").predict_proba(new)
    table = pd.read_csv(io.StringIO(use("predict", new, "--probabilities", "--chunk-rows", 3)))
    assert list(table) == ["ticket_id", "labels", "p_=cmd", "p_billing", "p_late, again"]
    assert table.iloc[:, 2:].to_numpy() == approx(expected, abs=1e-6)
    first = json.loads(use("predict", new, "--probabilities", "--to", "jsonl").splitlines()[0])
    assert first["probabilities"] == approx(dict(zip(NAMES, expected[0], strict=True)), abs=1e-6)


def test_evaluate_counts_the_labels_of_a_model_from_python(use, tmp_path):
    frame = tickets(1500)
    model = skmlx.TunedThresholdClassifier(min_precision=0.8, strategy="per_label")
    skmlx.save(model.fit(frame[["a", "b", "c"]], frame[NAMES]), tmp_path / "model")
    new = tickets(2000, 1)
    out = use("evaluate", new, "--labels", "=cmd,billing,late*")
    reached = precision_score(new[NAMES], model.predict(new[["a", "b", "c"]]), average=None)
    assert f"It held for {np.sum(reached >= 0.8)} of the 3 labels" in out
