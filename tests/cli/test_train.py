"""What skmlx train shows, and whether the score that it prints is true."""

import re

import numpy as np
import pandas as pd
import pytest

import skmlx

LABELS = np.array(["billing", "delivery", "quality"])


def tickets(n_rows, seed=0, noise=False):
    rng = np.random.default_rng(seed)
    tags = [",".join(LABELS[row]) or "other" for row in rng.random((n_rows, 3)) < 0.4]
    words = [" ".join(f"w{at}" for at in rng.integers(200, size=6)) for _ in tags]
    cues = ["" if noise else " ".join(tag[::-1] for tag in row.split(",")) for row in tags]
    return pd.DataFrame({"text": np.char.add(np.char.add(words, " "), cues), "tags": tags})


@pytest.fixture
def train(run, tmp_path):
    def train(*frames, options=(), status=0):
        paths = [tmp_path / f"part{at}.csv" for at in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, index=False)
        quick = ("--labels", "tags", "--effort", "fast", "--jobs", "1", "--overwrite")
        return run("train", *paths, *quick, "--out", tmp_path / "model", *options, status=status)

    return train


def printed(out):
    found = re.search(r"Cross-validated .*: (\S+) \(95% interval (\S+) to (\S+)\)", out)
    score, low, high = map(float, found.groups())
    assert low <= score <= high
    return score


def test_the_reading_is_shown_before_the_score(train, run, tmp_path):
    frame = tickets(60).assign(ticket_id=range(1000, 1060))
    frame = pd.concat([frame, frame[:5].assign(ticket_id=range(5))])
    out = train(frame.assign(summary=frame["tags"].str.upper()))
    described = run("describe", tmp_path / "part0.csv", "--labels", "tags")
    for shown in out.partition("Cross-validated")[0], described:
        assert "65 rows and 4 labels" in shown
        assert "'billing'" in shown
        assert "Copies of another row: 5." in shown
        assert re.search(r"ticket_id +identifier, set aside", shown)
        assert re.search(r"summary +label copy, set aside", shown)


def test_a_column_that_is_set_aside_can_be_kept(train):
    frame = tickets(90, noise=True)
    frame["summary"] = frame["tags"].str.upper()
    assert printed(train(frame)) < 0.65
    assert printed(train(frame, options=["--keep", "summary"])) > 0.9
    assert "no such feature" in train(frame, options=["--keep", "sumary"], status=1)


@pytest.mark.parametrize("strategy", ["auto", "chain"])
def test_groups_keep_related_rows_out_of_the_score(train, strategy):
    frame = tickets(60, noise=True).assign(desk=[f"the desk of {at}" for at in range(60)])
    endings = [tickets(60, seed, noise=True)["text"].str[:12] for seed in range(1, 5)]
    frame = pd.concat([frame.assign(text=frame["text"] + ending) for ending in endings])
    chosen = ["--strategy", strategy]
    assert printed(train(frame, options=[*chosen, "--ignore", "desk"])) > 0.75
    assert printed(train(frame, options=[*chosen, "--groups", "desk"])) < 0.65


@pytest.mark.parametrize("strategy", ["auto", "relevance"])
def test_time_scores_a_model_on_later_rows(train, strategy):
    frame, day = tickets(320), np.arange(320)
    # Every 32 days the wording changes, so the past says nothing about the future.
    wording = np.random.default_rng(0).integers(10**6, 10**7, size=(10, 4))
    for label, words in zip([*LABELS, "other"], wording.T, strict=True):
        cues = zip(frame["text"], words[day // 32], strict=True)
        frame["text"] = [text.replace(label[::-1], str(word)) for text, word in cues]
    frame["when"] = (pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D")).strftime("%d.%m.%Y")
    frame, chosen = frame.sample(frac=1, random_state=0), ["--strategy", strategy]
    assert printed(train(frame, options=[*chosen, "--ignore", "when"])) > 0.8
    assert printed(train(frame, options=[*chosen, "--time", "when"])) < 0.7


def test_a_named_strategy_is_trained_on_several_files_and_tags_by_name(train, run, tmp_path):
    out = train(tickets(80), tickets(80, seed=1), options=["--strategy", "powerset"])
    assert "160 rows" in out
    assert printed(out) > 0.85
    assert "LabelPowerset" in repr(skmlx.load(tmp_path / "model"))
    new = tickets(30, seed=2)
    new[["text"]].to_csv(tmp_path / "new.csv", index=False)
    lines = run("predict", tmp_path / "model", tmp_path / "new.csv").splitlines()[1:]
    found = [set(line.partition(",")[2].strip('"').split(",")) for line in lines]
    assert np.mean([a == set(b.split(",")) for a, b in zip(found, new["tags"], strict=True)]) > 0.7
    assert "relevance" in train(tickets(40), options=["--strategy", "best"], status=1)


@pytest.mark.parametrize("strategy", ["auto", "chain"])
def test_too_few_rows_get_no_score(train, strategy):
    out = train(tickets(8), options=["--strategy", strategy])
    assert "No score" in out
    assert "Cross-validated" not in out


def test_a_model_that_appears_during_training_is_not_lost(run, tmp_path, monkeypatch):
    fit = skmlx.AutoClassifier.fit

    def overtaken(self, *args, **kwargs):
        (tmp_path / "model").write_text("another run's")
        return fit(self, *args, **kwargs)

    monkeypatch.setattr(skmlx.AutoClassifier, "fit", overtaken)
    tickets(40).to_csv(tmp_path / "data.csv", index=False)
    options = ("--labels", "tags", "--effort", "fast", "--out", tmp_path / "model")
    run("train", tmp_path / "data.csv", *options, status=1)
    assert (tmp_path / "model").read_text() == "another run's"
    [ours] = [path for path in tmp_path.iterdir() if path.name not in ("model", "data.csv")]
    assert skmlx.load(ours).n_labels_ == 4


def _noise_with_a_copy(path, width, density):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.binomial(1, density, (300, width))).add_prefix("q")
    frame[["late", "lost"]] = rng.binomial(1, [0.4, 0.1], (300, 2))
    frame.assign(outcome=frame["late"]).to_csv(path, index=False)
    return path, "--labels", "late,lost"


def test_a_renamed_copy_among_flags_earns_no_score(run, tmp_path):
    data = _noise_with_a_copy(tmp_path / "flags.csv", 12, 0.5)
    shown = run("train", *data, "--effort", "fast", "--out", tmp_path / "m")
    assert re.search(r"outcome +label copy, set aside", shown)
    assert float(re.search(r"f1_micro: ([\d.]+)", shown)[1]) < 0.65


def test_a_word_that_equals_a_label_is_named_among_many_columns(run, tmp_path):
    data = _noise_with_a_copy(tmp_path / "words.csv", 150, 0.05)
    shown = run("describe", *data)
    assert re.search(r"outcome +sparse +it repeats the label 'late'", shown)
    assert "name it in --ignore" in shown
    assert "may copy a label" in run("benchmark", *data, "--strategies", "relevance", "--cv", 2)
    assert "--ignore" not in run("describe", *data, "--keep", "outcome")


def test_train_explains_its_blend_and_does_not_call_the_text_english(run, file, tmp_path):
    shown = run("train", file, "--labels", "tags", "--out", tmp_path / "m")
    assert re.search(r"^ ?blend ", shown, re.MULTILINE)
    assert '"blend" is the saved model' in shown
    assert "for another language" in shown
    assert "English text" not in shown
