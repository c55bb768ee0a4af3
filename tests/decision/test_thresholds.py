import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from skmlx import LinearClassifier, ThresholdClassifier, TunedThresholdClassifier
from skmlx.datasets import make_multilabel
from skmlx.metrics import get_scorer
from tests.decision.models import echo
from tests.metrics.cases import problem, seeds, with_holes

SCORES = np.array([[0.9, 0.6, 0.7], [0.1, 0.3, 0.2], [0.5, 0.8, 0.1]])
TRUTH = pd.DataFrame(np.eye(3, dtype=int), columns=["a", "b", "c"])
SCORINGS = [
    *(f"{m}_{a}" for m in ("f1", "jaccard") for a in ("micro", "macro", "weighted", "samples")),
    *("f2_micro", "precision_macro", "recall_samples", "subset_accuracy", "hamming_loss"),
]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["abc", "", "b"]),
        ({"threshold": 0.25}, ["abc", "b", "ab"]),
        ({"threshold": [0.95, 0.2, 0.5]}, ["bc", "b", "b"]),
        ({"threshold": {"c": 0.15}}, ["abc", "c", "b"]),
        ({"threshold": pd.Series({"c": 0.15, "a": 1})}, ["bc", "c", "b"]),
        ({"min_labels": 1}, ["abc", "b", "b"]),
        ({"max_labels": 2}, ["ac", "", "b"]),
        ({"min_labels": 2, "max_labels": 2}, ["ac", "bc", "ab"]),
        ({"threshold": [0.95, 0.5, 0.15], "min_labels": 1, "max_labels": 1}, ["c", "c", "b"]),
    ],
)
def test_thresholds_and_limits(options, expected):
    predicted = ThresholdClassifier(echo(), **options).fit(SCORES, TRUTH).predict(SCORES)
    assert ["".join(TRUTH.columns[row > 0]) for row in predicted] == expected


