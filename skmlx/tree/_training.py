"""Fit the classifiers of a label tree's nodes."""

from copy import copy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.parallel import run_tasks
from skmlx.linear import LinearClassifier
from skmlx.tree._clustering import Layout, take_used
from skmlx.tree._tree import Tree

# The penalty draws the margins of new rows towards 0, and those of the rarer side furthest.
# These corrections were chosen on held-out training rows, for narrow trees and wide ones.
_EXTRA_SLOPE, _LIFT = 2.0, 1.0


@dataclass(frozen=True)
class NodeTrainer:
    """Fits P(some label under a child | some label under its parent) for all of a node's children.

    They share the parent's rows, so they are one problem for the joint solver.
    """

    X: sparse.csr_array
    rows_of_label: sparse.csr_array
    sample_weight: np.ndarray | None
    solver: LinearClassifier
    smallest_weight: np.ndarray  # for each feature

    def fit(self, layout: Layout, n_jobs: int | None) -> Tree:
        nodes, first_child, level_start = [], [], 1
        for parents, children in pairwise(layout.levels):
            firsts = np.searchsorted(children, parents)
            nodes += [(level_start == 1, children[a : b + 1]) for a, b in pairwise(firsts)]
            first_child.append(level_start + firsts[:-1])
            level_start += len(children) - 1
        rows_of_leaf = self.rows_of_label[layout.leaves]
        fitted = run_tasks(_fit_node, nodes, self, rows_of_leaf, n_jobs=n_jobs, on="threads")
        root = np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32), np.zeros(1)
        counts, features, weights, intercepts = map(np.concatenate, zip(root, *fitted, strict=True))
        return Tree(
            first_child=np.concatenate([*first_child, [level_start]]).astype(np.int64),
            leaves=layout.leaves,
            weights=sparse.csr_array(
                (weights, features.view(np.int32), _starts(counts)),
                shape=(level_start, self.X.shape[1]),
            ),
            intercepts=intercepts.astype(np.float32),
        )


def _starts(counts: np.ndarray) -> np.ndarray:
    starts = np.concatenate([[0], np.cumsum(counts)])
    return starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)


def _fit_node(
    node: tuple[bool, np.ndarray], trainer: NodeTrainer, rows_of_leaf: sparse.csr_array
) -> tuple[np.ndarray, ...]:
    """Return each child's number of weights, all their features and values, and the intercepts."""
    is_root, leaf_bounds = node
    bounds = rows_of_leaf.indptr[leaf_bounds]
    members = rows_of_leaf.indices[bounds[0] : bounds[-1]]
    # The root also learns from rows with no label. A node of unseen labels learns "never".
    if is_root:
        rows = np.arange(trainer.X.shape[0])
    else:
        rows = np.unique(members) if len(members) else np.arange(1)
    on = np.zeros((len(rows), len(bounds) - 1), bool)
    on[np.searchsorted(rows, members), np.repeat(np.arange(on.shape[1]), np.diff(bounds))] = True
    X, features = take_used(trainer.X, rows)
    weight = None if trainer.sample_weight is None else trainer.sample_weight[rows]
    model = copy(trainer.solver)
    children = Labels.unnamed(on)
    model.fit_columns(TrainingSet(X, children, weight))
    slope, lift = (1, 0) if model.loss == "log" else _to_log_odds(children.prior(weight).mean())
    weights = np.multiply(model.coef_, slope, order="C", dtype=np.float32)
    kept = np.abs(weights) > trainer.smallest_weight[features]
    at = np.flatnonzero(kept)
    kept_features = features.astype(np.uint32).take(at, mode="wrap")
    return kept.sum(axis=1), kept_features, weights.take(at), slope * model.intercept_ + lift


def _to_log_odds(prior: float) -> tuple[float, float]:
    """The slope and offset that turn margins of the squared hinge into log-odds.

    A node's children share them: a pair for each would rank rare labels lower than they deserve.
    """
    # A margin estimates 2p - 1, and the log-odds of p are 2 artanh(2p - 1).
    margin = np.clip(abs(2 * prior - 1), 1e-6, 1 - 1e-6)
    return float(2 * np.arctanh(margin) / margin + _EXTRA_SLOPE), float(_LIFT * (1 - 2 * prior))
