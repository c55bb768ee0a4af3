import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from skmlx.persistence._format1._upgrades import _text_encoder
from skmlx.preprocessing import FeatureEncoder, _scanning, default_tokenizer, find_words

WORDS = st.sampled_from(
    ["a", "Ab", "abc,", "c++", "(c#)", "node.js", "été", "中文", "..", "?!", ""]
)
TEXTS = st.lists(st.lists(WORDS, max_size=6).map(" ".join), min_size=1, max_size=6)


@given(train=TEXTS, test=TEXTS, copies=st.sampled_from([0, 250]))
def test_text_equals_three_of_scikit_learns_vectorisers(train, test, copies):
    train = train + ["in both"] * (1 + copies)
    common = {"sublinear_tf": True, "min_df": 2 if copies else 1}
    words = {"tokenizer": default_tokenizer().tokenize, "token_pattern": None, **common}
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), **common)
    parts = [
        (TfidfVectorizer(**words), 1, "{}"),
        (TfidfVectorizer(ngram_range=(2, 2), **words), 0.5, "{}"),
        (grams, 1.25, "[{}]"),
    ]
    encoder = FeatureEncoder()
    found = np.vstack([encoder.fit_transform(train).toarray(), encoder.transform(test).toarray()])
    blocks = [share * part.fit(train).transform(train + test).toarray() for part, share, _ in parts]
    names = [form.format(name) for part, _, form in parts for name in part.get_feature_names_out()]
    found_names = encoder.get_feature_names_out().tolist()
    assert sorted(found_names) == sorted(names)
    expected = normalize(np.hstack(blocks))[:, list(map(names.index, found_names))]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("c++, c# or c.", ["c++", "c#", "or", "c"]),
        ("use .net/node.js?", ["use", ".net", "/", "node.js", "?"]),
        ("don't 👍", ["don't", "👍"]),
        ("用python写", ["用", "python", "写"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("Straße", ["strasse"]),
        ('<p>Use <a href="x">it</a>&amp;<T><br/></p>', ["use", "it", "&", "<", "t", ">"]),
        ("one<br />two", ["one", "two"]),
        ("centre a <div>", ["centre", "a", "<", "div", ">"]),
        ("a < b", ["a", "<", "b"]),
    ],
)
def test_tokens_keep_symbols_and_respect_scripts(text, tokens):
    assert default_tokenizer().tokenize(text) == tokens


def test_equivalent_spellings_encode_alike():
    rows = FeatureEncoder().fit_transform(["Café menu", "cafe\u0301\xa0MENU"]).toarray()
    np.testing.assert_array_equal(rows[0], rows[1])


@pytest.mark.parametrize(("words", "has_pair"), [("数据", True), ("data base ", False)])
def test_long_texts_get_pairs_only_in_a_script_without_spaces(words, has_pair):
    names = (
        FeatureEncoder(char_ngrams=False).fit([words * 200, words * 201]).get_feature_names_out()
    )
    assert any(" " in name for name in names) == has_pair


def test_many_long_texts_get_words_only_unless_asked():
    texts = ["some longer words " * 200] * 1000
    assert list(FeatureEncoder().fit(texts).get_feature_names_out()) == ["longer", "some", "words"]
    assert "[onge]" in FeatureEncoder(char_ngrams=True).fit(texts).get_feature_names_out()
    assert "[onge]" not in FeatureEncoder(char_ngrams=False).fit(texts[:5]).get_feature_names_out()


# Letters, marks, scripts without spaces, white space, and all that the grammar treats specially.
ODD = "ab1_é中\u0e01\u0e31\u0301\u093f\u0915👍\ud800\0 \n\x1c\x85\u2028..,''\u2019++#!"
OLD_STATE = dict.fromkeys(["is_short_", "tokens_", "alphabet_", "terms_", "weights_"], ())
PATTERNS = [default_tokenizer().pattern, _text_encoder(OLD_STATE)["tokenizer"].fields["pattern"]]


@pytest.mark.parametrize("pattern", PATTERNS, ids=["default", "format 1"])
@given(texts=st.lists(st.lists(st.sampled_from(ODD), max_size=30).map("".join), max_size=20))
def test_the_scanner_finds_the_tokens_of_the_regular_expression(pattern, texts):
    chunk = _scanning.Chunk(texts)
    (keys, bounds), spans = chunk.tokens(pattern, 5)
    expected = [[token[:5] for token in re.findall(pattern, text)] for text in texts]
    joined = " ".join(texts)
    found = [joined[start:stop] for start, stop in zip(spans.starts, spans.stops, strict=True)]
    assert found == [token for row in expected for token in row]
    assert np.diff(bounds).tolist() == list(map(len, expected))
    assert pd.factorize(keys)[0].tolist() == [list(dict.fromkeys(found)).index(t) for t in found]


@given(texts=st.lists(st.text("aAb, \n\xa0", max_size=8), min_size=1, max_size=8))
def test_words_are_those_of_split(texts):
    words, split = find_words(texts), [text.casefold().split() for text in texts]
    assert words.lengths.tolist() == [len(" ".join(row)) for row in split]
    shared = words.present.astype(int) @ words.present.T
    assert shared.toarray().tolist() == [[len({*a} & {*b}) for a in split] for b in split]
    assert (words.hashes[:, None] == words.hashes).tolist() == [
        [a == b for a in split] for b in split
    ]


def test_chunks_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    words = [*(f"w{number}" for number in range(400)), "été", "c++", "x" * 30, "x" * 31, "\0"]
    texts = [" ".join(rng.choice(words, rng.integers(8))) for _ in range(300)]
    whole = FeatureEncoder()
    expected, present = whole.fit_transform(texts), find_words(texts).present
    monkeypatch.setattr(_scanning, "_CHUNK_CHARACTERS", 200)
    chunked = FeatureEncoder(n_jobs=2)
    for found in chunked.fit_transform(texts), chunked.transform(texts), whole.transform(texts):
        assert (found != expected).nnz == 0
    assert chunked.get_feature_names_out().tolist() == whole.get_feature_names_out().tolist()
    assert (find_words(texts).present != present).nnz == 0


def test_texts_encode_alike_in_any_container_and_after_pickling():
    texts = ["sort a list", "join a table", ""]
    encoder = FeatureEncoder().fit(texts)
    expected, copy = encoder.transform(texts), pickle.loads(pickle.dumps(encoder))
    for same in tuple(texts), np.array(texts), pd.Series(texts), [*texts[:2], None]:
        assert (copy.transform(same) != expected).nnz == 0


def test_a_vocabulary_with_too_few_weights_is_refused():
    [encoder] = FeatureEncoder().fit(["sort a list", "join a table"]).text_encoders_
    encoder.check_state()
    with pytest.raises(ValueError, match="vocabulary"):
        replace(encoder, idf=[idf[1:] for idf in encoder.idf]).check_state()
