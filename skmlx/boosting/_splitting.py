"""Find the best split of a node from its histogram.

Each row is one vector: fourteen gradients, a Hessian and a count. A histogram holds the sum of
these vectors for every bin of every feature. With G the gradients and H the Hessian of a side,

    gain = |G_left|^2 / (H_left + l2) + |G_right|^2 / (H_right + l2) - |G|^2 / (H + l2).
"""

from typing import Any, NamedTuple

import numpy as np

from skmlx._kernels.lanes import (
    WIDTH,
    aligned_zeros,
    any_greater,
    if_greater,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    transpose,
)
from skmlx._runtime.jit import routine
from skmlx.boosting._binning import GAP
from skmlx.boosting._table import Table
from skmlx.boosting._trees import N_THRESHOLD_RULES, RULE_WORDS

N_GRADIENTS = HESSIAN = WIDTH - 2
COUNT = WIDTH - 1
GRADIENT_BITS = (1 << N_GRADIENTS) - 1
# Rows whose vectors stay in the cache while one group of features after another reads them.
_ROWS_IN_CACHE = 4096
# Candidates are scored whenever this many wait, so that they never leave the nearest cache.
_WAITING = 192
# A category is ranked as if it had this many more rows of the node's mean gradient.
_CATEGORY_PRIOR = 10.0
_TINY = 1e-6


class Search(NamedTuple):
    """The settings of the search for splits, and room for one thread to make it."""

    n_gradients: int
    l2: float
    min_rows: float
    lefts: np.ndarray  # the sums of each candidate's left side
    names: np.ndarray  # and which it is: 512 * feature + rule
    lanes: np.ndarray  # sixteen candidates, transposed
    best: np.ndarray  # the left sums of the best candidate
    ranked: np.ndarray  # the categories of one feature, in the order of their `keys`
    keys: np.ndarray

    @classmethod
    def of(cls, n_labels: int, l2: float, min_rows: int) -> "Search":
        room = _WAITING + N_THRESHOLD_RULES + WIDTH
        return cls(
            min(n_labels, N_GRADIENTS),
            float(l2),
            float(min_rows),
            aligned_zeros(room, WIDTH),
            np.zeros(room, np.int64),
            aligned_zeros(WIDTH, WIDTH),
            aligned_zeros(WIDTH),
            np.zeros(256, np.int64),
            np.zeros(256, np.float32),
        )


@routine
def fill_histogram(
    table: Table, features: np.ndarray, rows: np.ndarray, vectors: np.ndarray, out: np.ndarray
) -> None:
    """Sum the `vectors` of `rows` by bin. Of sparse rows, only the stored cells are summed."""
    first_slot = table.first_slot
    if table.is_sparse:
        for slot in range(len(out)):
            store(out, slot, splat(0))
        for row in rows:
            vector = load(vectors, row)
            for slot in table.row_slots[table.row_starts[row] : table.row_starts[row + 1]]:
                add_to(out, slot, vector)
        return
    for feature in features:
        for slot in range(first_slot[feature], first_slot[feature + 1]):
            store(out, slot, splat(0))
    in_fours = len(features) - len(features) % 4
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        some = rows[start : start + _ROWS_IN_CACHE]
        for at in range(0, in_fours, 4):
            a, b, c, d = features[at], features[at + 1], features[at + 2], features[at + 3]
            bins_a, sums_a = table.columns[a], out[first_slot[a] :]
            bins_b, sums_b = table.columns[b], out[first_slot[b] :]
            bins_c, sums_c = table.columns[c], out[first_slot[c] :]
            bins_d, sums_d = table.columns[d], out[first_slot[d] :]
            for index in range(len(some)):
                row = some[index]
                vector = load(vectors, row)
                bin_a, bin_b, bin_c, bin_d = bins_a[row], bins_b[row], bins_c[row], bins_d[row]
                add_to(sums_a, bin_a, vector)
                add_to(sums_b, bin_b, vector)
                add_to(sums_c, bin_c, vector)
                add_to(sums_d, bin_d, vector)
        for feature in features[in_fours:]:
            bins, sums = table.columns[feature], out[first_slot[feature] :]
            for row in some:
                add_to(sums, bins[row], load(vectors, row))


@routine
def add_to(sums: np.ndarray, at: Any, vector: Any) -> None:
    store(sums, at, load(sums, at) + vector)


@routine
def sum_of(vectors: np.ndarray, rows: np.ndarray) -> Any:
    sums = splat(0)
    for at in range(len(rows)):
        sums += load(vectors, rows[at])
    return sums


@routine
def add_absent_cells(
    table: Table, features: np.ndarray, histogram: np.ndarray, node: np.ndarray
) -> None:
    """Put in the bin of zero whatever of the `node`'s sums the stored cells leave."""
    for feature in features:
        first, rest = table.first_slot[feature], load(node, 0)
        for slot in range(first, table.first_slot[feature + 1]):
            rest = rest - load(histogram, slot)
        add_to(histogram, first + table.zero_bins[feature], rest)


@routine
def subtract(table: Table, features: np.ndarray, whole: np.ndarray, part: np.ndarray) -> None:
    for feature in features:
        for slot in range(table.first_slot[feature], table.first_slot[feature + 1]):
            store(whole, slot, load(whole, slot) - load(part, slot))


