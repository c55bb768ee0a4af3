"""A promised recall and a promised accuracy, and all promises under rules among the labels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from skmlx import (
    ConstrainedClassifier,
    LabelPowerset,
    LinearClassifier,
    SelectiveClassifier,
    TunedThresholdClassifier,
)
from skmlx.datasets import make_multilabel
from skmlx.decision import _threshold
from skmlx.model_selection import time_ordered_folds
from tests.decision.models import echo

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot be shown")


def draw(seed, n_rows, n_labels=3, sharpness=3.0):
    """Probabilities, and labels that follow them."""
    rng = np.random.default_rng(seed)
    proba = expit(sharpness * rng.normal(size=(n_rows, n_labels)) - 1)
    return proba, (rng.random(proba.shape) < proba).astype(int)


def row_recall(Y, sets):
    tagged = Y.any(axis=1)
    return np.mean((Y * sets)[tagged].sum(axis=1) / Y[tagged].sum(axis=1))


def screening(level, **options):
    return TunedThresholdClassifier(echo(), min_recall=level, **options)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.5, 0.8, 0.9]), st.sampled_from([None, 2]))
def test_the_recall_threshold_is_the_highest_that_the_papers_bound_allows(seed, level, most):
    proba, Y = draw(seed, 40)
    proba, n = proba.round(2) + np.arange(3) / 1000, Y.any(axis=1).sum()
    in_reach = proba >= np.sort(proba)[:, [-(most or 3)]]
    nested = ((proba >= cut) & in_reach for cut in np.unique(proba)[::-1])
    bounded = (s for s in nested if (n * (1 - row_recall(Y, s)) + 1) / (n + 1) <= 1 - level + 1e-12)
    # No two rows are equal, so each is a group of its own.
    model = screening(level, max_labels=most, recall_average="samples").fit(proba, Y)
    expected, found = next(bounded, in_reach), model.predict(proba)
    is_free_hit = (Y == 1) & (proba > 0.5)
    assert_array_equal(found[~is_free_hit], expected[~is_free_hit])
    assert (found >= expected).all()


@pytest.mark.parametrize("strategy", ["global", "per_label"])
def test_a_model_that_is_always_right_is_not_made_to_miss(strategy):
    proba, _ = draw(0, 300)
    model = screening(0.8, strategy=strategy).fit(proba, proba > 0.5)
    assert_array_equal(model.predict(proba), proba > 0.5)


@pytest.mark.parametrize("strategy", ["global", "per_label"])
def test_the_expected_recall_is_the_promised_one(strategy):
    proba, Y = draw(1000, 20_000)
    model, recalls = screening(0.8, strategy=strategy), []
    for seed in range(150):
        sets = proba > model.fit(*draw(seed, 60)).thresholds_
        by_label = (sets * Y).sum(axis=0) / Y.sum(axis=0)
        recalls.append(row_recall(Y, sets) if strategy == "global" else by_label)
    assert np.mean(recalls, axis=0) == approx(0.82, abs=0.03)
    assert np.mean(recalls) >= 0.8


def test_the_recall_holds_for_all_labels_together_as_well_as_by_row():
    proba, Y = draw(0, 4000, n_labels=6)
    # The more labels a row has, the lower they score.
    proba /= np.maximum(Y.sum(axis=1, keepdims=True), 1)

    def recalls(average):
        sets = screening(0.9, recall_average=average).fit(proba, Y).predict(proba)
        return row_recall(Y, sets), recall_score(Y, sets, average="micro")

    by_row, micro = recalls("samples")
    assert micro < 0.9 <= by_row
    assert recalls("both") == recalls("micro")
    assert min(recalls("both")) == approx(0.901, abs=0.001)


class Fickle(ClassifierMixin, BaseEstimator):
    """Its probabilities are the features, to a power that differs with each fit."""

    def fit(self, X, y):
        self.classes_ = np.arange(y.shape[1])
        self.power_ = np.exp(0.5 * np.random.default_rng(int(1e6 * X.sum())).normal())
        return self

    def predict_proba(self, X):
        return X**self.power_

    def predict(self, X):
        return X > 0.5

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def test_the_precision_holds_for_the_kept_model_though_the_other_folds_differ():
    proba, _ = draw(1000, 5000)
    model, reached = TunedThresholdClassifier(Fickle(), min_precision=0.8), []
    for seed in range(60):
        sets = model.fit(*draw(seed, 1500)).predict(proba)
        reached.append(proba[sets == 1].mean())
    assert np.sum(np.less(reached, 0.8)) <= 5
    assert np.median(reached) < 0.87


def test_groups_on_which_the_model_fails_are_allowed_for_even_if_few_were_seen():
    proba, _ = draw(1000, 5000)
    model, n_missed = TunedThresholdClassifier(echo(), min_precision=0.8), 0
    sizes = 1 / np.arange(1, 101)
    for seed in range(100):
        rng, (X, Y) = np.random.default_rng(seed + 500), draw(seed, 1200)
        groups = rng.choice(100, 1200, p=sizes / sizes.sum())
        Y[(rng.random(100) < 0.15)[groups]] = 0
        chances = 0.85 * proba[proba > model.fit(X, Y, groups=groups).thresholds_]
        if len(chances) > 0 and chances.mean() < 0.8:
            n_missed += 1
    assert n_missed <= 7


def test_a_label_that_keeps_to_a_few_groups_has_only_their_evidence():
    proba, Y = draw(0, 2000)
    groups = np.arange(2000) // 10
    Y[:, 2] = groups < 6
    proba[:, 2] = 0.1 + 0.8 * Y[:, 2]
    model = TunedThresholdClassifier(echo(), min_precision=0.8, strategy="per_label")
    assert model.fit(proba, Y, groups=groups).unreachable_labels_.tolist() == [2]


def test_rows_that_a_splitter_also_trains_on_are_no_evidence():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(100, 200)), rng.random((100, 3)) < 0.3
    model = TunedThresholdClassifier(min_precision=0.8, cv=KFold(3))
    with pytest.raises(ValueError, match="group or copy it also trains on"):
        model.fit(np.tile(X, (2, 1)), np.tile(Y, (2, 1)))
    rows = np.r_[80:100, :80, :80]
    assert not model.fit(X[rows], Y[rows]).predict(X).any()


@pytest.mark.filterwarnings("ignore:Y holds")
def test_labels_that_a_frozen_model_does_not_know_are_misses():
    X, Y = findings(0, 3000)
    Y = pd.DataFrame(Y[:, :2], columns=["a", "b"])
    base = FrozenEstimator(LinearClassifier().fit(X[:500], Y[:500]))
    X, Y = X[500:], Y[500:].assign(new=(np.arange(2500) % 20 == 0).astype(int))
    model = TunedThresholdClassifier(base, min_recall=0.85, recall_average="micro").fit(X, Y)
    sets = np.pad(model.predict(X), [(0, 0), (0, 1)])
    assert recall_score(Y, sets, average="micro") == approx(0.851, abs=0.001)
    assert model.set_params(min_recall=0.97).fit(X, Y).provable_[0] < 0.95

    model = SelectiveClassifier(base, 0.8).fit(X, Y)
    is_right = (np.pad(model.predict(X), [(0, 0), (0, 1)]) == Y).all(axis=1)
    assert model.accuracy_ == approx(is_right[model.is_confident(X)].mean())


@pytest.mark.filterwarnings("ignore:Y holds")
def test_a_class_that_a_frozen_model_does_not_know_is_an_error_of_its_row():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = np.array(list("abc"))[X.argmax(axis=1)]
    base = FrozenEstimator(LinearClassifier().fit(X, y))
    y[::10] = "d"
    model = SelectiveClassifier(base, 0.8).fit(X, y)
    assert model.accuracy_ == approx((model.predict(X) == y)[model.is_confident(X)].mean())


def test_of_folds_by_time_only_the_latest_is_evidence():
    X, Y = draw(0, 2000)
    folds = time_ordered_folds(np.arange(2000))
    cuts = [TunedThresholdClassifier(min_recall=0.9, cv=cv).fit(X, Y) for cv in (folds, folds[:1])]
    assert_array_equal(cuts[0].thresholds_, cuts[1].thresholds_)


@pytest.mark.parametrize("repeated", ["copies", "groups", "weights"])
def test_repeated_rows_add_no_evidence(repeated):
    proba, Y = draw(0, 400)
    rows = np.arange(400).repeat(5)
    jitter = 1e-12 * np.random.default_rng(0).random((2000, 1))
    arguments = {
        "copies": (proba[rows], Y[rows]),
        "groups": (proba[rows] + jitter, Y[rows], None, rows),
        "weights": (proba, Y, np.full(400, 5)),
    }[repeated]
    expected = screening(0.9).fit(proba, Y).thresholds_
    assert screening(0.9).fit(*arguments).thresholds_ == approx(expected)
    selective = SelectiveClassifier(echo(), 0.7)
    once = selective.fit(proba, Y).coverage_
    assert once > 0
    assert selective.fit(*arguments).coverage_ == approx(once)


def test_the_recall_is_weighted_and_leaves_out_unannotated_cells():
    proba, Y = draw(0, 4000)
    weight = 1 + 4 * (proba.max(axis=1) < 0.7)
    known = np.where(np.random.default_rng(0).random(Y.shape) < 0.3, np.nan, Y)
    sets, Y = screening(0.9).fit(proba, known, weight).predict(proba), np.nan_to_num(known)
    tagged = Y.any(axis=1)
    found = recall_score(Y[tagged], sets[tagged], average="samples", sample_weight=weight[tagged])
    assert 0.9 < found < 0.902


def test_one_large_group_does_not_forbid_a_promise():
    proba, Y = draw(0, 2000)
    model = screening(0.9).fit(proba, Y, groups=np.arange(2000).clip(300))
    assert row_recall(Y, model.predict(proba)) == approx(0.92, abs=0.01)


def test_a_label_with_too_few_rows_for_its_recall_is_always_predicted():
    proba, Y = draw(0, 200, 2)
    Y[:, 1] = np.arange(200) < 4
    model = screening(0.9, strategy="per_label")
    with pytest.warns(UserWarning, match=r"always be predicted: 'rare'.*0\.8 at most.* 450 rows"):
        model.fit(proba, pd.DataFrame(Y, columns=["common", "rare"]))
    assert model.predict(proba).all(axis=0).tolist() == [False, True]
    # Four true rows prove 4 / 5, and 0.9 takes nine.
    assert (model.provable_.tolist(), model.rows_needed_.tolist()) == ([0.8], [450])


@pytest.mark.parametrize("name", ["precision", "accuracy"])
def test_what_is_said_to_be_provable_is_and_the_rows_said_to_be_needed_suffice(name):
    def fit(level, n_rows):
        proba, Y = np.linspace(0.6, 0.99, n_rows)[:, None], (np.arange(n_rows) % 20 != 5)[:, None]
        if name == "accuracy":
            return SelectiveClassifier(echo(), level).fit(proba, Y)
        return TunedThresholdClassifier(echo(), min_precision=level).fit(proba, Y)

    def is_proved(level, n_rows):
        return not np.isfinite(fit(level, n_rows).provable_).any()

    model = fit(0.9, 24)
    provable, needed = np.max(model.provable_), np.max(model.rows_needed_)
    assert is_proved(provable, 24)
    assert not is_proved(provable + 0.01, 24)
    assert 24 < needed < 1000
    assert is_proved(0.9, int(needed))


def test_a_new_sample_of_the_size_said_to_be_needed_usually_proves_the_promise():
    model, sufficed = SelectiveClassifier(echo(), 0.7), []
    for seed in range(40):
        needed = model.fit(*draw(seed, 100, sharpness=2)).rows_needed_
        if needed < 20_000:
            sufficed.append(model.fit(*draw(seed + 100, int(needed), sharpness=2)).coverage_ > 0)
    assert len(sufficed) > 20
    assert np.mean(sufficed) > 0.65


def test_noise_gives_no_hope_of_more_rows():
    proba, Y = draw(0, 300, sharpness=0.1)
    with pytest.warns(UserWarning, match="no row will be confident.* no sign"):
        model = SelectiveClassifier(echo(), 0.95).fit(proba, Y)
    assert not model.is_confident(proba).any()


def test_the_confident_rows_pass_a_binomial_test():
    proba, Y = draw(0, 600)
    model = SelectiveClassifier(echo(), 0.7).fit(proba, Y)
    is_right = ((proba > 0.5) == Y).all(axis=1)
    assert model.confidence_score(proba) == approx(np.maximum(proba, 1 - proba).prod(axis=1))
    sure = model.is_confident(proba)
    assert binomtest(is_right[sure].sum(), sure.sum(), 0.7, "greater").pvalue <= 0.05
    assert (model.coverage_, model.accuracy_) == approx((sure.mean(), is_right[sure].mean()))
    assert 0.2 < sure.mean() < 0.9


def test_the_accuracy_is_missed_no_more_often_than_its_confidence_says():
    proba, _ = draw(1000, 20_000)
    chance = np.maximum(proba, 1 - proba).prod(axis=1)  # that the set is right
    model = SelectiveClassifier(echo(), 0.7, confidence=0.9)
    cuts = [model.fit(*draw(seed, 300)).threshold_ for seed in range(200)]
    reached = [chance[chance > cut].mean() for cut in cuts if cut < np.inf]
    assert len(reached) > 150
    assert np.sum(np.less(reached, 0.7)) <= 20


def test_a_partly_annotated_row_is_no_evidence_of_a_right_set():
    proba, Y = draw(0, 1200)
    known = Y.astype(float)
    known[600:, 1:] = np.nan
    model = SelectiveClassifier(echo(), 0.7)
    assert model.fit(proba, known).accuracy_ == approx(model.fit(proba[:600], Y[:600]).accuracy_)


def test_the_sets_are_the_base_models_own_from_the_rows_that_were_tested():
    X, Y = make_multilabel(400, n_labels=4, random_state=0)
    train, test = np.arange(250), np.arange(250, 400)
    model = SelectiveClassifier(LabelPowerset(), 0.5, cv=[(train, test)]).fit(X, Y)
    base = LabelPowerset().fit(X[train], Y[train])
    assert_array_equal(model.predict(X), base.predict(X))
    sure = test[model.is_confident(X[test])]
    assert model.accuracy_ == approx(base.score(X[sure], Y[sure]))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
def test_classes_are_selected_too(n_classes, loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, n_classes))
    y = np.array(list("abc"))[(2 * X + rng.gumbel(size=X.shape)).argmax(axis=1)]
    model = SelectiveClassifier(LinearClassifier(loss), 0.9).fit(X[:1500], y[:1500])
    is_right, sure = model.predict(X[1500:]) == y[1500:], model.is_confident(X[1500:])
    assert is_right[sure].mean() > 0.89 > is_right.mean()
    assert sure.mean() > 0.25


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (screening(0.9, min_precision=0.9), "one threshold keeps one promise"),
        (screening(1), "min_recall"),
        (screening(0.9, confidence=0.99), "holds on average"),
        (screening(0.9, recall_average="macro"), "recall_average"),
        (SelectiveClassifier(min_accuracy=90), "min_accuracy"),
        (SelectiveClassifier(SVC(kernel="precomputed")), "FrozenEstimator"),
    ],
)
def test_impossible_requests_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*draw(0, 3))


def test_many_rows_are_tuned_on_fewer_folds_unless_a_label_is_rare(monkeypatch):
    monkeypatch.setattr(_threshold, "_ENOUGH_ROWS", 50)
    monkeypatch.setattr(_threshold, "_ENOUGH_TRUE_ROWS", 10)
    fits, fit = [], LinearClassifier._fit
    monkeypatch.setattr(LinearClassifier, "_fit", lambda *given: fits.append(fit(*given)))
    X, Y = draw(0, 300)
    TunedThresholdClassifier().fit(X, Y)
    assert len(fits) == 1 + 1
    Y[12:, 0] = 0
    TunedThresholdClassifier().fit(X, Y)
    assert len(fits) == 2 + 1 + 3


def findings(seed, n_rows):
    """The third label means none, and the fourth is a child of the first."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    a, b, child = (3 * X + rng.logistic(size=X.shape) > 1).T
    return X, np.column_stack([a, b, ~(a | b), a & child]).astype(int)


