"""Shapley values of any model, from random orders (Strumbelj and Kononenko 2010).

In each order the sources are added one at a time, and each is credited with the change that it
makes. The credits add up to the whole change, however few the orders, and are exact for a model
that is additive.
"""

from collections.abc import Callable

import numpy as np

from skmlx._runtime.checks import make_rng
from skmlx._runtime.memory import BATCH_CELLS

# About this many rows are scored, in 2 to 16 orders and their reverses.
_ROWS = 4096
_FEWEST_ORDERS, _MOST_ORDERS = 2, 16
# More sources are added several at a time, and share the credit by their sizes.
_MOST_STEPS = 2000


def shapley_values(
    score: Callable[[np.ndarray], np.ndarray], sizes: np.ndarray, row_cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values, (n_sources, n_outputs), and the outputs with no source.

    `score` takes a boolean matrix of the sources that each row keeps. Such a row takes up to
    `row_cells` numbers of memory.
    """
    n_sources, rng = len(sizes), make_rng(0)
    if n_sources == 0:
        baseline = score(np.zeros((1, 0), bool))[0]
        return np.zeros((0, len(baseline))), baseline
    n_steps = min(n_sources, _MOST_STEPS)
    n_orders = np.clip(_ROWS // (2 * n_steps), _FEWEST_ORDERS, _MOST_ORDERS)
    steps = np.array([rng.permutation(n_sources) % n_steps for _ in range(n_orders)])
    # An order's reverse cancels much of its error.
    steps = np.vstack([steps, n_steps - 1 - steps])

    order, n_taken = np.divmod(np.arange(len(steps) * (n_steps + 1)), n_steps + 1)
    size = max(1, BATCH_CELLS // max(row_cells, n_sources))
    batches = (slice(start, start + size) for start in range(0, len(order), size))
    scores = np.vstack([score(steps[order[rows]] < n_taken[rows, None]) for rows in batches])
    gains = np.diff(scores.reshape(len(steps), n_steps + 1, -1), axis=1)

    values = np.zeros((n_sources, scores.shape[1]))
    for step_of, gain in zip(steps, gains, strict=True):
        shares = sizes / np.bincount(step_of, sizes)[step_of]
        values += gain[step_of] * shares[:, None]
    return values / len(steps), scores[0]