@routine
def best_split(
    table: Table, features: np.ndarray, histogram: np.ndarray, node: np.ndarray, search: Search
) -> tuple[float, int, int]:
    """Return the gain, feature and rule of the best split, and leave its sums in `search.best`.

    For a categorical feature the rule is the number of ranked categories that go left.
    """
    lefts, names = search.lefts, search.names
    best_score = unsplit = unsplit_score(node, search)
    best_name = n_waiting = 0
    for at in range(len(features)):
        feature = features[at]
        bins = histogram[table.first_slot[feature] : table.first_slot[feature + 1]]
        name, left = 512 * feature, splat(0)
        if table.is_categorical[feature]:
            for rank in range(rank_categories(bins, node, search) - 1):
                left += load(bins, search.ranked[rank])
                store(lefts, n_waiting, left)
                names[n_waiting] = name + rank + 1
                n_waiting += 1
        else:
            has_gaps = bins[GAP, COUNT] > 0
            for bin in range(1, len(bins) if has_gaps else len(bins) - 1):
                left += load(bins, bin)
                store(lefts, n_waiting, left)
                names[np.uint64(n_waiting)] = name + 2 * bin + 1
                n_waiting += 1
            left = load(bins, GAP)
            for bin in range(1, len(bins) - 1 if has_gaps else 0):
                left += load(bins, bin)
                store(lefts, n_waiting, left)
                names[n_waiting] = name + 2 * bin
                n_waiting += 1
        if n_waiting >= _WAITING or at == len(features) - 1:
            for spare in range(n_waiting, n_waiting + WIDTH):
                store(lefts, spare, splat(0))
            for first in range(0, n_waiting, WIDTH):
                transpose(lefts, first, search.lanes)
                best_score, winner = best_of_sixteen(node, best_score, search)
                if winner >= 0:
                    best_name = names[first + winner]
                    store(search.best, 0, load(lefts, first + winner))
            n_waiting = 0
    feature, rule = best_name // 512, best_name % 512
    if not table.is_categorical[feature] and histogram[table.first_slot[feature], COUNT] == 0:
        rule = with_gaps_on_larger_side(rule, search.best[COUNT], node[COUNT])
    return best_score - unsplit, feature, rule


@routine
def with_gaps_on_larger_side(rule: int, n_left: float, n_rows: float) -> int:
    return rule | 1 if 2 * n_left < n_rows else rule & ~1


@routine
def unsplit_score(node: np.ndarray, search: Search) -> float:
    """The last term of the gain, a little raised so that rounding cannot pass for a gain."""
    squares = 0.0
    for lane in range(search.n_gradients):
        squares += node[lane] * node[lane]
    return 1.00001 * squares / (node[HESSIAN] + search.l2 + _TINY) + 1e-9


@routine
def best_of_sixteen(node: np.ndarray, to_beat: float, search: Search) -> tuple[float, int]:
    """The best score of the candidates in `search.lanes` and its lane, or -1 if not over `to_beat`.

    A score is the first two terms of the gain.
    """
    lanes, l2 = search.lanes, search.l2
    left_squares = right_squares = splat(0)
    for lane in range(search.n_gradients):
        left = load(lanes, lane)
        right = node[lane] - left
        left_squares += left * left
        right_squares += right * right
    hessian, count = load(lanes, HESSIAN), load(lanes, COUNT)
    scores = left_squares / (maximum(hessian, _TINY) + l2)
    scores += right_squares / (maximum(node[HESSIAN] - hessian, _TINY) + l2)
    scores = if_greater(search.min_rows, minimum(count, node[COUNT] - count), 0, scores)
    if not any_greater(scores, to_beat):
        return to_beat, -1
    best, winner = largest(scores), 0
    store(lanes, 0, scores)
    while lanes[0, winner] < best:
        winner += 1
    return best, winner


@routine
def rank_categories(bins: np.ndarray, node: np.ndarray, search: Search) -> int:
    """Sort the node's categories by their step for the gradient that tells them apart best.

    For one gradient, the best of all subsets is a cut of this order (Fisher 1958). Return the
    number of categories that occur.
    """
    ranked, keys = search.ranked, search.keys
    mean = load(node, 0) / (node[HESSIAN] + _TINY)
    prior = search.l2 + _CATEGORY_PRIOR * node[HESSIAN] / node[COUNT] + _TINY
    spread = splat(0)
    for bin in range(len(bins)):
        excess = load(bins, bin) - bins[bin, HESSIAN] * mean
        spread += excess * excess / (bins[bin, HESSIAN] + prior)
    store(keys, 0, spread)
    lane = 0
    for other in range(search.n_gradients):
        lane = other if keys[other] > keys[lane] else lane
    lane_mean, n_ranked = node[lane] / (node[HESSIAN] + _TINY), 0
    for bin in range(len(bins)):
        if bins[bin, COUNT] > 0:
            key = (bins[bin, lane] - bins[bin, HESSIAN] * lane_mean) / (bins[bin, HESSIAN] + prior)
            at = n_ranked
            while at > 0 and keys[at - 1] > key:
                keys[at], ranked[at] = keys[at - 1], ranked[at - 1]
                at -= 1
            keys[at], ranked[at] = key, bin
            n_ranked += 1
    return n_ranked


@routine
def write_category_rule(
    bins: np.ndarray, node: np.ndarray, n_left: int, search: Search, rule: np.ndarray
) -> None:
    """Send left the first `n_left` ranked categories. Absent ones join the larger side."""
    n_ranked, left_rows = rank_categories(bins, node, search), 0.0
    for bin in search.ranked[:n_left]:
        left_rows += bins[bin, COUNT]
    right_is_larger = 2 * left_rows < node[COUNT]
    for word in range(RULE_WORDS):
        rule[word] = ~np.uint64(0) if right_is_larger else np.uint64(0)
    for bin in search.ranked[:n_left] if right_is_larger else search.ranked[n_left:n_ranked]:
        rule[bin // 64] ^= np.uint64(1) << np.uint64(bin % 64)