def test_margins_are_cut_at_zero_by_default():
    model = ThresholdClassifier(echo(margins=True)).fit(SCORES, TRUTH)
    assert_array_equal(model.predict(SCORES - 0.25), SCORES > 0.25)
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ThresholdClassifier(echo(), threshold=[0.1, 0.2]), "each of the 3 labels"),
        (ThresholdClassifier(echo(), threshold=30), "from 0 to 1"),
        (ThresholdClassifier(echo(), threshold={"z": 0.1}), "names 'z'"),
        (ThresholdClassifier(echo(), min_labels=4), "only 3 labels"),
        (ThresholdClassifier(echo(), min_labels=2, max_labels=1), "max_labels must be"),
        (TunedThresholdClassifier(echo(), scoring="roc_auc"), "Choose a set metric"),
        (TunedThresholdClassifier(echo(), scoring=f1_score), "name of a metric"),
        (TunedThresholdClassifier(echo(), min_precision=0.9, min_labels=1), "cannot be promised"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(SCORES, TRUTH)


def test_nan_scores_are_refused():
    with pytest.raises(ValueError, match=r"NaN \(row 0, column 0\)"):
        TunedThresholdClassifier(echo()).fit(SCORES * np.nan, TRUTH)


@pytest.mark.parametrize("scoring", SCORINGS)
@settings(max_examples=6)
@given(seeds, st.sampled_from([{}, {"min_labels": 1}, {"max_labels": 2}]))
def test_the_global_threshold_is_the_best_of_all(scoring, seed, limits):
    Y, scores, weight = problem(seed, n_rows=8, n_labels=12)
    rng = np.random.default_rng(seed)
    Y, scores = with_holes(Y * (rng.random(Y.shape) < 0.3), seed), scores.round(1)
    model = TunedThresholdClassifier(echo(), scoring=scoring, strategy="global", **limits)
    model.fit(scores, Y, weight)
    rivals = [
        ThresholdClassifier(echo(), threshold=t, **limits) for t in (-np.inf, *np.unique(scores))
    ]
    best = max(get_scorer(scoring)(rival.fit(scores, Y), scores, Y, weight) for rival in rivals)
    assert get_scorer(scoring)(model, scores, Y, weight) == approx(best)
    assert model.best_score_ == approx(best)


@given(seeds)
def test_without_shrinkage_each_label_gets_its_exact_best(seed):
    Y, scores, weight = problem(seed, n_rows=15, n_labels=3)
    model = TunedThresholdClassifier(echo(), scoring="f1_macro", shrinkage=0).fit(scores, Y, weight)
    for y, column, predicted in zip(Y.T, scores.T, model.predict(scores).T, strict=True):
        counts = np.ones(len(y)) if weight is None else weight
        sets = np.vstack([predicted, column >= column[:, None]])
        values = 2 * (sets * y) @ counts / ((sets + y) @ counts)
        assert values[0] == approx(values.max())


def draw(seed, n_rows, prior, shift=0):
    """Truth and margins of a calibrated model, with each label's margins moved by `shift`."""
    rng = np.random.default_rng(seed)
    margins = rng.normal(prior, 2, (n_rows, len(prior)))
    return margins + shift, (rng.random(margins.shape) < expit(margins)).astype(int)


def test_rare_labels_are_not_overfitted():
    prior = np.full(200, -6.0)
    train, test = draw(0, 300, prior), draw(1, 3000, prior)
    shrunk, exact = (
        get_scorer("f1_macro")(
            TunedThresholdClassifier(echo(True), scoring="f1_macro", shrinkage=s).fit(*train), *test
        )
        for s in (10, 0)
    )
    assert shrunk > exact + 0.01


@pytest.mark.parametrize("scoring", ["f1_macro", "f1_micro", "f1_samples", "hamming_loss"])
def test_labels_on_different_scales_get_their_own_thresholds(scoring):
    prior, shift = np.full(4, -1.0), np.array([-4, 0, 0, 4])
    train, test = draw(0, 1500, prior, shift), draw(1, 3000, prior, shift)
    own, shared = (
        TunedThresholdClassifier(echo(True), scoring=scoring, strategy=strategy).fit(*train)
        for strategy in ("auto", "global")
    )
    assert get_scorer(scoring)(own, *test) > get_scorer(scoring)(shared, *test) + 0.04
    assert np.ptp(own.thresholds_ - shift) < 1.5


@given(seeds)
def test_cardinality_is_matched(seed):
    margins, Y = draw(seed, 50, np.full(4, -1.0), shift=3)
    model = TunedThresholdClassifier(echo(True), strategy="cardinality").fit(margins, Y)
    assert model.predict(margins).sum() == Y.sum()


def test_the_precision_threshold_is_the_last_of_a_run_of_passed_binomial_tests():
    Y = np.array([1] * 20 + [0, 1] * 10 + [0] * 60)[:, None]
    margins = -np.arange(100.0)[:, None]
    model = TunedThresholdClassifier(echo(True), min_precision=0.7).fit(margins, Y)
    hits = np.cumsum(Y)
    proven = [h for n, h in enumerate(hits, 1) if binomtest(h, n, 0.7, "greater").pvalue <= 0.05]
    assert (model.predict(margins) & Y).sum() == max(proven) > 20
    assert model.best_score_ == approx(max(proven) / Y.sum())


def test_the_promised_precision_is_missed_no_more_often_than_its_confidence_says():
    prior = np.full(400, -1.0)
    model = TunedThresholdClassifier(echo(True), min_precision=0.7, strategy="per_label")
    margins, Y = draw(1, 20_000, prior)
    predicted = model.fit(*draw(0, 1000, prior)).predict(margins)
    assert np.mean((predicted & Y).sum(axis=0) < 0.7 * predicted.sum(axis=0)) <= 0.05
    assert (predicted & Y).sum() > 0.5 * Y.sum()


@pytest.mark.parametrize("repeated", ["rows", "labels", "weights"])
@pytest.mark.filterwarnings("ignore:.*cannot be shown")
def test_repeated_rows_and_labels_add_no_evidence(repeated):
    def threshold(margins, Y, weight=None):
        model = TunedThresholdClassifier(echo(True), min_precision=0.7)
        return model.fit(margins, Y, weight).thresholds_[0]

    margins, Y = draw(0, 1500, [-1.0])
    once = threshold(margins, Y)
    if repeated == "weights":
        again = threshold(margins, Y, np.full(1500, 4))
    else:
        axis = ["rows", "labels"].index(repeated)
        again = threshold(margins.repeat(4, axis), Y.repeat(4, axis))
    assert np.isfinite(once)
    assert again == approx(once)


def test_the_promise_is_made_by_a_model_of_the_size_that_was_tested():
    X, Y = make_multilabel(300, random_state=0)
    train, test = np.arange(200), np.arange(200, 300)
    model = TunedThresholdClassifier(min_precision=0.7, cv=[(train, test)]).fit(X, Y)
    expected = LinearClassifier().fit(X[:200], Y[:200])
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_labels_that_cannot_reach_the_precision_are_listed_and_never_predicted():
    margins, Y = draw(0, 1000, [0.0, 0.0])
    margins[:, 1] = margins[::-1, 1].copy()
    model = TunedThresholdClassifier(echo(True), min_precision=0.85, strategy="per_label")
    with pytest.warns(UserWarning, match="'noise'"):
        model.fit(margins, pd.DataFrame(Y, columns=["clear", "noise"]))
    assert model.unreachable_labels_.tolist() == ["noise"]
    assert model.predict(margins).any(axis=0).tolist() == [True, False]
