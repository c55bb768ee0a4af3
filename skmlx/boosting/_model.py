"""The fitted sum of trees: its margins, and their division among the features."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from skmlx._kernels.lanes import WIDTH, load, splat, store
from skmlx._runtime.jit import bare_kernel
from skmlx.boosting._blocks import lanes_of
from skmlx.boosting._boosting import Block
from skmlx.boosting._splitting import add_to
from skmlx.boosting._trees import (
    CHILD,
    CHUNK,
    FEATURE,
    RULE,
    Trees,
    are_starts,
    find_ends,
    goes_right,
    route_room,
)


@dataclass(eq=False)
class TreeSum:
    """Block b has the trees from ``first_tree[b]``, whose leaves have a value in each of its lanes.

    The lanes of all blocks are numbered end to end, with one more block that has no trees. A
    column's margin is its `baseline` plus the sum in its lane.
    """

    trees: Trees
    first_tree: np.ndarray
    values: np.ndarray  # (n_leaves, lanes of a block)
    leaf_sizes: np.ndarray
    gains: np.ndarray  # of each node's split
    lanes: np.ndarray
    baseline: np.ndarray

    @classmethod
    def of(cls, blocks: list[Block], baseline: np.ndarray) -> Self:
        width = blocks[0].cells.margins.shape[1] if blocks else WIDTH
        steps = [step for block in blocks for step in block.steps]
        lanes = np.full(len(baseline), len(blocks) * width)
        for at, block in enumerate(blocks):
            lanes[block.columns] = at * width + lanes_of(len(block.columns))
        return cls(
            Trees.of([step.tree for step in steps]),
            np.cumsum([0, *(len(block.steps) for block in blocks), 0]),
            np.concatenate([np.zeros((0, width), np.float32), *(step.values for step in steps)]),
            np.concatenate([np.zeros(0, np.float32), *(step.sizes for step in steps)]),
            np.concatenate([np.zeros(0, np.float32), *(step.tree.gains for step in steps)]),
            lanes,
            baseline,
        )

    def rescale(self, columns: np.ndarray, slopes: np.ndarray, baseline: np.ndarray) -> None:
        """Multiply the leaves of `columns` by `slopes`, and give them a new `baseline`."""
        factors = np.ones((len(self.first_tree) - 1, self.values.shape[1]), np.float32)
        factors.flat[self.lanes[columns]] = slopes
        for block, (first, stop) in enumerate(pairwise(self.trees.first_leaf[self.first_tree])):
            self.values[first:stop] *= factors[block]
        self.baseline[columns] = baseline

    def margins(self, columns: np.ndarray) -> np.ndarray:
        trees, n_rows = self.trees, columns.shape[1]
        margins = np.empty((n_rows, len(self.lanes)))
        sums = np.empty(
            (len(self.first_tree) - 1, min(n_rows, CHUNK), self.values.shape[1]), np.float32
        )
        ends = np.empty(CHUNK, np.uint32)
        _margins(
            trees.nodes, trees.rules, trees.roots, trees.first_leaf, self.first_tree,
            self.values, self.lanes, self.baseline, columns, sums, ends, route_room(), margins,
        )  # fmt: skip
        return margins

    def column(self, column: int, place: np.ndarray) -> "TreeSum":
        """The sum of one column, for a table in which feature f is at ``place[f]``."""
        block, lane = divmod(self.lanes[column], self.values.shape[1])
        first, stop = self.first_tree[block : block + 2]
        leaves = slice(self.trees.first_leaf[first], self.trees.first_leaf[stop])
        start = lane - lane % WIDTH
        return TreeSum(
            self.trees.select(first, stop, place),
            np.array([0, stop - first]),
            np.ascontiguousarray(self.values[leaves, start : start + WIDTH]),
            self.leaf_sizes[leaves],
            self.gains[self.trees.roots[first] : self.trees.roots[stop]],
            np.array([lane % WIDTH]),
            self.baseline[[column]],
        )

    def contributions(self, bins: np.ndarray, column: int) -> tuple[np.ndarray, float]:
        """Credit each split on a row's way with the change that it makes in the mean value.

        The means are over the training rows (Saabas 2014). What is left is their mean margin.
        """
        trees = self.trees
        block, lane = divmod(self.lanes[column], self.values.shape[1])
        parts, rest = np.zeros(len(bins)), float(self.baseline[column])
        for tree in range(*self.first_tree[block : block + 2]):
            nodes = trees.nodes[trees.roots[tree] : trees.roots[tree + 1]]
            leaves = slice(*trees.first_leaf[tree : tree + 2])
            means = _node_means(nodes, self.values[leaves, lane], self.leaf_sizes[leaves])
            node, rest = 0, rest + means[0]
            while nodes[node, CHILD] >= 0:
                feature = nodes[node, FEATURE]
                child = nodes[node, CHILD] + int(
                    goes_right(trees.rules[nodes[node, RULE]], bins[feature])
                )
                parts[feature] += means[child] - means[node]
                node = child
        return parts, rest

    def check(self, n_features: int, n_columns: int) -> None:
        values, lanes = self.values, self.lanes
        is_sound = (
            (values.dtype, values.ndim) == (np.float32, 2)
            and values.flags.c_contiguous
            and values.shape[1] % WIDTH == 0
            and self.leaf_sizes.shape == values.shape[:1]
            and self.gains.shape == self.trees.nodes.shape[:1]
            and are_starts(self.first_tree, self.trees.roots.size - 1)
            and (lanes.dtype, self.baseline.dtype) == (np.int64, np.float64)
            and lanes.shape == self.baseline.shape == (n_columns,)
            and ((lanes >= 0) & (lanes < (len(self.first_tree) - 1) * values.shape[1])).all()
        )
        if not is_sound:
            raise ValueError("the values of the leaves do not fit the trees and the labels")
        self.trees.check(n_features, len(values))


def _node_means(nodes: np.ndarray, values: np.ndarray, leaf_sizes: np.ndarray) -> list[float]:
    means, sizes = [0.0] * len(nodes), [0.0] * len(nodes)
    for node, left in reversed(list(enumerate(nodes[:, CHILD].tolist()))):
        if left < 0:
            means[node], sizes[node] = float(values[~left]), float(leaf_sizes[~left])
        else:
            sizes[node] = sizes[left] + sizes[left + 1]
            right_share = sizes[left + 1] / sizes[node]
            means[node] = means[left] + right_share * (means[left + 1] - means[left])
    return means


@bare_kernel
def _margins(
    nodes: np.ndarray,
    rules: np.ndarray,
    roots: np.ndarray,
    first_leaf: np.ndarray,
    first_tree: np.ndarray,
    values: np.ndarray,
    lanes: np.ndarray,
    baseline: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
    all_ends: np.ndarray,
    room: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    width = values.shape[1]
    n_vectors = width // WIDTH
    for start in range(0, len(out), CHUNK):
        chunk = out[start : start + CHUNK]
        ends = all_ends[: len(chunk)]
        for block in range(len(sums)):
            own = sums[block]
            for at in range(len(chunk) * n_vectors):
                store(own, at, splat(0))
            for tree in range(first_tree[block], first_tree[block + 1]):
                tree_nodes = nodes[roots[tree] : roots[tree + 1]]
                find_ends(tree_nodes, rules, columns, start, ends, room)
                leaf_values = values[first_leaf[tree] :]
                for vector in range(n_vectors):
                    for row in range(len(ends)):
                        value = load(
                            leaf_values, ~tree_nodes[ends[row], CHILD] * n_vectors + vector
                        )
                        add_to(own, row * n_vectors + vector, value)
        for column in range(len(lanes)):
            block, lane = lanes[column] // width, lanes[column] % width
            for row in range(len(chunk)):
                chunk[row, column] = baseline[column] + sums[block, row, lane]