@pytest.fixture(scope="module")
def ruled():
    model = ConstrainedClassifier(parents={3: 0}, none_label=2)
    return FrozenEstimator(model.fit(*findings(0, 500)))


def breaks_a_rule(sets):
    return (sets[:, 3] > sets[:, 0]).any() or (sets[:, 2] == sets[:, :2].any(axis=1)).any()


def test_the_recall_is_proved_on_the_sets_that_keep_the_rules(ruled):
    X, Y = findings(1, 3000)
    sets = TunedThresholdClassifier(ruled, min_recall=0.8).fit(X, Y).predict(X)
    assert not breaks_a_rule(sets)
    assert row_recall(Y, sets) == approx(0.801, abs=0.001)


def test_a_recall_that_the_rules_forbid_is_reported(ruled):
    X, Y = findings(1, 3000)
    with pytest.warns(UserWarning, match="as far as rules and limits allow"):
        model = TunedThresholdClassifier(ruled, min_recall=0.99).fit(X, Y)
    assert not breaks_a_rule(model.predict(X))
    assert row_recall(Y, model.predict(X)) == approx(model.provable_[0], abs=0.011)


def test_the_precision_is_proved_on_the_sets_that_keep_the_rules(ruled):
    X, Y = findings(1, 3000)
    model = TunedThresholdClassifier(ruled, min_precision=0.7).fit(X, Y)
    assert not breaks_a_rule(model.predict(X))
    assert 0.7 < precision_score(Y, model.predict(X), average="micro") < 0.74
    # Every row must get a label, so the doubtful ones hold the precision down.
    assert model.set_params(min_precision=0.95).fit(X, Y).provable_[0] < 0.9
    assert not breaks_a_rule(model.predict(X))


@pytest.mark.parametrize(
    ("name", "score"), [("precision", precision_score), ("recall", recall_score)]
)
def test_each_label_keeps_its_promise_in_a_hierarchy(name, score):
    base = FrozenEstimator(ConstrainedClassifier(parents={3: 0}).fit(*findings(0, 500)))
    X, Y = findings(1, 3000)
    model = TunedThresholdClassifier(base, strategy="per_label", **{f"min_{name}": 0.85})
    sets = model.fit(X, Y).predict(X)
    assert (sets[:, 3] <= sets[:, 0]).all()
    assert sets[:, :3].any(axis=0).all()
    assert score(Y, sets, average=None, zero_division=1).min() >= 0.85


def test_selection_keeps_the_rules(ruled):
    X, Y = findings(1, 3000)
    model = SelectiveClassifier(ruled, 0.8).fit(X, Y)
    sure = model.is_confident(X)
    assert not breaks_a_rule(model.predict(X))
    assert (model.predict(X) == Y).all(axis=1)[sure].mean() == approx(model.accuracy_)
