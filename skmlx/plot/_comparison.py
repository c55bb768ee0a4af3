"""Figures of a comparison."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from skmlx._runtime.display import printable
from skmlx.plot._results import Results
from skmlx.plot._style import COLOURS, GREY, LITERAL, axes, legend, log_scale, name_ticks

_MARKERS = "os^Dv"
_FEW_LABELS = 40


def scores(
    results: Results,
    *,
    metric: str | None = None,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each strategy's score on each fold, and their mean.

    Parameters
    ----------
    results : Results
        From `skmlx.benchmark.compare`.
    metric : str, default=None
        One of the metrics of the run; by default, the deciding one.
    dataset : str, default=None
        Which data set, if there are several.
    ax : Axes, default=None
        Where to draw; by default, on a new figure.
    """
    frame, metric = _summary(results, dataset, metric)
    folds = results.to_frame(per_fold=True)
    folds = folds[folds["dataset"] == results.dataset(dataset).name]
    ax, styles = axes(ax), _styles(results)
    for row, name in enumerate(frame.index):
        values = folds.loc[folds["strategy"] == name, metric]
        ax.plot(values, np.full(len(values), row), alpha=0.55, linestyle="", **styles[name])
    ax.plot(frame[metric], range(len(frame)), "k|", markersize=16)
    name_ticks(ax.yaxis, frame.index)
    ax.set(xlabel=metric, ylim=(len(frame) - 0.5, -0.5))
    ax.grid(axis="x", alpha=0.3)
    return ax


def quality_against_time(
    results: Results,
    *,
    metric: str | None = None,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot score against fit and predict time. The parameters are those of `scores`.

    A line joins the strategies that no faster one beats. The baseline is a dotted level.
    """
    frame, metric = _summary(results, dataset, metric)
    ax, styles, handles = axes(ax), _styles(results), []
    seconds = frame["fit_seconds"] + frame["predict_seconds"]
    for name, row in frame.iterrows():
        if name == "baseline":
            handles.append(ax.axhline(row[metric], color=GREY, linestyle=":"))
            continue
        spread = np.nan_to_num(row[f"{metric}_std"])
        bar = ax.errorbar(seconds[name], row[metric], spread, linestyle="", **styles[name])
        handles.append(bar[0])
    by_time = frame.loc[seconds.sort_values().index, metric].drop("baseline", errors="ignore")
    lower = metric in results.settings.lower_is_better
    front = by_time[by_time == (by_time.cummin() if lower else by_time.cummax())]
    ax.step(seconds[front.index], front, where="post", color=GREY, linewidth=1, zorder=0)
    ax.set(xlabel="seconds to fit and predict", ylabel=metric)
    log_scale(ax, "x")
    legend(ax, handles, frame.index, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def critical_difference(
    results: Results,
    *,
    metric: str | None = None,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Place the strategies on one scale, and join those that the verdict cannot tell apart.

    The scale is the mean rank over all data sets, or the score if there is only one or
    `dataset` is given. The best is on the left. The parameters are those of `scores`.
    """
    verdict = results.verdict(dataset, metric=metric)
    standing, ax, styles = verdict.standing, axes(ax), _styles(results)
    groups = _alike_runs(verdict.differs.to_numpy())
    for level, (first, last) in enumerate(groups, start=1):
        ends = standing.iloc[[first, last]]
        ax.plot(ends, [level / 2] * 2, "k", linewidth=4, solid_capstyle="round", zorder=3)
    for row, (name, value) in enumerate(standing.items()):
        depth, colour = len(groups) / 2 + 1 + row, styles[name]["color"]
        ax.plot([value, value], [0, depth], color=colour, linewidth=1.2)
        ax.plot([value], [0], clip_on=False, zorder=4, **styles[name])
        ax.annotate(
            f"{printable(name, 28)}  {value:#.3g}", (value, depth), (-0.02, depth),
            textcoords=("axes fraction", "data"), ha="right", va="center",
            arrowprops={"arrowstyle": "-", "color": colour, "shrinkB": 0, "relpos": (1, 0.5)},
            **LITERAL,
        )  # fmt: skip
    ax.set(xlabel=standing.name, yticks=[], ylim=(len(groups) / 2 + len(standing) + 0.5, 0))
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.xaxis.set_inverted(len(standing) > 1 and standing.iloc[0] > standing.iloc[-1])
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return ax


def label_f1(results: Results, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each label's F1 against the number of rows that have it.

    With many labels, lines give each strategy's mean over labels of like frequency, and only
    the best strategy's labels are dots.
    """
    counts = np.array(results.dataset(dataset).label_counts)
    names = _summary(results, dataset, None)[0].index.drop("baseline", errors="ignore")
    f1, counts = results.label_f1(dataset).loc[counts > 0, names], counts[counts > 0]
    ax, styles = axes(ax), _styles(results)
    if len(counts) <= _FEW_LABELS:
        handles = [ax.plot(counts, f1[n], linestyle="", alpha=0.7, **styles[n])[0] for n in names]
    else:
        for name in names[:1]:
            ax.plot(counts, f1[name], ".", color=styles[name]["color"], alpha=0.2, rasterized=True)
        bins = np.digitize(counts, np.geomspace(counts.min(), counts.max() + 1, 9))
        centres, means = pd.Series(counts).groupby(bins).median(), f1.groupby(bins).mean()
        handles = [ax.plot(centres, means[n], markersize=4, **styles[n])[0] for n in names]
    ax.set(xlabel="rows with the label", ylabel="F1", ylim=(-0.03, 1.03))
    log_scale(ax, "x")
    legend(ax, handles, names, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _summary(results: Results, dataset: str | None, metric: str | None) -> tuple[pd.DataFrame, str]:
    """The rows of the strategies that have a score, best first, and the metric's name."""
    metric = metric or results.settings.scoring
    if metric not in results.settings.metrics:
        raise ValueError(f"metric must be one of {results.settings.metrics}, not {metric!r}.")
    frame = results.to_frame()
    frame = frame[frame["dataset"] == results.dataset(dataset).name]
    return frame.dropna(subset=metric).set_index("strategy"), metric


def _styles(results: Results) -> dict[Any, dict[str, Any]]:
    """A strategy looks the same in every figure."""
    names = dict.fromkeys(cell.strategy for cell in results.cells if cell.strategy != "baseline")
    styles = {
        name: {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}
        for index, name in enumerate(names)
    }
    return styles | {"baseline": {"color": GREY, "marker": "o"}}


def _alike_runs(differs: np.ndarray) -> list[tuple[int, int]]:
    """The first and last position of each longest run of neighbours of which no two differ."""
    runs: list[tuple[int, int]] = []
    for first in range(len(differs)):
        last = first
        while last + 1 < len(differs) and not differs[last + 1, first : last + 1].any():
            last += 1
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs
