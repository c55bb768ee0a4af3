"""The rules that a set of labels must keep: by name, and in a model's columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skmlx._data.hierarchy import (
    Hierarchy,
    Parents,
    as_names,
    cells_at,
    merged,
    nodes_of,
    possibly_on,
    read_parents,
)
from skmlx._data.labels import Labels, marks
from skmlx._runtime.display import listed, shown


class Graph(NamedTuple):
    """`Constraints` as kernels take them.

    A sparse matrix is one array `a`, in which ``a[a[row] : a[row + 1]]`` are the columns of a row.
    Kernels compile the faster, the fewer arrays they hand around.
    """

    parents: np.ndarray
    ancestors: np.ndarray
    descendants: np.ndarray
    children_top_down: np.ndarray
    groups: np.ndarray
    groups_of_label: np.ndarray
    conditions: np.ndarray
    groups_top_down: np.ndarray
    is_required: np.ndarray
    required: np.ndarray
    home_group: np.ndarray


@dataclass(frozen=True, eq=False)
class Constraints:
    """Each row of `groups` marks labels of which at most one is on.

    A group that `is_required` also has at least one on, wherever the ancestors that all its
    members share are on. With `never_empty`, every set has a label.
    """

    hierarchy: Hierarchy
    groups: sparse.csr_array
    is_required: np.ndarray
    never_empty: bool = False

    @property
    def has_groups(self) -> bool:
        return self.groups.shape[0] > 0

    @cached_property
    def groups_of_label(self) -> sparse.csr_array:
        return marks(self.groups.T)

    @cached_property
    def conditions(self) -> sparse.csr_array:
        """Marks, for each group, the ancestors that all its members share."""
        shared = (self.groups.astype(np.int32) @ self.hierarchy.ancestors).tocoo()
        is_shared = shared.data == np.diff(self.groups.indptr)[shared.row]
        return cells_at(shared.row[is_shared], shared.col[is_shared], shared.shape) > self.groups

    @cached_property
    def graph(self) -> Graph:
        tree = self.hierarchy
        return Graph(
            _packed(tree.parents),
            _packed(tree.ancestors),
            _packed(tree.descendants),
            tree.top_down[tree.n_ancestors[tree.top_down] > 0],
            _packed(self.groups),
            _packed(self.groups_of_label),
            _packed(self.conditions),
            np.argsort(np.diff(self.conditions.indptr), kind="stable"),
            self.is_required.copy(),
            np.flatnonzero(self.is_required),
            self._home_groups(),
        )

    def _home_groups(self) -> np.ndarray:
        """Each label's group, or -1, among as many groups as do not overlap."""
        home, sizes = np.full(self.groups.shape[1], -1), np.diff(self.groups.indptr)
        members = np.split(self.groups.indices, self.groups.indptr[1:-1])
        for group in np.lexsort((-sizes, ~self.is_required)):
            if (home[members[group]] < 0).all():
                home[members[group]] = group
        return home

    def contradictions(self) -> sparse.csr_array:
        """Mark, for each label, the groups of which it implies several members."""
        return self.hierarchy.ancestors.astype(np.int32) @ self.groups_of_label > 1

    def broken_groups(self, labels: Labels) -> sparse.csr_array:
        """Mark, for each row, the groups with several labels on, or with none though required."""
        on = labels.on.astype(np.int32)
        crowded = on @ self.groups_of_label > 1
        if len(required := np.flatnonzero(self.is_required)) == 0:
            return crowded
        conditions = self.conditions[required]
        applies = (on @ conditions.T).toarray() == np.diff(conditions.indptr)
        is_met = (possibly_on(labels) @ self.groups[required].T).toarray()
        rows, places = np.nonzero(applies & ~is_met)
        return crowded + cells_at(rows, required[places], crowded.shape)

    def check(self, n_labels: int) -> None:
        """Refuse stored arrays whose indices a kernel could not trust."""
        shapes = self.hierarchy.parents.shape, self.groups.shape
        expected = (n_labels, n_labels), (len(self.is_required), n_labels)
        if shapes != expected or self.is_required.ndim != 1 or self.is_required.dtype != bool:
            raise ValueError(f"The rules do not fit the model's {n_labels} labels.")
        for matrix in self.hierarchy.parents, self.groups:
            if matrix.format != "csr":
                raise ValueError("The rules are not stored as CSR matrices.")
            matrix.check_format()


