"""Grow an extremely randomised tree (Geurts et al. 2006): the best of a few random splits.

Sixteen candidate splits, each on a feature of its own, are drawn and scored together, one to a
lane.
"""

from typing import NamedTuple

import numpy as np

from skmlx._kernels.lanes import (
    WIDTH,
    aligned_zeros,
    if_greater,
    load,
    load_bytes,
    maximum,
    minimum,
    splat,
    store,
)
from skmlx._kernels.random import random_below, random_stream
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.boosting._binning import GAP
from skmlx.boosting._growing import DEPTH, START, STOP, Growth, divide, number_leaves, place_leaf
from skmlx.boosting._splitting import Search, best_of_sixteen, sum_of, unsplit_score
from skmlx.boosting._table import Scratch, Table
from skmlx.boosting._trees import CHILD, FEATURE, N_THRESHOLD_RULES, RULE, RULE_WORDS, goes_right

_LOWEST, _LOWEST_VALUE, _HIGHEST, _LAST_LEFT, _GAPS_LEFT = range(5)
UNGROWN = 0, 1, N_THRESHOLD_RULES
# One deep tree on sparse rows can take many seconds.
_ROW_VISITS_PER_CALL = 100_000


class Draws(NamedTuple):
    """The random draws of one tree, and the candidates of the moment."""

    n_candidates: int
    stream: np.ndarray
    features: np.ndarray  # all of them, with those that a node has drawn in front
    place: np.ndarray  # of each feature in `features`
    bins: np.ndarray  # (n_rows, 32): a row's bin in each lane, and room to drop others
    cuts: np.ndarray  # (5, 16): the range of each lane's bins, and its split
    rules: np.ndarray

    @classmethod
    def of(
        cls, n_rows: int, n_features: int, n_candidates: int, rng: np.random.Generator
    ) -> "Draws":
        return cls(
            n_candidates,
            random_stream(rng),
            np.arange(n_features),
            np.arange(n_features),
            np.zeros((n_rows, 2 * WIDTH), np.uint8),
            aligned_zeros(5, WIDTH),
            np.zeros(WIDTH, np.int64),
        )


