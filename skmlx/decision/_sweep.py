"""The one threshold that is best for a set metric, by an exact sweep.

Cells are switched on from the highest score down, and each changes only the counts of its own
line: its row or its label, as the metric averages. The sweep stops once it could not win even if
every true cell still to come were a hit and no other were on.
"""

from typing import NamedTuple

import numpy as np

from skmlx._data.features import rows_of
from skmlx._data.labels import Labels
from skmlx.decision._sets import between
from skmlx.metrics import Counts, Metric, overlap_of, ratio


class _Cells(NamedTuple):
    row: np.ndarray
    column: np.ndarray
    score: np.ndarray
    is_true: np.ndarray
    next_score: float


def line_values(metric: Metric, counts: Counts) -> np.ndarray:
    """What each line (a row, a label, or all cells pooled) scores with these counts."""
    if metric.overlap:
        return overlap_of(counts, metric.overlap, float(metric.average in ("samples", "micro")))
    errors = counts.true + counts.predicted - 2 * counts.hits
    # What is left are subset accuracy and Hamming loss.
    return (errors == 0).astype(np.float64) if metric.average == "samples" else -errors


def best_threshold(
    scores: np.ndarray, truth: Labels, metric: Metric, weight: np.ndarray | None
) -> float:
    """Return the best threshold. Cells that score infinity are on, or off, whatever it is."""
    is_pooled = metric.average == "micro"
    sweep = _running_pooled_values if is_pooled else _running_values
    n_cells = 2 * truth.on.nnz + 1 if is_pooled else 4 * truth.on.nnz + 2 * len(truth)
    while True:
        cells = best_cells(scores, truth, n_cells)
        values, bound = sweep(cells, truth, metric, weight)
        best = _best_stop(cells, values)
        if cells.next_score == -np.inf or bound <= values[best]:
            return _threshold_after(cells, best)
        n_cells = 3 * max(n_cells, len(cells.score))


def two_class_threshold(
    scores: np.ndarray, truth: Labels, metric: Metric, weight: np.ndarray | None
) -> float:
    """Return the best threshold for the second of two classes, with both counted as scorers do."""
    cells = best_cells(scores, truth, scores.size)
    step = np.ones(len(truth)) if weight is None else weight[cells.row]
    hits, predicted = running(0, step * cells.is_true), running(0, step)
    n_second, n_rows = hits[-1], predicted[-1]
    first_hits = n_rows - n_second - (predicted - hits)
    if metric.average in ("macro", "weighted"):
        first = line_values(metric, Counts(first_hits, n_rows - n_second, n_rows - predicted))
        second = line_values(metric, Counts(hits, n_second, predicted))
        share = 0.5 if metric.average == "macro" else n_second / n_rows
        values = (1 - share) * first + share * second
    else:  # with one class to a row, all other set metrics rise with the accuracy
        values = (hits + first_hits) / n_rows
    return _threshold_after(cells, _best_stop(cells, values))


def cardinality_threshold(scores: np.ndarray, truth: Labels, weight: np.ndarray | None) -> float:
    """Return the threshold at which about as many cells are on as in `truth`."""
    weight = np.ones(len(truth)) if weight is None else weight
    target, n_cells = weight @ np.diff(truth.on.indptr), truth.on.nnz + 1
    while True:
        cells = best_cells(scores, truth, n_cells)
        totals, stops = running(0, weight[cells.row]), _stops(cells)
        if cells.next_score == -np.inf or totals[-1] >= target:
            return _threshold_after(cells, stops[np.argmin(np.abs(totals[stops] - target))])
        n_cells = 3 * max(n_cells, len(cells.score))


