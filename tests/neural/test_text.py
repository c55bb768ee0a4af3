"""Tokens, vocabulary and the three encoders."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from skmlx import NeuralTextClassifier
from skmlx.preprocessing import default_tokenizer

TEXTS = ["sort in C++", "join in SQL", "SQL from C++", "", "Привет мир", "C# and C"]
TAGS = [["c++"], ["sql"], ["c++", "sql"], [], ["ru"], []]


def small(**parameters):
    defaults = {"embedding_dim": 8, "dropout": 0, "epochs": 1, "random_state": 0}
    return NeuralTextClassifier((16,), **defaults | parameters)


@pytest.mark.parametrize("encoder", ["bag", "cnn", "gru"])
def test_each_encoder_learns_and_matches_its_keras_model(encoder):
    model = small(encoder=encoder, epochs=80, learning_rate=0.03).fit(TEXTS, TAGS)
    assert model.score(TEXTS, TAGS) == 1
    texts = [*TEXTS, "never seen", "sql " * 500]
    expected = model.model_.predict(model.encode(texts), verbose=0)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-5)


@pytest.mark.parametrize("sizes", [(), (5,), (6, 3)])
def test_one_row_through_the_gru_matches_keras_for_any_padding(sizes):
    model = small(encoder="gru", sequence_length=6, dropout=0.2, epochs=5, learning_rate=0.1)
    model.set_params(hidden_layer_sizes=sizes).fit(TEXTS, TAGS)
    rng, words = np.random.default_rng(0), [*model.vocabulary_, "unseen"]
    texts = [" ".join(rng.choice(words, row % 8)) for row in range(16)]
    expected = np.asarray(model.model_(model.encode(texts)))
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-5)
    one_by_one = [model.predict_proba([text])[0] for text in texts]
    np.testing.assert_allclose(one_by_one, expected, atol=1e-5)


def test_word_order_reaches_the_sequence_encoders():
    texts, y = ["dog bites man", "man bites dog"] * 4, ["usual", "news"] * 4
    for encoder in "cnn", "gru":
        assert (
            small(encoder=encoder, epochs=60, learning_rate=0.03).fit(texts, y).score(texts, y) == 1
        )


def test_the_bag_marks_the_tokens_that_occur_in_most_rows():
    model = small(max_tokens=3).fit([*TEXTS, "rare rare rare"], [*TAGS, []])
    assert model.vocabulary_ == {"c++": 0, "in": 1, "sql": 2}
    tokenize = default_tokenizer().tokenize
    expected = CountVectorizer(analyzer=tokenize, vocabulary=model.vocabulary_, binary=True)
    assert (model.encode(TEXTS) != expected.transform(TEXTS)).nnz == 0


def test_sequences_keep_their_start_and_are_padded_in_front():
    model = small(encoder="cnn", max_tokens=3, sequence_length=3).fit(TEXTS, TAGS)
    found = model.encode(["sql in c++ in", "what sql", ""])
    assert found.tolist() == [[4, 3, 2], [0, 1, 4], [0, 0, 0]]


@pytest.mark.parametrize(
    "wrap",
    [tuple, np.array, lambda t: pd.Series(t, list("uvwxyz")), lambda t: pd.DataFrame({"t": t})],
)
def test_every_container_gives_the_same_model(wrap):
    expected = small().fit(TEXTS, TAGS).predict_proba(TEXTS)
    np.testing.assert_array_equal(
        small().fit(wrap(TEXTS), TAGS).predict_proba(wrap(TEXTS)), expected
    )


def test_words_are_cut_at_dots_but_versions_are_not():
    model = small().fit(["<p>Node.js 3.5 or C#?</p>", "中文"], [0, 1])
    assert set(model.vocabulary_) == {"node", "js", "3.5", "or", "c#", "?", "中", "文"}


def test_a_tokenizer_replaces_all_cleaning():
    assert "SQL" in small(tokenizer=str.split).fit(TEXTS, TAGS).vocabulary_
    with pytest.raises(TypeError, match="list of tokens"):
        small(tokenizer=str.lower).fit(TEXTS, TAGS)


def test_the_first_mini_batch_fixes_the_vocabulary():
    model = small().partial_fit(TEXTS[:2], TAGS[:2], classes=["c++", "ru", "sql"])
    model.partial_fit(TEXTS, TAGS)
    assert set(model.vocabulary_) == {"sort", "in", "c++", "join", "sql"}
    assert model.n_iter_ == 2


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, 3])
def test_what_is_not_text_is_refused_with_its_row(gap):
    texts = [*TEXTS[:4], gap, TEXTS[5]]
    with pytest.raises(ValueError, match="row 4 is"):
        small().fit(texts, TAGS)
    with pytest.raises(ValueError, match="row 4 is"):
        small().fit(TEXTS, TAGS).predict(texts)


def test_other_shapes_are_refused():
    with pytest.raises(ValueError, match="one column of text"):
        small().fit(pd.DataFrame({"a": TEXTS, "b": TEXTS}), TAGS)
    with pytest.raises(ValueError, match="single str"):
        small().fit(TEXTS, TAGS).predict("one text")
    with pytest.raises(ValueError, match="No text in X has a token"):
        small().fit(["", " "], [0, 1])


@pytest.mark.parametrize("encoder", ["bag", "cnn"])
def test_a_token_numbered_beyond_the_network_fails_the_check_of_the_state(encoder):
    model = small(encoder=encoder).fit(TEXTS, TAGS)
    model.check_state()
    model.vocabulary_["sql"] = 10**6
    with pytest.raises(ValueError, match="vocabulary_"):
        model.check_state()