@bare_kernel
def grow_at_random(
    table: Table,
    draws: Draws,
    rows: np.ndarray,
    vectors: np.ndarray,
    targets: np.ndarray,
    max_depth: int,
    growth: Growth,
    search: Search,
    scratch: Scratch,
    leaf_of_row: np.ndarray,
    progress: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Split until each leaf has one of the `targets`, or it is time to listen for Ctrl-C.

    `progress` is the next node and the numbers of nodes and of rules; it starts at `UNGROWN`.
    Return its new value. The tree is finished when the first two are equal.
    """
    nodes, rules, gains, _, _, places = growth
    node, n_nodes, n_rules = progress
    if node == 0:
        place_leaf(growth, 0, 0, len(rows), 0)
    n_visits = 0
    while node < n_nodes:
        if n_visits > _ROW_VISITS_PER_CALL:
            return node, n_nodes, n_rules
        own = rows[places[node, START] : places[node, STOP]]
        n_visits += len(own)
        may_split = len(own) >= 2 * search.min_rows and places[node, DEPTH] < max_depth
        if may_split and _differ(targets, own):
            split = _best_of_random(table, draws, own, vectors, rules, n_rules, search)
            gains[node], nodes[node, FEATURE], nodes[node, RULE] = split
        if gains[node] > 0:
            n_rules += 1 if nodes[node, RULE] == n_rules else 0
            divide(table, growth, node, n_nodes, rows, scratch)
            n_nodes += 2
        node += 1
    number_leaves(growth, n_nodes)
    for node in range(n_nodes):
        if nodes[node, CHILD] < 0:
            for at in range(places[node, START], places[node, STOP]):
                leaf_of_row[rows[at]] = ~nodes[node, CHILD]
    return n_nodes, n_nodes, n_rules


@routine
def _differ(targets: np.ndarray, rows: np.ndarray) -> bool:
    at = 1
    while at < len(rows) and targets[rows[at]] == targets[rows[0]]:
        at += 1
    return at < len(rows)


@routine
def _best_of_random(
    table: Table,
    draws: Draws,
    rows: np.ndarray,
    vectors: np.ndarray,
    rules: np.ndarray,
    free_rule: int,
    search: Search,
) -> tuple[float, int, int]:
    """The gain, feature and rule of the best of some random splits, each on a feature that varies.

    A set of categories that wins is left at `free_rule`; the rules after that serve as room.
    """
    node = search.best
    store(node, 0, sum_of(vectors, rows))
    best_score = unsplit = unsplit_score(node, search)
    feature = rule = n_drawn = n_found = 0
    while n_found < draws.n_candidates and n_drawn < len(draws.features):
        n_lanes = _draw_features(table, draws, rows, n_drawn)
        _read_lanes(table, draws, rows, n_drawn, n_lanes)
        features = draws.features[n_drawn : n_drawn + n_lanes]
        n_found = _draw_cuts(table, draws, features, len(rows), n_found, rules[free_rule + 1 :])
        _sum_left_sides(draws, rows, vectors, search.lanes)
        best_score, winner = best_of_sixteen(node, best_score, search)
        if winner >= 0:
            feature, rule = features[winner], draws.rules[winner]
            if table.is_categorical[feature]:
                rule = free_rule
                for word in range(RULE_WORDS):
                    rules[rule, word] = rules[rule + 1 + winner, word]
        n_drawn += n_lanes
        if table.is_sparse and n_found > 0 and n_drawn > 2 * draws.n_candidates:
            break  # the rows may have fewer features than were asked for
    return best_score - unsplit, feature, rule


@routine
def _draw_features(table: Table, draws: Draws, rows: np.ndarray, first: int) -> int:
    """Draw up to sixteen more features into the places from `first`, and return their number.

    Most sparse features are zero in all the rows, so later draws are from those that they have.
    """
    features, place, stream = draws.features, draws.place, draws.stream
    stop = first + WIDTH if first + WIDTH < len(features) else len(features)
    for at in range(first, stop):
        other = at + random_below(stream, len(features) - at)
        if table.is_sparse and first >= draws.n_candidates:
            row = rows[random_below(stream, len(rows))]
            start = table.row_starts[row]
            n_stored = table.row_starts[row + 1] - start
            if n_stored:
                slot = table.row_slots[start + random_below(stream, n_stored)]
                offered = place[table.feature_of_slot[slot]]
                other = offered if offered >= at else other
        features[at], features[other] = features[other], features[at]
        place[features[at]], place[features[other]] = at, other
    return stop - first


@routine
def _read_lanes(table: Table, draws: Draws, rows: np.ndarray, first: int, n_lanes: int) -> None:
    """Write the rows' bins of the features just drawn into `draws.bins`."""
    bins, features = draws.bins, draws.features[first:]
    if not table.is_sparse:
        for at in range(len(rows)):
            for lane in range(n_lanes):
                bins[at, lane] = table.columns[np.uint64(features[lane]), rows[at]]
        return
    for at in range(len(rows)):
        for lane in range(n_lanes):
            bins[at, lane] = table.zero_bins[np.uint64(features[lane])]
        slots = table.row_slots[table.row_starts[rows[at]] : table.row_starts[rows[at] + 1]]
        for cell in range(len(slots)):
            feature = np.uint64(table.feature_of_slot[slots[cell]])
            own = np.uint64(draws.place[feature] - first)
            own = own if own < np.uint64(WIDTH) else np.uint64(WIDTH)
            bins[at, own] = slots[cell] - table.first_slot[feature]


@routine
def _draw_cuts(
    table: Table, draws: Draws, features: np.ndarray, n_rows: int, n_found: int, sets: np.ndarray
) -> int:
    """Draw a split in each lane whose bins vary, until there are enough. Return how many there are.

    A cut is uniform between the lowest and the highest bin, and gaps go to a random side.
    """
    cuts = draws.cuts
    lowest, lowest_value, highest = splat(256), splat(256), splat(0)
    for at in range(n_rows):
        bins = load_bytes(draws.bins, 2 * at)
        lowest, highest = minimum(lowest, bins), maximum(highest, bins)
        lowest_value = minimum(lowest_value, if_greater(bins, GAP, bins, 256))
    store(cuts, _LOWEST, lowest)
    store(cuts, _LOWEST_VALUE, lowest_value)
    store(cuts, _HIGHEST, highest)
    store(cuts, _LAST_LEFT, splat(0))
    store(cuts, _GAPS_LEFT, splat(0))
    for lane in range(len(features)):
        if n_found == draws.n_candidates or cuts[_LOWEST, lane] == cuts[_HIGHEST, lane]:
            continue
        n_found += 1
        first, last = int(cuts[_LOWEST_VALUE, lane]), int(cuts[_HIGHEST, lane])
        zero = int(table.zero_bins[features[lane]])
        if table.is_categorical[features[lane]]:
            _draw_categories(draws, lane, n_rows, sets[lane])
            first = last = 1
        elif table.is_sparse and first <= zero < last and random_below(draws.stream, 2):
            # Zero is one bin among many, but whether a row has the feature says most.
            first, last = zero, zero + 1
        # With one value, the gaps go right.
        rule = 2 * first + (random_below(draws.stream, 2 * (last - first)) if last > first else 1)
        draws.rules[lane] = rule
        cuts[_LAST_LEFT, lane], cuts[_GAPS_LEFT, lane] = rule // 2, 1 - rule % 2
    return n_found


@routine
def _draw_categories(draws: Draws, lane: int, n_rows: int, rule: np.ndarray) -> None:
    """Draw a set that parts a lane's categories, and make their bins 1 for left, 2 for right."""
    for word in range(RULE_WORDS):
        rule[word] = random_below(draws.stream, 2**32) << 32 | random_below(draws.stream, 2**32)
    lowest, highest = np.uint8(draws.cuts[_LOWEST, lane]), np.uint8(draws.cuts[_HIGHEST, lane])
    if goes_right(rule, lowest) == goes_right(rule, highest):
        rule[highest // 64] ^= np.uint64(1) << np.uint64(highest % 64)
    for at in range(n_rows):
        draws.bins[at, lane] = np.uint64(1) + goes_right(rule, draws.bins[at, lane])


@routine
def _sum_left_sides(draws: Draws, rows: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """Write into ``out[k]`` the sum of ``vectors[:, k]`` over the left side of each lane."""
    last_left, gaps_left = load(draws.cuts, _LAST_LEFT), load(draws.cuts, _GAPS_LEFT)
    for k in range(0, WIDTH, 4):
        a = b = c = d = splat(0)
        for at in range(len(rows)):
            bins, own = load_bytes(draws.bins, 2 * at), vectors[rows[at]]
            is_left = if_greater(bins, last_left, 0, if_greater(bins, GAP, 1, gaps_left))
            a += own[k] * is_left
            b += own[k + 1] * is_left
            c += own[k + 2] * is_left
            d += own[k + 3] * is_left
        store(out, k, a)
        store(out, k + 1, b)
        store(out, k + 2, c)
        store(out, k + 3, d)
