import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from skmlx.preprocessing import FeatureEncoder


@parametrize_with_checks([FeatureEncoder()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    ["check_transformer_get_feature_names_out", "check_transformer_get_feature_names_out_pandas"],
)
def test_feature_names_follow_scikit_learn(name):
    getattr(estimator_checks, name)("FeatureEncoder", FeatureEncoder())


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    words = np.array(["disk", "full", "login", "fails", "slow", "page", "c++", "refund"])
    return pd.DataFrame(
        {
            "id": [f"a{row}-{row * 7}-x" for row in range(60)],
            "title": [" ".join(rng.choice(words, 5)) for _ in range(59)] + [None],
            "plan": rng.choice(["free", "paid", "free trial"], 60),
            "age": np.where(rng.random(60) < 0.1, np.nan, rng.normal(4e6, 1e6, 60)),
            "urgent": rng.random(60) < 0.5,
            "opened": pd.date_range("2024-01-01", periods=60),
        }
    )


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def test_numbers_are_standardised_and_gaps_are_filled_and_marked():
    X = np.random.default_rng(0).normal(5, 3, (40, 3))
    X[::4, 1] = np.nan
    before = X.copy()
    filling = SimpleImputer(strategy="constant", fill_value=0, add_indicator=True)
    expected = make_pipeline(StandardScaler(), filling).fit_transform(X)
    np.testing.assert_allclose(FeatureEncoder().fit_transform(X), expected, atol=1e-12)
    np.testing.assert_array_equal(X, before)


def test_rows_of_counts_get_unit_length_and_keep_their_total():
    X = sparse.csr_matrix(np.random.default_rng(0).poisson(0.05, (30, 200)))
    before = X.copy()
    encoder = FeatureEncoder()
    encoded = encoder.fit_transform(X).toarray()
    np.testing.assert_allclose(encoded[:, :-1], normalize(X).toarray())
    assert np.corrcoef(encoded[:, -1], X.toarray().sum(axis=1))[0, 1] == pytest.approx(1)
    assert encoder.get_feature_names_out()[-1] == "row total"
    assert encoder.fit_transform(normalize(X)).shape == X.shape
    assert (before != X).nnz == 0


@pytest.mark.parametrize("width", [5, 200])
@pytest.mark.parametrize("density", [0.1, 1])
def test_sparse_input_comes_out_sparse(width, density):
    X = sparse.random(40, width, density, "csr", random_state=0)
    for stored in X, pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0)):
        assert FeatureEncoder().fit(stored).transform(stored).format == "csr"
    is_bag = width == 200 and density == 0.1
    assert sparse.issparse(FeatureEncoder(densify=True).fit_transform(X)) == is_bag


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "-$3", "$45.10", "N/A"], [1200.5, -3, 45.1, np.nan]),
        (["1.200,50 €", "3 €", "45,10 €", None], [1200.5, 3, 45.1, np.nan]),
        (["€1.200", "€950", "€12.000"], [1200, 950, 12000]),
        (["£1,200", "£950", "£12,000"], [1200, 950, 12000]),
        (["1,200.50", "7", "3.25"], [1200.5, 7, 3.25]),
        (["12%", "7.5%", "100%"], [12, 7.5, 100]),
    ],
)
def test_amounts_are_numbers(cells, numbers):
    written, plain = pd.DataFrame({"paid": cells}), pd.DataFrame({"paid": numbers})
    encoder, expected = FeatureEncoder().fit(written), FeatureEncoder().fit_transform(plain)
    np.testing.assert_allclose(encoder.transform(written), expected)
    np.testing.assert_allclose(encoder.transform(plain), expected)
    with pytest.raises(ValueError, match="must hold numbers"):
        encoder.transform({"paid": "1,2,3"})


def test_categories_are_one_hot_and_unknown_ones_are_zeros():
    train = pd.DataFrame({"a": list("xyzxyz"), "b": pd.Categorical([1, 2, 1, 2, 1, 2])})
    test = pd.DataFrame({"a": ["y", "new"], "b": [2.0, 7.0]})
    expected = OneHotEncoder(handle_unknown="ignore").fit(train).transform(test).toarray()
    np.testing.assert_array_equal(FeatureEncoder().fit(train).transform(test), expected)


