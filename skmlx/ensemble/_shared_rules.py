"""The label rules that all members of a committee keep."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skmlx._data.constraints import Constraints
from skmlx._data.hierarchy import Hierarchy, cells_at
from skmlx._estimator import FittedModel, final_estimator, rearranged
from skmlx.decision import constraints_of

Group = frozenset[int]


class _Rules(NamedTuple):
    """`Constraints` as sets that can be intersected."""

    implications: set[tuple[int, int]]  # of a label, and each of its ancestors
    groups: set[Group]
    required: set[tuple[Group, Group]]  # a group, and the labels under which it needs a member
    never_empty: bool


def shared_constraints(members: list[FittedModel]) -> Constraints | None:
    """The rules that hold for every member, in the committee's columns; None if there are none."""
    kept = [constraints_of(member.model) for member in members]
    if not all(kept):
        return None
    rules = reduce(_common, map(_rules_of, members, filter(None, kept)))
    if not any(rules):
        return None
    n_labels = members[0].space.n_columns
    children, ancestors = np.reshape(sorted(rules.implications), (-1, 2)).T
    above = cells_at(children, ancestors, (n_labels, n_labels))
    groups = sorted(rules.groups, key=sorted)
    rows = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    columns = [label for group in groups for label in group]
    required = {group for group, _ in rules.required}
    return Constraints(
        Hierarchy(above > above @ above),
        cells_at(rows, columns, (len(groups), n_labels)),
        np.array([group in required for group in groups], bool),
        rules.never_empty,
    )


def _rules_of(member: FittedModel, constraints: Constraints) -> _Rules:
    """A frozen member may have other labels, and meet a need for one with those that we lack."""
    own = final_estimator(member.model).label_space_
    places = np.arange(member.space.n_columns)[None]
    place = rearranged(places, member.space, own, -1)[0]

    def rows_of(matrix: sparse.csr_array) -> list[Group]:
        rows = np.split(place[matrix.indices], matrix.indptr[1:])[:-1]
        return [frozenset(row.tolist()) for row in rows]

    lower, upper = (place[at].tolist() for at in constraints.hierarchy.ancestors.nonzero())
    groups = rows_of(constraints.groups)
    needs = zip(groups, rows_of(constraints.conditions), constraints.is_required, strict=True)
    return _Rules(
        {(a, b) for a, b in zip(lower, upper, strict=True) if a != b and -1 not in (a, b)},
        {known for group in groups if len(known := group - {-1}) > 1},
        {(group, under) for group, under, needed in needs if needed and -1 not in group | under},
        constraints.never_empty and -1 not in place,
    )


def _common(first: _Rules, second: _Rules) -> _Rules:
    same = first.groups & second.groups
    overlaps = {a & b for a in first.groups - same for b in second.groups - same}
    return _Rules(
        first.implications & second.implications,
        same | {group for group in overlaps if len(group) > 1},
        first.required & second.required,
        first.never_empty and second.never_empty,
    )
