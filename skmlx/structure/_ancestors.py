"""Complete a target that lists only the most specific labels."""

from typing import Any

import pandas as pd

from skmlx._data.hierarchy import Hierarchy, nodes_of, read_parents, with_nodes
from skmlx._data.labels import read_labels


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
    given = read_labels(Y)
    wider = with_nodes(given, nodes_of(parents))
    hierarchy = Hierarchy.of(parents, wider.space.names)
    labels = hierarchy.completed(hierarchy.with_unknown_parents(wider, given.shape[1]))
    index = Y.index if isinstance(Y, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(labels.dense(), index, labels.space.names)
