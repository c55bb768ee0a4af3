"""Clus's ``hierarchical`` attribute, which declares a tree or a graph of labels."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from skmlx._data.hierarchy import Hierarchy, read_parents
from skmlx._data.labels import read_tags
from skmlx._runtime.display import as_clause, shown
from skmlx.datasets._arff_header import Attribute
from skmlx.datasets._flags import Column
from skmlx.datasets._request import Request, RowError, Target
from skmlx.datasets._targets import flag_target

# Clus's words for the top of the hierarchy, and for a row that is in no node.
_ROOT = "root"
_NO_NODE = {_ROOT, "none", ""}


def read_hierarchy(
    column: Column, attribute: Attribute, request: Request, error: RowError
) -> Target:
    """Give each declared node a label, which is on in the rows that name it or a descendant."""
    parents = _parents(attribute.hierarchy or ())
    try:
        above = read_parents(parents)
    except ValueError as cycle:
        raise request.source.error(as_clause(cycle), attribute.line) from None
    position = {node: at for at, node in enumerate(parents)}
    sets = []
    for at, cell in enumerate(column.cells):
        nodes = {node.strip() for node in (cell or "").split("@")}
        if undeclared := nodes - parents.keys() - _NO_NODE:
            cause = f"{shown(min(undeclared))} is no node that {shown(column.name)} declares."
            raise error(cause, int(np.argmax(column.rows == at)))
        sets.append({position[node] for node in nodes if node in position})
    # Two more rows, with every label and with none, also mark what is not annotated.
    every, none = len(sets), len(sets) + 1
    on = read_tags([*sets, range(len(parents)), ()]).on
    missing = on[np.where(column.is_blank, every, none)]
    target = flag_target(on[column.rows], missing, list(parents))
    labels = Hierarchy.of(above, target.labels.space.names).completed(target.labels)
    return target._replace(labels=labels, parents=above)


def _parents(declared: Sequence[str]) -> dict[str, list[str]]:
    """Each node's parents. A graph is ``parent/child`` pairs from the root; a tree is paths."""
    paths = [entry.split("/") for entry in declared]
    parents: dict[str, list[str]] = {}
    is_graph = all(len(path) == 2 for path in paths) and any(path[0] == _ROOT for path in paths)
    for path in paths:
        nodes = path if is_graph else list(accumulate(path, "{}/{}".format))
        for parent, node in zip([_ROOT, *nodes], nodes, strict=False):
            if node == _ROOT:
                continue
            above = parents.setdefault(node, [])
            if parent != _ROOT and parent not in above:
                above.append(parent)
    return parents
