"""Fitted trees, and the way of a binned row through them.

A node is three integers: a feature, a rule and a child. A rule is a set of 256 bits, one for each
bin, that says which rows go right. The left child is at `child`, counted from the tree's root, and
the right one follows it. In a leaf, `child` is ``~leaf``, the leaves being numbered in each tree.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from skmlx._runtime.jit import bare_kernel, routine

FEATURE, RULE, CHILD = range(3)
RULE_WORDS = 4
# Rule 2 * b + g sends right the bins above b, and the gaps if g is 1. Sets of categories follow.
N_THRESHOLD_RULES = 512
# Rows go through a tree together, so that the processor has other work while one waits.
CHUNK = 512


def new_rules(n_category_rules: int) -> np.ndarray:
    """The rules of all thresholds, with room for sets of categories."""
    rule, bins = np.ogrid[:N_THRESHOLD_RULES, :256]
    bits = bins > rule // 2
    bits[1::2, 0] = True
    words = np.packbits(bits, axis=1, bitorder="little").view("<u8").astype(np.uint64)
    return np.vstack([words, np.zeros((n_category_rules, RULE_WORDS), np.uint64)])


class Tree(NamedTuple):
    """One tree, with its own sets of categories and the gain of each node's split."""

    nodes: np.ndarray
    category_rules: np.ndarray
    gains: np.ndarray


