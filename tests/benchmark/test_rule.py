import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold

from skmlx import BinaryRelevance, LabelPowerset, ThresholdClassifier
from skmlx.benchmark import build_strategy, compare


@pytest.fixture(scope="module")
def rare():
    """Labels that the features rank well, but that are seldom likelier on than off."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    return X, (rng.random(X.shape) < 1 / (1 + np.exp(2.6 - 0.8 * X))).astype(int)


def test_a_model_that_ranks_well_beats_the_baseline(rare):
    assert compare(["relevance"], *rare, tune_thresholds=False).verdict().winner is None
    results = compare(["relevance"], *rare)
    assert results.verdict().winner == "relevance"
    assert "relevance 5 of 5" in results.notes()[0]
    thorough = compare(["relevance"], *rare, tune_thresholds=True)
    assert results.table().iloc[0, 0] == pytest.approx(thorough.table().iloc[0, 0], abs=0.02)


def test_a_lucky_cut_off_does_not_win(rare):
    entrants = {"plain": BinaryRelevance(), "lucky": ThresholdClassifier(threshold=0.15)}
    assert compare(entrants, *rare, tune_thresholds=False).verdict().winner == "lucky"
    assert set(compare(entrants, *rare).verdict().leaders) == {"plain", "lucky"}


def test_a_rule_that_no_threshold_matches_is_kept():
    """One of three unrelated pairs is on: every threshold gives a set that never occurs."""
    rng = np.random.default_rng(0)
    sets = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1]])
    Y = sets[rng.choice(3, 600, p=[0.27, 0.27, 0.46])]
    results = compare({"a": LabelPowerset()}, rng.normal(size=(600, 1)), Y, scoring="accuracy")
    assert results.to_frame(per_fold=True)["threshold"].isna().all()
    assert "Threshold" not in results.code()


def test_the_labels_of_a_folds_test_rows_have_no_part_in_its_threshold(rare):
    X, Y = rare
    folds = list(KFold(3).split(X))
    flipped = Y.copy()
    flipped[folds[0][1]] ^= 1
    before, after = (
        compare(["relevance"], X, labels, cv=folds).to_frame(per_fold=True)["threshold"].dropna()
        for labels in (Y, flipped)
    )
    assert before.iloc[0] == after.iloc[0]
    assert before.tolist() != after.tolist()


def test_a_metric_of_scores_needs_no_threshold(rare):
    results = compare(["relevance"], *rare, cv=2, scoring="roc_auc")
    assert results.notes()[0].startswith("No thresholds")


@pytest.mark.parametrize("name", ["relevance", "powerset"])
def test_build_strategy_gives_the_model_that_the_comparison_scored(rare, name):
    X, Y = rare
    results = compare([name], X[:1000], Y[:1000], test=(X[1000:], Y[1000:]))
    model = build_strategy(name, X[:1000], Y[:1000]).fit(X[:1000], Y[:1000])
    assert isinstance(model[-1], ThresholdClassifier)
    f1 = f1_score(Y[1000:], model.predict(X[1000:]), average="micro")
    assert f1 == pytest.approx(results.table()[name].item())


@pytest.mark.parametrize("held_out", [False, True])
def test_any_stored_metric_gets_the_verdict_of_a_run_decided_by_it(data, held_out):
    X, Y = data
    split = {"test": (X[150:], Y[150:])} if held_out else {}
    arguments = ["relevance", "powerset"], X[:150], Y[:150]
    results = compare(*arguments, **split)
    direct = compare(*arguments, scoring="ranking_average_precision", **split).verdict()
    verdict = results.verdict(metric="ranking_average_precision")
    assert verdict.p_values.equals(direct.p_values)
    assert verdict.standing.equals(direct.standing)
    losses = results.verdict(metric="hamming_loss")
    assert losses.standing.is_monotonic_increasing
    assert "tuned for f1_micro" in losses.detail
    with pytest.raises(ValueError, match="metric must be one of"):
        results.verdict(metric="log_loss")