@dataclass(frozen=True)
class LabelRules:
    """The parameters of `ConstrainedClassifier` that state rules, each in one form."""

    parents: Parents = field(default_factory=dict)
    exclusive: list[list[Any]] = field(default_factory=list)
    exactly_one: list[list[Any]] = field(default_factory=list)
    none_label: list[Any] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        parents: Any = None,
        exclusive: Any = None,
        exactly_one: Any = None,
        none_label: Any = None,
    ) -> Self:
        groups = _read_groups("exclusive", exclusive), _read_groups("exactly_one", exactly_one)
        return cls(read_parents(parents), *groups, as_names(none_label))

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __or__(self, other: "LabelRules") -> "LabelRules":
        return LabelRules(
            merged(self.parents, other.parents),
            self.exclusive + other.exclusive,
            self.exactly_one + other.exactly_one,
            as_names(self.none_label + other.none_label),
        )

    def mentioned(self) -> dict[str, list[Any]]:
        """The labels that each parameter names."""
        return {
            "parents": nodes_of(self.parents),
            "exclusive": as_names(name for group in self.exclusive for name in group),
            "exactly_one": as_names(name for group in self.exactly_one for name in group),
            "none_label": self.none_label,
        }

    def in_columns(self, names: np.ndarray) -> Constraints:
        """A label that means "none" excludes each label that is not above or below it."""
        position = {name: at for at, name in enumerate(names.tolist())}
        for parameter, mentioned in self.mentioned().items():
            if unknown := [name for name in mentioned if name not in position]:
                raise ValueError(
                    f"{parameter} names {listed(unknown, 5)}, but the labels are "
                    f"{listed(names, 5)}. Correct the name, or give Y a column for it: "
                    "skmlx.structure.add_ancestors(Y, parents) adds those of a hierarchy."
                )
        hierarchy = Hierarchy.of(self.parents, names)
        members = [[position[name] for name in group] for group in self.exactly_one]
        members += [[position[name] for name in group] for group in self.exclusive]
        for none in (position[name] for name in self.none_label):
            related = hierarchy.ancestors[[none]] + hierarchy.descendants[[none]]
            members += [[none, other] for other in np.flatnonzero(~related.toarray()).tolist()]
        rows = np.repeat(np.arange(len(members)), list(map(len, members)))
        columns = [column for group in members for column in group]
        groups = cells_at(rows, columns, (len(members), len(names)))
        return Constraints(hierarchy, groups, np.arange(len(members)) < len(self.exactly_one))


def _read_groups(parameter: str, given: Any) -> list[list[Any]]:
    """A list of groups, of which a single one may stand alone."""
    if given is None:
        return []
    items = as_names(given) if isinstance(given, set | frozenset) else given
    if isinstance(items, Mapping):  # groups with names of their own
        items = items.values()
    items = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
    are_names = all(isinstance(item, str) or not isinstance(item, Iterable) for item in items)
    groups = [as_names(group) for group in ([items] if items and are_names else items)]
    for group in groups:
        if len(group) < 2:
            raise ValueError(
                f"{parameter} must hold groups of two or more labels, as in [['cat', 'dog']], but "
                f"it holds {shown(group)}. For a label that excludes all others, use none_label."
            )
    return groups


def _packed(matrix: sparse.csr_array) -> np.ndarray:
    starts = matrix.indptr.astype(np.int64)
    return np.concatenate([starts + len(starts), matrix.indices])
