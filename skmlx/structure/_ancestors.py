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
        The labels of `Y`, followed by the other nodes.

    Examples
    --------
    >>> add_ancestors([["cat"], ["fox"]], {"cat": "pet", "dog": "pet"})
       cat  fox  pet  dog
    0    1    0    1    0
    1    0    1    0    0
    """
    parents = read_parents(parents)
    labels = with_nodes(read_labels(Y), nodes_of(parents))
    labels = Hierarchy.of(parents, labels.space.names).completed(labels)
    index = Y.index if isinstance(Y, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(labels.dense(), index, labels.space.names)
