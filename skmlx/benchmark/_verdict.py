"""Turn scores into a verdict that can be defended."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skmlx.benchmark._records import BASELINE, Cell, DataSummary, Settings
from skmlx.benchmark._statistics import (
    corrected_paired_test,
    friedman_test,
    holm,
    is_ahead,
    jackknife_paired_test,
    wilcoxon_tests,
)

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Verdict:
    """Who won, if anyone did. ``str(verdict)`` says it in words.

    Attributes
    ----------
    winner : str or None
        The strategy that is significantly better than every other, the baseline included.
    leaders : list of str
        The best strategy, then those that cannot be told from it.
    standing : Series
        Mean score on one data set, or mean rank over several, best first. The baseline has no
        rank, so over several data sets it is not here, nor in `differs` and `p_values`.
    differs : DataFrame
        Whether each pair differs at the 5% level.
    p_values : DataFrame
        Two-sided p-value of each pair, adjusted for the number of pairs by Holm's method.
    headline, detail, method : str
        The verdict, the figures behind it, and the test that gave it.
    """

    winner: str | None
    leaders: list[str]
    standing: pd.Series
    differs: pd.DataFrame
    p_values: pd.DataFrame
    headline: str
    detail: str
    method: str

    def __repr__(self) -> str:
        return f"{self.headline} {self.detail}"


def judge_one(
    finished: dict[str, list[Cell]], data: DataSummary, settings: Settings, metric: str
) -> Verdict:
    """Judge the strategies that finished every fold of one data set."""
    scores = _score_table(finished, metric)
    if scores.empty:
        return _no_verdict(metric)
    partial = [finished[name][0].partial_scores.get(metric, []) for name in scores]
    if data.n_folds > 1:
        p_values = corrected_paired_test(scores.to_numpy(), data.test_ratio)
        test = f"Paired t-test over {len(scores)} folds, corrected for shared training rows"
    elif all(partial):
        p_values = jackknife_paired_test(scores.mean().to_numpy(), np.array(partial, float).T)
        test = f"Paired jackknife t-test over {len(partial[0])} blocks of test rows"
    else:
        p_values, test = np.ones((scores.shape[1], scores.shape[1])), None
    standing = scores.mean().rename(metric)
    standing, adjusted = _best_first(standing, metric in settings.lower_is_better, p_values)
    differs, best = adjusted < ALPHA, standing.index[0]
    tied = adjusted.loc[best, ~differs.loc[best]].drop(best).to_dict()
    winner = None
    if len(standing) < 2:
        detail = f"No strategy finished with a {metric} to compare."
    elif test is None:
        detail = f"{best} has {_lead(standing)}, but one score each allows no test."
    elif best == BASELINE:
        detail = f"Nothing beats the baseline, which ignores the features: {_lead(standing)}."
    elif tied:
        detail = _tie(standing, tied)
        if BASELINE not in tied:
            fastest = min([best, *tied], key=lambda name: sum(c.seconds for c in finished[name]))
            detail += f" Of the tied strategies, the fastest is {fastest}."
    else:
        winner, detail = best, _win(standing, adjusted.loc[best].drop(best).max())
    return Verdict(
        winner, [best, *tied], standing, differs, adjusted, _headline(winner), detail, _method(test)
    )


def judge_several(
    finished: list[dict[str, list[Cell]]], settings: Settings, metric: str
) -> Verdict:
    """Judge the strategies that finished every data set.

    The baseline has no rank: it comes last nearly always, which would pass for a difference
    among the others. The best strategy is tested against it apart.
    """
    means = pd.DataFrame([_score_table(cells, metric).mean() for cells in finished])
    merits = (-means if metric in settings.lower_is_better else means).dropna(axis=1)
    ranked = merits.drop(columns=BASELINE, errors="ignore")
    if ranked.empty:
        return _no_verdict(metric)
    overall, ranks = friedman_test(ranked.to_numpy())
    standing = pd.Series(ranks, ranked.columns, name="mean rank")
    standing, adjusted = _best_first(standing, True, wilcoxon_tests(ranked.to_numpy()))
    differs, best = (adjusted < ALPHA) & (overall < ALPHA), standing.index[0]
    # No pair is told apart unless the Friedman test, too, finds a difference.
    rivals = adjusted.loc[best].drop(best).clip(lower=overall).to_dict()
    if BASELINE in merits:
        rivals[BASELINE] = wilcoxon_tests(merits[[best, BASELINE]].to_numpy())[0, 1]
    behind = [name for name in rivals if is_ahead((merits[best] - merits[name]).to_numpy())]
    tied = {name: p for name, p in rivals.items() if p >= ALPHA or name not in behind}
    winner = None
    if BASELINE in rivals and BASELINE not in behind:
        detail = f"The baseline, which ignores the features, does as well as {best}, or better."
    elif tied:
        detail = _tie(standing, tied)
    elif rivals:
        winner, detail = best, _win(standing, max(rivals.values()))
    else:
        detail = f"Only {best} finished every data set."
    for name in means.columns.difference(merits.columns):
        detail += f" {name} is left out, as it did not finish every data set."
    test = f"Wilcoxon signed-rank tests over {len(ranked)} data sets"
    if len(standing) > 1:
        test = (
            f"Friedman test over {len(ranked)} data sets, without the baseline ({_p(overall)}), "
            "then Wilcoxon signed-rank tests"
        )
    return Verdict(
        winner, [best, *tied], standing, differs, adjusted, _headline(winner), detail, _method(test)
    )


def _score_table(finished: dict[str, list[Cell]], metric: str) -> pd.DataFrame:
    """A score by fold and strategy, where it is defined."""
    columns = {name: [cell.scores[metric] for cell in cells] for name, cells in finished.items()}
    scores = pd.DataFrame(columns, dtype=float).dropna(how="all").dropna(axis=1)
    return scores if len(scores) else pd.DataFrame()


def _best_first(
    standing: pd.Series, lower_is_better: bool, p_values: np.ndarray
) -> tuple[pd.Series, pd.DataFrame]:
    """Sort the standing, and the p-values after Holm's correction."""
    adjusted = pd.DataFrame(holm(p_values), standing.index, standing.index)
    loss = standing if lower_is_better else -standing
    # An entrant that only equals the baseline must not be listed ahead of it.
    names = sorted(standing.index, key=lambda name: (loss[name], name != BASELINE))
    return standing[names], adjusted.loc[names, names]


