"""A tree or graph of labels, in which a label implies its parents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skmlx._data.labels import Labels, LabelSpace, marks
from skmlx._runtime.display import listed, shown

Parents = dict[Any, list[Any]]


def as_names(given: Any) -> list[Any]:
    """One label's name, a collection of names, or None, as a list."""
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(dict.fromkeys(given))
    return [] if pd.isna(given) else [given]


def read_parents(parents: Any) -> Parents:
    """Check ``{child: parent or parents}``, and give each child a list."""
    if parents is None:
        return {}
    if not isinstance(parents, Mapping | pd.Series):
        raise TypeError(
            f"parents must map each child to its parent or parents, as in {{'cat': 'pet'}}, but "
            f"it is {shown(parents)}."
        )
    lists: Parents = {}
    for child, above in parents.items():
        lists[child] = as_names(lists.get(child, []) + as_names(above))
    try:
        TopologicalSorter(lists).prepare()
    except CycleError as cycle:
        raise ValueError(
            f"The hierarchy has a cycle, {listed(cycle.args[1])}. Remove one of its edges."
        ) from None
    return {child: above for child, above in lists.items() if above}


def merged(*hierarchies: Parents | None) -> Parents:
    parents: Parents = {}
    for hierarchy in filter(None, hierarchies):
        for child, above in hierarchy.items():
            parents[child] = as_names(parents.get(child, []) + above)
    return parents


def nodes_of(parents: Parents) -> list[Any]:
    return list(dict.fromkeys(node for child in parents for node in [*parents[child], child]))


def cells_at(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """The boolean matrix in which the given cells are on."""
    places = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return marks(sparse.coo_array((np.ones(len(rows), bool), places), shape))


def possibly_on(labels: Labels) -> sparse.csr_array:
    return labels.on if labels.missing is None else labels.on + labels.missing


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """`parents[child, parent]` marks the edges among a model's columns. They form no cycle."""

    parents: sparse.csr_array

    @classmethod
    def of(cls, parents: Parents, names: np.ndarray) -> Self:
        """Every node of `parents` must be among the `names`."""
        position = {name: at for at, name in enumerate(names.tolist())}
        children = [position[child] for child, above in parents.items() for _ in above]
        columns = [position[parent] for above in parents.values() for parent in above]
        return cls(cells_at(children, columns, (len(names), len(names))))

    @cached_property
    def ancestors(self) -> sparse.csr_array:
        """Marks, in each label's row, the label itself and all that it implies."""
        reach = marks(self.parents + sparse.eye_array(self.parents.shape[0], dtype=bool))
        while (further := reach @ reach).nnz > reach.nnz:
            reach = further
        return marks(reach)

    @cached_property
    def descendants(self) -> sparse.csr_array:
        return marks(self.ancestors.T)

    @cached_property
    def top_down(self) -> np.ndarray:
        """The labels in an order that has every parent before its children."""
        return np.argsort(self.n_ancestors, kind="stable")

    @property
    def n_ancestors(self) -> np.ndarray:
        return np.diff(self.ancestors.indptr) - 1

    def completed(self, labels: Labels) -> Labels:
        """Turn on the ancestors of every label that is on."""
        on = marks(labels.on @ self.ancestors)
        if on.nnz == labels.on.nnz:
            return labels
        missing = None if labels.missing is None else labels.missing > on
        return replace(Labels.unnamed(on, missing), space=labels.space)

    def with_unknown_parents(self, labels: Labels, n_given: int) -> Labels:
        """Columns after the first `n_given` were added as off. Each is unknown where a child is."""
        if labels.missing is None:
            return labels
        is_added = np.arange(labels.shape[1]) >= n_given
        to_added = Hierarchy(marks(self.parents.multiply(is_added)))
        return replace(labels, missing=marks(labels.missing @ to_added.ancestors))

    def orphans(self, labels: Labels) -> sparse.csr_array:
        """Mark, for each row, the edges whose child is on while the parent is known to be off."""
        children, parents = self.parents.nonzero()
        return labels.on[:, children] > possibly_on(labels)[:, parents]


def with_nodes(labels: Labels, nodes: list[Any]) -> Labels:
    """Append a column that is off for each of the `nodes` that the labels lack."""
    names = dict.fromkeys([*labels.space.names.tolist(), *nodes])
    if len(names) == labels.shape[1]:
        return labels
    named = replace(labels, space=replace(labels.space, form="frame"))
    return named.align(LabelSpace(np.fromiter(names, dtype=object), "frame", "int32"))[0]
