"""Score a search on rows that had no part in its choices."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skmlx._data.labels import Labels, marks
from skmlx._runtime.checks import make_rng
from skmlx.auto._blending import Trial, blend
from skmlx.auto._search import Search
from skmlx.auto._unseen import NEW_ROWS, macro_on_new_rows
from skmlx.metrics import compare, jackknife_error, label_report

_BLOCKS = 10
# Above this many held-out scores, choosing on a half is as good as on four fifths.
_MANY_CELLS = 500_000


class Estimate(NamedTuple):
    """The `score` is for new rows, which may hold more labels than the held-out ones."""

    score: float
    interval: tuple[float, float]
    held_out_score: float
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
    output = Trial(proba, sets)
    expected = min(score, _with_unseen_labels(search, output, score))
    radius = _radius(partial_scores, len(block))
    lowest, highest = (0, 1) if search.metric.greater_is_better else (-np.inf, 0)
    interval = float(max(expected - radius, lowest)), float(min(score + radius, highest))
    return Estimate(expected, interval, score, label_table(search.truth, output, search.weight))


def no_estimate(labels: Labels, weight: np.ndarray | None) -> Estimate:
    """Only the support of each label is known."""
    everything = Trial(np.full(labels.shape, 0.5), np.ones(labels.shape, bool))
    table = label_table(labels, everything, weight)
    unknown = {name: np.full(len(column), np.nan) for name, column in table.items()}
    return Estimate(np.nan, (np.nan, np.nan), np.nan, unknown | {"support": table["support"]})


def label_table(truth: Labels, output: Trial, weight: np.ndarray | None) -> dict[str, np.ndarray]:
    space = truth.space
    predicted = Labels(space, marks(output.sets)).named_columns()
    proba = space.probabilities(output.proba) if space.is_classes else output.proba
    report = label_report(truth.named_columns(), predicted, proba, sample_weight=weight)
    return {column: report[column].to_numpy() for column in report}


def _with_unseen_labels(search: Search, output: Trial, score: float) -> float:
    truth, metric = search.truth, search.metric
    if metric.average != "macro" or truth.space.binary or len(truth) >= NEW_ROWS:
        return score
    predicted = Labels(truth.space, marks(output.sets))
    proba = truth.space.probabilities(output.proba) if truth.space.is_classes else output.proba
    values: Any = metric.compute(compare(truth, predicted, proba, search.weight), average=None)
    if np.isnan(values).all():
        return score
    return macro_on_new_rows(values, truth, _units(search), search.structure.labels)


def _blocks(search: Search, seed: int) -> np.ndarray:
    """Deal the rows out to up to ten blocks, group by group."""
    unit = _units(search)
    return make_rng(seed).permutation(unit.max() + 1)[unit] % _BLOCKS


def _units(search: Search) -> np.ndarray:
    """Number the groups, or the rows if there are not several groups."""
    unit, _ = pd.factorize(search.rows if search.groups is None else search.groups)
    return unit if unit.max() > 0 else pd.factorize(search.rows)[0]


def _radius(partial_scores: np.ndarray, n_rows: int) -> float:
    """Half the width of the 95% interval of the delete-a-group jackknife."""
    radius = stats.t.ppf(0.975, len(partial_scores) - 1) * jackknife_error(partial_scores)
    # If no mistake was seen, there is room for three (the rule of three).
    return float(radius or 3 / n_rows)
