"""The odds of a label, given a model's held-out scores and the other labels of its row.

A model of the features cannot know that this row has no label although nearly all rows have one,
or that it lacks the usual companion of a label that it has. One logistic regression, shared by
all labels so that rare ones borrow from the rest, adds that::

    logit P(y_ij = 1 | x_i, other labels) = z_ij + w . terms(i, j)

z is the held-out logit. One term is the sum, over the row's other labels k, of the affinity
``log((O_kj + c) / (E_kj + c))``: in the rows of other folds that have k, O counts those that have
j, and E is the count that the model expected.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from skmlx._data.labels import Labels
from skmlx._runtime.memory import check_memory
from skmlx.model_selection import Split

# Blocks of this many cells stay in the processor's cache.
_BLOCK_CELLS = 2**17
_PSEUDO_COUNT = 3.0
_PENALTY = 3.0
# A dozen weights need no more cells than these: of those that are on, and of all.
_ENOUGH_ON, _ENOUGH_CELLS = 6000, 2**23


class Block(NamedTuple):
    """Rows of one fold, with what the other folds say of the labels."""

    rows: np.ndarray
    on: sparse.csr_array
    is_on: np.ndarray
    is_known: np.ndarray
    proba: np.ndarray
    prior: np.ndarray
    affinity: np.ndarray

    def terms(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The terms that tell a row's labels apart, z first, and those of how many it has."""
        z = np.log(self.proba / (1 - self.proba))
        usual = logit(self.prior)
        which = [z, usual, -np.log(1 - self.proba), np.maximum(z - usual, 0)]
        which.append(self.on.astype(np.float32) @ self.affinity)
        n_others = self.is_on.sum(axis=1, keepdims=True, dtype=np.float32) - self.is_on
        how_many = [np.ones((1, 1), np.float32), n_others == 0, np.log(1 + n_others)]
        how_many += [np.log(self.proba.sum(axis=1, keepdims=True)), z.max(axis=1, keepdims=True)]
        return which, how_many


class LogOdds(NamedTuple):
    """`given_rest` is the logit of each cell.

    `relative` leaves out what a row's labels share, and so compares label sets of equal size.
    ``affinity[k, j]`` is the part of either that label j owes to label k.
    """

    given_rest: np.ndarray
    relative: np.ndarray
    affinity: np.ndarray


@dataclass(frozen=True)
class Context:
    which: np.ndarray
    how_many: np.ndarray

    @classmethod
    def fit(cls, blocks: Iterator[Block], labels: Labels, rng: np.random.Generator) -> "Context":
        """Fit on a sample in which the many plainly absent labels are thinned and weighted up."""
        n_cells, n_on = labels.shape[0] * labels.shape[1], max(labels.on.nnz, 1)
        share = min(1, _ENOUGH_ON / n_on, _ENOUGH_CELLS / n_cells)
        terms, targets, weights = [], [], []
        for block in blocks:
            chance = np.where(block.is_on, 1, np.minimum(1, 2 * (block.proba + n_on / n_cells)))
            is_drawn = rng.random(chance.shape, np.float32) < share * chance
            cells = np.divmod(np.flatnonzero(is_drawn & block.is_known), chance.shape[1])
            which, how_many = block.terms()
            terms.append([np.broadcast_to(term, chance.shape)[cells] for term in which + how_many])
            targets.append(block.is_on[cells])
            weights.append(1 / chance[cells])
        design = np.hstack(terms, dtype=np.float64)
        coef = _regression(design, np.concatenate(targets), np.concatenate(weights))
        return cls(*np.split(coef.astype(np.float32), [len(which)]))

    def log_odds(self, block: Block) -> LogOdds:
        which, how_many = block.terms()
        relative = _weighted_sum(self.which, which)
        shared = _weighted_sum(self.how_many, how_many)
        return LogOdds(
            relative + shared, relative, self.which[-1] * block.affinity[block.on.indices]
        )


def _weighted_sum(weights: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
    return np.asarray(sum(weight * term for weight, term in zip(weights, terms, strict=True)))


def blocks_of(labels: Labels, proba: np.ndarray, folds: list[Split]) -> Iterator[Block]:
    """Cut each fold's test rows into blocks."""
    n_labels = labels.shape[1]
    check_memory(
        24 * n_labels**2,
        f"Counting the pairs of {n_labels:,} labels",
        "Review a few thousand labels at a time.",
    )
    if labels.missing is not None:
        proba = np.where(labels.missing.toarray(), 0, proba)
    size = max(1, _BLOCK_CELLS // n_labels)
    for train, test in folds:
        n_on, n_off = labels[train].counts()
        prior = ((n_on + 0.5) / (n_on + n_off + 1)).astype(np.float32)
        affinity = _affinity(labels.on, proba, train)
        for start in range(0, len(test), size):
            rows = test[start : start + size]
            part = labels[rows]
            is_on = part.on.toarray()
            is_known = np.ones_like(is_on) if part.missing is None else ~part.missing.toarray()
            # The model had no means to judge a label that never varied in its training rows.
            scores = np.where((n_on == 0) | (n_off == 0), prior, proba[rows])
            scores = scores.clip(np.minimum(prior / 1000, 1e-4), 1 - 1e-6)
            yield Block(rows, part.on, is_on, is_known, scores, prior, affinity)


def _affinity(on: sparse.csr_array, proba: np.ndarray, train: np.ndarray) -> np.ndarray:
    is_counted = np.zeros((on.shape[0], 1), np.float32)
    is_counted[train] = 1
    rows_with = sparse.csr_array(on.multiply(is_counted).T)
    observed, expected = (rows_with @ on).toarray(), rows_with @ proba
    affinity = np.log((observed + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT))
    np.fill_diagonal(affinity, 0)
    return affinity


def _regression(terms: np.ndarray, is_on: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Logistic regression whose penalty draws it to the first term alone.

    Few rows then leave the model's scores as they are.
    """
    centre = np.eye(len(terms))[0]

    def loss(coef: np.ndarray) -> tuple[float, np.ndarray]:
        z, shift = coef @ terms, coef - centre
        value = weight @ (np.logaddexp(0, z) - is_on * z) + _PENALTY * shift @ shift / 2
        return value, terms @ (weight * (expit(z) - is_on)) + _PENALTY * shift

    def hessian(coef: np.ndarray) -> np.ndarray:
        proba = expit(coef @ terms)
        return (terms * (weight * proba * (1 - proba))) @ terms.T + _PENALTY * np.eye(len(terms))

    return minimize(loss, centre, jac=True, hess=hessian, method="trust-exact", tol=0.1).x
