"""The extra trees that `AutoClassifier` used in 0.1.0, in a form of our own."""

from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from skmlx._data.features import Features, check_numeric, is_sparse
from skmlx._runtime.jit import bare_kernel
from skmlx._runtime.memory import BATCH_CELLS


class StoredForest(ClassifierMixin, BaseEstimator):
    """A forest from a model file of skmlx 0.1.0. It predicts as it did, and cannot be fitted.

    scikit-learn's trees do not load across its version 1.10, so `load` puts this in the place of
    the ``ExtraTreesClassifier`` that an `AutoClassifier` chose.

    Attributes
    ----------
    classes_ : ndarray or list of ndarray
        The classes, or those of each label, as in scikit-learn's forests.
    n_features_in_ : int
        Number of features.
    """

    classes_: np.ndarray | list[np.ndarray]
    n_features_in_: int
    # The nodes of all trees. A root or child below 0 is the leaf ``~child``.
    roots_: np.ndarray
    children_: np.ndarray  # (n_splits, 2)
    features_: np.ndarray  # positions in `used_features_`
    thresholds_: np.ndarray
    used_features_: np.ndarray
    leaves_: np.ndarray  # (n_leaves, n_outputs, n_classes)

    def fit(self, X: Features, y: Any) -> NoReturn:
        """Refuse to fit."""
        raise TypeError("A stored forest only predicts. Fit the model that holds it.")

    def predict_proba(self, X: Features) -> np.ndarray | list[np.ndarray]:
        """Return the mean of the trees' class shares; with several labels, a matrix for each."""
        X = check_numeric(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {X.shape[1]} features, but the forest {self.n_features_in_}.")
        totals = np.zeros((X.shape[0], *self.leaves_.shape[1:]))
        nodes = self.roots_, self.children_, self.features_, self.thresholds_
        leaves = self.leaves_.reshape(len(self.leaves_), -1)
        step = 1 + BATCH_CELLS // (1 + len(self.used_features_))
        for start in range(0, X.shape[0], step):
            rows = X[start : start + step][:, self.used_features_]
            rows = np.ascontiguousarray(rows.toarray() if is_sparse(rows) else rows, np.float32)
            _add_leaves(rows, *nodes, leaves, totals[start : start + step].reshape(len(rows), -1))
        proba = totals / len(self.roots_)
        if not isinstance(self.classes_, list):
            return proba[:, 0]
        return [proba[:, at, : len(classes)] for at, classes in enumerate(self.classes_)]

    def predict(self, X: Features) -> np.ndarray:
        """Return the likeliest class, or that of each label."""
        proba: Any = self.predict_proba(X)
        if not isinstance(self.classes_, list):
            return self.classes_[proba.argmax(axis=1)]
        by_label = zip(self.classes_, proba, strict=True)
        return np.column_stack([classes[part.argmax(axis=1)] for classes, part in by_label])

    def check_state(self) -> None:
        n_splits, children = len(self.thresholds_), self.children_
        nodes = np.concatenate([self.roots_, children.ravel()])
        is_sound = (
            children.shape == (n_splits, 2)
            and self.features_.shape == self.thresholds_.shape == (n_splits,)
            and ((nodes >= -len(self.leaves_)) & (nodes < n_splits)).all()
            # A child comes after its parent, so no path is endless.
            and ((children < 0) | (children > np.arange(n_splits)[:, None])).all()
            and ((self.features_ >= 0) & (self.features_ < len(self.used_features_))).all()
            and self.used_features_.ndim == 1
            and self.used_features_.dtype.kind == "i"
        )
        if not is_sound:
            raise ValueError("a stored index is out of bounds")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_label = True
        return tags


@bare_kernel
def _add_leaves(
    rows: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    totals: np.ndarray,
) -> None:
    for tree in range(len(roots)):
        for row in range(len(rows)):
            node = roots[tree]
            while node >= 0:
                goes_left = rows[row, features[node]] <= thresholds[node]
                node = children[node, 0] if goes_left else children[node, 1]
            for at in range(totals.shape[1]):
                totals[row, at] += leaves[~node, at]