@dataclass(eq=False)
class Trees:
    """Trees end to end: tree t's nodes start at ``roots[t]``, its leaves at ``first_leaf[t]``."""

    nodes: np.ndarray
    rules: np.ndarray
    roots: np.ndarray
    first_leaf: np.ndarray

    @classmethod
    def of(cls, trees: list[Tree]) -> Self:
        sizes = np.array([len(tree.nodes) for tree in trees], np.int64)
        nodes = np.concatenate([np.zeros((0, 3), np.int32), *(tree.nodes for tree in trees)])
        rules = np.concatenate([new_rules(0), *(tree.category_rules for tree in trees)])
        first_rule = _starts([len(tree.category_rules) for tree in trees])[:-1]
        of_categories = nodes[:, RULE] >= N_THRESHOLD_RULES
        nodes[of_categories, RULE] += first_rule.repeat(sizes)[of_categories]
        return cls(nodes, rules, _starts(sizes), _starts((sizes + 1) // 2))

    def __len__(self) -> int:
        return len(self.roots) - 1

    def select(self, first: int, stop: int, place: np.ndarray) -> "Trees":
        """Consecutive trees, for a table in which feature f is at ``place[f]``."""
        roots, first_leaf = self.roots[first : stop + 1], self.first_leaf[first : stop + 1]
        nodes = self.nodes[roots[0] : roots[-1]].copy()
        nodes[:, FEATURE] = place[nodes[:, FEATURE]]
        return Trees(nodes, self.rules, roots - roots[0], first_leaf - first_leaf[0])

    def check(self, n_features: int, n_leaves: int) -> None:
        """Raise ValueError unless every way through the trees stays in bounds and ends."""
        nodes, rules, roots, first_leaf = self.nodes, self.rules, self.roots, self.first_leaf
        has_shapes = (
            (nodes.dtype, nodes.shape[1:]) == (np.int32, (3,))
            and (rules.dtype, rules.shape[1:]) == (np.uint64, (RULE_WORDS,))
            and nodes.flags.c_contiguous
            and rules.flags.c_contiguous
            and are_starts(roots, len(nodes))
            and are_starts(first_leaf, n_leaves)
            and np.array_equal(np.diff(roots), 2 * np.diff(first_leaf) - 1)
        )
        if not has_shapes:
            raise ValueError("the trees do not fit their nodes and leaves")
        sizes = np.diff(roots)
        position = np.arange(len(nodes)) - roots[:-1].repeat(sizes)
        last = sizes.repeat(sizes) - 1
        feature, rule, child = nodes.T
        has_children = (position < child) & (child < last)
        is_leaf = (child < 0) & (~child <= last // 2)
        can_split = (feature >= 0) & (feature < n_features) & (rule >= 0) & (rule < len(rules))
        if not ((has_children | is_leaf) & can_split).all():
            raise ValueError("a node points outside its tree, the features or the rules")


def are_starts(starts: np.ndarray, total: int) -> bool:
    """Whether `starts` cuts `total` items into consecutive runs."""
    if starts.dtype != np.int64 or starts.ndim != 1 or len(starts) == 0:
        return False
    return bool(starts[0] == 0 and starts[-1] == total and (starts[:-1] <= starts[1:]).all())


def importances(nodes: np.ndarray, gains: np.ndarray, n_features: int) -> np.ndarray:
    """Each feature's share of the gain of all splits."""
    totals = np.bincount(nodes[:, FEATURE], gains, n_features).astype(np.float64)
    return totals / totals.sum() if totals.any() else totals


def _starts(sizes: np.ndarray | list[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@routine
def goes_right(rule: np.ndarray, bin: Any) -> np.uint64:
    """The bin's bit in a rule."""
    word = rule[np.uint64(bin) >> np.uint64(6)]
    return (word >> (np.uint64(bin) & np.uint64(63))) & np.uint64(1)


def route_room() -> tuple[np.ndarray, np.ndarray]:
    return np.empty(CHUNK, np.uint8), np.empty(CHUNK, np.uint32)


@bare_kernel
def find_ends(
    nodes: np.ndarray,
    rules: np.ndarray,
    columns: np.ndarray,
    first: int,
    ends: np.ndarray,
    room: tuple[np.ndarray, np.ndarray],
) -> None:
    """Write the node of one tree in which each of ``len(ends)`` rows ends, from row `first` on.

    `columns` holds the bins, (n_features, n_rows).
    """
    for start in range(0, len(ends), CHUNK):
        chunk = ends[start : start + CHUNK]
        if len(nodes) < 256 and len(nodes) < 8 * len(chunk):
            _sweep(nodes, rules, columns, first + start, chunk, room[0])
        else:
            _walk(nodes, rules, columns[:, first + start :], chunk, room[1])


@routine
def _sweep(
    nodes: np.ndarray,
    rules: np.ndarray,
    columns: np.ndarray,
    first: int,
    ends: np.ndarray,
    now: np.ndarray,
) -> None:
    """Show every split to every row. In a small tree that is faster, 64 rows to an instruction."""
    for row in range(len(ends)):
        now[row] = 0
    for node in range(len(nodes)):
        if nodes[node, CHILD] < 0:
            continue
        bins, rule = columns[nodes[node, FEATURE], first:], nodes[node, RULE]
        here, left = np.uint8(node), np.uint8(nodes[node, CHILD])
        if rule < N_THRESHOLD_RULES:
            # Taking 1 from every bin wraps the gaps around to the top.
            shift = np.uint8(rule % 2)
            last_left, right = np.uint8(rule // 2 - shift), np.uint8(left + 1)
            for row in range(len(ends)):
                child = right if np.uint8(bins[row] - shift) > last_left else left
                now[row] = child if now[row] == here else now[row]
        else:
            a, b, c, d = rules[rule, 0], rules[rule, 1], rules[rule, 2], rules[rule, 3]
            for row in range(len(ends)):
                bin = bins[row]
                word = (a if bin < 64 else b) if bin < 128 else (c if bin < 192 else d)
                child = np.uint8(left + ((word >> np.uint64(bin % 64)) & np.uint64(1)))
                now[row] = child if now[row] == here else now[row]
    for row in range(len(ends)):
        ends[row] = now[row]


@routine
def _walk(
    nodes: np.ndarray, rules: np.ndarray, columns: np.ndarray, ends: np.ndarray, active: np.ndarray
) -> None:
    """Take the rows that are not yet in a leaf down one level at a time, without a branch."""
    n_active = np.uint64(len(ends) if nodes[0, CHILD] >= 0 else 0)
    for row in range(len(ends)):
        ends[row], active[row] = 0, row
    while n_active:
        n_left = np.uint64(0)
        for at in range(n_active):
            row = active[at]
            node = ends[row]
            bin = columns[np.uint32(nodes[node, FEATURE]), row]
            child = np.uint32(nodes[node, CHILD]) + goes_right(
                rules[np.uint32(nodes[node, RULE])], bin
            )
            ends[row], active[n_left] = child, row
            n_left += np.uint64(nodes[child, CHILD] >= 0)
        n_active = n_left
