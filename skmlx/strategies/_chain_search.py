"""Search a chain's tree of label sets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skmlx._runtime.jit import kernel


class Beam(NamedTuple):
    """The likeliest sets of each row, and the marginals met on the way; labels in chain order."""

    sets: np.ndarray  # (n_rows, width, n_labels), boolean
    proba: np.ndarray  # (n_rows, width), each row summing to 1
    marginals: np.ndarray  # (n_rows, n_labels)


def beam_search(
    conditional: Callable[[np.ndarray], np.ndarray], n_rows: int, n_labels: int, width: int
) -> Beam:
    """Extend the `width` likeliest prefixes of each row, label by label (Kumar et al. 2013).

    `conditional` maps prefixes of shape (n_rows, n_kept, k) to the probability that label k is
    on after each. A marginal is the mean of those, weighted by the prefixes' probabilities; with
    room for all ``2**n_labels`` sets, sets and marginals are exact.
    """
    sets, proba = np.zeros((n_rows, 1, 0), bool), np.ones((n_rows, 1))
    marginals, rows = np.empty((n_rows, n_labels)), np.arange(n_rows)[:, None]
    for label in range(n_labels):
        n_kept = proba.shape[1]
        on = proba * conditional(sets)
        marginals[:, label] = on.sum(axis=1)
        proba = np.hstack([proba - on, on])
        if 2 * n_kept > width:
            chosen = np.argsort(-proba, axis=1, kind="stable")[:, :width]
        else:
            chosen = np.broadcast_to(np.arange(2 * n_kept), proba.shape)
        sets = np.concatenate([sets[rows, chosen % n_kept], chosen[..., None] >= n_kept], axis=2)
        proba = proba[rows, chosen]
        proba /= proba.sum(axis=1, keepdims=True)
    return Beam(sets, proba, marginals)


@kernel
def follow_links(
    margins: np.ndarray, link_weights: np.ndarray, orders: np.ndarray, links: np.ndarray
) -> None:
    """Run linear chains greedily: add each predicted label's weights to the margins after it.

    Chain c owns the c-th run of n_labels columns. At step k it decides the label
    ``orders[c, k]``, whose weights are in row ``links[c, k]`` of `link_weights`.
    """
    n_chains, n_labels = orders.shape
    for row in range(len(margins)):
        for chain in range(n_chains):
            first = chain * n_labels
            own = margins[row, first : first + n_labels]
            for step in range(n_labels):
                if own[orders[chain, step]] > 0:
                    weights = link_weights[links[chain, step], first : first + n_labels]
                    for label in range(n_labels):
                        own[label] += weights[label]
