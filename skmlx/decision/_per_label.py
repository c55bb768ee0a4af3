"""A threshold for each label, shrunk towards the global one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from skmlx._data.labels import Labels
from skmlx.decision._sets import between
from skmlx.decision._sweep import line_values, running
from skmlx.metrics import Counts, Metric, compare, label_columns

# Given a label, its rows from best to worst and which of them are true, the metric with the
# first 0, 1, 2... of these on, in units of about one hit.
Objective = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


def label_thresholds(
    scores: np.ndarray,
    truth: Labels,
    metric: Metric,
    weight: np.ndarray,
    shared: float,
    shrinkage: float,
    from_margins: bool,
) -> np.ndarray:
    """Sweep each label's threshold while the other labels stay at the `shared` one."""
    objective = _objective(scores > shared, truth, metric, weight)
    thresholds = np.full(truth.shape[1], shared)
    for label, (column, true, missing) in enumerate(label_columns(scores, truth)):
        n_true = weight[true].sum()
        # One true row says nothing: the fold that scored it had never seen the label.
        if n_true <= (1 if shrinkage else 0):
            continue
        is_true, counted = np.zeros(len(column), bool), weight > 0
        is_true[true], counted[missing] = True, False
        rows = _rows_in_play(column, counted, min(shared, column[is_true & counted].min()))
        values = objective(label, rows, is_true[rows])
        sweep = _Sweep(column[rows], is_true[rows], values)
        pull = shrinkage / (shrinkage + n_true)
        thresholds[label] = sweep.choose(shared, pull, np.sqrt(n_true) / 2, from_margins)
    return thresholds


def _rows_in_play(column: np.ndarray, counted: np.ndarray, lowest: float) -> np.ndarray:
    """The counted rows down to the next score under `lowest`, best first; most lie far below."""
    floor = column.max(where=counted & (column < lowest), initial=-np.inf)
    rows = np.flatnonzero(counted & (column >= floor))
    return rows[np.argsort(-column[rows])]


class _Sweep:
    """One label's metric as a function of its threshold."""

    def __init__(self, falling: np.ndarray, is_true: np.ndarray, values: np.ndarray) -> None:
        self.rising, self.values = falling[::-1].astype(np.float64), values
        # The best threshold lies just under a true row's score, or over all scores.
        own = np.unique(falling[is_true])[::-1]
        below = self.rising[np.maximum(self.rising.searchsorted(own) - 1, 0)]
        self.candidates = np.append(self.rising[-1], between(own, below))

    def value_at(self, thresholds: np.ndarray) -> np.ndarray:
        return self.values[len(self.rising) - self.rising.searchsorted(thresholds, "right")]

    def choose(self, shared: float, pull: float, noise: float, from_margins: bool) -> float:
        """Move the share `pull` of the way to `shared`, but give up no more than `noise` hits."""
        values = self.value_at(self.candidates)
        best = values.argmax()
        if best == 0:
            return max(shared, self.candidates[0])
        if pull == 0:
            return self.candidates[best]
        scale, unscale = (np.asarray, np.asarray) if from_margins else (_finite_logit, expit)
        # The exact peak is noisy; the mean of the thresholds that come close to it is not.
        own = np.average(scale(self.candidates[1:]), weights=np.exp(values[1:] - values[best]))
        target = scale(np.clip(shared, self.rising[0], self.rising[-1]))
        path = unscale(own + np.linspace(pull, 0, 9) * (target - own))
        allowed = path[self.value_at(path) >= values[best] - noise]
        return allowed[0] if len(allowed) else self.candidates[best]


def _finite_logit(proba: Any) -> Any:
    return logit(np.clip(proba, 1e-15, 1 - 1e-15))


def _objective(sets: np.ndarray, truth: Labels, metric: Metric, weight: np.ndarray) -> Objective:
    c = compare(truth.independent(), sets, None, weight)
    n_true = c.per_label.true

    def by_label(label: int, rows: np.ndarray, is_true: np.ndarray) -> np.ndarray:
        own = running(0, weight[rows] * is_true), n_true[label], running(0, weight[rows])
        if metric.average != "micro":
            return n_true[label] * line_values(metric, Counts(*own))
        others = (total.sum() - total[label] for total in c.per_label)
        pooled = Counts(*map(np.add, own, others))
        return (n_true.sum() if metric.overlap else 1) * line_values(metric, pooled)

    def by_row(label: int, rows: np.ndarray, is_true: np.ndarray) -> np.ndarray:
        (hits, true, predicted), was_on = (total[rows] for total in c.per_row), sets[rows, label]
        off = Counts(hits - (was_on & is_true), true, predicted - was_on)
        on = Counts(off.hits + is_true, true, off.predicted + 1)
        gains = weight[rows] * (line_values(metric, on) - line_values(metric, off))
        return max(1, n_true.sum() / weight.sum()) * running(0, gains)

    return by_row if metric.average == "samples" else by_label
