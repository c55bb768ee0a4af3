"""Turn scores into a verdict that can be defended."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skmlx.benchmark._records import BASELINE, Cell, DataSummary, Settings
from skmlx.benchmark._statistics import (
    corrected_paired_test,
    friedman_test,
    holm,
    jackknife_paired_test,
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
        Mean score on one data set, or mean rank over several, best first.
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


def judge_one(finished: dict[str, list[Cell]], data: DataSummary, settings: Settings) -> Verdict:
    """Judge the strategies that finished every fold of one data set."""
    scores, sign = _score_table(finished, settings)
    if scores.empty:
        p_values, method = np.ones((0, 0)), "No test"
    elif data.n_folds > 1:
        p_values = corrected_paired_test(scores.to_numpy(), data.test_ratio)
        method = f"Paired t-test over {len(scores)} folds, corrected for shared training rows"
    else:
        partial = np.array([finished[name][0].partial_scores for name in scores], dtype=float).T
        p_values = jackknife_paired_test(scores.mean().to_numpy(), partial)
        method = f"Paired jackknife t-test over {len(partial)} blocks of test rows"
    verdict = _verdict(scores.mean().rename(settings.scoring), -sign, p_values, method)
    if len(verdict.leaders) < 2 or BASELINE in verdict.leaders:
        return verdict
    fastest = min(verdict.leaders, key=lambda name: sum(cell.seconds for cell in finished[name]))
    return replace(
        verdict, detail=f"{verdict.detail} Of the tied strategies, the fastest is {fastest}."
    )


def judge_several(finished: list[dict[str, list[Cell]]], settings: Settings) -> Verdict:
    """Judge the strategies that finished every data set."""
    tables = [_score_table(cells, settings) for cells in finished]
    means = pd.DataFrame([scores.mean() * sign for scores, sign in tables])
    scores = means.dropna(axis=1)
    if scores.empty:
        return _verdict(pd.Series(name=settings.scoring), 1, np.ones((0, 0)), "No test")
    overall, ranks, p_values = friedman_test(scores.to_numpy())
    method = f"Friedman test over {len(scores)} data sets ({_p(overall)}), then pairs of mean ranks"
    remark = "".join(
        f" {name} is left out, as it did not finish every data set."
        for name in means.columns.difference(scores.columns)
    )
    standing = pd.Series(ranks, scores.columns, name="mean rank")
    return _verdict(standing, 1, p_values, method, overall < ALPHA, remark)


def _score_table(finished: dict[str, list[Cell]], settings: Settings) -> tuple[pd.DataFrame, int]:
    """The deciding score by fold and strategy, where defined, and the sign that makes more best."""
    columns = {
        name: [cell.scores[settings.scoring] for cell in cells] for name, cells in finished.items()
    }
    scores = pd.DataFrame(columns, dtype=float).dropna(how="all").dropna(axis=1)
    sign = -1 if settings.scoring in settings.lower_is_better else 1
    return (scores if len(scores) else pd.DataFrame()), sign


def _verdict(
    standing: pd.Series,
    order: int,
    p_values: np.ndarray,
    method: str,
    any_differ: bool = True,
    remark: str = "",
) -> Verdict:
    adjusted = pd.DataFrame(holm(p_values), standing.index, standing.index)
    # An entrant that only equals the baseline must not be listed ahead of it.
    names = sorted(standing.index, key=lambda name: (order * standing[name], name != BASELINE))
    standing, adjusted = standing[names], adjusted.loc[names, names]
    differs = (adjusted < ALPHA) & any_differ
    leaders = [name for name in names if not differs.loc[names[0], name]]
    stands_alone = len(leaders) == 1 and len(names) > 1
    winner = names[0] if stands_alone and names[0] != BASELINE else None
    headline, detail = _words(standing, adjusted, leaders, winner)
    method += f"; Holm's correction for all pairs; {ALPHA:.0%} level."
    return Verdict(winner, leaders, standing, differs, adjusted, headline, detail + remark, method)


def _words(
    standing: pd.Series, p_values: pd.DataFrame, leaders: list[str], winner: str | None
) -> tuple[str, str]:
    if len(standing) < 2:
        return "No clear winner.", f"No strategy finished with a {standing.name} to compare."
    best, second = standing.index[:2]
    lead = f"{standing.name} {standing[best]:#.3g} against {standing[second]:#.3g} for {second}"
    if winner:
        return f"{best} wins.", (
            f"It has {lead}, and is significantly better than every other entrant "
            f"({_p(p_values.loc[best].drop(best).max())} at the closest)."
        )
    if best == BASELINE:
        return (
            "No clear winner.",
            f"Nothing beats the baseline, which ignores the features: {lead}.",
        )
    tied = ", ".join(f"{name} ({_p(p_values.loc[best, name])})" for name in leaders[1:])
    lead = f"{standing.name} {standing[best]:#.3g}"
    return "No clear winner.", f"{best} leads with {lead}, but cannot be told from {tied}."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
