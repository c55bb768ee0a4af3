"""Predict with fitted chains: greedily, or by a search of the tree of label sets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skmlx._data.features import Features, append_columns, count_rows, is_sparse, take_rows
from skmlx._estimator import FittedModel, acceptable_features
from skmlx._kernels.product import sigmoid
from skmlx._meta import Columns, member_scores
from skmlx._runtime.jit import kernel


class Beam(NamedTuple):
    """The likeliest sets of each row, and the marginals met on the way."""

    sets: np.ndarray  # (n_rows, width, n_labels), boolean
    proba: np.ndarray  # (n_rows, width), each row summing to 1
    marginals: np.ndarray  # (n_rows, n_labels)


@dataclass(frozen=True, eq=False)
class Chains:
    """Chains over the same labels. Chain c predicts label l with column ``c * n_labels + l``."""

    columns: Columns
    orders: np.ndarray  # (n_chains, n_labels)
    sources: np.ndarray  # (n_labels,): the labels, in the order in which links get them
    names: np.ndarray

    def greedy(self, X: Features, method: str) -> np.ndarray:
        """Commit to each label in turn, and return the output of `method` for every column."""
        if not self.columns.is_linear:
            X = acceptable_features(self.columns.base, X)
            return np.hstack([self._walk(X, chain, method) for chain in range(len(self.orders))])
        margins = self.columns.margins(X)
        links = np.argsort(self.sources)[self.orders]
        _follow_links(margins, self._link_weights(), self.orders, links)
        if method == "predict":
            return margins > 0
        return sigmoid(margins) if method == "predict_proba" else margins

    def search(self, X: Features, width: int) -> Beam:
        """Search a lone chain, whose `sources` are its order."""
        if self.columns.is_linear:
            margins, weights = self.columns.margins(X), self._link_weights()

            def conditional(prefixes: np.ndarray) -> np.ndarray:
                step = prefixes.shape[2]
                label = self.sources[step]
                linked = np.einsum("nwk,k->nw", prefixes, weights[:step, label].astype(np.float64))
                return sigmoid(margins[:, label, None] + linked)

        else:
            X = acceptable_features(self.columns.base, X)

            def conditional(prefixes: np.ndarray) -> np.ndarray:
                n_rows, n_kept, step = prefixes.shape
                repeated = take_rows(X, np.repeat(np.arange(n_rows), n_kept))
                earlier = prefixes.reshape(n_rows * n_kept, step)
                features = self.with_labels(repeated, earlier, self.sources[:step])
                proba = member_scores(self.link(0, step), features, "predict_proba")
                return proba.reshape(n_rows, n_kept)

        sets, proba, marginals = beam_search(conditional, count_rows(X), len(self.sources), width)
        step_of_label = np.argsort(self.sources)
        return Beam(sets[..., step_of_label], proba, marginals[:, step_of_label])

    def link(self, chain: int, step: int) -> FittedModel:
        column = chain * len(self.sources) + self.orders[chain, step]
        return self.columns.member(column, self._is_earlier(chain, step))

    def with_labels(self, X: Features, values: np.ndarray, labels: np.ndarray) -> Features:
        return append_columns(X, values.astype(np.float64), self.names[labels].tolist())

    def check_state(self) -> None:
        n_labels = len(self.names)
        are_orders = self.orders.ndim == 2 and self.orders.dtype.kind == "i"
        if not are_orders or any(sorted(order) != list(range(n_labels)) for order in self.orders):
            raise ValueError("the order of a chain does not list its labels")
        has_links = not self.columns.is_linear or self.columns.coef.shape[1] >= n_labels
        if len(self.columns) != self.orders.size or not has_links:
            raise ValueError("the links of a chain do not fit its labels")

    def _walk(self, X: Features, chain: int, method: str) -> np.ndarray:
        chosen, scores = np.zeros((2, count_rows(X), len(self.sources)))
        for step, label in enumerate(self.orders[chain]):
            link, earlier = self.link(chain, step), self.sources[self._is_earlier(chain, step)]
            features = self.with_labels(X, chosen[:, earlier], earlier)
            chosen[:, [label]] = member_scores(link, features, "predict")
            if method != "predict":
                scores[:, [label]] = member_scores(link, features, method)
        return chosen > 0 if method == "predict" else scores

    def _is_earlier(self, chain: int, step: int) -> np.ndarray:
        return np.argsort(self.orders[chain])[self.sources] < step

    def _link_weights(self) -> np.ndarray:
        weights = self.columns.coef[:, -len(self.sources) :].T
        return np.ascontiguousarray(weights.toarray() if is_sparse(weights) else weights)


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
def _follow_links(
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
