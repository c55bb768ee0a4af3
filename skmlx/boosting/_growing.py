"""Grow one tree leaf by leaf, always splitting the leaf that gains most."""

from typing import NamedTuple

import numpy as np

from skmlx._kernels.lanes import WIDTH, aligned_zeros, load, store
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.boosting._splitting import (
    COUNT,
    Search,
    add_absent_cells,
    best_split,
    fill_histogram,
    subtract,
    sum_of,
    write_category_rule,
)
from skmlx.boosting._table import Scratch, Table, partition
from skmlx.boosting._trees import (
    CHILD,
    FEATURE,
    N_THRESHOLD_RULES,
    RULE,
    Tree,
    new_rules,
)

START, STOP, DEPTH, HISTOGRAM = range(4)


class Limits(NamedTuple):
    """Beyond `free_leaves`, a split must gain more than `least_gain`."""

    depth: int
    free_leaves: int
    least_gain: float


class Growth(NamedTuple):
    """A growing tree. A leaf's feature, rule and gain are those of the best split that it has."""

    nodes: np.ndarray
    rules: np.ndarray
    gains: np.ndarray
    sums: np.ndarray  # of the vectors of each node's rows
    left_sums: np.ndarray  # of those that its split sends left
    places: np.ndarray  # each node's span of the rows, its depth and the number of its histogram

    @classmethod
    def of(cls, max_leaves: int, n_spare_rules: int = 0) -> "Growth":
        n_nodes = 2 * max_leaves - 1
        return cls(
            np.zeros((n_nodes, 3), np.int32),
            new_rules(max_leaves + n_spare_rules),
            np.zeros(n_nodes, np.float32),
            aligned_zeros(n_nodes, WIDTH),
            aligned_zeros(n_nodes, WIDTH),
            np.zeros((n_nodes, 4), np.int64),
        )

    def tree(self, n_nodes: int, n_rules: int) -> Tree:
        category_rules = self.rules[N_THRESHOLD_RULES:n_rules]
        return Tree(self.nodes[:n_nodes].copy(), category_rules.copy(), self.gains[:n_nodes].copy())


@bare_kernel
def grow(
    table: Table,
    features: np.ndarray,
    rows: np.ndarray,
    vectors: np.ndarray,
    limits: Limits,
    growth: Growth,
    histograms: np.ndarray,
    search: Search,
    scratch: Scratch,
) -> tuple[int, int]:
    """Grow a tree on `rows`, which are reordered. Return the numbers of nodes and of rules."""
    nodes, rules, gains, sums, left_sums, places = growth
    store(sums, 0, sum_of(vectors, rows))
    place_leaf(growth, 0, 0, len(rows), 0)
    n_nodes, n_rules = 1, N_THRESHOLD_RULES
    smaller = larger = 0
    while n_nodes < len(nodes):
        # Only the smaller child's rows are summed. The larger has its parent's histogram less that.
        # The root stands in for both.
        if places[larger, DEPTH] < limits.depth and sums[larger, COUNT] >= 2 * search.min_rows:
            places[smaller, HISTOGRAM] = n_nodes // 2
            histogram = histograms[n_nodes // 2]
            own = rows[places[smaller, START] : places[smaller, STOP]]
            fill_histogram(table, features, own, vectors, histogram)
            if table.is_sparse:
                add_absent_cells(table, features, histogram, sums[smaller])
            if larger != smaller:
                subtract(table, features, histograms[places[larger, HISTOGRAM]], histogram)
            for node in range(n_nodes - 2 if larger != smaller else 0, n_nodes):
                if sums[node, COUNT] >= 2 * search.min_rows:
                    histogram = histograms[places[node, HISTOGRAM]]
                    split = best_split(table, features, histogram, sums[node], search)
                    gains[node], nodes[node, FEATURE], nodes[node, RULE] = split
                    store(left_sums, node, load(search.best, 0))

        least_gain = limits.least_gain if n_nodes >= 2 * limits.free_leaves - 1 else 0.0
        parent = _best_leaf(growth, n_nodes, least_gain)
        if parent < 0:
            break
        feature, histogram = nodes[parent, FEATURE], histograms[places[parent, HISTOGRAM]]
        if table.is_categorical[feature]:
            bins = histogram[table.first_slot[feature] : table.first_slot[feature + 1]]
            write_category_rule(bins, sums[parent], nodes[parent, RULE], search, rules[n_rules])
            nodes[parent, RULE] = n_rules
            n_rules += 1

        left, right = n_nodes, n_nodes + 1
        divide(table, growth, parent, left, rows, scratch)
        n_nodes += 2
        store(sums, left, load(left_sums, parent))
        store(sums, right, load(sums, parent) - load(sums, left))
        smaller, larger = (left, right) if sums[left, COUNT] < sums[right, COUNT] else (right, left)
        places[larger, HISTOGRAM] = places[parent, HISTOGRAM]
    number_leaves(growth, n_nodes)
    return n_nodes, n_rules


@routine
def _best_leaf(growth: Growth, n_nodes: int, least_gain: float) -> int:
    best = -1
    for node in range(n_nodes):
        gain = growth.gains[node] if growth.nodes[node, CHILD] < 0 else 0.0
        if gain > least_gain:
            best, least_gain = node, gain
    return best


@routine
def place_leaf(growth: Growth, node: int, start: int, stop: int, depth: int) -> None:
    places = growth.places
    places[node, START], places[node, STOP], places[node, DEPTH] = start, stop, depth
    growth.nodes[node, CHILD], growth.gains[node] = -1, 0


@routine
def divide(
    table: Table, growth: Growth, parent: int, left: int, rows: np.ndarray, scratch: Scratch
) -> None:
    """Split `parent` by its feature and rule into the new leaves `left` and ``left + 1``."""
    nodes, places = growth.nodes, growth.places
    start, stop, depth = places[parent, START], places[parent, STOP], places[parent, DEPTH]
    rule = growth.rules[nodes[parent, RULE]]
    middle = start + partition(
        table, np.int64(nodes[parent, FEATURE]), rule, rows[start:stop], scratch
    )
    nodes[parent, CHILD] = left
    place_leaf(growth, left, start, middle, depth + 1)
    place_leaf(growth, left + 1, middle, stop, depth + 1)


@routine
def number_leaves(growth: Growth, n_nodes: int) -> None:
    nodes, n_leaves = growth.nodes, 0
    for node in range(n_nodes):
        if nodes[node, CHILD] < 0:
            nodes[node, FEATURE], nodes[node, RULE], nodes[node, CHILD] = 0, 0, ~n_leaves
            growth.gains[node] = 0
            n_leaves += 1


@bare_kernel
def find_sparse_ends(
    table: Table,
    growth: Growth,
    n_nodes: int,
    rows: np.ndarray,
    node_of_row: np.ndarray,
    scratch: Scratch,
) -> None:
    """Write the node of a grown tree in which each row ends, split by split. `rows` is room."""
    nodes, places = growth.nodes, growth.places
    for row in range(len(rows)):
        rows[row] = row
    places[0, START], places[0, STOP] = 0, len(rows)
    for node in range(n_nodes):
        start, stop, left = places[node, START], places[node, STOP], nodes[node, CHILD]
        if left < 0:
            for row in rows[start:stop]:
                node_of_row[row] = node
            continue
        rule = growth.rules[nodes[node, RULE]]
        middle = start + partition(
            table, np.int64(nodes[node, FEATURE]), rule, rows[start:stop], scratch
        )
        places[left, START], places[left, STOP] = start, middle
        places[left + 1, START], places[left + 1, STOP] = middle, stop
