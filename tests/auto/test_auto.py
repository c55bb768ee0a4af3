from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import f1_score

import skmlx
from skmlx import AutoClassifier, LabelTreeClassifier, LinearClassifier, metrics
from skmlx._data.labels import read_labels
from skmlx.auto._blending import Trial, blend_weights
from skmlx.auto._decisions import best_rule
from skmlx.datasets import make_multilabel
from skmlx.decision import HeldOut
from skmlx.model_selection import time_ordered_folds
from tests.estimators import learnable

X, Y = make_multilabel(2400, 12, 8, noise=2.5, random_state=0)
TRAIN, TEST = slice(400), slice(400, None)


@pytest.fixture(scope="module")
def model():
    return AutoClassifier(random_state=0).fit(X[TRAIN], Y[TRAIN])


def test_it_beats_the_default_linear_model_and_knows_its_score(model):
    linear = LinearClassifier().fit(X[TRAIN], Y[TRAIN])
    ours, plain = (f1_score(Y[TEST], m.predict(X[TEST]), average="micro") for m in (model, linear))
    assert ours > plain
    assert model.best_score_ == pytest.approx(ours, abs=0.05)


def test_probabilities_are_calibrated(model):
    proba = model.predict_proba(X[TEST])
    for low in np.arange(0, 1, 0.2):
        cells = (low <= proba) & (proba < low + 0.2)
        assert Y[TEST][cells].mean() == pytest.approx(proba[cells].mean(), abs=0.06)


def test_the_result_is_an_ordinary_pipeline(model, tmp_path):
    expected = model.predict(X)
    assert_array_equal(model.best_estimator_.predict(X), expected)
    assert (
        clone(model.best_estimator_).fit(X[TRAIN], Y[TRAIN]).predict(X) == expected
    ).mean() > 0.97
    skmlx.save(model, tmp_path / "model.skmlx")
    loaded = skmlx.load(tmp_path / "model.skmlx")
    assert_array_equal(loaded.predict(X), expected)
    pd.testing.assert_frame_equal(loaded.leaderboard_, model.leaderboard_)


def test_the_reports_describe_the_held_out_rows(model):
    board = model.leaderboard_
    assert {"boosted trees", "randomised forest", "output codes", "neighbours", "blend"} <= set(
        board["model"]
    )
    assert board["weight"].sum() == pytest.approx(1)
    assert board["score"].is_monotonic_decreasing
    assert_array_equal(model.label_report_["support"], Y[TRAIN].sum(axis=0))


def test_a_seed_repeats_on_any_number_of_threads(model):
    again = AutoClassifier(random_state=0, n_jobs=1).fit(X[TRAIN], Y[TRAIN])
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_a_boundary_that_is_not_linear_is_found():
    points = np.random.default_rng(0).normal(size=(500, 2))
    rings = np.column_stack([np.hypot(*points.T) < 1, points.prod(axis=1) > 0])
    fitted = AutoClassifier(random_state=0).fit(points[:300], rings[:300])
    assert fitted.score(points[300:], rings[300:]) > 0.85


@pytest.mark.parametrize(
    ("scoring", "other"),
    [
        ("f1_macro", "f1_micro"),
        ("f1_samples", "hamming_loss"),
        ("subset_accuracy", "f1_macro"),
        ("hamming_loss", "f1_micro"),
    ],
)
def test_the_decision_for_a_metric_beats_that_for_another(scoring, other):
    X, Y = make_multilabel(6000, 12, 12, noise=4, random_state=0)
    suited, unsuited = (
        AutoClassifier(goal, effort="fast", random_state=0).fit(X[:2000], Y[:2000])
        for goal in (scoring, other)
    )
    scorer = metrics.get_scorer(scoring)
    ours, theirs = (scorer(model, X[2000:], Y[2000:]) for model in (suited, unsuited))
    assert ours - theirs > 0.03 * abs(theirs)


