"""A fitted label tree, and the search through it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, as_csr, rows_of
from skmlx._kernels.lanes import (
    WIDTH,
    absolute,
    aligned_zeros,
    any_greater,
    exp,
    if_greater,
    load,
    maximum,
    splat,
    store,
    total,
)
from skmlx._kernels.rows import Rows, gather
from skmlx._runtime.jit import bare_kernel, routine

# A tree whose weights fit in this many bytes as lanes keeps them so between searches.
_MOST_SPREAD = 2**26


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered level by level from the root, 0; the leaves come last.

    The children of node i are ``first_child[i]`` up to ``first_child[i + 1]``. Row i of `weights`
    gives the log-odds of node i given its parent.
    """

    first_child: np.ndarray
    leaves: np.ndarray  # the label of each leaf
    weights: sparse.csr_array
    intercepts: np.ndarray

    def check_state(self) -> None:
        n_nodes, first = as_csr(self.weights, "The tree's weights").shape[0], self.first_child
        if not (
            self.weights.format == "csr"
            and first.dtype.kind == self.leaves.dtype.kind == "i"
            and first.shape == (n_nodes - self.leaves.size + 1,)
            and self.intercepts.shape == (n_nodes,)
            and np.array_equal(first[:1], [1])
            and first[-1] == n_nodes
            and (first[1:] > first[:-1]).all()
            and np.array_equal(np.sort(self.leaves), np.arange(self.leaves.size))
        ):
            raise ValueError("The nodes of the label tree do not form a tree.")

    @cached_property
    def _spread(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights of each sixteen siblings as lanes, and each parent's first such block.

        A large tree has no blocks.
        """
        n_children, n_features = np.diff(self.first_child), self.weights.shape[1]
        first_block = np.append(0, np.cumsum(-(-n_children // WIDTH)))
        if 4 * WIDTH * n_features * int(first_block[-1]) > _MOST_SPREAD:
            return aligned_zeros(0, n_features, WIDTH), first_block
        blocks = aligned_zeros(int(first_block[-1]), n_features, WIDTH)
        below_root = self.weights[1:]
        # Counting lanes through all blocks, each parent's children begin with its first block.
        offsets = np.repeat(WIDTH * first_block[:-1] - self.first_child[:-1], n_children)
        places = (1 + np.arange(len(offsets)) + offsets)[rows_of(below_root)]
        blocks[places // WIDTH, below_root.indices, places % WIDTH] = below_root.data
        return blocks, first_block

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_spread"}

    def search(self, X: Matrix, beam_width: int | None, floor: float) -> sparse.csr_array:
        """Return the probabilities of the labels that are reached, (n_rows, n_labels).

        At each level a row keeps its `beam_width` likeliest nodes, or all that exceed `floor`.
        """
        if X.shape[1] != self.weights.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, but the tree has {self.weights.shape[1]}."
            )
        rows = Rows.of_sparse(sparse.csr_array(X))
        n_rows, n_parents = X.shape[0], len(self.first_child) - 1
        row, node = np.arange(n_rows), np.zeros(n_rows, np.int64)
        proba = np.ones(n_rows, np.float32)
        unpacked = aligned_zeros(0 if len(self._spread[0]) else self.weights.shape[1], WIDTH)
        scratch = np.empty(WIDTH, np.float32)
        weights = self.weights.indptr, self.weights.indices, self.weights.data
        while len(node) and node.max() < n_parents:
            first = self.first_child[node]
            n_blocks = -(-(self.first_child[node + 1] - first).max() // WIDTH)
            children = np.empty((len(node), n_blocks * WIDTH), np.float32)
            by_node = np.argsort(node, kind="stable")
            _expand(
                rows, row, node, proba, by_node, self.first_child, weights, self.intercepts,
                *self._spread, unpacked, scratch, children,
            )  # fmt: skip
            if beam_width is None:
                kept = np.flatnonzero(children > floor)
            else:
                starts = np.searchsorted(row, np.arange(n_rows + 1)) * children.shape[1]
                kept = np.full((n_rows, beam_width), -1)
                best = np.empty(beam_width, np.float32)
                _keep_best(children.ravel(), starts, kept, best, scratch)
                kept = kept[kept >= 0]
            parent, child = np.divmod(kept, children.shape[1])
            row, node, proba = row[parent], first[parent] + child, children.take(kept)
        starts = np.searchsorted(row, np.arange(n_rows + 1))
        reached = proba, self.leaves[node - n_parents], starts
        return sparse.csr_array(reached, shape=(n_rows, len(self.leaves)))


@bare_kernel
def _expand(
    rows: Rows,
    row: np.ndarray,
    node: np.ndarray,
    proba: np.ndarray,
    by_node: np.ndarray,
    first_child: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray, np.ndarray],
    intercepts: np.ndarray,
    spread: np.ndarray,
    first_block: np.ndarray,
    unpacked: np.ndarray,
    margins: np.ndarray,
    children: np.ndarray,
) -> None:
    """For each pair of a row and a node, write the children's probabilities, padded with -1."""
    starts, features, values = weights
    n_blocks = children.shape[1] // WIDTH
    for lane in range(WIDTH):
        margins[lane] = lane
    lanes, done = load(margins, 0), 0
    while done < len(by_node):
        parent, stop, n_values = node[by_node[done]], done, 0
        while stop < len(by_node) and node[by_node[stop]] == parent:
            member = row[by_node[stop]]
            n_values += int(rows.starts[member + 1] - rows.starts[member])
            stop += 1
        pairs, done = by_node[done:stop], stop
        for block in range(n_blocks):
            first = first_child[parent] + block * WIDTH
            n_lanes = max(0, min(WIDTH, first_child[parent + 1] - first))
            # For many rows, spread the children's weights into lanes; for few, look each up.
            is_spread = n_lanes > 0 and len(spread) > 0
            unpack = n_lanes > 0 and not is_spread
            unpack = unpack and starts[first + n_lanes] - starts[first] < 100 * n_values
            in_lanes = spread[first_block[parent] + block] if is_spread else unpacked
            for lane in range(n_lanes if unpack else 0):
                for at in range(starts[first + lane], starts[first + lane + 1]):
                    unpacked[features[at], lane] = values[at]
            for lane in range(WIDTH):
                margins[lane] = intercepts[first + lane] if lane < n_lanes else 0
            intercept = load(margins, 0)
            for pair in pairs:
                if is_spread or unpack:
                    margin = intercept + gather(rows, row[pair], in_lanes)
                else:
                    for lane in range(n_lanes):
                        own = slice(starts[first + lane], starts[first + lane + 1])
                        margins[lane] = _look_up(rows, row[pair], features[own], values[own])
                    margin = intercept + load(margins, 0)
                odds = exp(0 - absolute(margin))
                reached = proba[pair] * if_greater(margin, 0, 1, odds) / (1 + odds)
                store(children, pair * n_blocks + block, if_greater(n_lanes, lanes, reached, -1))
            for lane in range(n_lanes if unpack else 0):
                for at in range(starts[first + lane], starts[first + lane + 1]):
                    unpacked[features[at], lane] = 0


@routine
def _look_up(rows: Rows, row: int, features: np.ndarray, values: np.ndarray) -> float:
    """A row times sparse weights, by bisecting their sorted `features`."""
    span = slice(rows.starts[row], rows.starts[row + 1])
    columns, x, product = rows.columns[span], rows.values[span], 0.0
    for at in range(len(x) if len(features) else 0):
        low, size = 0, len(features)
        while size > 1:
            half = size // 2
            low += half * (features[low + half] <= columns[at])  # a branch would be mispredicted
            size -= half
        if features[low] == columns[at]:
            product += x[at] * values[low]
    return product


@bare_kernel
def _keep_best(
    proba: np.ndarray, starts: np.ndarray, kept: np.ndarray, best: np.ndarray, tops: np.ndarray
) -> None:
    """Write the positions of the highest of each row's run of `proba` into `kept`."""
    last = len(best) - 1
    for row in range(len(kept)):
        blocks = range(starts[row] // WIDTH, starts[row + 1] // WIDTH)
        # If enough lanes have a value above some floor, nothing at or below it is wanted.
        highest, floor = splat(-1), np.float32(-1)
        for block in blocks:
            highest = maximum(highest, load(proba, block))
        store(tops, 0, highest)
        for top in tops:
            is_floor = total(if_greater(highest, top, 1, 0)) > last
            floor = max(floor, top) if is_floor else floor
        for place in range(len(best)):
            best[place] = floor
        for block in blocks:
            if not any_greater(load(proba, block), best[last]):
                continue
            for at in range(block * WIDTH, (block + 1) * WIDTH):
                if proba[at] > best[last]:
                    place = last
                    while place > 0 and best[place - 1] < proba[at]:
                        best[place], kept[row, place] = best[place - 1], kept[row, place - 1]
                        place -= 1
                    best[place], kept[row, place] = proba[at], at
