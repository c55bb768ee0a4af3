"""Grow an extremely randomised tree (Geurts et al. 2006): the best of a few random splits."""

import numpy as np

from skmlx._kernels.lanes import if_bit, load, splat, store
from skmlx._kernels.random import draw_to, random_below
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.boosting._growing import DEPTH, START, STOP, Growth, divide, number_leaves, plant
from skmlx.boosting._splitting import Search, best_candidate
from skmlx.boosting._table import Scratch, Table, read_bins
from skmlx.boosting._trees import CHILD, FEATURE, N_THRESHOLD_RULES, RULE, RULE_WORDS, goes_right

_NO_RULE = -1


@bare_kernel
def grow_at_random(
    table: Table,
    features: np.ndarray,
    n_candidates: int,
    rows: np.ndarray,
    vectors: np.ndarray,
    targets: np.ndarray,
    max_depth: int,
    stream: np.ndarray,
    growth: Growth,
    search: Search,
    scratch: Scratch,
    leaf_of_row: np.ndarray,
) -> tuple[int, int]:
    """Split until each leaf has one of the `targets`. Return the numbers of nodes and of rules."""
    nodes, rules, gains, _, _, places = growth
    plant(growth, rows, vectors)
    node, n_nodes, n_rules = 0, 1, N_THRESHOLD_RULES
    while node < n_nodes:
        own = rows[places[node, START] : places[node, STOP]]
        if (
            len(own) >= 2 * search.min_rows
            and places[node, DEPTH] < max_depth
            and _differ(targets, own)
        ):
            gains[node], nodes[node, FEATURE], nodes[node, RULE] = _best_of_random(
                table, features, n_candidates, own, vectors, stream, rules, n_rules, search, scratch
            )
        if gains[node] > 0:
            n_rules += 1 if nodes[node, RULE] == n_rules else 0
            divide(table, growth, node, n_nodes, rows, scratch)
            n_nodes += 2
        node += 1
    number_leaves(growth, n_nodes)
    for node in range(n_nodes):
        if nodes[node, CHILD] < 0:
            for row in rows[places[node, START] : places[node, STOP]]:
                leaf_of_row[row] = ~nodes[node, CHILD]
    return n_nodes, n_rules


@routine
def _differ(targets: np.ndarray, rows: np.ndarray) -> bool:
    at = 1
    while at < len(rows) and targets[rows[at]] == targets[rows[0]]:
        at += 1
    return at < len(rows)


@routine
def _best_of_random(
    table: Table,
    features: np.ndarray,
    n_candidates: int,
    rows: np.ndarray,
    vectors: np.ndarray,
    stream: np.ndarray,
    rules: np.ndarray,
    free_rule: int,
    search: Search,
    scratch: Scratch,
) -> tuple[float, int, int]:
    """The gain, feature and rule of the best of some random splits, each on a feature that varies.

    The candidates' sets of categories are written from `free_rule` on, where the winner's ends up.
    """
    bins, n_found = scratch.bins[: len(rows)], np.int64(0)
    node = splat(0)
    for row in rows:
        node += load(vectors, row)
    store(search.best, 0, node)
    for at in range(len(features)):
        if table.is_sparse and at < 2 * n_candidates:
            feature = _stored_feature(table, rows, stream)
        else:
            draw_to(stream, features, at)
            feature = features[at]
        read_bins(table, feature, rows, scratch)
        rule = _random_threshold(bins, stream)
        if rule == _NO_RULE:
            continue
        if table.is_categorical[feature]:
            rule = free_rule + n_found
            _random_categories(bins, stream, rules[rule])
        words, left = rules[rule], splat(0)
        for row in range(len(rows)):
            is_left = goes_right(words, np.uint64(0), bins[row]) - np.uint64(1)  # all bits, or none
            left += if_bit(is_left, load(vectors, rows[row]), 0)
        store(search.lefts, n_found, left)
        search.names[n_found] = feature << 32 | rule
        n_found += 1
        if n_found == n_candidates:
            break
    gain, winner = best_candidate(n_found, search.best, 0.0, search)
    if winner < 0:
        return 0.0, 0, 0
    feature, rule = search.names[winner] >> 32, search.names[winner] & 0xFFFFFFFF
    if table.is_categorical[feature]:
        for word in range(RULE_WORDS):
            rules[free_rule, word] = rules[rule, word]
        rule = free_rule
    return gain, feature, rule


@routine
def _stored_feature(table: Table, rows: np.ndarray, stream: np.ndarray) -> int:
    """A feature that one of the sparse rows has; most others are zero in all of them."""
    row = rows[random_below(stream, len(rows))]
    start, stop = table.row_starts[row], table.row_starts[row + 1]
    if start == stop:
        return 0
    return table.feature_of_slot[table.row_slots[start + random_below(stream, stop - start)]]


@routine
def _random_threshold(bins: np.ndarray, stream: np.ndarray) -> int:
    """A rule that cuts between the lowest and the highest of `bins`, with gaps on a random side."""
    lowest, below_lowest_value, highest = np.uint8(255), np.uint8(255), np.uint8(0)
    for bin in bins:
        below = np.uint8(bin - np.uint8(1))  # a gap wraps around to the top
        lowest = bin if bin < lowest else lowest
        below_lowest_value = below if below < below_lowest_value else below_lowest_value
        highest = bin if bin > highest else highest
    if lowest == highest:
        return _NO_RULE
    first = int(below_lowest_value) + 1
    n_cuts = int(highest) - first
    if n_cuts == 0:
        return 2 * first + 1  # gaps against the one value
    return 2 * first + random_below(stream, 2 * n_cuts)


@routine
def _random_categories(bins: np.ndarray, stream: np.ndarray, rule: np.ndarray) -> None:
    """Write a random set of categories that parts at least two of `bins`."""
    for word in range(RULE_WORDS):
        rule[word] = random_below(stream, 2**32) << 32 | random_below(stream, 2**32)
    at = 1
    while bins[at] == bins[0]:
        at += 1
    if goes_right(rule, np.uint64(0), bins[at]) == goes_right(rule, np.uint64(0), bins[0]):
        rule[bins[at] // 64] ^= np.uint64(1) << np.uint64(bins[at] % 64)