def test_each_column_of_a_mixed_frame_gets_its_kind(mixed):
    encoder = FeatureEncoder()
    X = encoder.fit_transform(mixed)
    assert encoder.kinds_ == ["identifier", "text", "category", "number", "number", "date"]
    names = encoder.get_feature_names_out()
    assert len(set(names)) == X.shape[1]
    assert not any(name.startswith("id") for name in names)
    column = dict(zip(names, X.toarray().T, strict=True))
    np.testing.assert_array_equal(column["plan=paid"] > 0, mixed.plan == "paid")
    has_word = ["c++" in str(title) for title in mixed.title]
    np.testing.assert_array_equal(column["title: c++"] > 0, has_word)
    assert 0.9 < np.median(sparse.linalg.norm(X, axis=1)) < 1.3


def test_polars_records_reordered_columns_and_pickles_give_the_same(mixed):
    encoder = FeatureEncoder()
    expected = encoder.fit_transform(mixed).toarray()
    restored = pickle.loads(pickle.dumps(encoder))
    as_written = mixed.assign(opened=mixed.opened.dt.strftime("%Y-%m-%d"), extra=1).iloc[:, ::-1]
    for X in mixed, pl.from_pandas(mixed), mixed.to_dict("records"), as_written:
        np.testing.assert_allclose(restored.transform(X).toarray(), expected, atol=1e-6)
    from_polars = FeatureEncoder().fit_transform(pl.from_pandas(mixed))
    np.testing.assert_allclose(from_polars.toarray(), expected, atol=1e-6)
    np.testing.assert_allclose(encoder.transform(mixed[-1:]).toarray(), expected[-1:], atol=1e-6)


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series, pd.DataFrame])
def test_raw_text_comes_in_any_container(form):
    texts = ["How to sort in c++", "sort in c#", "c pointers"]
    expected = FeatureEncoder().fit_transform(texts).toarray()
    np.testing.assert_array_equal(FeatureEncoder().fit_transform(form(texts)).toarray(), expected)
    named = FeatureEncoder().fit(pd.DataFrame({"title": texts}))
    np.testing.assert_allclose(named.transform(form(texts)).toarray(), expected)


def test_symbols_tell_languages_apart():
    texts, languages = ["loop in c", "loop in c++", "loop in c#"], ["c", "c++", "c#"]
    model = make_pipeline(FeatureEncoder(), LogisticRegression(C=100)).fit(texts, languages)
    assert list(model.predict(["C#?", "(c++)", "use C."])) == ["c#", "c++", "c"]


def test_unusual_columns_are_encoded():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "flag": [True, None, False],
            "day": [datetime.date(2024, 1, day) for day in (1, 2, 3)],
            "wait": pd.to_timedelta([1, 2, 3], unit="h"),
            "empty": [None] * 3,
            "words": pd.arrays.SparseArray([0.0, 2.0, 0.0], fill_value=0.0),
        }
    )
    encoder = FeatureEncoder().fit(frame)
    assert encoder.kinds_ == ["number", "number", "date", "number", "number", "number"]
    X = dense(encoder.transform(frame.assign(empty="now filled")))
    column = dict(zip(encoder.get_feature_names_out(), X.T, strict=True))
    np.testing.assert_allclose(column["day"], column["wait"], atol=1e-6)
    assert column["day"][0] < 0 and not column["empty"].any()
    assert column["words"].argmax() == 1


def test_text_can_be_forced():
    frame = pd.DataFrame({"word": ["walk", "walked", "walk"], "n": [1, 2, 3]})
    assert FeatureEncoder(text=["word"]).fit(frame).kinds_ == ["text", "number"]
    with pytest.raises(ValueError, match="text names 'wrod'"):
        FeatureEncoder(text=["wrod"]).fit(frame)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="plan"), "lacks the column 'plan'"),
        (lambda X: X.assign(age="old"), "'age' of X must hold numbers, but row 0 holds 'old'"),
        (lambda X: X.assign(age=np.inf), "'age' of X holds infinity"),
        (lambda X: X.assign(opened="soon"), "ISO dates"),
        (lambda X: "one text", r"such as \[text\]"),
    ],
)
def test_bad_input_is_named(mixed, change, message):
    with pytest.raises(ValueError, match=message):
        FeatureEncoder().fit(mixed).transform(change(mixed))


def test_input_without_information_is_refused():
    with pytest.raises(ValueError, match="nothing to learn"):
        FeatureEncoder().fit(["", " "])


