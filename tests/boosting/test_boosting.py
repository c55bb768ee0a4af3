"""Quality, stopping, weights, threads and explanations of boosted trees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, make_hastie_10_2
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from skmlx import BinaryRelevance, BoostedTreesClassifier, ThresholdClassifier, explain, plot
from skmlx.boosting import _boosting, _training


@pytest.mark.parametrize(
    "load",
    [
        lambda: load_breast_cancer(return_X_y=True),
        lambda: make_hastie_10_2(8000, random_state=0),
        lambda: load_digits(n_class=4, return_X_y=True),
    ],
)
def test_one_target_is_learnt_as_well_as_by_scikit_learn(load):
    X, y = load()
    ours, theirs = (
        log_loss(y[1::2], model.fit(X[::2], y[::2]).predict_proba(X[1::2]))
        for model in (BoostedTreesClassifier(), HistGradientBoostingClassifier(random_state=0))
    )
    assert ours < theirs + 0.02


def test_more_classes_than_lanes_are_learnt():
    y = np.arange(1200) % 40
    X = np.column_stack([y // 8, y % 8]) + np.random.default_rng(0).normal(0, 0.1, (1200, 2))
    assert BoostedTreesClassifier().fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.95


@pytest.mark.parametrize("n_blocks", [1, 2, 5, 100])
def test_labels_keep_their_order_in_any_number_of_blocks(rules, n_blocks):
    X, Y = rules(800, n_labels=31, noise=0)
    Y[:, 3], Y[:, 20] = 0, 1
    model = BoostedTreesClassifier(n_blocks=n_blocks).fit(X[:600], Y[:600])
    assert (model.predict(X[600:]) == Y[600:]).mean(axis=0).min() > 0.9


def test_noise_stops_early_and_a_signal_goes_on(rules):
    X, Y = rules(3000)
    signal, noise = (BoostedTreesClassifier().fit(X, y) for y in (Y, Y[::-1]))
    assert noise.n_iter_ < 50 < signal.n_iter_ < 1000
    assert len(signal.history_["val_loss"]) < len(signal.history_["loss"]) == signal.n_iter_


@pytest.mark.parametrize("max_iter", [1, 2, 7, 12])
@pytest.mark.parametrize("early_stopping", [True, False])
def test_max_iter_is_the_number_of_trees_also_side_by_side(rules, max_iter, early_stopping):
    model = BoostedTreesClassifier(max_iter=max_iter, early_stopping=early_stopping)
    model.fit(*rules(6000, n_features=90))
    assert model.n_iter_ == len(model.sum_.trees) == max_iter


def test_the_validation_split_keeps_groups_whole_and_labels_in_proportion(rules, monkeypatch):
    X, Y = rules(1000)
    groups, parts, split = np.arange(1000) // 5, [], _training._split
    monkeypatch.setattr(_training, "_split", lambda *call: parts.extend(split(*call)) or parts)
    BoostedTreesClassifier(early_stopping=True, max_iter=3).fit(X, Y, groups=groups)
    training, validation = parts
    assert not set(groups[training]) & set(groups[validation])
    assert_allclose(Y[validation].sum(axis=0), Y.sum(axis=0) / 10, atol=4)


def test_given_validation_rows_are_scored_and_never_learnt(rules):
    X, Y = rules(600)
    Y = pd.DataFrame(Y, columns=list("abcd"), dtype=float)
    Y.iloc[550:, 0] = np.nan
    weight = np.linspace(1, 3, 200)
    model = BoostedTreesClassifier(max_iter=30, early_stopping=False)
    model.fit(
        X[:400], Y[:400], X_val=X[400:], y_val=Y[400:][list("dcba")], sample_weight_val=weight
    )
    margins, truth = model.decision_function(X[400:]), Y[400:].to_numpy()
    losses = np.ma.masked_invalid(np.logaddexp(0, margins) - truth * margins)
    expected = np.ma.average(losses, weights=np.tile(weight[:, None], 4))
    assert model.history_["val_loss"][-1] == pytest.approx(expected, 1e-4)
    assert_array_equal(model.fit(X[:400], Y[:400]).decision_function(X[400:]), margins)


def test_validation_rows_that_disagree_stop_the_fit(rules):
    X, Y = rules()
    assert BoostedTreesClassifier(n_iter_no_change=4).fit(X, Y, X_val=X, y_val=1 - Y).n_iter_ == 5
    with pytest.raises(ValueError, match="both X_val and y_val"):
        BoostedTreesClassifier().fit(X, Y, X_val=X)
    with pytest.raises(ValueError, match="X_val has 5 rows"):
        BoostedTreesClassifier().fit(X, Y, X_val=X[:5], y_val=Y)


@pytest.mark.parametrize("form", ["labels", "binary", "classes"])
def test_class_weights_equal_the_weights_of_cells(trees, rules, form):
    X, Y = rules()
    y = {"labels": Y, "binary": Y[:, 0], "classes": Y[:, 0] + Y[:, 1]}[form]
    by_class = trees(class_weight={1: 4}).fit(X, y)
    by_cell = trees().fit(X, y, sample_weight=np.where(y == 1, 4, 1))
    assert_allclose(by_class.predict_proba(X), by_cell.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-9, 1e30, 1e300])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_weights_of_any_scale_give_a_working_model(trees, rules, scale, n_classes):
    X, Y = rules(300, noise=0)
    y = Y[:, : n_classes - 1].sum(axis=1)
    assert trees().fit(X, y, sample_weight=np.full(300, scale)).score(X, y) > 0.95
    by_class = dict.fromkeys(range(n_classes), scale)
    assert trees(class_weight=by_class).fit(X, y).score(X, y) > 0.95


def test_validation_rows_do_not_rescale_the_training_weights(rules):
    X, Y = rules()
    model, weight = BoostedTreesClassifier(max_iter=10, calibrate=False), np.full(600, 1e-4)
    alone = model.fit(X, Y, sample_weight=weight).decision_function(X)
    model.fit(X, Y, sample_weight=weight, X_val=X, y_val=Y)
    assert_allclose(model.decision_function(X), alone, atol=1e-5)


def test_labels_without_annotated_validation_rows_get_the_fixed_rounds(rules):
    X, Y = rules()
    model = BoostedTreesClassifier().fit(X, Y, X_val=X, y_val=np.full(Y.shape, np.nan))
    assert model.n_iter_ == BoostedTreesClassifier().fit(X, Y).n_iter_


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_copies_of_rows_do_not_flatter_the_validation_loss(form):
    rng = np.random.default_rng(0)
    X, coin = rng.normal(size=(800, 8)), rng.integers(2, size=800)
    model = BoostedTreesClassifier().fit(form(np.tile(X, (4, 1))), np.tile(coin, 4))
    assert min(model.history_["val_loss"]) > 0.95 * np.log(2)


def test_a_class_without_weight_is_never_predicted(trees, rules):
    X, Y = rules()
    model = trees(class_weight={2: 0}).fit(X, Y[:, 0] + Y[:, 1])
    assert np.isfinite(model.predict_proba(X)).all()
    assert set(model.predict(X)) == {0, 1}


def test_rows_without_weight_change_nothing(trees, rules):
    X, Y = rules()
    weighted = trees().fit(X, Y, sample_weight=np.arange(600) < 300)
    assert_array_equal(weighted.predict_proba(X), trees().fit(X[:300], Y[:300]).predict_proba(X))


@pytest.mark.parametrize("n_blocks", [1, 3])
def test_threads_do_not_change_a_large_model(rules, n_blocks):
    X, Y = rules(6000, n_labels=20, n_features=80)
    one, three = (
        BoostedTreesClassifier(max_iter=15, n_blocks=n_blocks, n_jobs=n_jobs).fit(X, Y)
        for n_jobs in (1, 3)
    )
    assert_array_equal(one.decision_function(X), three.decision_function(X))
    assert one.history_ == three.history_


@pytest.mark.parametrize("max_leaf_nodes", [8, 128, 129, None])
def test_rows_reach_the_same_leaves_alone_and_in_a_batch(rules, max_leaf_nodes):
    X, Y = rules(1500)
    X[::7, 1], X[:, 2] = np.nan, np.round(30 * X[:, 2])
    model = BoostedTreesClassifier(
        max_iter=5, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=1, categorical_features=[2]
    ).fit(X, Y)
    singly = np.vstack([model.decision_function(row[None]) for row in X[::15]])
    assert_array_equal(singly, model.decision_function(X)[::15])


def test_max_depth_one_gives_an_additive_model(rules):
    X, Y = rules(n_features=2)
    margins = BoostedTreesClassifier(max_depth=1).fit(X, Y).decision_function
    same, crossed = margins([[-1, -1], [1, 1]]), margins([[-1, 1], [1, -1]])
    assert_allclose(same.sum(axis=0), crossed.sum(axis=0), atol=1e-4)


def test_an_interrupt_on_a_thread_ends_the_fit(rules, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(_boosting, "node_values", interrupt)
    model = BoostedTreesClassifier(n_blocks=4, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*rules(6000, n_features=90))
    assert not hasattr(model, "label_space_")


@pytest.mark.parametrize(
    "wrong",
    [
        *[{"learning_rate": 0}, {"max_iter": 0}, {"max_leaf_nodes": 1}, {"max_depth": 0}],
        *[{"min_samples_leaf": 0.5}, {"l2_regularization": -1}, {"max_features": 2}],
        *[{"subsample": 0}, {"max_bins": 256}, {"n_blocks": 0}, {"early_stopping": "yes"}],
        *[{"validation_fraction": 1}, {"n_iter_no_change": 0}, {"tol": -1}, {"calibrate": "no"}],
    ],
)
def test_a_wrong_parameter_is_named(rules, wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must"):
        BoostedTreesClassifier(**wrong).fit(*rules(50))


def test_progress_is_shown_only_if_asked_for(rules, capsys):
    BoostedTreesClassifier(max_iter=5).fit(*rules())
    assert capsys.readouterr() == ("", "")
    BoostedTreesClassifier(max_iter=5, verbose=1).fit(*rules())
    assert "Round 5, training loss 0." in capsys.readouterr().err


def test_the_history_is_drawn(rules):
    from matplotlib.figure import Figure

    model = BoostedTreesClassifier(early_stopping=True).fit(*rules())
    ax = plot.training_history(model, Figure().subplots())
    assert [list(line.get_ydata()) for line in ax.lines] == list(model.history_.values())
    assert ax.get_xlabel() == "round"


@pytest.mark.parametrize("wrap", [lambda model: model, BinaryRelevance, ThresholdClassifier])
def test_contributions_sum_to_the_margin_and_name_the_rule(rules, wrap):
    X, Y = rules(n_labels=16, n_features=17, noise=0)
    X = pd.DataFrame(X).add_prefix("f").assign(f0=lambda X: np.where(X.f0 > 0, "up", "down"))
    base = BoostedTreesClassifier(n_blocks=4, random_state=0)
    margins = base.fit(X, Y).decision_function(X)
    model, row = wrap(base).fit(X, Y), Y[:, 0].argmax()
    table = explain(model, X.iloc[row], labels=range(16), n_features=None)
    assert_allclose(table.groupby("label").contribution.sum(), margins[row], atol=1e-4)
    baselines = table.contribution[table.feature == "(baseline)"]
    assert_allclose(baselines, margins.mean(axis=0), atol=1e-4)
    strongest = explain(model, X.iloc[row], labels=0, n_features=2).set_index("feature")
    assert set(strongest.index) == {"f0", "f1"}
    assert strongest.value["f0"] == "up"


def test_the_two_classes_have_opposite_contributions(rules):
    X, Y = rules()
    model = BoostedTreesClassifier().fit(X, Y[:, 0])
    sums = explain(model, X[0], labels=[0, 1], n_features=None).groupby("label").contribution.sum()
    assert_allclose(sums, model.decision_function(X[:1]) * [-1, 1], atol=1e-4)
