"""Ways to put labels into groups. A group is an array of columns."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skmlx._data.features import rows_of
from skmlx._data.labels import Labels, LabelSpace
from skmlx._estimator import acceptable_features

# The weakest links hardly move a community, but the search takes time for each.
_LINKS_PER_LABEL = 32


def communities(
    labels: Labels, sample_weight: np.ndarray | None, max_size: int | None, seed: int
) -> list[np.ndarray]:
    """Louvain communities of the graph whose edges count the rows that two labels share."""
    import networkx  # slow to import, and needed only here

    Y = labels.on.astype(np.float64)
    shared = Y.T @ (Y if sample_weight is None else sparse.diags_array(sample_weight) @ Y)
    shared = sparse.csr_array(shared - sparse.diags_array(shared.diagonal()))
    groups, pending = [], [np.arange(Y.shape[1])]
    while pending:
        columns = pending.pop()
        graph = networkx.from_scipy_sparse_array(_strongest(shared[columns][:, columns]))
        found = networkx.community.louvain_communities(graph, seed=seed)
        for group in (columns[sorted(nodes)] for nodes in found):
            if max_size is None or len(group) <= max_size:
                groups.append(group)
            elif len(found) > 1:
                pending.append(group)
            else:  # all of a piece, so one cut is as good as another
                groups += np.array_split(group, -(-len(group) // max_size))
    return sorted(groups, key=min)


def _strongest(links: sparse.csr_array) -> sparse.csr_array:
    rows = rows_of(links)
    ranked = np.lexsort((-links.data, rows))
    links.data[ranked[np.arange(len(rows)) - links.indptr[rows] >= _LINKS_PER_LABEL]] = 0
    links.eliminate_zeros()
    return links


def clusters(labels: Labels, sample_weight: np.ndarray | None, clusterer: Any) -> list[np.ndarray]:
    """Cluster the labels' columns, scaled to length 1; what is called noise stays ungrouped."""
    Y = labels.on.astype(np.float64)
    if sample_weight is not None:
        Y = sparse.diags_array(np.sqrt(sample_weight)) @ Y
    # Rebuilt from its cells, which gives the 32-bit indices that KMeans insists on.
    cells = sparse.coo_array(Y.T)
    points = normalize(sparse.csr_matrix((cells.data, cells.coords), cells.shape))
    found = np.asarray(clusterer.fit_predict(acceptable_features(clusterer, points)))
    return [np.flatnonzero(found == cluster) for cluster in np.unique(found[found >= 0])]


def listed(groups: Any, space: LabelSpace) -> list[np.ndarray]:
    """Look up labels given by name or, unless the names are numbers, by position."""

    def is_collection(value: Any) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str)

    if not is_collection(groups) or not all(map(is_collection, groups)):
        raise ValueError(
            "groups must be 'communities', a clusterer, or a list of lists of labels such as "
            f"[[0, 2], [1]], not {groups!r}."
        )
    names = space.names.tolist()
    position = {name: index for index, name in enumerate(names)}
    if not any(isinstance(name, Integral) for name in names):
        position |= {index: index for index in range(len(names))}
    for label in (label for group in groups for label in group):
        if label not in position:
            raise ValueError(
                f"groups holds {label!r}, which is not one of the {len(names)} labels of Y, "
                f"such as {names[0]!r}. Correct it or leave it out."
            )
    return [np.unique([position[label] for label in group]) for group in groups if len(group)]
