"""Check the indices of a loaded model, which compiled code follows without looking."""

from dataclasses import is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import as_csr
from skmlx.persistence._walk import descendants

_TREE_PACKAGES = ("sklearn.ensemble", "sklearn.neighbors", "sklearn.tree")


def check_bounds(model: Any) -> None:
    """Raise ValueError if anything in `model` points outside itself."""
    for value in descendants(model):
        _check(value)


def _check(value: Any) -> None:
    if sparse.issparse(value):
        as_csr(value.reshape(1, -1) if value.ndim == 1 else value, "a stored matrix")
    elif hasattr(type(value), "children_left"):  # the `tree_` of a scikit-learn tree
        # Checked first, since the arrays below are views of that many nodes.
        _require(0 < value.node_count <= value.capacity)
        inner = value.children_left != -1
        _check_splits(
            inner, value.children_left, value.children_right, value.feature, value.n_features
        )
    elif any(str(cls.__module__).startswith(_TREE_PACKAGES) for cls in type(value).__mro__):
        _check_sklearn_trees(value)
    elif hasattr(type(value), "check_state") and _has_state(value):
        value.check_state()


def _has_state(value: Any) -> bool:
    return is_dataclass(value) or any(name.endswith("_") for name in vars(value))


def _check_sklearn_trees(value: Any) -> None:
    # These imports would slow the start of every prediction, and few models need them.
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
    from sklearn.neighbors import BallTree, KDTree
    from sklearn.tree import BaseDecisionTree

    if isinstance(value, BaseDecisionTree) and hasattr(value, "tree_"):
        _require(value.tree_.n_features == value.n_features_in_)
    elif isinstance(value, GradientBoostingClassifier | GradientBoostingRegressor):
        # It checks X against its first tree only.
        trees: Any = getattr(value, "estimators_", np.empty((0, 0)))
        _require(all(tree.tree_.n_features == value.n_features_in_ for tree in trees.flat))
        _require(not trees.size or trees.shape[1] == value.n_trees_per_iteration_)
    elif isinstance(value, KDTree | BallTree):
        rows, order, nodes, _ = value.get_arrays()
        right = 2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2
        _require(_within(order, len(rows)) and _within(right, len(nodes)) and len(nodes) > 0)
        _require(_within(nodes["idx_start"], len(order) + 1))
        _require(_within(nodes["idx_end"], len(order) + 1))
    elif type(value).__name__.startswith("HistGradientBoosting"):
        for stage in vars(value).get("_predictors", []):
            for tree in stage:
                _check_histogram_tree(tree, value.n_features_in_)


def _check_histogram_tree(tree: Any, n_features: int) -> None:
    nodes = tree.nodes
    inner = nodes["is_leaf"] == 0
    _check_splits(inner, nodes["left"], nodes["right"], nodes["feature_idx"], n_features)
    by_category = inner & (nodes["is_categorical"] != 0)
    _require(_within(nodes["bitset_idx"][by_category], len(tree.raw_left_cat_bitsets)))


def _check_splits(
    inner: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, n_features: int
) -> None:
    parents = np.flatnonzero(inner)
    _require(len(inner) > 0 and _within(feature[inner], n_features))
    for side in left[inner], right[inner]:
        # A child comes after its parent, so no path is endless.
        _require(_within(side, len(inner)) and bool((side > parents).all()))


def _within(indices: np.ndarray, size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("a stored index is out of bounds")