@pytest.mark.parametrize("cell", [np.asarray, list])
def test_arrays_in_cells_are_numbers(cell):
    matrix = np.random.default_rng(0).normal(size=(30, 4))
    expected = StandardScaler().fit_transform(matrix)
    column = pd.Series(map(cell, matrix))
    frame = pd.DataFrame({"age": matrix[:, 0], "embedding": [cell(row[1:]) for row in matrix]})
    for X in column, column.to_frame("embedding"), frame, pl.from_pandas(frame):
        np.testing.assert_allclose(FeatureEncoder().fit_transform(X), expected)
    np.testing.assert_allclose(FeatureEncoder().fit(column).transform(matrix), expected)


def test_a_missing_array_is_one_gap_and_a_short_one_is_refused():
    frame = pd.DataFrame({"v": [[1.0, 2.0], None, [3.0, 0.0]]})
    encoder = FeatureEncoder().fit(frame)
    assert encoder.transform(frame).tolist() == [[-1, 1, 0], [0, 0, 1], [1, -1, 0]]
    with pytest.raises(ValueError, match="'v' of X must hold arrays of 2 numbers, but row 0"):
        encoder.transform(pd.DataFrame({"v": [[1.0]]}))


def test_one_dict_is_a_row_read_by_name(mixed):
    encoder = FeatureEncoder().fit(mixed)
    row = {"other": 1} | mixed.iloc[3, ::-1].to_dict()
    np.testing.assert_allclose(dense(encoder.transform(row)), dense(encoder.transform(mixed[3:4])))
    with pytest.raises(ValueError, match="dict of lists"):
        encoder.transform(mixed.to_dict("list"))


def test_retuned_constants_do_not_change_a_fitted_encoder(mixed, monkeypatch):
    encoder = FeatureEncoder()
    expected = encoder.fit_transform(mixed).toarray()
    for name, value in {
        "_text._SHARES": (1, 1, 1),
        "_text._GRAM_SIZES": (2,),
        "_text._BITS": 9,
        "_text._TOKEN_WIDTH": 2,
        "_encoder._TABULAR_LENGTH": 3,
    }.items():
        monkeypatch.setattr(f"skmlx.preprocessing.{name}", value)
    np.testing.assert_allclose(encoder.transform(mixed).toarray(), expected, atol=1e-6)


def test_numbers_stay_within_their_range_in_training():
    encoder = FeatureEncoder().fit([[1.5], [2.5], [4.5]])
    np.testing.assert_allclose(encoder.transform([[-9], [1e9]]), encoder.transform([[1.5], [4.5]]))


def test_words_for_a_gap_are_gaps_among_numbers():
    written = pd.DataFrame({"size": ["1.5", "N/A", "4", " null"]})
    expected = FeatureEncoder().fit_transform([[1.5], [np.nan], [4], [np.nan]])
    np.testing.assert_allclose(FeatureEncoder().fit_transform(written), expected)


def test_categories_ignore_case_and_unicode_form():
    encoder = FeatureEncoder().fit(pd.DataFrame({"a": ["Café", "Café", "CAFÉ", "tea"], "b": 1}))
    assert encoder.get_feature_names_out().tolist() == ["b", "a=Café", "a=tea"]
    new = pd.DataFrame({"a": ["cafe\u0301 ", "TEA"], "b": 1})
    assert encoder.transform(new)[:, 1:].tolist() == [[1, 0], [0, 1]]


def test_one_huge_category_does_not_widen_the_others():
    X = pd.DataFrame({"a": pd.Categorical(["x" * 100_000, "y", "z"] * 2)})
    assert FeatureEncoder().fit(X).categories_[0].nbytes < 10_000


def test_a_page_of_html_is_encoded_as_its_text():
    texts = ["the disk is full again today", "my login fails on every page"]
    page = "<html><style>p {{ top: 0 }}</style><!-- x --><body><p class='a'>{}</p></body></html>"
    found = FeatureEncoder().fit_transform([page.format(text) for text in texts])
    np.testing.assert_allclose(found.toarray(), FeatureEncoder().fit_transform(texts).toarray())


def test_a_long_tail_is_cut_only_if_no_label_depends_on_it():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1, (1000, 2))
    Y = np.column_stack([X[:, 0] > 8, rng.random(1000) < 0.3])
    relevant, unrelated = FeatureEncoder().fit(X, Y).transform([[1e6, 1e6]])[0]
    assert relevant > 5 and unrelated == pytest.approx(1.5)
