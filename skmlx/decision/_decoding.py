"""The label set with the best expected overlap with the truth, row by row.

An overlap is ``hits / (a * true + b * predicted + c * hits)``, and 1 if both sets are empty.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from skmlx._data.features import rows_of
from skmlx._kernels.ranking import top_k
from skmlx._runtime.jit import kernel
from skmlx.decision._allowed import repaired
from skmlx.decision._rules import Output
from skmlx.metrics import Counts, Metric, Overlap, overlap_of

_NEGLIGIBLE = 1e-13
_STEPS_PER_CALL = 2**28
_BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class Decoding:
    """The rule that picks the set of best expected `overlap`, or with None the likeliest set."""

    overlap: Overlap | None

    def apply(self, output: Output) -> Output:
        return replace(output, decided=lambda: self._sets(output))

    def _sets(self, output: Output) -> Any:
        if output.joint is None:
            proba = output.scores()
            sets = proba > 0.5 if self.overlap is None else decode_marginals(proba, self.overlap)
            if output.constraints is None:
                return sets
            return repaired(output.constraints, sets, self._gains(proba, sets))
        sets, proba = output.joint()
        if self.overlap is None:
            return sets[np.ravel(proba.argmax(axis=1))]
        return decode_joint(sets, proba, self.overlap)

    def _gains(self, proba: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """What each label adds to a set's log probability, or to first order to its overlap."""
        if self.overlap is None:
            return logit(proba)
        (a, b, c), hits = self.overlap, np.sum(proba, axis=1, where=sets)
        total = a * proba.sum(axis=1) + b * sets.sum(axis=1) + c * hits
        # A ratio of sums rises with each term whose own ratio, p / (b + c p), is above it.
        return proba - (b * hits / np.maximum(total - c * hits, 1e-300))[:, None]


def is_decodable(metric: Metric) -> bool:
    """Whether each row has a best set of its own; under precision or recall it is trivial."""
    return metric.overlap is None or (metric.average == "samples" and 0 not in metric.overlap[:2])


