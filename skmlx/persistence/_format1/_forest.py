"""Take the trees of a scikit-learn forest from their pickled state."""

from typing import Any

import numpy as np

from skmlx.persistence._forest import StoredForest


def stored_forest(classes: Any, n_features: int, *trees: dict[str, Any]) -> StoredForest:
    """Build the forest from the pickled states of scikit-learn's trees."""
    nodes = np.concatenate([tree["nodes"] for tree in trees])
    sizes = [len(tree["nodes"]) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    is_leaf = nodes["left_child"] == -1
    splits = nodes[~is_leaf]
    # Splits are numbered 0, 1, ... and leaves -1, -2, ..., through all trees.
    number = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1).astype(np.int32)
    # scikit-learn counts a split's children from the root of its own tree.
    root_of_split = np.repeat(roots, sizes)[~is_leaf]
    sides = [number[root_of_split + splits[side]] for side in ("left_child", "right_child")]

    forest = StoredForest()
    forest.classes_, forest.n_features_in_ = classes, n_features
    forest.roots_ = number[roots]
    forest.children_ = np.column_stack(sides)
    forest.thresholds_ = splits["threshold"].copy()
    forest.used_features_, features = np.unique(splits["feature"], return_inverse=True)
    forest.features_ = features.astype(np.int32)
    forest.leaves_ = np.concatenate(
        [tree["values"][tree["nodes"]["left_child"] == -1] for tree in trees]
    )
    return forest