def _no_verdict(metric: str) -> Verdict:
    standing, pairs = pd.Series(name=metric, dtype=float), pd.DataFrame()
    detail = f"No strategy finished with a {metric} to compare."
    return Verdict(None, [], standing, pairs, pairs, _headline(None), detail, _method(None))


def _headline(winner: str | None) -> str:
    return "No clear winner." if winner is None else f"{winner} wins."


def _method(test: str | None) -> str:
    return f"{test}; Holm's correction for all pairs; {ALPHA:.0%} level." if test else "No test."


def _lead(standing: pd.Series) -> str:
    lead = f"{standing.name} {standing.iloc[0]:#.3g}"
    if len(standing) == 1:
        return lead
    return f"{lead} against {standing.iloc[1]:#.3g} for {standing.index[1]}"


def _win(standing: pd.Series, closest: float) -> str:
    return (
        f"It has {_lead(standing)}, and is significantly better than every other entrant "
        f"({_p(closest)} at the closest)."
    )


def _tie(standing: pd.Series, tied: dict[str, float]) -> str:
    others = ", ".join(f"{name} ({_p(p_value)})" for name, p_value in tied.items())
    lead = _lead(standing.iloc[:1])
    return f"{standing.index[0]} leads with {lead}, but cannot be told from {others}."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