def best_cells(scores: np.ndarray, truth: Labels, n_cells: int) -> _Cells:
    """The annotated cells among the `n_cells` highest and their ties, best first."""
    flat = scores.ravel()
    place = max(0, flat.size - n_cells)
    parted = np.partition(flat, place)
    lowest, rest = max(parted[place], np.finfo(flat.dtype).min), parted[:place]
    next_score = float(rest.max(where=rest < lowest, initial=-np.inf))
    at = np.flatnonzero(flat >= lowest)
    marks = np.zeros(flat.size, np.int8)
    for mark, cells in ((1, truth.on), (-1, truth.missing)):
        if cells is not None:
            marks[rows_of(cells) * truth.shape[1] + cells.indices] = mark
    at = at[marks[at] >= 0]
    at = at[np.argsort(-flat[at])]
    row, column = np.divmod(at, truth.shape[1])
    return _Cells(row, column, flat[at], marks[at] == 1, next_score)


def _stops(cells: _Cells) -> np.ndarray:
    """The numbers of cells that some threshold lets pass."""
    edges = np.concatenate([[np.inf], cells.score, [-np.inf]])
    return np.flatnonzero(edges[:-1] > edges[1:])


def _best_stop(cells: _Cells, values: np.ndarray) -> int:
    stops = _stops(cells)
    # Of equally good stops, the first predicts least.
    return stops[np.argmax(values[stops] >= values[stops].max() - 1e-12)]


def _threshold_after(cells: _Cells, n_on: int) -> float:
    edges = np.concatenate([[np.inf], cells.score, [cells.next_score]])
    if edges[n_on] == np.inf:
        return np.inf
    return float(between(edges[n_on], edges[n_on + 1]))


def running(start: float, changes: np.ndarray) -> np.ndarray:
    return start + np.concatenate([[0], np.cumsum(changes)])


def _running_pooled_values(
    cells: _Cells, truth: Labels, metric: Metric, weight: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """As `_running_values`, where all cells are one line and so need no second sort."""
    step = np.ones(len(cells.row)) if weight is None else weight[cells.row]
    hits, predicted = running(0, step * cells.is_true), running(0, step)
    true = truth.counts(weight)[0].sum(keepdims=True)
    at_best = Counts(true, true, true + predicted[-1] - hits[-1])
    return line_values(metric, Counts(hits, true, predicted)), float(
        line_values(metric, at_best)[0]
    )


def _running_values(
    cells: _Cells, truth: Labels, metric: Metric, weight: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """Return the metric with 0, 1, 2... cells on, and a bound on it for any more cells."""
    row_weight = np.ones(len(truth)) if weight is None else weight
    if metric.average == "samples":
        line, step, true = cells.row, np.ones(len(cells.row)), np.diff(truth.on.indptr)
        line_weight = row_weight
    else:
        line, step, true = cells.column, row_weight[cells.row], truth.counts(weight)[0]
        line_weight = true if metric.average == "weighted" else np.ones(len(true))

    order = np.argsort(line.astype(np.min_scalar_type(len(true))), kind="stable")
    sizes = np.bincount(line, minlength=len(true))
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)

    def before_and_after(steps: np.ndarray) -> np.ndarray:
        totals, result = running(0, steps[order]), np.empty((2, len(order)))
        result[0, order], result[1, order] = totals[:-1] - totals[first], totals[1:] - totals[first]
        return result

    def totals(counts: Counts, weights: np.ndarray) -> np.ndarray:
        # A macro average leaves out the labels that are neither true nor predicted.
        used = (counts.true + counts.predicted > 0) | (metric.average != "macro")
        return np.stack([weights * line_values(metric, counts), weights * used])

    steps = Counts(before_and_after(step * cells.is_true), true[line], before_and_after(step))
    changes = np.diff(totals(steps, line_weight[line]), axis=1)[:, 0]
    start = totals(Counts(0 * true, true, 0 * true), line_weight).sum(axis=1)
    false_alarms = np.bincount(line, step * ~cells.is_true, len(true))
    bound = totals(Counts(true, true, true + false_alarms), line_weight).sum(axis=1)
    value, n_lines = map(running, start, changes)
    return ratio(value, n_lines, 1.0), float(ratio(bound[0], bound[1], 1.0))