def decode_marginals(proba: np.ndarray, overlap: Overlap) -> np.ndarray:
    """Return the best sets if labels are independent (Ye et al. 2012).

    The best set of each size holds the likeliest labels, so only the size is searched.
    """
    n_rows, n_labels = proba.shape
    falling = np.ascontiguousarray(np.sort(proba, axis=1)[:, ::-1], dtype=np.float64)
    mean = falling.sum(axis=1)
    # More labels than this are on with negligible probability, by Bernstein's inequality.
    most = np.minimum(n_labels, mean + 8 * np.sqrt(mean) + 12).astype(np.int64)
    step = max(1, _STEPS_PER_CALL // int(most.max() * (n_labels + most.max() ** 2)))
    parts = (slice(start, start + step) for start in range(0, n_rows, step))
    a, b, c = map(float, overlap)
    size = np.concatenate([_best_sizes(falling[rows], most[rows], a, b, c) for rows in parts])
    sets = proba >= np.where(size > 0, falling[np.arange(n_rows), size - 1], np.inf)[:, None]
    for row in np.flatnonzero(sets.sum(axis=1) > size):  # ties at the edge
        sets[row, np.argsort(-proba[row], kind="stable")[size[row] :]] = False
    return sets


@kernel
def _best_sizes(falling: np.ndarray, most: np.ndarray, a: float, b: float, c: float) -> np.ndarray:
    n_rows, n_labels = falling.shape
    best_size = np.zeros(n_rows, np.int64)
    # hits[1 + h] = P(h of the first k labels are on); misses[k, 1 + m] = P(m of the rest are on).
    hits = np.zeros(most.max() + 2)
    misses = np.zeros((n_labels + 1, most.max() + 2))
    misses[n_labels, 1] = 1.0
    for row in range(n_rows):
        p, n_counts, mean = falling[row], most[row] + 1, 0.0
        for k in range(n_labels - 1, -1, -1):
            on, later, here = p[k], misses[k + 1], misses[k]
            mean += on
            for m in range(n_counts):
                value = later[m + 1] * (1 - on) + later[m] * on
                here[m + 1] = value if value > 1e-100 else 0.0  # subnormal numbers are slow
        best = misses[0, 1]
        hits[:] = 0.0
        hits[1] = 1.0
        for k in range(1, n_labels + 1):
            # Even if every true label were a hit, no larger set could do better (Jensen).
            if mean / ((a + c) * mean + b * k) <= best:
                break
            expected, rest = 0.0, misses[k]
            for h in range(min(k, n_counts - 1), -1, -1):
                hits[h + 1] = hits[h + 1] * (1 - p[k - 1]) + hits[h] * p[k - 1]
                if h > 0 and hits[h + 1] > _NEGLIGIBLE:
                    total, base = 0.0, (a + c) * h + b * k
                    for m in range(n_counts - h):
                        total += rest[m + 1] / (base + a * m)
                    expected += hits[h + 1] * h * total
            if expected > best:
                best, best_size[row] = expected, k
    return best_size


def decode_joint(sets: sparse.csr_array, proba: sparse.csr_array, overlap: Overlap) -> np.ndarray:
    """Return the best sets, given each row's probabilities `proba` of the candidate `sets`.

    For an F-measure this is the exact maximiser of Waegeman et al. (2014): among predictions of
    size k, a label adds the sum of P(set) / (a * size + b * k) over the sets that hold it. No
    such rule is known for Jaccard, which takes the best of the same predictions.
    """
    (n_sets, n_labels), lengths = sets.shape, np.diff(sets.indptr)
    sizes, size_of_set = np.unique(lengths, return_inverse=True)
    columns = size_of_set.repeat(lengths) * n_labels + sets.indices
    by_size = sparse.csr_array((sets.data, columns, sets.indptr), (n_sets, len(sizes) * n_labels))
    step = max(1, _BLOCK_CELLS // by_size.shape[1])
    parts = []
    for start in range(0, proba.shape[0], step):
        likely = proba[start : start + step].astype(np.float64)
        joint = (likely @ by_size).toarray().reshape(-1, len(sizes), n_labels)
        parts.append(_best_sets(joint, sizes, sets, likely, overlap))
    return np.vstack(parts)


def _best_sets(
    joint: np.ndarray,
    sizes: np.ndarray,
    sets: sparse.csr_array,
    proba: sparse.csr_array,
    overlap: Overlap,
) -> np.ndarray:
    """Try each size of prediction; `joint` is P(size, label on) for each row."""
    (a, b, c), (n_rows, _, n_labels) = overlap, joint.shape
    size_proba = joint.sum(axis=2) / np.maximum(sizes, 1)
    best = proba @ (np.diff(sets.indptr) == 0)
    result = np.zeros((n_rows, n_labels), bool)
    for k in range(1, n_labels + 1):
        hits = np.minimum(sizes, k)
        rows = np.flatnonzero(size_proba @ (hits / (a * sizes + b * k + c * hits)) > best)
        if len(rows) == 0:
            if k >= sizes[-1]:  # from here on that bound only falls
                break
            continue
        columns, gains = top_k(((1 / (a * sizes + b * k)) @ joint)[rows], k)
        chosen, expected = np.zeros((len(rows), n_labels), bool), gains.sum(axis=1)
        np.put_along_axis(chosen, columns, True, axis=1)
        if c:
            # Here the gains add up to half of F1, which Jaccard never exceeds.
            contenders = np.flatnonzero(2 * expected > best[rows])
            expected[contenders] = _expected(
                chosen[contenders], sets, proba[rows[contenders]], overlap
            )
        better = expected > best[rows] + 1e-12
        best[rows[better]], result[rows[better]] = expected[better], chosen[better]
    return result


def _expected(
    chosen: np.ndarray, sets: sparse.csr_array, proba: sparse.csr_array, overlap: Overlap
) -> np.ndarray:
    row, truths = rows_of(proba), sets[proba.indices]
    pair = rows_of(truths)
    hits = np.bincount(pair, chosen[row[pair], truths.indices], len(row))
    values = overlap_of(Counts(hits, np.diff(truths.indptr), chosen.sum(axis=1)[row]), overlap)
    return np.bincount(row, proba.data * values, len(chosen))
