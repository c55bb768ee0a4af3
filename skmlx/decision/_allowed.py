"""The best label sets among those that break no rule."""

import numpy as np
from scipy import sparse

from skmlx._data.constraints import Constraints
from skmlx._kernels.ranking import top_k
from skmlx.decision._branching import mark_broken, search

# A search may look at this many cells for a row, which takes about as long as an integer program.
_CELLS_PER_ROW = 2**22
_ROWS_PER_CALL = 256


def repaired(
    constraints: Constraints,
    sets: np.ndarray,
    gains: np.ndarray,
    min_labels: int = 0,
    max_labels: int | None = None,
) -> np.ndarray:
    """Replace each set that breaks a rule by the allowed set with the highest sum of `gains`.

    The limits on a set's size give way only where the rules leave no choice.
    """
    sets, is_broken = np.array(sets, bool, order="C"), np.zeros(len(sets), bool)
    mark_broken(constraints.graph, sets, is_broken)
    if constraints.never_empty:
        is_broken |= ~sets.any(axis=1)
        min_labels = max(1, min_labels)
    limits = int(min_labels), int(sets.shape[1] if max_labels is None else max_labels)
    broken, most_nodes = np.flatnonzero(is_broken), 1 + _CELLS_PER_ROW // sets.shape[1]
    for start in range(0, len(broken), _ROWS_PER_CALL):
        rows = broken[start : start + _ROWS_PER_CALL]
        own = _finite(gains[rows])
        best, is_solved = search(constraints.graph, own, limits, most_nodes)
        for hard in np.flatnonzero(~is_solved):
            best[hard] = _integer_program(constraints, own[hard], limits)
        sets[rows] = best
    return sets


def allowed_top_k(
    constraints: Constraints, scores: np.ndarray, k: int, are_margins: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The columns and scores of the best allowed set of up to `k` labels, best first.

    A row with fewer labels repeats its last one, with the lowest possible score.
    """
    # Of equal scores, the parent's comes first.
    top_down = constraints.hierarchy.top_down
    places, values = top_k(scores[:, top_down], k)
    if not constraints.has_groups:
        return top_down[places], values
    sets = np.zeros(scores.shape, bool)
    np.put_along_axis(sets, top_down[places], True, axis=1)
    # Any label is better than none. Margins have no scale on which fewer labels could be better.
    gains = scores.astype(np.float64) + 1e-12
    sets = repaired(constraints, sets, gains, k if are_margins else 1, k)
    places, values = top_k(np.where(sets, scores, -np.inf)[:, top_down], k)
    last = np.minimum(np.arange(k), sets.sum(axis=1, keepdims=True) - 1)
    values[last < np.arange(k)] = -np.inf if are_margins else 0
    return top_down[np.take_along_axis(places, last, axis=1)], values


def _finite(gains: np.ndarray) -> np.ndarray:
    """An infinite gain, as from a label that is never to be predicted, outweighs all others."""
    total = np.abs(gains).sum(axis=1, keepdims=True, where=np.isfinite(gains), dtype=np.float64)
    return np.ascontiguousarray(np.clip(gains, -1 - total, 1 + total))


def _integer_program(
    constraints: Constraints, gain: np.ndarray, limits: tuple[int, int]
) -> np.ndarray:
    """Solve one row. The last variable is the number of labels by which it misses the limits."""
    from scipy.optimize import milp  # slow to import, and seldom needed

    n_labels, (children, parents) = len(gain), constraints.hierarchy.parents.nonzero()
    unit = sparse.eye_array(n_labels, n_labels + 1, format="csr")
    required = np.flatnonzero(constraints.is_required)
    groups, conditions = constraints.groups @ unit, constraints.conditions[required] @ unit
    size, miss = np.append(np.ones(n_labels), 0), np.append(np.zeros(n_labels), 1)
    at_most = [
        (unit[children] - unit[parents], np.zeros(len(children))),
        (groups, np.ones(groups.shape[0])),
        (conditions - groups[required], np.diff(conditions.indptr) - 1),
        (sparse.csr_array(np.array([-size - miss, size - miss])), [-limits[0], limits[1]]),
    ]
    matrices, highest = zip(*at_most, strict=True)
    result = milp(
        np.append(-gain, 1 + np.abs(gain).sum()),
        constraints=(sparse.vstack(matrices), -np.inf, np.concatenate(highest)),
        integrality=np.ones(n_labels + 1),
        bounds=(0, np.append(np.ones(n_labels), np.inf)),
        options={"mip_rel_gap": 0},
    )
    if result.x is None:
        raise ValueError("No set of labels keeps all the rules. Remove a group from exactly_one.")
    return result.x[:-1] > 0.5
