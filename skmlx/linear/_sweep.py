"""Dual coordinate ascent on sixteen binary problems at once.

The weights are kept equal to ``sum_i sign_i alpha_i x_i``. Visiting row i moves its alpha
towards the value that its margin calls for, and the weights with it, so one walk over a row
serves all lanes (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013). Each visit also yields the
row's share of the duality gap, whose sum bounds the distance to the optimal objective.

The intercept is a feature of squared size `step`, whose penalty is centred afresh after every
sweep. That is the method of multipliers: it converges to the intercept with the true penalty,
which may be none.

Without a penalty, alphas are feasible only if ``balance = sum_i sign_i alpha_i`` is 0. The sweep
that measures the gap therefore takes it with the heavier side's alphas scaled down to balance.
That would move the weights, which by Jensen's inequality adds at most
``|balance| * sum_i removed_i |x_i|^2 / 2``.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from skmlx._kernels.lanes import (
    WIDTH,
    absolute,
    aligned_parts,
    aligned_zeros,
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
    prefetch_row,
    scatter,
    scatter_dense,
    sum_of_squares,
)
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.linear._schedule import (
    Schedule,
    is_moving,
    next_revisit,
    next_sweep,
    plan_revisits,
    record_gap,
)

# The lines of `Block.summary`.
INTERCEPT, STEP, BALANCE, MASS, GAP, OBJECTIVE = range(6)


class Block(NamedTuple):
    """The state of sixteen problems. Every array is float32."""

    cells: np.ndarray  # (n_rows, 2, 16): the cost of an error, negative if the label is off; alpha
    weights: np.ndarray  # in the shape that the rows ask for
    link_weights: np.ndarray  # (n_links, 16)
    visible: np.ndarray  # (n_links, 16): 1 where a lane sees a link
    summary: np.ndarray  # (6, 16)
    scratch: np.ndarray  # (16)

    @classmethod
    def new(cls, n_rows: int, weights: tuple[int, int], n_links: int) -> tuple[np.ndarray, Self]:
        """Return a block of zeros, after the one vector that holds it."""
        links = n_links, WIDTH
        whole, parts = aligned_parts((n_rows, 2, WIDTH), weights, links, links, (6, WIDTH))
        return whole, cls._make([*parts, aligned_zeros(WIDTH)])


@bare_kernel
def ascend(
    rows: Rows,
    squared_norms: np.ndarray,
    links: Rows,
    block: Block,
    hinge: bool,
    intercept_penalty: float,
    schedule: Schedule,
) -> None:
    """Sweep for as long as the schedule says."""
    while True:
        n_hard = next_revisit(schedule)
        revisiting = n_hard > 0
        if not (revisiting or next_sweep(schedule)):
            return
        order = schedule.hard[:n_hard] if revisiting else schedule.order
        moving = revisiting or is_moving(schedule)
        _sweep(rows, squared_norms, links, block, hinge, order, schedule.moves, moving)
        if not revisiting:
            if moving:
                plan_revisits(schedule)
            record_gap(schedule, _finish_sweep(block, rows.dense, intercept_penalty, moving))


@routine
def _sweep(
    rows: Rows,
    squared_norms: np.ndarray,
    links: Rows,
    block: Block,
    hinge: bool,
    order: np.ndarray,
    moves: np.ndarray,
    moving: bool,
) -> None:
    cells, weights, link_weights, visible, summary, scratch = block
    dense = rows.dense
    intercept, step, balance = load(summary, INTERCEPT), load(summary, STEP), load(summary, BALANCE)
    gap, objective, old_mass, mass = splat(0), splat(0), splat(0), splat(0)
    surplus = if_greater(step, 0, balance, 0)
    surplus_share = 2 * absolute(surplus) / maximum(load(summary, MASS) + absolute(surplus), 1e-30)
    for position in range(len(order)):
        if position + 2 * LOOKAHEAD < len(order):
            far, near = order[position + 2 * LOOKAHEAD], order[position + LOOKAHEAD]
            prefetch_row(rows, near, far)
            prefetch(squared_norms, far // 16)
            prefetch(cells, 2 * near)
            prefetch(cells, 2 * near + 1)
            if len(visible):
                prefetch_row(links, near, far)
        row = order[position]
        if dense:
            gather_dense(rows, row, weights, scratch)
        product = load(scratch, 0) if dense else gather(rows, row, weights)
        norm = step + squared_norms[row]
        link_start = link_stop = np.uint64(0)
        if len(visible):
            link_start, link_stop = links.starts[row], links.starts[row + 1]
        for at in range(link_start, link_stop):
            link, value = links.columns[at], links.values[at]
            product += value * load(link_weights, link)
            norm += value * value * load(visible, link)

        signed_cost, alpha = load(cells, 2 * row), load(cells, 2 * row + 1)
        sign, cost = if_greater(signed_cost, 0, 1, -1), absolute(signed_cost)
        margin = sign * (product + intercept)
        if hinge:
            new_alpha, loss, row_gap = _hinge_step(margin, cost, alpha, norm)
        elif moving:
            new_alpha, loss, row_gap = _log_step(margin, cost, alpha, norm)
        else:
            removed = if_greater(sign * surplus, 0, surplus_share * alpha, 0)
            new_alpha, (loss, row_gap) = alpha, _log_bounds(margin, cost, alpha - removed)
            row_gap += 0.5 * absolute(surplus) * removed * (norm - step)
        gap += row_gap
        objective += loss
        old_mass += alpha
        mass += new_alpha

        change = sign * (new_alpha - alpha)
        moves[row] = moved_by = total(absolute(change))
        if moving and moved_by > 0:
            store(cells, 2 * row + 1, new_alpha)
            balance += change
            intercept += step * change
            if dense:
                store(scratch, 0, change)
                scatter_dense(rows, row, weights, scratch)
            else:
                scatter(rows, row, weights, change)
            for at in range(link_start, link_stop):
                link = links.columns[at]
                moved = links.values[at] * change * load(visible, link)
                store(link_weights, link, load(link_weights, link) + moved)

    store(summary, INTERCEPT, intercept)
    store(summary, BALANCE, balance)
    if len(order) < len(moves):
        mass += load(summary, MASS) - old_mass  # of the rows that were not visited
    store(summary, MASS, mass)
    store(summary, GAP, gap)
    store(summary, OBJECTIVE, objective)


@routine
def _hinge_step(margin: Any, cost: Any, alpha: Any, norm: Any) -> tuple[Any, Any, Any]:
    shortfall = maximum(1 - margin, 0)
    new_alpha = maximum(2 * cost * (1 - margin + norm * alpha) / (1 + 2 * cost * norm), 0)
    residual = 2 * cost * shortfall - alpha
    gap = residual * residual / maximum(4 * cost, 1e-30) + alpha * maximum(margin - 1, 0)
    return new_alpha, cost * shortfall * shortfall, gap


@routine
def _log_step(margin: Any, cost: Any, alpha: Any, norm: Any) -> tuple[Any, Any, Any]:
    # At the optimum, alpha / cost equals the probability of the wrong answer.
    odds = exp(0 - absolute(margin))
    likelier = 1 / (1 + odds)
    wrong = if_greater(margin, 0, odds * likelier, likelier)
    dual = alpha / maximum(cost, 1e-30)
    difference = wrong - dual
    # A Newton step with the largest curvature between the two, so that it cannot overshoot.
    middle = minimum(maximum(minimum(wrong, dual), 0.5), maximum(wrong, dual))
    new_alpha = alpha + cost * difference / (1 + cost * norm * middle * (1 - middle))
    # These two only decide when to measure the gap, so they do without logarithms: the gap is a
    # Kullback-Leibler divergence to second order, and a parabola is within 4% of log(1 + x).
    second_order = difference * difference / (2 * odds * likelier * likelier)
    gap = minimum(second_order, absolute(difference) * (absolute(margin) + 1))
    loss = maximum(0 - margin, 0) + odds * (1 - 0.307 * odds)
    # Momentum may have carried alpha out of its range.
    return minimum(maximum(new_alpha, 0), cost), cost * loss, cost * gap


@routine
def _log_bounds(margin: Any, cost: Any, alpha: Any) -> tuple[Any, Any]:
    """A lower bound on the loss, and an upper bound on the gap, both without logarithms."""
    odds = exp(0 - absolute(margin))
    # The unlikelier answer's probability under the model, and under the dual variable.
    p = odds / (1 + odds)
    q = if_greater(margin, 0, alpha, cost - alpha) / maximum(cost, 1e-30)
    quadratic = (q - p) * (q - p) * (1 / (p + minimum(p, q)) + 1 / (2 - p - maximum(p, q)))
    gap = minimum(quadratic, absolute(q - p) * (absolute(margin) + 1.4))
    return cost * (maximum(0 - margin, 0) + 2 * odds / (2 + odds)), cost * gap


@routine
def _finish_sweep(block: Block, dense: bool, intercept_penalty: float, moving: bool) -> float:
    """Recentre the intercept, and return the largest of the lanes' relative gaps."""
    _, weights, link_weights, _, summary, scratch = block
    for lane in range(len(weights) if dense else 0):
        scratch[lane] = total(sum_of_squares(weights[lane]))
    squares = sum_of_squares(link_weights) + (
        load(scratch, 0) if dense else sum_of_squares(weights)
    )
    intercept, step = load(summary, INTERCEPT), load(summary, STEP)
    slope = load(summary, BALANCE) - intercept_penalty * intercept
    gap = load(summary, GAP)
    if moving:
        store(summary, INTERCEPT, intercept + step * slope)
        gap += maximum(step, intercept_penalty / 2) * slope * slope  # an estimate of its share
    else:
        gap += intercept_penalty / 2 * slope * slope
    penalty = 0.5 * (squares + intercept_penalty * intercept * intercept)
    # The minimum turns NaN, which `largest` could pass over, into a large gap.
    return largest(minimum(gap / maximum(load(summary, OBJECTIVE) + penalty, 1e-30), 1e30))
