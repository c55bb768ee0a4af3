"""Explanations in the words and columns that the user wrote."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from scipy.special import logit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from skmlx import (
    AutoClassifier,
    BinaryRelevance,
    BoostedTreesClassifier,
    LabelPowerset,
    LabelTextClassifier,
    LinearClassifier,
    ThresholdClassifier,
    explain,
)
from skmlx.inspection._shapley import shapley_values
from skmlx.preprocessing import FeatureEncoder, TableEncoder

WORDS = {"food": "dehydrator", "code": "c++", "web": "node.js"}


def posts(n_rows=200):
    rng = np.random.default_rng(0)
    tags = [[tag for tag in WORDS if rng.random() < 0.35] for _ in range(n_rows)]
    filler = rng.choice(["how", "does", "my", "the", "work", "with", "why?", "a,"], (n_rows, 4))
    texts = [
        " ".join(rng.permutation([*map(WORDS.get, row), *words]))
        for row, words in zip(tags, filler, strict=True)
    ]
    return texts, tags


def customers(n_rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "user_id": np.arange(n_rows),
            "plan": rng.choice(["free", "paid", "trial"], n_rows),
            "plan=free": rng.normal(size=n_rows),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "joined": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(700, size=n_rows), "D"),
        }
    )
    noise = rng.random((n_rows, 2)) < 0.1
    Y = pd.DataFrame({"pays": frame["plan"] == "paid", "senior": frame["age"] > 55}) ^ noise
    return frame, Y.astype(int)


def encoded(model, encoder=FeatureEncoder):
    return make_pipeline(encoder(), model)


def strongest(table):
    return table.groupby("label").first()["feature"].to_dict()


@pytest.mark.parametrize(
    "model",
    [
        AutoClassifier(random_state=0, n_jobs=1),
        encoded(LinearClassifier()),
        encoded(LabelPowerset()),
        LabelTextClassifier(),
        encoded(ThresholdClassifier(ExtraTreesClassifier(30, random_state=0))),
        BinaryRelevance(encoded(LinearClassifier())),
    ],
    ids=["auto", "linear", "powerset", "names", "forest", "one each"],
)
def test_text_is_explained_by_whole_words_as_they_are_written(model):
    model.fit(*posts())
    table = explain(model, "<p>Does my Dehydrator, work with <b>C++</b> or c++?</p>")
    assert strongest(table) == {"food": "Dehydrator", "code": "C++"}
    assert set(table["feature"]) <= {"Does", "my", "Dehydrator", "work", "with", "C++", "or", "?"}
    assert table.query("feature == 'C++'")["value"].tolist() == [2, 2]
    assert (table["value"] * table["weight"]).tolist() == approx(table["contribution"].tolist())


@pytest.mark.parametrize("text", ["how does node.js work? a, b...", "烘干机 dehydrator的", "", "?"])
def test_a_linear_models_words_and_intercept_add_up_to_its_margin(text):
    texts, tags = posts()
    model = encoded(LinearClassifier()).fit([*texts, "烘干机的", "烘干机"], [*tags, [], ["food"]])
    table = explain(model, text, labels=sorted(WORDS), n_features=None)
    sums = table.groupby("label")["contribution"].sum().reindex(sorted(WORDS), fill_value=0)
    assert (sums + model[-1].intercept_).tolist() == approx(
        model.decision_function([text])[0], abs=1e-4
    )
    assert all(word in text for word in table["feature"])


@pytest.mark.parametrize(
    "model",
    [
        AutoClassifier(random_state=0, n_jobs=1),
        encoded(LinearClassifier()),
        encoded(BoostedTreesClassifier(max_iter=30), TableEncoder),
    ],
    ids=["auto", "linear", "trees"],
)
def test_a_table_is_explained_by_its_columns_and_cells(model):
    frame, Y = customers()
    model.fit(frame, Y)
    row = frame.query("plan == 'paid' and age > 70").iloc[0]
    for given in (row, row.drop("user_id").iloc[::-1].to_dict()):
        table = explain(model, given, labels=["pays", "senior"])
        first = table.groupby("label").first()
        assert first[["feature", "value"]].to_numpy().tolist() == [
            ["plan", "paid"],
            ["age", row.age],
        ]
        assert set(table["feature"]) <= set(frame.columns[1:])


@pytest.mark.parametrize("kind", ["text", "mixed", "array", "bag", "classes"])
def test_autos_contributions_add_up_to_the_log_odds_of_the_whole_blend(kind):
    (texts, tags), (frame, Y) = posts(120), customers(120)
    counts = np.random.default_rng(0).poisson(0.1, (120, 150))
    X, y = {
        "text": (texts, tags),
        "mixed": (frame.assign(title=texts), tags),
        "array": (frame[["plan=free", "age"]].to_numpy(), Y),
        "bag": (sparse.csr_array(counts), counts[:, :3] > 0),
        "classes": (frame, np.where(Y["pays"], "yes", "no")),
    }[kind]
    model = AutoClassifier(random_state=0, n_jobs=1).fit(X, y)
    table = explain(model, X[3:4], labels=model.label_names_, n_features=None)
    sums = table.groupby("label", sort=False)["contribution"].sum()
    assert sums.tolist() == approx(logit(model.predict_proba(X[3:4])[0]), abs=0.01)


class LetterCounts:
    """A stand-in for a pretrained model."""

    def encode(self, texts):
        return np.array([[0.01 + text.lower().count(c) for c in "dhyc+nj.sew"] for text in texts])


@pytest.mark.parametrize("kind", [AutoClassifier, LabelTextClassifier])
def test_pretrained_vectors_are_credited_to_words(kind):
    texts, tags = posts(120)
    frame = pd.DataFrame({"title": texts, "body": texts[::-1]})
    model = kind(pretrained=LetterCounts(), random_state=0, n_jobs=1).fit(frame, tags)
    row = pd.DataFrame({"title": ["why does my dehydrator work"], "body": [None]})
    table = explain(model, row, labels="food", n_features=None)
    assert table["feature"][0] == "title: dehydrator"
    assert not table["feature"].str.contains("vector").any()
    assert table["contribution"].sum() == approx(logit(model.predict_proba(row)[0, 1]), abs=0.01)


def test_a_frozen_auto_names_the_column_of_each_word_and_the_share_that_is_listed():
    texts, tags = posts()
    frame = pd.DataFrame({"title": texts, "votes": np.arange(200) % 7})
    auto = AutoClassifier(effort="fast", random_state=0).fit(frame, tags)
    model = ThresholdClassifier(FrozenEstimator(auto)).fit(frame, tags)
    row = {"title": "why does Node.js work", "votes": 5}
    first, everything = explain(model, row, n_features=1), explain(model, row, n_features=None)
    assert first["feature"].tolist() == ["title: Node.js"]
    sizes = everything.query("feature != '(baseline)'")["contribution"].abs()
    assert first.attrs["coverage"] == {"web": approx(sizes.max() / sizes.sum())}


def test_sampled_shapley_values_are_near_those_of_all_orders():
    weights = np.array([2.0, -1.0, 0.5, 1.5])

    def score(is_kept):
        return np.tanh(is_kept @ weights / 3)[:, None]

    exact = np.zeros(4)
    for place in map(np.array, permutations(range(4))):
        before, after = place < place[:, None], place <= place[:, None]
        exact += (score(after) - score(before))[:, 0] / 24
    assert shapley_values(score, np.ones(4), 4)[0][:, 0] == approx(exact, abs=0.02)


def test_very_many_sources_still_add_up():
    weights = np.random.default_rng(0).normal(size=(2500, 1))
    values, baseline = shapley_values(lambda is_kept: 1 + is_kept @ weights, np.ones(2500), 1)
    assert (values.sum(), baseline[0]) == approx((weights.sum(), 1))
    assert np.corrcoef(values[:, 0], weights[:, 0])[0, 1] > 0.8
