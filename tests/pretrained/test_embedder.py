"""The transformer: its inputs, its cache, its progress bar and objects with `encode`."""

import copy
import io
import pickle
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from skmlx import LinearClassifier
from skmlx.preprocessing import TextEmbedder, make_embedder
from skmlx.pretrained import _progress
from skmlx.pretrained._cache import VectorCache
from skmlx.pretrained._graph import Graph
from tests.pretrained.tiny import TABLE, HashedWords, graph, rows, write_model

TEXTS = [f"{colour} {number}" for number in range(6) for colour in ("red", "blue")]


@pytest.mark.parametrize(
    "X",
    [
        ["red", None],
        ("red", np.nan),
        np.array(["red", ""]),
        pd.Series(["red", pd.NA], index=[7, 3], dtype="string"),
        pd.Series(["red", None], dtype="category"),
        pd.DataFrame({"title": ["red", None]}),
        pl.Series(["red", None]),
        pl.DataFrame({"title": ["red", None]}),
    ],
)
def test_any_column_of_text_works_and_a_missing_text_is_empty(X, folder):
    expected = normalize([rows("[CLS] red [SEP]").sum(axis=0), rows("[CLS] [SEP]").sum(axis=0)])
    assert_allclose(TextEmbedder(folder).fit_transform(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("red", r"such as \[text\]"),
        (["red", 7], "row 1 holds the int '7'"),
        ([["red", "blue"]], r"one column of text, but it has shape \(1, 2\)"),
        (sparse.eye(1), "one column of text"),
    ],
)
def test_what_is_not_a_column_of_text_is_refused(X, message, folder):
    with pytest.raises(ValueError, match=message):
        TextEmbedder(folder).fit(X)


@pytest.mark.parametrize(
    "wrong", [{"pooling": "sum"}, {"max_windows": 0}, {"max_length": 2.5}, {"prefix": 1}]
)
def test_a_wrong_parameter_is_named(wrong, folder):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} must be"):
        TextEmbedder(folder, **wrong).fit()


def test_it_names_its_columns_inside_a_column_transformer(folder):
    with pytest.raises(NotFittedError):
        TextEmbedder(folder).transform(TEXTS)
    table = make_column_transformer((TextEmbedder(folder), "title")).set_output(transform="pandas")
    frame = table.fit_transform(pd.DataFrame({"title": ["red", "blue"]}, index=[7, 3]))
    assert frame.columns[-1] == "textembedder__textembedder4"
    assert frame.index.tolist() == [7, 3]


def search(embedder):
    pipeline = make_pipeline(embedder, LinearClassifier())
    grid = GridSearchCV(pipeline, {"linearclassifier__C": [1, 10]}, cv=3)
    return grid.fit(TEXTS * 2, np.tile(np.eye(2), (12, 1)))


def test_a_search_and_copies_of_its_result_run_the_graph_once_for_each_text(folder, monkeypatch):
    embedder = TextEmbedder(write_model(folder, graph(TABLE + 1))).fit()
    calls, run = [], Graph.run
    monkeypatch.setattr(Graph, "run", lambda *arguments: calls.append(1) or run(*arguments))
    best = search(embedder).best_estimator_
    copy.deepcopy(best).predict(TEXTS)
    assert len(calls) == len(TEXTS)
    unpickled = pickle.loads(pickle.dumps(best))
    unpickled.predict(TEXTS)
    assert len(calls) <= len(TEXTS) + 1  # one call measures the width


def test_a_search_gives_an_object_each_text_once():
    model = HashedWords()
    assert search(TextEmbedder(model)).best_estimator_[0].model is model
    assert [Counter(model.seen)[text] for text in TEXTS] == [1] * len(TEXTS)


def test_threads_that_want_the_same_texts_embed_them_once():
    embedder, texts = TextEmbedder(HashedWords()).fit(), list(map(str, range(3000)))
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(embedder.transform, [texts] * 4)
    assert all(np.array_equal(first, other) for other in others)
    assert max(Counter(embedder.model.seen).values()) == 1


def test_the_cache_forgets_the_least_recently_used_vector():
    model, cache = HashedWords(width=1000), VectorCache(max_bytes=10_000)
    for text in "abacab":
        cache.embed([text], 1000, model.encode)
    assert model.seen == list("abcb")


def test_changing_a_result_does_not_change_the_next(folder):
    embedder = TextEmbedder(folder).fit()
    expected = embedder.transform(TEXTS).copy()
    embedder.transform(TEXTS)[:] = 0
    assert_array_equal(embedder.transform(TEXTS), expected)


def test_a_model_that_has_changed_is_read_again_by_the_next_fit(folder):
    before = TextEmbedder(folder).fit_transform(TEXTS)
    write_model(folder, graph(-TABLE))
    assert_array_equal(TextEmbedder(folder).fit_transform(TEXTS), -before)
    model = HashedWords()
    before = TextEmbedder(model).fit_transform(TEXTS)
    model.encode = lambda texts: -HashedWords().encode(texts)
    assert_array_equal(TextEmbedder(model).fit_transform(TEXTS), -before)


def test_an_object_gets_the_prefix_and_its_vectors_get_unit_length():
    vectors = TextEmbedder(HashedWords(), prefix="query ").fit_transform(["red red", None])
    assert_allclose(vectors, normalize(HashedWords().encode(["query red red", "query"])))
    assert not TextEmbedder(HashedWords()).fit_transform([""]).any()


@pytest.mark.parametrize(
    ("result", "message"), [([1.0, 2.0], "one vector for each text"), ([[np.nan]], "NaN")]
)
def test_an_object_that_gives_no_vectors_is_refused(result, message):
    model = HashedWords()
    model.encode = lambda texts: result
    with pytest.raises(ValueError, match=message):
        TextEmbedder(model).fit()


def test_what_cannot_serve_as_a_model_is_refused():
    with pytest.raises(TypeError, match="object with an encode method, not 3"):
        TextEmbedder(3).fit()
    with pytest.raises(ValueError, match="Set them on that object"):
        TextEmbedder(HashedWords(), pooling="cls").fit()


def test_the_pretrained_parameter_takes_a_flag_a_model_or_an_embedder():
    assert make_embedder(False) is make_embedder(None) is None
    assert make_embedder(True).model is None
    assert make_embedder("owner/model").model == "owner/model"
    given = TextEmbedder(HashedWords(), prefix="query ")
    assert make_embedder(given) is not given
    assert make_embedder(given).get_params() == clone(given).get_params() == given.get_params()


@pytest.mark.parametrize("is_long", [True, False])
@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_for_long_work_on_a_terminal(is_long, is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0 if is_long else np.inf)
    TextEmbedder(HashedWords()).fit_transform(list(map(str, range(1200))))
    if is_long and is_terminal:
        assert "Embedding 1,200 texts" in stream.getvalue()
    else:
        assert stream.getvalue() == ""
