import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from skmlx.preprocessing import FeatureEncoder, default_tokenizer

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


def test_many_long_texts_get_words_only_unless_asked():
    texts = ["some longer words " * 200] * 1000
    assert list(FeatureEncoder().fit(texts).get_feature_names_out()) == ["longer", "some", "words"]
    assert "[onge]" in FeatureEncoder(char_ngrams=True).fit(texts).get_feature_names_out()
    assert "[onge]" not in FeatureEncoder(char_ngrams=False).fit(texts[:5]).get_feature_names_out()
