"""Score a search on rows that had no part in its choices."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skmlx._data.labels import Labels, marks
from skmlx._runtime.checks import make_rng
from skmlx.auto._blending import Trial, blend
from skmlx.auto._search import Search
from skmlx.metrics import jackknife_error, label_report

_BLOCKS = 10
# Above this many held-out scores, choosing on a half is as good as on four fifths.
_MANY_CELLS = 500_000


class Estimate(NamedTuple):
    score: float
    interval: tuple[float, float]
    label_table: dict[str, np.ndarray]


def estimate(search: Search, seed: int) -> Estimate:
    """Cross-validate the choice of blend, calibration and decision rule on the held-out rows."""
    block = _blocks(search, seed)
    n_parts = 2 if search.trials[0].proba.size > _MANY_CELLS else 5
    proba = np.empty_like(search.trials[0].proba)
    sets = np.empty(proba.shape, bool)
    for part in np.unique(block % n_parts):
        is_scored = block % n_parts == part
        choice, scored = search.take(~is_scored).best(), search.take(is_scored)
        proba[is_scored], sets[is_scored] = choice.output(scored)
        if search.metric.needs == "scores" and search.metric.average in ("macro", "weighted"):
            # Calibration keeps each label's order, but maps that differ by part would not.
            proba[is_scored] = blend(scored.trials, choice.weights)

    marked = marks(sets)

    def merit(rows: np.ndarray) -> float:
        weight = None if search.weight is None else search.weight[rows]
        scores = None if search.metric.needs == "sets" else proba[rows]
        return search.metric.score(search.truth[rows], marked[rows], scores, weight)

    score = merit(np.arange(len(block)))
    partial_scores = np.array([merit(block != left_out) for left_out in np.unique(block)])
    interval = _interval(score, partial_scores, len(block), search.metric.greater_is_better)
    return Estimate(score, interval, label_table(search.truth, Trial(proba, sets), search.weight))


def no_estimate(labels: Labels, weight: np.ndarray | None) -> Estimate:
    """Only the support of each label is known."""
    everything = Trial(np.full(labels.shape, 0.5), np.ones(labels.shape, bool))
    table = label_table(labels, everything, weight)
    unknown = {name: np.full(len(column), np.nan) for name, column in table.items()}
    return Estimate(np.nan, (np.nan, np.nan), unknown | {"support": table["support"]})


def label_table(truth: Labels, output: Trial, weight: np.ndarray | None) -> dict[str, np.ndarray]:
    space = truth.space
    predicted = Labels(space, marks(output.sets)).named_columns()
    proba = space.probabilities(output.proba) if space.is_classes else output.proba
    report = label_report(truth.named_columns(), predicted, proba, sample_weight=weight)
    return {column: report[column].to_numpy() for column in report}


def _blocks(search: Search, seed: int) -> np.ndarray:
    """Deal the rows out to up to ten blocks, group by group."""
    unit, _ = pd.factorize(search.rows if search.groups is None else search.groups)
    if unit.max() == 0:
        unit, _ = pd.factorize(search.rows)
    return make_rng(seed).permutation(unit.max() + 1)[unit] % _BLOCKS


def _interval(
    score: float, partial_scores: np.ndarray, n_rows: int, greater_is_better: bool
) -> tuple[float, float]:
    """The 95% interval of the delete-a-group jackknife."""
    radius = stats.t.ppf(0.975, len(partial_scores) - 1) * jackknife_error(partial_scores)
    if radius == 0:  # no mistake was seen, which leaves room for three (the rule of three)
        radius = 3 / n_rows
    lowest, highest = (0, 1) if greater_is_better else (-np.inf, 0)
    return float(max(score - radius, lowest)), float(min(score + radius, highest))
