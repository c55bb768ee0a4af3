"""Scores that do not contradict the rules among the labels."""

import numpy as np
from scipy import sparse

from skmlx._data.constraints import Constraints
from skmlx._runtime.jit import kernel

Lists = tuple[np.ndarray, np.ndarray]

# Only required groups that overlap, or that cut across the hierarchy, need more than one round.
_MOST_ROUNDS = 50
_TOLERANCE = 1e-7


def as_lists(matrix: sparse.csr_array) -> Lists:
    """The starts and columns of a CSR matrix, in the one dtype that kernels are compiled for."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


def coherent(constraints: Constraints, scores: np.ndarray, are_margins: bool = False) -> np.ndarray:
    """Return scores in which no child is above a parent; coherent ones stay as they are.

    The probabilities of a group sum to no more than that of a parent they share, or than 1. Those
    of a required group sum to just that.
    """
    hierarchy, result = constraints.hierarchy, np.array(scores, np.float64, order="C")
    tree = hierarchy.top_down, as_lists(hierarchy.parents)
    if hierarchy.parents.nnz:
        _meet_halfway(result, *tree)
    if constraints.has_groups and not are_margins:
        groups = as_lists(constraints.groups), as_lists(constraints.conditions)
        _share_out(result, *tree, constraints.groups_top_down, *groups, constraints.is_required)
    return result.astype(scores.dtype, copy=False)


def chained(constraints: Constraints, conditional: np.ndarray) -> np.ndarray:
    """P(label) from P(label | its parents), where the least likely parent stands for all."""
    hierarchy, result = constraints.hierarchy, np.array(conditional, np.float64, order="C")
    _multiply_down(result, hierarchy.top_down, as_lists(hierarchy.parents))
    return result.astype(conditional.dtype, copy=False)


@kernel
def _multiply_down(scores: np.ndarray, top_down: np.ndarray, parents: Lists) -> None:
    for row in range(len(scores)):
        own = scores[row]
        for label in top_down:
            lowest = 1.0
            for at in range(parents[0][label], parents[0][label + 1]):
                lowest = min(lowest, own[parents[1][at]])
            own[label] *= lowest


@kernel
def _lower_children(own: np.ndarray, top_down: np.ndarray, parents: Lists) -> None:
    for label in top_down:
        for at in range(parents[0][label], parents[0][label + 1]):
            own[label] = min(own[label], own[parents[1][at]])


@kernel
def _raise_parents(own: np.ndarray, top_down: np.ndarray, parents: Lists) -> None:
    for place in range(len(top_down) - 1, -1, -1):
        label = top_down[place]
        for at in range(parents[0][label], parents[0][label + 1]):
            own[parents[1][at]] = max(own[label], own[parents[1][at]])


@kernel
def _meet_halfway(scores: np.ndarray, top_down: np.ndarray, parents: Lists) -> None:
    """Isotonic regression in the maximum norm: the mean of the lowered and the raised scores."""
    for row in range(len(scores)):
        own, raised = scores[row], scores[row].copy()
        _lower_children(own, top_down, parents)
        _raise_parents(raised, top_down, parents)
        for label in range(len(own)):
            own[label] = (own[label] + raised[label]) / 2


@kernel
def _share_out(
    scores: np.ndarray,
    top_down: np.ndarray,
    parents: Lists,
    order: np.ndarray,
    groups: Lists,
    conditions: Lists,
    is_required: np.ndarray,
) -> None:
    """Iterative proportional fitting. The last pass only lowers, so no limit stays exceeded."""
    for row in range(len(scores)):
        own = scores[row]
        for _ in range(_MOST_ROUNDS if is_required.any() else 0):
            if _scale_groups(own, order, groups, conditions, is_required, True) < _TOLERANCE:
                break
            _meet_halfway(scores[row : row + 1], top_down, parents)
        for _ in range(_MOST_ROUNDS):
            change = _scale_groups(own, order, groups, conditions, is_required, False)
            _lower_children(own, top_down, parents)
            if change < _TOLERANCE:
                break


@kernel
def _scale_groups(
    own: np.ndarray,
    order: np.ndarray,
    groups: Lists,
    conditions: Lists,
    is_required: np.ndarray,
    may_raise: bool,
) -> float:
    """Scale each group to its limit, and return the largest change of a group's sum."""
    change = 0.0
    for group in order:
        limit, total = 1.0, 0.0
        for at in range(conditions[0][group], conditions[0][group + 1]):
            limit = min(limit, own[conditions[1][at]])
        first, last = groups[0][group], groups[0][group + 1]
        for at in range(first, last):
            total += own[groups[1][at]]
        if total > limit or (may_raise and is_required[group]):
            change = max(change, abs(total - limit))
            for at in range(first, last):
                share = own[groups[1][at]] / total if total > 1e-300 else 1 / (last - first)
                own[groups[1][at]] = limit * share
    return change
