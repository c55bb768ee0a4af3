"""Complete a target that lists only the most specific labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skmlx._data.hierarchy import Hierarchy, Parents, nodes_of, read_parents, with_nodes
from skmlx._data.labels import Labels, marks, read_labels


def add_ancestors(Y: Any, parents: Any) -> pd.DataFrame:
    """Give every node of a hierarchy a column, which is on wherever a descendant is.

    Parameters
    ----------
    Y : 0/1 matrix of shape (n_rows, n_labels), tag collections, or class vector
        Target. In a matrix, NaN means "not annotated".
    parents : dict
        ``{child: parent}`` or ``{child: [parents]}``, by label name.

    Returns
    -------
    DataFrame
        The labels of `Y`, followed by the other nodes. Where none of such a node's children is on
        and one is not annotated, it is not annotated either.

    Examples
    --------
    >>> add_ancestors([["cat"], ["fox"]], {"cat": "pet", "dog": "pet"})
       cat  fox  pet  dog
    0    1    0    1    0
    1    0    1    0    0
    """
    parents = read_parents(parents)
    labels = _with_ancestors(read_labels(Y), parents)
    index = Y.index if isinstance(Y, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(labels.dense(), index, labels.space.names)


def _with_ancestors(labels: Labels, parents: Parents) -> Labels:
    """Append the nodes that lack a column. Each is on if a child is, and else unknown if one is."""
    wider = with_nodes(labels, nodes_of(parents))
    hierarchy = Hierarchy.of(parents, wider.space.names)
    if wider.missing is not None:
        is_added = np.arange(wider.shape[1]) >= labels.shape[1]
        to_added = Hierarchy(marks(hierarchy.parents.multiply(is_added)))
        wider = replace(wider, missing=marks(wider.missing @ to_added.ancestors))
    return hierarchy.completed(wider)
