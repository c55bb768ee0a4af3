import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from skmlx import AutoClassifier, LinearClassifier
from skmlx.metrics import f1_score
from skmlx.preprocessing import FeatureEncoder
from skmlx.review import next_to_label
from skmlx.review._selection import _VALUE_LEFT, _cover


def posts(n_rows, seed):
    """Two of twenty topics fill most rows. Each topic has two words of its own."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(20, n_rows, p=[0.32] * 2 + [0.02] * 18)
    words = zip(
        topics, rng.choice(["a", "b"], n_rows), rng.integers(300, size=(n_rows, 2)), strict=True
    )
    return [f"t{topic}{form} w{a} w{b}" for topic, form, (a, b) in words], np.eye(20, dtype=int)[
        topics
    ]


def text_model(final):
    return make_pipeline(TfidfVectorizer(), final)


def test_chosen_rows_teach_more_than_twice_as_many_random_ones():
    (texts, Y), (test_texts, Y_test) = posts(3000, 0), posts(1000, 1)
    texts = np.array(texts)

    def score(rows):
        model = text_model(LinearClassifier(C=100)).fit(texts[rows], Y[rows])
        return f1_score(Y_test, model.predict(test_texts), average="micro")

    model = text_model(LinearClassifier()).fit(texts[:40], Y[:40])
    chosen = 40 + next_to_label(model, texts[40:], 60)
    assert score(np.r_[:40, chosen]) > score(np.r_[:160])


@pytest.mark.filterwarnings("ignore:Label not")
@pytest.mark.parametrize(
    "model",
    [
        AutoClassifier(effort="fast", random_state=0),
        make_pipeline(FeatureEncoder(), LinearClassifier()),
        text_model(OneVsRestClassifier(LinearSVC())),
        text_model(RandomForestClassifier(10, random_state=0)),
    ],
    ids=["auto", "encoder", "margins", "forest"],
)
def test_any_model_gets_a_repeatable_batch_without_copies_and_rich_in_rare_topics(model):
    texts, Y = posts(400, 0)
    model.fit(texts[:100], Y[:100])
    pool = pd.Series(texts[100:] + [text.upper() for text in texts[100:]], np.arange(600)[::-1])
    chosen = next_to_label(model, pool, 30)
    assert pool.iloc[chosen].str.lower().nunique() == 30
    assert Y[100 + chosen % 300, 2:].sum() > 20
    assert chosen.tolist() == next_to_label(model, pool, 30).tolist()


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_measurements_are_chosen_near_the_boundary_and_along_all_of_it(storage):
    X = np.random.default_rng(0).normal(size=(2200, 2))
    model = LinearClassifier(C=10).fit(X[:200], X[:200, 0] > 0)
    chosen = X[200 + next_to_label(model, storage(X[200:]), 30)]
    assert abs(chosen[:, 0]).max() < 0.5
    assert chosen[:, 1].std() > 0.7


def test_only_among_texts_does_the_lack_of_a_likely_label_outweigh_an_open_choice():
    class Fixed(LinearClassifier):
        def predict_proba(self, X):
            return np.array([[0.5, 0.5, 0.01], [0.2, 0.2, 0.01], [0.01, 0.01, 0.01]])[X[:, 0]]

    def first_choice(pool, positions):
        model = make_pipeline(FunctionTransformer(positions), Fixed())
        model.fit(pool, np.eye(3, dtype=int))
        return next_to_label(model, pool, 1).item()

    texts = ["ant", "bee", "cow"]
    assert first_choice(texts, lambda rows: np.c_[[texts.index(row) for row in rows]]) == 1
    assert first_choice(sparse.csr_array(np.eye(3)), lambda X: X.indices[:, None]) == 0


def test_a_large_pool_is_sampled_until_it_gives_enough_distinct_rows():
    X = np.zeros((200_000, 2))
    X[::10_000] = np.random.default_rng(0).normal(size=(20, 2))
    model = LinearClassifier().fit(X[::10_000], X[::10_000] > 0)
    assert len(np.unique(X[next_to_label(model, X, 15)], axis=0)) == 15
    assert len(next_to_label(model, X, 50)) == 21


def test_rows_that_differ_only_in_their_id_are_copies():
    texts, Y = posts(100, 0)
    frame = pd.DataFrame({"post_id": range(200), "title": texts * 2})
    model = make_pipeline(FeatureEncoder(), LinearClassifier()).fit(frame[:100], Y)
    assert len(next_to_label(model, frame, 200)) == len(set(texts))


def test_rows_that_only_the_model_can_read_are_told_apart_by_its_scores():
    X = np.random.default_rng(0).normal(size=(300, 2))
    ids = pd.DataFrame({"image_id": range(300)})
    load = FunctionTransformer(lambda rows: X[rows["image_id"]])
    model = make_pipeline(load, LinearClassifier()).fit(ids, X > 0)
    assert abs(X[next_to_label(model, ids, 10)]).min(axis=1).max() < 0.5


def test_small_pools_and_bad_arguments():
    model = text_model(LinearClassifier())
    with pytest.raises(NotFittedError):
        next_to_label(model, ["a text"], 1)
    model.fit(*posts(50, 0))
    assert next_to_label(model, [], 5).tolist() == []
    assert next_to_label(model, ["t3a"], 5).tolist() == [0]
    assert sorted(next_to_label(model, ["", "red fox", "blue whale"], 5)) == [0, 1, 2]
    with pytest.raises(ValueError, match="n must be an integer"):
        next_to_label(model, ["a text"], 0)


def test_the_lazy_cover_is_the_plain_greedy_one():
    rng = np.random.default_rng(0)
    terms = rng.random((80, 30)) * (rng.random((80, 30)) < 0.2)
    value, uncertainty = rng.random(30), rng.random(80)
    found, expected = _cover(sparse.csr_array(terms), value.copy(), uncertainty, 25), []
    for _ in range(25):
        gains = uncertainty * (terms @ value)
        gains[expected] = -1
        expected.append(gains.argmax())
        value[terms[expected[-1]] > 0] *= _VALUE_LEFT
    assert found.tolist() == expected