@pytest.mark.parametrize("n_rows", [5, 8, 12, 20])
@pytest.mark.parametrize("seed", range(3))
def test_very_few_rows_are_ranked_the_right_way_round(n_rows, seed):
    X, Y = learnable(None, 3, 200, seed)
    X = X + np.random.default_rng(seed).normal(scale=0.5, size=X.shape)
    proba = (
        AutoClassifier(effort="fast", random_state=0).fit(X[:n_rows], Y[:n_rows]).predict_proba(X)
    )
    varied = Y[:n_rows].std(axis=0) > 0
    assert metrics.roc_auc_score(Y[:, varied], proba[:, varied]) > 0.55


@pytest.mark.parametrize("wrap", [lambda auto: auto, skmlx.ThresholdClassifier])
def test_columns_are_found_by_name(wrap):
    frame = pd.DataFrame(X[:100]).add_prefix("x")
    fitted = wrap(AutoClassifier(effort="fast")).fit(frame, Y[:100])
    expected = fitted.predict_proba(frame)
    assert_array_equal(fitted.predict_proba(frame.iloc[:, ::-1].assign(more="a")), expected)
    assert_allclose(fitted.predict_proba(frame.iloc[0, ::-1].to_dict()), expected[:1], atol=1e-6)
    with pytest.raises(ValueError, match="x3"):
        fitted.predict(frame.drop(columns="x3"))


def test_precision_at_k_predicts_k_labels():
    fitted = AutoClassifier("precision_at_2", effort="fast").fit(X[TRAIN], Y[TRAIN])
    assert set(fitted.predict(X).sum(axis=1)) == {2}


@pytest.mark.parametrize("n_rows", [3, 30])
def test_a_small_mixed_frame_with_labels_seen_once(n_rows):
    frame = pd.DataFrame(
        {
            "note": ["the printer is on fire again", "please send me the invoice today"] * 15,
            "size": [1.0, np.nan, 3.0] * 10,
            "plan": ["free", "paid"] * 15,
        }
    )[:n_rows]
    tags = ([["urgent", "fire"], ["billing"]] + [["urgent"], ["billing"]] * 14)[:n_rows]
    fitted = AutoClassifier(random_state=0).fit(frame, tags)
    assert fitted.predict(frame).shape == (n_rows, 3)
    assert n_rows < 30 or fitted.score(frame, tags) > 0.9


def test_shuffled_labels_are_not_learnt():
    shuffled = np.random.default_rng(0).permutation(Y[:200])
    fitted = AutoClassifier("roc_auc_macro", random_state=0).fit(X[:200], shuffled)
    assert fitted.best_score_ < 0.6


def test_groups_keep_copies_out_of_the_test_folds():
    rows = np.repeat(np.arange(60), 4)
    shuffled = np.random.default_rng(0).permutation(Y[:60])
    fitted = AutoClassifier("roc_auc_macro", random_state=0).fit(
        X[rows], shuffled[rows], groups=rows
    )
    assert fitted.best_score_ < 0.75


def noise(n_rows, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, 10)), rng.random((n_rows, 40)) < 0.1


def test_tuning_on_noise_does_not_raise_the_score_and_the_interval_holds():
    gaps, covered = [], []
    for seed in range(12):
        fitted = AutoClassifier("f1_macro", effort="fast", random_state=0).fit(*noise(100, seed))
        fresh = metrics.get_scorer("f1_macro")(fitted, *noise(2000, 100 + seed))
        gaps.append(fitted.best_score_ - fresh)
        covered.append(fitted.score_interval_[0] <= fresh <= fitted.score_interval_[1])
    assert abs(np.mean(gaps)) < 0.015
    assert sum(covered) >= 9


