from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skmlx.benchmark import Results
from skmlx.benchmark._records import Cell, DataSummary, Settings
from skmlx.benchmark._statistics import (
    corrected_paired_test,
    friedman_test,
    holm,
    jackknife_paired_test,
)
from skmlx.metrics import jackknife_error

seeds = st.integers(0, 10_000)


def results_of(scores, metric="f1_micro"):
    """Make results from {dataset: {strategy: score of each fold, or None for a failure}}."""
    cells = [
        Cell(dataset, name, fold, None if values else "failed: x", {metric: value}, {}, 1, 1, 1)
        for dataset, table in scores.items()
        for name, values in table.items()
        for fold, value in enumerate(values or [None])
    ]
    data = {name: DataSummary(name, 100, 1, 5, 0.25, "", [], [], [], []) for name in scores}
    return Results(cells, data, Settings(metric, [metric], ["hamming_loss"], False, None, 0), {})


@given(seeds)
def test_the_corrected_test_is_the_paired_t_test_with_nadeau_and_bengios_factor(seed):
    scores = np.random.default_rng(seed).random((10, 3))
    plain = stats.ttest_rel(scores[:, 0], scores[:, 2])
    assert corrected_paired_test(scores, 0)[0, 2] == pytest.approx(plain.pvalue)
    t = abs(plain.statistic) / np.sqrt(1 + 10 / 9)
    assert corrected_paired_test(scores, 1 / 9)[2, 0] == pytest.approx(2 * stats.t.sf(t, 9))


@given(seeds)
def test_the_jackknife_of_a_mean_is_the_paired_t_test(seed):
    rows = np.random.default_rng(seed).random((10, 2))
    partial = np.array([np.delete(rows, at, axis=0).mean(axis=0) for at in range(10)])
    p_value = jackknife_paired_test(rows.mean(axis=0), partial)[0, 1]
    assert p_value == pytest.approx(stats.ttest_rel(*rows.T).pvalue)
    assert jackknife_error(partial[:, 0]) == pytest.approx(stats.sem(rows[:, 0]))


@given(seeds)
def test_friedman_agrees_with_scipy_also_under_ties(seed):
    scores = np.random.default_rng(seed).integers(0, 5, (8, 4))
    assert friedman_test(scores)[0] == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)


@given(seeds)
def test_holm_rejects_what_the_step_down_procedure_rejects(seed):
    p_values = np.random.default_rng(seed).random((5, 5)) ** 6
    pairs = sorted(combinations(range(5), 2), key=p_values.__getitem__)
    adjusted, rejecting = holm(p_values), True
    for step, pair in enumerate(pairs):
        rejecting &= p_values[pair] < 0.05 / (len(pairs) - step)
        assert (adjusted[pair] < 0.05) == (adjusted[pair[::-1]] < 0.05) == rejecting


NOISE = np.array([0.01, -0.01, 0.0, 0.02, -0.02])


def folds(mean, sign=1):
    return list(mean + sign * NOISE)


def test_a_clear_lead_wins_and_a_slight_one_does_not():
    clear = results_of({"d": {"a": folds(0.5), "b": folds(0.8, -1), "baseline": folds(0.1)}})
    assert clear.verdict().winner == "b"
    slight = results_of({"d": {"a": folds(0.5), "b": folds(0.51, -1), "baseline": folds(0.1)}})
    assert slight.verdict().winner is None
    assert slight.verdict().leaders == ["b", "a"]
    assert str(slight.verdict()).startswith("No clear winner.")


def test_the_lowest_loss_wins():
    scores = {"d": {"a": folds(0.1), "b": folds(0.4, -1), "baseline": folds(0.5)}}
    assert results_of(scores, "hamming_loss").verdict().winner == "a"


@pytest.mark.parametrize("scores", [folds(0.2, -1), folds(0.5), None])
def test_nothing_wins_unless_it_beats_the_baseline(scores):
    verdict = results_of({"d": {"a": scores, "baseline": folds(0.5)}}).verdict()
    assert verdict.winner is None
    assert verdict.leaders[0] == "baseline"


