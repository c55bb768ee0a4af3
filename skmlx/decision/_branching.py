"""Branch and bound for the allowed label set with the highest total gain.

A node fixes some labels on or off. Its bound is the best set that keeps the limits on size and the
groups that do not overlap. These form a matroid, so a greedy choice finds that set. If it breaks
another rule, the search branches on a label of that rule.
"""

from typing import NamedTuple

import numpy as np

from skmlx._data.constraints import Graph
from skmlx._runtime.jit import bare_kernel, routine

_OFF, _FREE, _ON = -1, 0, 1
_ALLOWED, _HOPELESS = -1, -2
_MOST_DEPTH = 200


class _Buffers(NamedTuple):
    stack: np.ndarray  # the state of each label, in each node that is waiting
    chosen: np.ndarray
    is_taken: np.ndarray  # for each group, and last for the labels without a home group


def search(
    graph: Graph, gains: np.ndarray, limits: tuple[int, int], most_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's best set, and mark the rows that were solved within `most_nodes`.

    A size outside the `limits` is the last resort.
    """
    n_rows, n_labels = gains.shape
    stack = np.empty((min(n_labels + 1, _MOST_DEPTH) + 1, n_labels), np.int8)
    buffers = _Buffers(stack, np.empty(n_labels, bool), np.empty(len(graph.is_required) + 1, bool))
    sets, is_solved = np.zeros(gains.shape, bool), np.zeros(n_rows, bool)
    orders = np.argsort(-gains, axis=1, kind="stable")
    _search(graph, gains, orders, limits, most_nodes, buffers, sets, is_solved)
    return sets, is_solved


@bare_kernel
def mark_broken(graph: Graph, sets: np.ndarray, is_broken: np.ndarray) -> None:
    for row in range(len(sets)):
        chosen = sets[row]
        for label in range(len(chosen)):
            if chosen[label] and _is_in_conflict(graph, chosen, label):
                is_broken[row] = True
        if _unmet_group(graph, chosen) >= 0:
            is_broken[row] = True


@bare_kernel
def _search(
    graph: Graph,
    gains: np.ndarray,
    orders: np.ndarray,
    limits: tuple[int, int],
    most_nodes: int,
    buffers: _Buffers,
    sets: np.ndarray,
    is_solved: np.ndarray,
) -> None:
    n_rows, n_labels = gains.shape
    stack, chosen = buffers.stack, buffers.chosen
    for row in range(n_rows):
        gain, order = gains[row], orders[row]
        best, best_miss, depth, n_nodes = -np.inf, n_labels + limits[0] + 1, 0, 0
        for label in range(n_labels):
            stack[0, label] = _FREE
        while 0 <= depth < len(stack) - 1 and n_nodes < most_nodes:
            state, n_nodes = stack[depth], n_nodes + 1
            size = _relax(graph, gain, order, state, limits, buffers)
            miss, bound = max(0, limits[0] - size, size - limits[1]), 0.0
            for label in range(n_labels):
                bound += gain[label] if chosen[label] else 0.0
            branch = _HOPELESS
            if miss < best_miss or (miss == best_miss and bound > best):
                branch = _branching_label(graph, chosen, state, order)
            if branch == _ALLOWED:
                best, best_miss = bound, miss
                for label in range(n_labels):
                    sets[row, label] = chosen[label]
            if branch < 0:
                depth -= 1
                continue
            for label in range(n_labels):
                stack[depth + 1, label] = state[label]
            _turn_off(graph.descendants, state, branch)
            if _turn_on(graph, stack[depth + 1], branch):
                depth += 1
        is_solved[row] = depth < 0 and best > -np.inf


@routine
def _turn_off(descendants: np.ndarray, state: np.ndarray, label: int) -> None:
    for at in range(descendants[label], descendants[label + 1]):
        state[descendants[at]] = _OFF


@routine
def _turn_on(graph: Graph, state: np.ndarray, label: int) -> bool:
    """Fix all that follows from `label`, and say whether that is possible."""
    ancestors, groups, groups_of = graph.ancestors, graph.groups, graph.groups_of_label
    for at in range(ancestors[label], ancestors[label + 1]):
        above = ancestors[at]
        if state[above] == _OFF:
            return False
        state[above] = _ON
        for place in range(groups_of[above], groups_of[above + 1]):
            group = groups_of[place]
            for member in range(groups[group], groups[group + 1]):
                rival = groups[member]
                if rival != above and state[rival] == _ON:
                    return False
                if rival != above and state[rival] == _FREE:
                    _turn_off(graph.descendants, state, rival)
    return True


@routine
def _relax(
    graph: Graph,
    gain: np.ndarray,
    order: np.ndarray,
    state: np.ndarray,
    limits: tuple[int, int],
    buffers: _Buffers,
) -> int:
    """Mark as chosen the set that bounds this node, and return its size."""
    size, home, chosen, is_taken = 0, graph.home_group, buffers.chosen, buffers.is_taken
    for group in range(len(is_taken)):
        is_taken[group] = False
    for label in range(len(state)):
        chosen[label] = state[label] == _ON
        if chosen[label]:
            size += 1
    for group in graph.required:
        best = _best_member(graph, group, state, gain)
        if best >= 0:
            chosen[best], is_taken[group], size = True, True, size + 1
    for label in order:
        if size >= limits[1] or (size >= limits[0] and gain[label] <= 0):
            break
        if state[label] == _FREE and (home[label] < 0 or not is_taken[home[label]]):
            chosen[label], is_taken[home[label]], size = True, True, size + 1
    return size


@routine
def _best_member(graph: Graph, group: int, state: np.ndarray, gain: np.ndarray) -> int:
    """The best free member of a home group whose conditions are all fixed on, or else -1."""
    groups, conditions, best = graph.groups, graph.conditions, -1
    for at in range(conditions[group], conditions[group + 1]):
        if state[conditions[at]] != _ON:
            return -1
    for at in range(groups[group], groups[group + 1]):
        member = groups[at]
        if graph.home_group[member] != group:
            return -1
        if state[member] == _FREE and (best < 0 or gain[member] > gain[best]):
            best = member
    return best


@routine
def _branching_label(graph: Graph, chosen: np.ndarray, state: np.ndarray, order: np.ndarray) -> int:
    """A free label of a rule that the `chosen` set breaks."""
    for label in order:
        if chosen[label] and state[label] == _FREE and _is_in_conflict(graph, chosen, label):
            return label
    group = _unmet_group(graph, chosen)
    if group < 0:
        return _ALLOWED
    label = _first_free(graph.conditions, group, state)
    return label if label >= 0 else _first_free(graph.groups, group, state)


@routine
def _first_free(lists: np.ndarray, row: int, state: np.ndarray) -> int:
    for at in range(lists[row], lists[row + 1]):
        if state[lists[at]] == _FREE:
            return lists[at]
    return _HOPELESS


@routine
def _is_in_conflict(graph: Graph, chosen: np.ndarray, label: int) -> bool:
    """Whether a chosen label lacks an ancestor, or has a rival."""
    groups_of = graph.groups_of_label
    for at in range(groups_of[label], groups_of[label + 1]):
        if _count(graph.groups, groups_of[at], chosen) > 1:
            return True
    return not _are_all_chosen(graph.ancestors, label, chosen)


@routine
def _unmet_group(graph: Graph, chosen: np.ndarray) -> int:
    for group in graph.required:
        is_empty = _count(graph.groups, group, chosen) == 0
        if is_empty and _are_all_chosen(graph.conditions, group, chosen):
            return group
    return -1


@routine
def _are_all_chosen(lists: np.ndarray, row: int, chosen: np.ndarray) -> bool:
    return _count(lists, row, chosen) == lists[row + 1] - lists[row]


@routine
def _count(lists: np.ndarray, row: int, chosen: np.ndarray) -> int:
    count = 0
    for at in range(lists[row], lists[row + 1]):
        if chosen[lists[at]]:
            count += 1
    return count
