import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import average_precision_score

import skmlx
from skmlx import AutoClassifier, BoostedTreesClassifier
from skmlx._data.labels import read_labels
from skmlx.auto._portfolio import EFFORTS, Portfolio
from skmlx.benchmark import build_strategy, compare, strategies
from skmlx.boosting._binning import Binned
from skmlx.preprocessing import FeatureEncoder


def orders(n_rows, seed, year=2024):
    """A table whose labels follow rules on a threshold, a gap, a category and a weekday."""
    rng = np.random.default_rng(seed)
    days = pd.Timestamp(year, 1, 1) + pd.to_timedelta(np.sort(rng.integers(365, size=n_rows)), "D")
    frame = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("x")
    frame = frame.assign(
        order_id=np.arange(n_rows),
        price=np.where(rng.random(n_rows) < 0.3, np.nan, rng.lognormal(5, 1, n_rows)),
        shop=rng.choice(list("abcdefgh"), n_rows),
        placed=days.strftime("%Y-%m-%d"),
        views=rng.poisson(np.geomspace(10, 1000, n_rows) * 100 ** (year - 2024)),
    )
    rules = [
        frame["x0"].between(-0.3, 0.3),
        frame["price"].isna() ^ (frame["x1"] > 0.5),
        frame["shop"].isin(["a", "d", "g"]) & (frame["price"] > 100),
        (days.day_of_week >= 5) & (frame["x2"] < 0),
    ]
    return frame, np.column_stack(rules) ^ (rng.random((n_rows, 4)) < 0.02)


X, Y = orders(800, 0)


@pytest.fixture(scope="module")
def model():
    return AutoClassifier(random_state=0).fit(X, Y)


def test_trees_find_the_rules_of_a_table_and_later_rows_do_not_hurt(model):
    assert model.leaderboard_.set_index("model")["weight"]["boosted trees"] > 0.5
    score = skmlx.metrics.get_scorer("f1_micro")
    same, later = score(model, *orders(2000, 1)), score(model, *orders(2000, 1, year=2026))
    assert same > 0.9
    assert later > same - 0.02
    assert model.best_score_ == pytest.approx(later, abs=0.04)


def test_the_first_step_knows_the_roles_and_keeps_gaps_and_categories(model):
    encoder = model.best_estimator_[0]
    assert isinstance(encoder, FeatureEncoder)
    assert [role.name for role in model.roles_ if not role.is_used] == ["order_id"]
    table = encoder.transform(X.drop(columns="order_id"))
    assert_array_equal(table["price"].isna(), X["price"].isna())
    assert_array_equal(table["shop"], X["shop"])


def test_the_pipeline_of_a_table_refits_and_ignores_the_number_of_threads(model):
    assert_array_equal(model.best_estimator_.predict(X), model.predict(X))
    other, truth = orders(800, 2)
    assert clone(model.best_estimator_).fit(other, truth).score(X, Y) > 0.75
    again = AutoClassifier(random_state=0, n_jobs=1).fit(X, Y)
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_every_candidate_is_stored_without_skops(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "skmlx.auto._search.blend_weights", lambda trials, *_: np.ones(len(trials)) / len(trials)
    )
    words = skmlx.datasets.make_multilabel(100, 600, 4, sparse=True, random_state=0)
    for name, data in {"table": (X[:100], Y[:100]), "words": tuple(words)}.items():
        fitted = AutoClassifier(random_state=0).fit(*data)
        skmlx.save(fitted, tmp_path / name)
        loaded = skmlx.load(tmp_path / name)
        assert_array_equal(loaded.predict_proba(data[0]), fitted.predict_proba(data[0]))
    program = (
        "import sys; sys.modules['skops'] = None; import skmlx; "
        "[skmlx.save(skmlx.load(path), path) for path in sys.argv[1:]]"
    )
    subprocess.run([sys.executable, "-c", program, *tmp_path.iterdir()], check=True)


def test_boosted_trees_bin_once_for_all_folds(monkeypatch):
    sizes, of = [], Binned.of

    def counting(table, max_bins, *rest):
        if max_bins < 255:  # the forest's have that many
            sizes.append(len(table))
        return of(table, max_bins, *rest)

    monkeypatch.setattr(Binned, "of", counting)
    AutoClassifier(random_state=0, n_jobs=1).fit(X[:200], Y[:200])
    assert sizes == [200, 200]  # for the folds, and for the result


def test_a_table_beyond_the_budget_keeps_its_boosted_trees():
    rng = np.random.default_rng(0)
    labels = read_labels(rng.random((500, 3)) < 0.3)
    effort = EFFORTS["normal"]._replace(dense_seconds=1e-9)
    chosen = Portfolio(rng.normal(size=(500, 5)), None, labels, effort, 0).choose(n_fits=5)
    assert [type(each.model) for each in chosen[1:]] == [BoostedTreesClassifier]


def test_among_very_many_words_trees_find_those_that_matter_together():
    rng = np.random.default_rng(0)
    pair = rng.random((900, 2)) < 0.3
    words = sparse.hstack([pair, sparse.random(900, 6000, 0.002, random_state=0) > 0], "csr", float)
    truth = np.column_stack([pair[:, 0] ^ pair[:, 1], pair[:, 0]])
    board = AutoClassifier(random_state=0).fit(words, truth).leaderboard_.set_index("model")
    assert board["score"]["boosted trees, best features"] > 0.95


def test_unknown_labels_are_left_out_by_the_trees():
    hidden = np.where(np.random.default_rng(0).random(Y.shape) < 0.3, np.nan, Y)
    fitted, (new, truth) = AutoClassifier(random_state=0).fit(X, hidden), orders(1000, 1)
    assert average_precision_score(truth, fitted.predict_proba(new), average="micro") > 0.85


def test_the_entrant_gets_the_table_and_beats_a_linear_model():
    results = compare(strategies("boosted-trees,relevance"), X, Y, cv=2)
    assert results.verdict().leaders[0] == "boosted-trees"
    pipeline = build_strategy("boosted-trees", X, Y).fit(X, Y)
    assert pipeline[0].transform(X)["shop"].dtype == "category"
    assert pipeline.score(*orders(500, 1)) > 0.75
