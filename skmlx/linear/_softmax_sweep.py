"""Dual coordinate ascent for softmax regression: the method of `_sweep`, with classes as lanes.

The dual variables of a row are a distribution over the classes, which starts on the true class
and ends at the model's probabilities.
"""

from typing import NamedTuple

import numpy as np

from skmlx._kernels.lanes import (
    WIDTH,
    absolute,
    any_greater,
    exp,
    if_greater,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    total,
)
from skmlx._kernels.rows import (
    LOOKAHEAD,
    Rows,
    gather,
    gather_dense,
    gather_wide,
    prefetch_row,
    scatter,
    scatter_dense,
    scatter_wide,
    sum_of_squares,
)
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.linear._schedule import Schedule, is_moving, next_sweep, record_gap


class Classes(NamedTuple):
    """The state of the problem. Every array is float32, with the classes padded to whole lanes."""

    duals: np.ndarray  # (n_rows, width)
    weights: np.ndarray  # in the shape that the rows ask for
    intercept: np.ndarray
    step: np.ndarray
    balance: np.ndarray
    scratch: np.ndarray  # (4, width)


@bare_kernel
def ascend_softmax(
    rows: Rows,
    squared_norms: np.ndarray,
    classes: np.ndarray,
    costs: np.ndarray,
    state: Classes,
    schedule: Schedule,
) -> None:
    """Sweep for as long as the schedule says."""
    duals, weights, intercept, step, balance, scratch = state
    margins, change = scratch[0], scratch[1]
    order, n_blocks = schedule.order, len(margins) // WIDTH
    while next_sweep(schedule):
        gap = objective = 0.0
        moving = is_moving(schedule)
        for position, row in enumerate(order):
            if position + 2 * LOOKAHEAD < len(order):
                near = order[position + LOOKAHEAD]
                prefetch_row(rows, near, order[position + 2 * LOOKAHEAD])
                prefetch(duals, near * n_blocks)
            if costs[row] == 0:
                continue
            for block in range(n_blocks):
                store(margins, block, splat(0))
            if rows.dense:
                gather_dense(rows, row, weights, margins)
            elif n_blocks == 1:
                store(margins, 0, gather(rows, row, weights))
            else:
                gather_wide(rows, row, weights, margins)
            for block in range(n_blocks):
                store(margins, block, load(margins, block) + load(intercept, block))
            true_margin = margins[classes[row]]
            log_sum, row_gap = _step(
                duals[row], costs[row], squared_norms[row], step, scratch, moving
            )
            gap += costs[row] * row_gap
            objective += costs[row] * (log_sum - true_margin)
            if not moving:
                continue
            for block in range(n_blocks):
                moved = load(change, block)
                store(balance, block, load(balance, block) + moved)
                store(intercept, block, load(intercept, block) + load(step, block) * moved)
            if rows.dense:
                scatter_dense(rows, row, weights, change)
            elif n_blocks == 1:
                scatter(rows, row, weights, load(change, 0))
            else:
                scatter_wide(rows, row, weights, change)

        objective += 0.5 * total(sum_of_squares(weights))
        for block in range(n_blocks):
            moved = load(step, block) * load(balance, block)
            if moving:
                store(intercept, block, load(intercept, block) + moved)
            gap += total(moved * load(balance, block))
        record_gap(schedule, gap / max(objective, 1e-30))


@routine
def _step(
    duals: np.ndarray,
    cost: float,
    squared_norm: float,
    step: np.ndarray,
    scratch: np.ndarray,
    moving: bool,
) -> tuple[float, float]:
    """Move one row's distribution, leaving the change of its alphas in ``scratch[1]``.

    Returns the log of the softmax's denominator and the row's gap, both from before the move.
    """
    margins, change, odds, damping = scratch[0], scratch[1], scratch[2], scratch[3]
    n_blocks = len(margins) // WIDTH
    log_sum, gap = 0.0, splat(0)
    for block in range(n_blocks):
        store(change, block, splat(0))
    # One step moves a margin by about 1 at most, and is cheap beside the walk over the weights.
    for repeat in range(8):
        highest, summed = splat(-1e30), splat(0)
        for block in range(n_blocks):
            highest = maximum(highest, load(margins, block))
        top = largest(highest)
        for block in range(n_blocks):
            store(odds, block, exp(load(margins, block) - top))
            summed += load(odds, block)
        scale = 1 / total(summed)
        if repeat == 0:
            log_sum = top - np.log(scale)

        # Each class moves towards its probability, damped by its curvature. The probabilities
        # are rescaled so that the distribution still sums to 1.
        have, want = splat(0), splat(0)
        for block in range(n_blocks):
            old, new = load(duals, block), scale * load(odds, block)
            damped = 1 / (1 + cost * (load(step, block) + squared_norm) * maximum(old, new))
            store(damping, block, damped)
            have += damped * old
            want += damped * new
            if repeat == 0:
                apart, surprise = absolute(new - old), log_sum + 1 - load(margins, block)
                # Two upper bounds on this class's share of the Kullback-Leibler divergence.
                quadratic = apart * apart / (new + minimum(new, maximum(old, 0)))
                gap += minimum(quadratic, apart * surprise)
        if not moving:
            break
        scale *= total(have) / total(want)
        longest = splat(0)
        for block in range(n_blocks):
            old = load(duals, block)
            moved = load(damping, block) * (scale * load(odds, block) - old)
            moved = if_greater(absolute(moved), 1e-15, moved, 0)
            store(duals, block, old + moved)
            store(change, block, load(change, block) - cost * moved)
            shift = cost * (load(step, block) + squared_norm) * moved
            store(margins, block, load(margins, block) - shift)
            longest = maximum(longest, absolute(shift))
        if not any_greater(longest, 0.3):
            break
    return log_sum, total(gap)
