"""Gaps, categories and sparse rows, in boosted trees and in the forest."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skmlx
from skmlx import BoostedTreesClassifier


@pytest.fixture(scope="module")
def shops():
    """Forty towns in no order decide one label, and the price the other."""
    rng = np.random.default_rng(0)
    town, price = rng.integers(40, size=800), rng.normal(size=800)
    X = pd.DataFrame({"town": [f"town {at}" for at in town], "price": price})
    return X, np.column_stack([(rng.random(40) < 0.5)[town], price > 0]).astype(int)


@pytest.mark.parametrize("like", ["low", "high", "neither"])
def test_gaps_go_where_their_rows_belong(trees, like):
    x = np.linspace(-1, 1, 300)
    is_gap = np.arange(300) % 5 == 0
    y = is_gap if like == "neither" else np.where(is_gap, like == "high", x > 0)
    model = trees().fit(np.where(is_gap, np.nan, x)[:, None], y)
    expected = {"low": [0, 1, 0], "high": [0, 1, 1], "neither": [0, 0, 1]}[like]
    assert_array_equal(model.predict([[-0.9], [0.9], [np.nan]]), expected)


@pytest.mark.parametrize("cut", [-0.6, 0.6])
def test_a_gap_that_training_never_had_follows_most_rows(cut):
    X = np.linspace(-1, 1, 300)[:, None]
    model = BoostedTreesClassifier(max_leaf_nodes=2).fit(X, X[:, 0] > cut)
    assert model.predict([[np.nan]]) == model.predict([[0]])


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.astype({"town": object}),
        lambda X: X.astype({"town": "category", "price": "Float64"}),
        lambda X: X.assign(town=pd.Categorical(X.town, sorted(set(X.town), reverse=True))),
        pl.from_pandas,
        lambda X: pl.from_pandas(X).cast({"town": pl.Categorical}),
    ],
)
def test_categories_are_matched_by_value_in_every_kind_of_frame(trees, shops, form):
    X, Y = shops
    model = trees().fit(X[:600], Y[:600])
    assert model.score(X[600:], Y[600:]) > 0.9
    assert_array_equal(model.predict_proba(form(X)), model.predict_proba(X))
    assert_array_equal(trees().fit(form(X[:600]), Y[:600]).predict_proba(X), model.predict_proba(X))


def test_an_unseen_category_is_read_as_a_gap(trees, shops):
    X, Y = shops
    rows = pd.DataFrame({"town": ["nowhere", None], "price": 2.0})
    unseen, gap = trees().fit(X, Y).predict_proba(rows)
    assert_array_equal(unseen, gap)
    assert unseen[1] > 0.8


def test_integer_categories_survive_becoming_floats(trees, shops):
    X, Y = shops
    X = X.assign(town=pd.factorize(X.town)[0])
    model = trees(categorical_features=["town"]).fit(X, Y)
    assert_array_equal(model.predict_proba(X.astype(float)), model.predict_proba(X))
    by_position = trees(categorical_features=[0]).fit(X.to_numpy(), Y)
    assert_array_equal(by_position.predict_proba(X.to_numpy()), model.predict_proba(X))


def test_the_commonest_of_very_many_categories_are_told_apart(trees):
    kind = np.concatenate([np.arange(1000, 1500), np.arange(2000) % 200])
    X, y = pd.DataFrame({"kind": kind.astype(str)}), (kind < 1000) & (kind % 2 == 0)
    assert trees().fit(X, y).score(X, y) > 0.99


@pytest.fixture(scope="module")
def villages():
    """Seven hundred villages, more than one byte can number, and a column of noise."""
    rng = np.random.default_rng(0)
    village = rng.integers(700, size=9000)
    X = pd.DataFrame({"village": village.astype(str), "noise": rng.integers(2, size=9000)})
    return X, (rng.random((700, 2)) < 0.5)[village].astype(int)


def test_categories_beyond_the_first_255_are_learnt(trees, villages, tmp_path):
    X, Y = villages
    model = trees().fit(X[:8000], Y[:8000])
    skmlx.save(model, tmp_path / "model.skmlx")
    model = skmlx.load(tmp_path / "model.skmlx")
    assert model.score(X[8000:], Y[8000:]) > 0.95
    assert model.feature_importances_.shape == (2,)
    assert model.feature_importances_[0] > 0.8
    singly = np.vstack([model.predict_proba(X[at : at + 1]) for at in range(20)])
    assert_allclose(singly, model.predict_proba(X[:20]), atol=1e-6)


def test_a_column_of_many_categories_is_one_feature_to_chains_and_explanations(villages):
    X, Y = villages
    base = BoostedTreesClassifier(max_iter=60)
    assert skmlx.ClassifierChain(base).fit(X, Y).score(X, Y) > 0.9
    table = skmlx.explain(base.fit(X, Y[:, 0]), X[:1], n_features=None)
    assert set(table.feature) <= {"village", "noise", "(baseline)"}
    assert table.contribution.abs().idxmax() == table.index[table.feature == "village"][0]
    assert abs(table.contribution.sum()) == pytest.approx(
        abs(base.decision_function(X[:1])[0]), 1e-4
    )


@pytest.mark.parametrize(
    "cells",
    [
        [f"parcel {at} came two days late" for at in range(6)],
        [f"parcel {at % 60} came two days late" for at in range(300)],
        [f"id{at}" for at in range(100)],
        ["?", *np.linspace(0, 1, 99).astype(str)],
        pd.date_range("2020-01-01", periods=100).astype(str),
    ],
)
def test_strings_that_are_no_categories_are_refused_unless_declared(trees, cells):
    X, y = pd.DataFrame({"note": cells}), np.arange(len(cells)) % 2
    with pytest.raises(ValueError, match=r"'note'.*FeatureEncoder.*categorical_features"):
        trees().fit(X, y)
    declared = trees(categorical_features=["note"]).fit(X, y).predict_proba(X)
    assert_array_equal(trees().fit(X.astype("category"), y).predict_proba(X), declared)


CODES = np.arange(60) % 3
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(CODES, "D")


@pytest.mark.parametrize("n_rows", [1, 60])
@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (np.array(["a", "b", "c"])[CODES], CODES),
        (pd.Categorical.from_codes(CODES, ["00", "01", "02"]), CODES),
        (pd.Categorical(CODES), np.array(["a", "b", "c"])[CODES]),
        (DAYS.astype(str), DAYS),
        (DAYS, DAYS.astype("int64")),
        (CODES, DAYS),
        (DAYS - DAYS[0], DAYS),
    ],
)
def test_a_column_that_changed_its_type_is_refused(trees, fitted, given, n_rows):
    model = trees().fit(pd.DataFrame({"x": fitted}), CODES)
    with pytest.raises(ValueError, match=r"column 'x'.*same type"):
        model.predict(pd.DataFrame({"x": given})[:n_rows])


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (pd.Categorical(CODES == 1), (CODES == 1).astype(int)),
        (pd.Categorical(CODES / 10), (CODES / 10).astype(np.float32)),
        (CODES.astype(str), CODES),
        (DAYS.to_period("D"), DAYS),
        (DAYS, DAYS.date),
        (DAYS, pd.Categorical(DAYS)),
    ],
)
def test_the_same_values_in_another_type_are_recognised(trees, fitted, given):
    model = trees().fit(pd.DataFrame({"x": fitted}), CODES == 1)
    assert_array_equal(model.predict(pd.DataFrame({"x": given})), CODES == 1)
    assert model.predict(pd.DataFrame({"x": [None, None]})).shape == (2,)


@pytest.mark.parametrize(
    "values", [[-1.7e308, -1.5e308, 1.7e308], [0, 5e-324, 1e-323], [-np.inf, 0, np.inf]]
)
def test_extreme_values_are_told_apart(trees, values):
    X = np.array(values)[CODES, None]
    assert_array_equal(trees().fit(X, CODES).predict(X), CODES)


def test_a_value_midway_between_two_goes_one_way_in_either_precision(trees):
    tenths, between = np.arange(300) % 30, np.arange(0.05, 3, 0.1).round(2)[:, None]
    model = trees().fit(tenths[:, None] / 10, tenths % 2)
    assert_array_equal(model.predict(between.astype(np.float32)), model.predict(between))


def test_masked_cells_are_gaps(trees, rules):
    X, Y = rules(200)
    masked = np.ma.array(X, mask=X > 1)
    expected = trees().fit(masked.filled(np.nan), Y).predict_proba(masked.filled(np.nan))
    assert_array_equal(trees().fit(masked, Y).predict_proba(masked), expected)


def test_features_that_do_not_follow_the_columns_are_found(trees, shops):
    model = trees().fit(*shops)
    model.binning_.columns.sources[1] = 5
    with pytest.raises(ValueError, match="do not fit the columns"):
        model.check_state()


def test_one_row_of_a_frame_is_predicted_as_in_a_batch(trees, shops):
    X, Y = shops
    X = X.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(X)), "D"),
        size=pd.array([1, None] * 400, "Int64"),
        code=pd.Categorical([3, 4, None, 5] * 200),
        is_new=Y[:, 0] == 1,
    )
    for table in (X, X.drop(columns=["day", "size"])):
        model = trees().fit(table, Y)
        singly = np.vstack([model.predict_proba(table[at : at + 1]) for at in range(8)])
        assert_allclose(singly, model.predict_proba(table)[:8], atol=1e-6)


def test_dates_are_ordered_whatever_their_unit(trees):
    days = pd.Series(pd.date_range("2020-01-01", periods=200))
    model = trees().fit(pd.DataFrame({"day": days.dt.as_unit("s")}), np.arange(200) >= 100)
    later = pd.DataFrame({"day": pd.to_datetime(["2019-01-01", "2030-01-01"]).as_unit("ns")})
    assert_array_equal(model.predict(later), [False, True])


def test_input_that_is_no_table_of_the_fitted_kind_is_refused(trees, shops):
    X, Y = shops
    with pytest.raises(ValueError, match="column 'price' as numbers"):
        trees().fit(X, Y).predict(X.assign(price="dear"))
    with pytest.raises(ValueError, match="same order"):
        trees().fit(X, Y).predict(X[["price", "town"]])
    with pytest.raises(ValueError, match=r"raw text.*FeatureEncoder"):
        trees().fit(X.town.tolist(), Y)
    with pytest.raises(ValueError, match="pass a frame"):
        trees().fit(X.to_numpy(), Y)
    with pytest.raises(ValueError, match="categorical_features must"):
        trees(categorical_features=["city"]).fit(X, Y)


@pytest.mark.parametrize("density", [0.05, 0.6])
def test_sparse_rows_mean_what_dense_rows_mean(trees, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 30)) * (rng.random((900, 30)) < density)
    Y = np.column_stack([X[:, 0] < 0, X[:, 1] + X[:, 2] > 0])
    X[rng.random(X.shape) < 0.005] = np.nan
    model = trees().fit(sparse.csr_array(X[:700]), Y[:700])
    expected = trees().fit(X[:700], Y[:700]).predict_proba(X)
    assert_array_equal(model.predict_proba(sparse.csr_array(X)), expected)
    assert model.score(X[700:], Y[700:]) > 0.8


def test_repeated_entries_of_a_sparse_matrix_are_summed(trees, rules):
    X, Y = rules(200)
    half = sparse.csr_array(X / 2)
    twice = sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr))
    assert_array_equal(
        trees().fit(twice, Y).predict_proba(twice), trees().fit(X, Y).predict_proba(X)
    )
    assert twice.nnz == 2 * half.nnz


def test_wide_sparse_rows_are_never_made_dense(trees):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    columns = np.column_stack([7 + y, rng.integers(9, 200_000, 2000)])
    X = sparse.csr_array((np.ones(4000), columns.ravel(), np.arange(0, 4001, 2)), (2000, 200_000))
    trees().fit(X[:50, :50], y[:50]).predict(X[:50, :50])
    tracemalloc.start()
    score = trees().fit(X, y).score(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert score == 1
    assert peak < X.shape[0] * X.shape[1] / 5


def test_only_features_that_matter_are_important(trees, rules):
    X, Y = rules(1500, n_labels=2, noise=0)
    importances = trees().fit(X, Y).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:3].min() > 2 * importances[3:].max()


def test_a_model_file_keeps_categories_and_predictions(trees, shops, tmp_path):
    X, Y = shops
    model = trees().fit(X, Y)
    skmlx.save(model, tmp_path / "model.skmlx")
    assert_array_equal(
        skmlx.load(tmp_path / "model.skmlx").predict_proba(X), model.predict_proba(X)
    )


@pytest.mark.parametrize(
    ("name", "at", "value"),
    [
        ("nodes", (0, 0), 2),
        ("nodes", (0, 0), -1),
        ("nodes", (0, 1), 10**6),
        ("nodes", (0, 2), 0),
        ("nodes", (0, 2), 10**4),
        ("nodes", (-1, 2), -(10**4)),
        ("roots", 1, -1),
        ("roots", -1, 10**7),
        ("first_leaf", 1, 0),
        ("starts", 1, 10**4),
    ],
)
def test_an_index_that_leads_astray_is_found(trees, shops, name, at, value):
    model = trees().fit(*shops)
    model.check_state()
    part = model.sum_ if trees is BoostedTreesClassifier else model.votes_
    getattr(model.binning_ if name == "starts" else part.trees, name)[at] = value
    with pytest.raises(ValueError, match=r"not fit|points outside"):
        model.check_state()
