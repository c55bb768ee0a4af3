"""What the leaves of a forest hold: shares of the distinct targets of the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skmlx._data.features import as_csr
from skmlx._data.labels import Labels
from skmlx._runtime.jit import bare_kernel
from skmlx.boosting._base import missing_cells
from skmlx.boosting._trees import CHILD, Trees, find_ends, route_room

# The prior has this much of the vote, which keeps a label that no leaf has from a flat zero.
PRIOR_SHARE = 1e-3
# A class may have no weight, but a leaf must have some.
_LEAST_WEIGHT = 1e-30


def distinct_targets(
    labels: Labels, weight: np.ndarray | None, class_weights: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Return the distinct targets, and each row's target and weight.

    With c the weight of a cell relative to its row's, 0 if it is not annotated, a target is the
    ``2 * n_labels`` values ``[c * y, 1 - c]``, most of which are zero.
    """
    n_rows, missing = len(labels), missing_cells(labels)
    if (weight is None or weight.ndim == 1) and (class_weights == 1).all():
        marked = Labels.unnamed(sparse.hstack([labels.on, missing]))
        targets, target_of_row = marked.distinct()
        return (
            targets.astype(np.float32),
            target_of_row,
            np.ones(n_rows) if weight is None else np.maximum(weight, _LEAST_WEIGHT),
        )
    is_on = labels.on.toarray()
    cells = np.where(is_on, *class_weights) * ~missing.toarray()
    if weight is not None:
        cells *= weight.reshape(n_rows, -1)
    row_weight = np.maximum(cells.max(axis=1), _LEAST_WEIGHT)
    cells /= row_weight[:, None]
    rows = np.hstack([cells * is_on, 1 - cells], dtype=np.float32)
    targets, target_of_row = np.unique(rows, axis=0, return_inverse=True)
    return sparse.csr_array(targets), target_of_row.ravel(), row_weight


@dataclass(eq=False)
class Votes:
    """Each tree votes for the targets of the training rows in a row's leaf.

    A label's probability is its weight that is on over its weight that is annotated.
    """

    trees: Trees
    leaves: sparse.csr_array  # (n_leaves, n_targets), each row summing to 1
    targets: sparse.csr_array
    prior: np.ndarray
    prior_share: float

    def probabilities(self, columns: np.ndarray) -> np.ndarray:
        trees, n_trees = self.trees, len(self.trees)
        ends, room = np.empty((n_trees, columns.shape[1]), np.uint32), route_room()
        _find_all_ends(trees.nodes, trees.rules, trees.roots, columns, ends, room)
        reached = trees.first_leaf[:-1] + ~trees.nodes[trees.roots[:-1] + ends.T, CHILD]
        shares = self.leaves[reached.ravel()]
        by_row = shares.data, shares.indices, shares.indptr[::n_trees].copy()
        votes = sparse.csr_array(by_row, (len(reached), shares.shape[1])) @ self.targets
        on, unknown = np.hsplit(votes.toarray().astype(np.float64) / n_trees, 2)
        known = np.maximum(1 - unknown, on)
        return (on + self.prior_share * self.prior) / (known + self.prior_share)

    def check(self, n_features: int, n_columns: int) -> None:
        leaves, targets = as_csr(self.leaves, "A forest's leaves"), as_csr(self.targets, "A target")
        self.trees.check(n_features, leaves.shape[0])
        has_shapes = targets.shape == (leaves.shape[1], 2 * n_columns)
        if not has_shapes or self.prior.shape != (n_columns,) or len(self.trees) == 0:
            raise ValueError("the leaves of the forest do not fit its trees and labels")


@bare_kernel
def _find_all_ends(
    nodes: np.ndarray,
    rules: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    room: tuple[np.ndarray, np.ndarray],
) -> None:
    for tree in range(len(ends)):
        find_ends(
            nodes[roots[tree] : roots[tree + 1]], rules, columns, np.int64(0), ends[tree], room
        )