@pytest.mark.parametrize(("n_sets", "winner"), [(2, None), (14, "a")])
def test_several_data_sets_give_a_winner_only_with_enough_of_them(n_sets, winner):
    table = {"a": folds(0.8), "b": folds(0.6), "c": folds(0.9), "baseline": folds(0.1)}
    scores = {f"d{index}": table for index in range(n_sets)} | {"last": table | {"c": None}}
    verdict = results_of(scores).verdict()
    assert verdict.winner == winner
    assert verdict.standing.to_dict() == {"a": 1, "b": 2}
    assert "c is left out" in verdict.detail
    assert "Friedman" in verdict.method


def results_of_means(means, names, metric="f1_micro"):
    tables = [{name: [mean] * 5 for name, mean in zip(names, row, strict=True)} for row in means]
    return results_of({f"d{index}": table for index, table in enumerate(tables)}, metric)


def test_identical_strategies_do_not_differ_however_poor_the_baseline():
    verdict = results_of_means([[0.7, 0.7, 0.7, 0.1]] * 12, [*"abc", "baseline"]).verdict()
    assert "(p = 1)" in verdict.method
    assert verdict.standing.to_dict() == {"a": 2, "b": 2, "c": 2}
    assert (verdict.winner, verdict.leaders) == (None, ["a", "b", "c"])


@pytest.mark.parametrize("seed", range(4))
def test_pairs_get_scipys_wilcoxon_p_values_after_holms_correction(seed):
    means = np.random.default_rng(seed).random((15, 4)) + np.array([0.5, 0.2, 0, -1])
    verdict = results_of_means(means, [*"abc", "baseline"]).verdict()
    raw = {
        ("abc"[i], "abc"[j]): stats.wilcoxon(means[:, i], means[:, j]).pvalue
        for i, j in combinations(range(3), 2)
    }
    expected = 0
    for step, pair in enumerate(sorted(raw, key=raw.get)):
        expected = min(1, max(expected, (3 - step) * raw[pair]))
        assert verdict.p_values.loc[pair] == pytest.approx(expected)
    overall = stats.friedmanchisquare(*means.T[:3]).pvalue
    assert ("p < 0.001" if overall < 0.001 else f"p = {overall:.2g}") in verdict.method


@pytest.mark.parametrize("metric", ["f1_micro", "hamming_loss"])
@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
@pytest.mark.parametrize(("baseline", "winner"), [(0.1, "a"), (0.8, None), (0.9, None)])
def test_the_best_ranked_wins_only_if_it_beats_the_baseline(names, baseline, winner, metric):
    means = np.array([[*[0.8, 0.5][: len(names)], baseline]] * 10)
    means = means if metric == "f1_micro" else 1 - means
    verdict = results_of_means(means, [*names, "baseline"], metric).verdict()
    assert verdict.winner == winner
    assert ("baseline" in verdict.leaders) == (winner is None)


def test_the_table_has_a_row_for_each_data_set_and_its_latex_is_escaped():
    names = ["a_b & 50%", r"\input{x}$#~^", "baseline"]
    first = dict(zip(names, [folds(0.8), folds(0.6), folds(0.1)], strict=True))
    results = results_of({"[z]": first, "y": first | {names[1]: None}})
    expected = pd.DataFrame([[0.8, 0.6, 0.1], [0.8, np.nan, 0.1]], ["[z]", "y"], names)
    pd.testing.assert_frame_equal(results.table(), expected, check_names=False)
    hostile = r"\textbackslash{}input\{x\}\$\#\textasciitilde{}\textasciicircum{}"
    assert results.to_latex().splitlines()[1:] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        rf"data set & a\_b \& 50\% & {hostile} & baseline \\",
        r"\midrule",
        r"{[}z{]} & \textbf{0.800} & 0.600 & 0.100 \\",
        r"y & \textbf{0.800} & n/a & 0.100 \\",
        r"mean rank & \textbf{1.00} &  &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert "mean rank" in repr(results)


def test_a_metric_that_is_nowhere_defined_gives_no_winner():
    results = results_of({"d": {"a": [None] * 5, "baseline": [None] * 5}})
    assert results.verdict().leaders == []
    assert "n/a" in repr(results)
