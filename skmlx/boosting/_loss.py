"""The log loss of a block of labels: gradients, their sketch, and the values of leaves.

A row of a block is a few vectors of fourteen labels each. With p the probability of a cell, y its
label and w its weight, the gradient is ``g = w (p - y)`` and the Hessian is ``h = w p (1 - p)``.
"""

from typing import Any, NamedTuple

import numpy as np

from skmlx._kernels.lanes import (
    WIDTH,
    absolute,
    exp,
    if_bit,
    if_greater,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from skmlx._runtime.jit import bare_kernel, routine
from skmlx.boosting._splitting import COUNT, GRADIENT_BITS, HESSIAN, add_to
from skmlx.boosting._trees import CHILD

# A Newton step from a probability near 0 or 1 can overshoot without bound.
_LARGEST_STEP = 5.0


class Cells(NamedTuple):
    """The labels, weights and current margins of a block. `on` and `known` hold a bit per lane."""

    on: np.ndarray  # (n_rows, n_vectors)
    known: np.ndarray  # (n_rows, n_vectors)
    row_weights: np.ndarray  # (n_rows,)
    cell_weights: np.ndarray  # (n_rows, n_vectors * 16), or no rows
    class_weights: np.ndarray  # (2, n_vectors * 16): on, and off
    margins: np.ndarray  # (n_rows, n_vectors * 16)
    log_totals: np.ndarray  # (n_rows,): the logarithm of the softmax's denominator, or no rows


@routine
def _weight(cells: Cells, row: Any, vector: Any) -> Any:
    n_vectors, by_class = cells.on.shape[1], cells.class_weights
    weight = if_bit(
        cells.on[row, vector], load(by_class, vector), load(by_class, n_vectors + vector)
    )
    if len(cells.cell_weights):
        weight = weight * load(cells.cell_weights, row * n_vectors + vector)
    return if_bit(cells.known[row, vector], weight * cells.row_weights[row], 0)


@routine
def _derivatives(cells: Cells, row: Any, vector: Any) -> tuple[Any, Any]:
    margin = load(cells.margins, row * cells.on.shape[1] + vector)
    if len(cells.log_totals):
        p = exp(minimum(margin - cells.log_totals[row], 0))
    else:
        odds = exp(0 - absolute(margin))
        p = if_greater(margin, 0, 1, odds) / (1 + odds)
    weight = _weight(cells, row, vector)
    return weight * if_bit(cells.on[row, vector], p - 1, p), weight * p * (1 - p)


@bare_kernel
def sketch(
    cells: Cells, rows: np.ndarray, n_labels: int, signs: np.ndarray, out: np.ndarray
) -> None:
    """Write for each of `rows` the one vector on which splits are chosen.

    The gradients of the labels that share a lane are added with random `signs`, a bit for each.
    This count sketch keeps the expected gain of every split. The Hessian is the labels' mean.
    """
    for row in rows:
        gradients = hessians = splat(0)
        for vector in range(cells.on.shape[1]):
            gradient, hessian = _derivatives(cells, np.int64(row), vector)
            gradients += if_bit(signs[vector], 0 - gradient, gradient)
            hessians += hessian
        with_hessian = if_bit(1 << HESSIAN, total(hessians) / np.float32(n_labels), gradients)
        store(out, row, if_bit(1 << COUNT, 1, with_hessian))


@bare_kernel
def sum_by_node(
    cells: Cells, n_rows: int, node_of_row: np.ndarray, nodes: np.ndarray, sums: np.ndarray
) -> None:
    """Write the gradients and Hessians of each node into `sums`, (n_nodes, 2, n_vectors * 16).

    The last lane of the gradients, which no label has, counts the rows.
    """
    n_vectors = cells.on.shape[1]
    for at in range(len(nodes) * 2 * n_vectors):
        store(sums, at, splat(0))
    for row in range(n_rows):
        first = node_of_row[row] * 2 * n_vectors
        for vector in range(n_vectors):
            gradient, hessian = _derivatives(cells, row, vector)
            add_to(sums, first + vector, if_bit(1 << COUNT, 1, gradient))
            add_to(sums, first + n_vectors + vector, hessian)
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node, CHILD]
        for at in range(2 * n_vectors if left >= 0 else 0):
            store(sums[node], at, load(sums[left], at) + load(sums[left + 1], at))


@bare_kernel
def node_values(
    nodes: np.ndarray, sums: np.ndarray, l2: float, learning_rate: float, values: np.ndarray
) -> None:
    """Give each node, for each label, a Newton step that the penalty draws towards its parent's::

        step = (l2 * step_of_parent - G) / (H + l2)

    A leaf with few rows of a label so takes its value from the larger nodes above it.
    """
    n_vectors = values.shape[1] // WIDTH
    for vector in range(n_vectors):
        store(values, vector, splat(0))
    for node in range(len(nodes)):
        left = nodes[node, CHILD]
        for vector in range(n_vectors):
            gradient, hessian = load(sums[node], vector), load(sums[node], n_vectors + vector)
            step = (l2 * load(values[node], vector) - gradient) / (hessian + (l2 + 1e-6))
            step = minimum(maximum(step, -_LARGEST_STEP), _LARGEST_STEP)
            step = if_bit(GRADIENT_BITS, step, 0)
            store(values[node], vector, learning_rate * step)
            if left >= 0:
                store(values[left], vector, step)
                store(values[left + 1], vector, step)


@bare_kernel
def add_values(cells: Cells, node_of_row: np.ndarray, values: np.ndarray) -> None:
    """Add a tree's values to the margins."""
    n_vectors, margins = cells.on.shape[1], cells.margins
    for row in range(len(node_of_row)):
        first, own = row * n_vectors, node_of_row[row] * n_vectors
        for vector in range(n_vectors):
            add_to(margins, first + vector, load(values, own + vector))
        if len(cells.log_totals):
            highest, powers = splat(-np.inf), splat(0)
            for vector in range(n_vectors):
                highest = maximum(highest, load(margins, first + vector))
            shift = largest(highest)
            for vector in range(n_vectors):
                powers += exp(load(margins, first + vector) - shift)
            cells.log_totals[row] = shift + np.log(total(powers))


@bare_kernel
def total_loss(cells: Cells, start: int, stop: int) -> tuple[float, float]:
    """The weighted log loss of a run of rows, and the weight of their cells."""
    n_vectors = cells.on.shape[1]
    loss = weight = 0.0
    for row in range(start, stop):
        losses = weights = splat(0)
        for vector in range(n_vectors):
            margin, on = load(cells.margins, row * n_vectors + vector), cells.on[row, vector]
            own = _weight(cells, row, vector)
            if len(cells.log_totals):
                own = if_bit(on, own, 0)
                losses += own * (cells.log_totals[row] - margin)
            else:
                wrong_by = maximum(if_bit(on, 0 - margin, margin), 0)
                losses += own * (wrong_by + _log1p(exp(0 - absolute(margin))))
            weights += own
        loss += total(losses)
        weight += total(weights)
    return loss, weight


@routine
def _log1p(x: Any) -> Any:
    """log(1 + x) for x in [0, 1], within 2e-6, from the series of 2 artanh(x / (2 + x))."""
    z = x / (2 + x)
    s = z * z
    return z * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9)))))