@pytest.mark.parametrize("with_ids", [False, True])
def test_copies_of_noise_score_as_noise(with_ids):
    X, Y = noise(150, 0)
    frame = pd.DataFrame(np.vstack([X, X])).add_prefix("x")
    frame = frame.assign(id=range(300)) if with_ids else frame
    fitted = AutoClassifier("roc_auc_micro", random_state=0).fit(frame, np.vstack([Y, Y])[:, :4])
    assert fitted.best_score_ < 0.6


def test_a_repeating_identifier_keeps_its_rows_in_one_fold():
    (X, Y), patient = noise(80, 0), np.arange(320) % 80
    frame = pd.DataFrame(X[patient] + noise(320, 1)[0] / 20).add_prefix("x")
    fitted = AutoClassifier("roc_auc_micro", random_state=0)
    assert fitted.fit(frame, Y[patient, :6]).best_score_ > 0.9
    assert fitted.fit(frame.assign(patient_id=patient), Y[patient, :6]).best_score_ < 0.65


def test_a_table_of_few_distinct_rows_is_learnt_and_scored():
    cells = np.random.default_rng(0).integers(3, size=(300, 2))
    frame = pd.DataFrame(cells, columns=["colour", "shape"]).map("kind {}".format)
    Y = np.column_stack([cells.sum(axis=1) % 2, cells[:, 0] == cells[:, 1]])
    fitted = AutoClassifier(random_state=0).fit(frame, Y)
    assert fitted.score(frame, Y) == 1
    assert fitted.score_interval_[0] < fitted.best_score_ == 1


def test_given_folds_decide_the_score():
    X = noise(400, 0)[0]
    # The rule turns round halfway, which only a split by time shows.
    Y = (X[:, :3] > 0) ^ (np.arange(400) >= 200)[:, None]
    later = AutoClassifier("roc_auc_macro", effort="fast", cv=time_ordered_folds(range(400), 1))
    assert later.fit(X, Y, sample_weight=np.arange(400) % 3).best_score_ < 0.1


def test_too_few_rows_give_a_model_that_tags_them_and_no_score():
    texts = ["sort a list", "join two tables", "centre a div", "move semantics", "list of tables"]
    tags = [["python"], ["sql"], ["css"], ["c++"], ["python", "sql"]]
    with pytest.warns(UserWarning, match="no score"):
        fitted = AutoClassifier().fit(texts, tags)
    assert np.isnan([fitted.best_score_, *fitted.score_interval_]).all()
    assert fitted.score(texts, tags) == 1


def test_very_many_labels_get_a_tree():
    X, Y = make_multilabel(3000, 5000, 5200, sparse=True, random_state=0)
    fitted = AutoClassifier(effort="fast", sparse_output=True, random_state=0).fit(X, Y)
    assert isinstance(fitted.best_estimator_[-1].estimator_, LabelTreeClassifier)
    assert f1_score(Y, fitted.predict(X), average="micro") > 0.2


def test_blend_weights_equal_a_search_of_the_simplex():
    rng = np.random.default_rng(0)
    probas = [Y[TRAIN] + rng.normal(0, noise, Y[TRAIN].shape) for noise in (0.2, 0.3, 0.4)]
    grid = [
        (a / 50, b / 50, 1 - (a + b) / 50) for a, b in product(range(51), repeat=2) if a + b <= 50
    ]
    best = min(grid, key=lambda w: np.square(np.tensordot(w, probas, 1) - Y[TRAIN]).sum())
    found = blend_weights([Trial(p, None) for p in probas], read_labels(Y[TRAIN]), None)
    assert_allclose(found, best, atol=0.02)


