"""Branch and bound for the allowed label set with the highest total gain.

A node fixes some labels on or off. Its bound is the best set that keeps the limits on size and the
groups that do not overlap. These form a matroid, so a greedy choice finds that set. If it breaks
another rule, the search branches on a label of that rule.
"""

from typing import NamedTuple

import numpy as np

from skmlx._data.constraints import Constraints
from skmlx._runtime.jit import kernel
from skmlx.decision._coherence import Lists, as_lists

_OFF, _FREE, _ON = -1, 0, 1
_ALLOWED, _HOPELESS = -1, -2
_MOST_DEPTH = 200


class Graph(NamedTuple):
    """`Constraints` as kernels take them."""

    ancestors: Lists
    descendants: Lists
    groups: Lists
    groups_of_label: Lists
    conditions: Lists
    required: np.ndarray
    home_group: np.ndarray

    @classmethod
    def of(cls, c: Constraints) -> "Graph":
        tree = c.hierarchy
        matrices = tree.ancestors, tree.descendants, c.groups, c.groups_of_label, c.conditions
        ancestors, descendants, groups, groups_of_label, conditions = map(as_lists, matrices)
        required = np.flatnonzero(c.is_required)
        return cls(
            ancestors, descendants, groups, groups_of_label, conditions, required, c.home_group
        )


@kernel
def _row(lists: Lists, at: int) -> np.ndarray:
    return lists[1][lists[0][at] : lists[0][at + 1]]


@kernel
def _count(labels: np.ndarray, chosen: np.ndarray) -> int:
    count = 0
    for label in labels:
        if chosen[label]:
            count += 1
    return count


@kernel
def are_allowed(graph: Graph, sets: np.ndarray) -> np.ndarray:
    result, state = np.empty(len(sets), np.bool_), np.zeros(sets.shape[1], np.int8)
    order = np.arange(sets.shape[1])
    for row in range(len(sets)):
        result[row] = _branching_label(graph, sets[row], state, order) == _ALLOWED
    return result


@kernel
def search(
    graph: Graph,
    gains: np.ndarray,
    orders: np.ndarray,
    limits: tuple[int, int],
    most_nodes: int,
    sets: np.ndarray,
) -> np.ndarray:
    """Write each row's best set into `sets`, and mark the rows that were solved in `most_nodes`.

    `orders` sorts each row's gains, best first. A size outside the `limits` is the last resort.
    """
    n_rows, n_labels = gains.shape
    stack = np.empty((_MOST_DEPTH + 1, n_labels), np.int8)
    chosen, is_taken = np.empty(n_labels, np.bool_), np.empty(len(graph.groups[0]), np.bool_)
    is_solved = np.zeros(n_rows, np.bool_)
    for row in range(n_rows):
        gain, order = gains[row], orders[row]
        best, best_miss, depth, n_nodes = -np.inf, n_labels + limits[0] + 1, 0, 0
        stack[0, :] = _FREE
        while 0 <= depth < _MOST_DEPTH and n_nodes < most_nodes:
            state, n_nodes = stack[depth], n_nodes + 1
            size = _relax(graph, gain, order, state, limits, chosen, is_taken)
            miss, bound = max(0, limits[0] - size, size - limits[1]), 0.0
            for label in range(n_labels):
                bound += gain[label] if chosen[label] else 0.0
            label = _HOPELESS
            if miss < best_miss or (miss == best_miss and bound > best):
                label = _branching_label(graph, chosen, state, order)
            if label == _ALLOWED:
                best, best_miss = bound, miss
                for at in range(n_labels):
                    sets[row, at] = chosen[at]
            if label < 0:
                depth -= 1
                continue
            for at in range(n_labels):
                stack[depth + 1, at] = state[at]
            _turn_off(graph, state, label)
            if _turn_on(graph, stack[depth + 1], label):
                depth += 1
        is_solved[row] = depth < 0 and best > -np.inf
    return is_solved


@kernel
def _turn_off(graph: Graph, state: np.ndarray, label: int) -> None:
    for below in _row(graph.descendants, label):
        state[below] = _OFF


@kernel
def _turn_on(graph: Graph, state: np.ndarray, label: int) -> bool:
    """Fix all that follows from `label`, and say whether that is possible."""
    for above in _row(graph.ancestors, label):
        if state[above] == _OFF:
            return False
        state[above] = _ON
        for group in _row(graph.groups_of_label, above):
            for rival in _row(graph.groups, group):
                if rival != above and state[rival] == _ON:
                    return False
                if rival != above and state[rival] == _FREE:
                    _turn_off(graph, state, rival)
    return True


@kernel
def _best_free(labels: np.ndarray, state: np.ndarray, gain: np.ndarray) -> int:
    best = _HOPELESS
    for label in labels:
        if state[label] == _FREE and (best < 0 or gain[label] > gain[best]):
            best = label
    return best


@kernel
def _relax(
    graph: Graph,
    gain: np.ndarray,
    order: np.ndarray,
    state: np.ndarray,
    limits: tuple[int, int],
    chosen: np.ndarray,
    is_taken: np.ndarray,
) -> int:
    """Mark in `chosen` the set that bounds this node, and return its size."""
    size, home = 0, graph.home_group
    is_taken[:] = False
    for label in range(len(state)):
        chosen[label] = state[label] == _ON
        if chosen[label]:
            size += 1
    for group in graph.required:
        conditions, applies = _row(graph.conditions, group), True
        for condition in conditions:
            applies = applies and state[condition] == _ON
        members, is_home = _row(graph.groups, group), True
        for member in members:
            is_home = is_home and home[member] == group
        best = _best_free(members, state, gain)
        if applies and is_home and best >= 0:
            chosen[best], is_taken[group], size = True, True, size + 1
    for label in order:
        if size >= limits[1] or (size >= limits[0] and gain[label] <= 0):
            break
        if state[label] == _FREE and (home[label] < 0 or not is_taken[home[label]]):
            chosen[label], is_taken[home[label]], size = True, True, size + 1
    return size


@kernel
def _branching_label(graph: Graph, chosen: np.ndarray, state: np.ndarray, order: np.ndarray) -> int:
    """A free label of a rule that the `chosen` set breaks."""
    for label in order:
        if chosen[label] and state[label] == _FREE:
            ancestors = _row(graph.ancestors, label)
            if _count(ancestors, chosen) < len(ancestors):
                return label
            for group in _row(graph.groups_of_label, label):
                if _count(_row(graph.groups, group), chosen) > 1:
                    return label
    for group in graph.required:
        conditions, members = _row(graph.conditions, group), _row(graph.groups, group)
        if _count(conditions, chosen) == len(conditions) and _count(members, chosen) == 0:
            for labels in conditions, members:
                for label in labels:
                    if state[label] == _FREE:
                        return label
            return _HOPELESS
    return _ALLOWED
