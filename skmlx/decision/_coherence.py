"""Scores that do not contradict the rules among the labels."""

import numpy as np

from skmlx._data.constraints import Constraints, Graph
from skmlx._runtime.jit import bare_kernel, routine

# Only groups that overlap, or that cut across the hierarchy, need more than one round.
_MOST_ROUNDS = 50
_TOLERANCE = 1e-7


def coherent(constraints: Constraints, scores: np.ndarray, are_margins: bool = False) -> np.ndarray:
    """Return scores in which no child is above a parent; coherent ones stay as they are.

    A parent rises to its best child (Giunchiglia and Lukasiewicz 2020), since a model learns a
    narrow label more easily than a union of them. The probabilities of a group then sum to no
    more than that of a parent they share, or than 1. Those of a required group sum to just that.
    """
    result = np.array(scores, np.float64, order="C")
    shares_out = constraints.has_groups and not are_margins
    _make_coherent(constraints.graph, result, shares_out)
    return result.astype(scores.dtype, copy=False)


def chained(constraints: Constraints, conditional: np.ndarray) -> np.ndarray:
    """P(label) from P(label | its parents), where the least likely parent stands for all."""
    result = np.array(conditional, np.float64, order="C")
    _multiply_down(constraints.graph, result)
    return result.astype(conditional.dtype, copy=False)


@bare_kernel
def _multiply_down(graph: Graph, scores: np.ndarray) -> None:
    parents = graph.parents
    for row in range(len(scores)):
        for label in graph.children_top_down:
            lowest = 1.0
            for at in range(parents[label], parents[label + 1]):
                lowest = min(lowest, scores[row, parents[at]])
            scores[row, label] *= lowest


@bare_kernel
def _make_coherent(graph: Graph, scores: np.ndarray, shares_out: bool) -> None:
    """Iterative proportional fitting. The last rounds only lower, so no limit stays exceeded."""
    for row in range(len(scores)):
        own = scores[row]
        _raise_parents(graph, own)
        if not shares_out:
            continue
        for step in range(_MOST_ROUNDS if len(graph.required) > 0 else 0):
            if _scale_groups(graph, own, True) < _TOLERANCE:
                break
            # Children follow a parent that has shrunk, and then parents a child that has grown.
            if step % 2 == 0:
                _lower_children(graph, own)
            else:
                _raise_parents(graph, own)
        for _ in range(_MOST_ROUNDS):
            change = _scale_groups(graph, own, False)
            _lower_children(graph, own)
            if change < _TOLERANCE:
                break


@routine
def _raise_parents(graph: Graph, own: np.ndarray) -> None:
    parents, children = graph.parents, graph.children_top_down
    for place in range(len(children) - 1, -1, -1):
        child = children[place]
        for at in range(parents[child], parents[child + 1]):
            own[parents[at]] = max(own[child], own[parents[at]])


@routine
def _lower_children(graph: Graph, own: np.ndarray) -> None:
    parents = graph.parents
    for child in graph.children_top_down:
        for at in range(parents[child], parents[child + 1]):
            own[child] = min(own[child], own[parents[at]])


@routine
def _scale_groups(graph: Graph, own: np.ndarray, may_raise: bool) -> float:
    """Scale each group to its limit, and return the largest change of a group's sum."""
    groups, conditions, change = graph.groups, graph.conditions, 0.0
    for group in graph.groups_top_down:
        limit, total = 1.0, 0.0
        for at in range(conditions[group], conditions[group + 1]):
            limit = min(limit, own[conditions[at]])
        first, last = groups[group], groups[group + 1]
        for at in range(first, last):
            total += own[groups[at]]
        if total > limit or (may_raise and graph.is_required[group]):
            change = max(change, abs(total - limit))
            for at in range(first, last):
                share = own[groups[at]] / total if total > 1e-300 else 1 / (last - first)
                own[groups[at]] = limit * share
    return change