@pytest.mark.parametrize("target", ["labels", "one label", "missing", "classes", "two classes"])
@pytest.mark.parametrize("as_sparse", [False, True])
def test_the_whole_portfolio_takes_every_target(target, as_sparse, tmp_path):
    X, Y = make_multilabel(90, 600 if as_sparse else 5, 4, sparse=as_sparse, random_state=0)
    Y = read_labels(Y).dense()
    y = {
        "labels": np.column_stack([Y, np.zeros(90)]),
        "one label": Y[:, :1],
        "missing": np.where(np.eye(90, 4), np.nan, Y),
        "classes": np.array(list("abcd"))[Y.argmax(axis=1)],
        "two classes": np.array(["no", "yes"])[Y[:, 0]],
    }[target]
    fitted = AutoClassifier(random_state=0).fit(X, y, sample_weight=np.arange(90) % 3)
    assert fitted.best_score_ > 0.4
    skmlx.save(fitted, tmp_path / "model.skmlx")
    assert_array_equal(skmlx.load(tmp_path / "model.skmlx").predict(X), fitted.predict(X))


def test_categorical_classes_and_pandas_output_pass_through_the_parts():
    texts = ["it came on time and works well", "it works but came a week late"] * 10
    y = pd.Series(["good", "good, late"] * 10, dtype="category")
    with config_context(transform_output="pandas"):
        assert AutoClassifier(random_state=0).fit(texts, y).score(texts, y) == 1
        assert AutoClassifier(random_state=0).fit(X[:20], y).predict(X[:2]).shape == (2,)


def test_the_threshold_for_micro_f1_is_half_the_best_score_unless_that_is_clearly_worse():
    rng = np.random.default_rng(0)
    proba = rng.beta(1, 3, (500, 4))
    truth, f1 = rng.random(proba.shape) < proba, metrics.parse_scoring("f1_micro")
    best = max(f1_score(truth, proba >= cut, average="micro") for cut in np.linspace(0.1, 0.5, 81))
    calibrated = best_rule(HeldOut(proba, read_labels(truth), None), f1, None)
    assert_allclose(calibrated.values, best / 2, atol=0.003)
    timid = best_rule(HeldOut(proba / 10, read_labels(truth), None), f1, None)
    assert f1_score(truth, proba / 10 > timid.values, average="micro") > best - 1e-9


def long_tailed_tags(n_rows, seed):
    """A row shows its two tags plainly, but most tags are too rare for a small sample."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, 301) ** 1.2
    drawn = rng.choice(300, (n_rows, 2), p=shares / shares.sum())
    on = np.eye(300)[drawn].max(axis=1)
    return on + 0.02 * rng.normal(size=on.shape), on.astype(int)


@pytest.mark.parametrize("form", ["tags", "all columns"])
def test_a_macro_score_allows_for_the_tags_that_only_new_rows_hold(form):
    estimates, scores = [], []
    for seed in range(5):
        (rows, on), (new, truth) = long_tailed_tags(80, seed), long_tailed_tags(1000, 100 + seed)
        target = [set(np.flatnonzero(row).tolist()) for row in on] if form == "tags" else on
        fitted = AutoClassifier("f1_macro", effort="fast", random_state=0).fit(rows, target)
        predicted = np.zeros_like(truth)
        predicted[:, fitted.label_names_.astype(int)] = fitted.predict(new)
        score = f1_score(truth, predicted, average="macro", zero_division=np.nan)
        assert fitted.score_interval_[0] < score < fitted.score_interval_[1]
        estimates.append(fitted.best_score_)
        scores.append(score)
    assert np.mean(estimates) == pytest.approx(np.mean(scores), abs=0.04)


def test_a_tag_of_which_only_examples_were_collected_is_refused():
    X, Y = make_multilabel(100, random_state=0)
    Y = pd.DataFrame(Y, dtype=float).add_prefix("old").assign(new=[np.nan] * 90 + [1] * 10)
    with pytest.raises(ValueError, match="every row: 'new'"):
        AutoClassifier(effort="fast").fit(X, Y)
    with pytest.raises(ValueError, match="every row: 'new'"):
        AutoClassifier(effort="fast").fit(X, Y[["new"]])
    # Beside rows that are not annotated at all, it is simply always on.
    Y[:90] = np.nan
    assert AutoClassifier(effort="fast").fit(X, Y).predict(X)[:, -1].all()
