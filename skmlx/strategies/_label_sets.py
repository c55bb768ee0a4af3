"""From scores of whole label sets to scores of single labels."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from skmlx._data.labels import Labels
from skmlx._runtime.jit import bare_kernel, kernel


def marginals(proba: np.ndarray, sets: sparse.csr_array) -> np.ndarray:
    """P(label on): the total probability of the sets that hold it."""
    return np.ascontiguousarray(proba @ sets.astype(proba.dtype))


def decode_margins(margins: np.ndarray, sets: sparse.csr_array, best_only: bool) -> np.ndarray:
    """The `marginals` of a softmax over `sets`, or else the best set. Two sets share one margin."""
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    if margins.shape[1] != sets.shape[0] or sets.format != "csr":
        raise ValueError(f"The base model scores {margins.shape[1]} of {sets.shape[0]} label sets.")
    out = np.zeros((len(margins), sets.shape[1]))
    _decode_margins(margins, sets.indptr, sets.indices, best_only, out)
    return out


@bare_kernel
def _decode_margins(
    margins: np.ndarray, starts: np.ndarray, labels: np.ndarray, best_only: bool, out: np.ndarray
) -> None:
    for row in range(len(out)):
        best, total = 0, 0.0
        for at in range(1, margins.shape[1]):
            best = at if margins[row, at] > margins[row, best] else best
        for at in range(margins.shape[1]):
            if best_only and at != best:
                continue
            odds = np.exp(margins[row, at] - margins[row, best])
            total += odds
            for cell in range(starts[at], starts[at + 1]):
                out[row, labels[cell]] += odds
        for label in range(out.shape[1]):
            out[row, label] /= total


def label_margins(scores: np.ndarray, sets: sparse.csr_array, limit: float) -> np.ndarray:
    """The score of the best set with each label, less that of the best set without it."""
    if scores.shape[1] != sets.shape[0]:
        raise ValueError(f"The base model scores {scores.shape[1]} of {sets.shape[0]} label sets.")
    holders = sets.tocsc()
    margins = np.empty((len(scores), sets.shape[1]))
    scores = np.ascontiguousarray(scores, dtype=np.float64)
    _label_margins(scores, holders.indptr.astype(np.intp), holders.indices.astype(np.intp), margins)
    # Infinite where every set has the label, or none.
    return np.nan_to_num(margins, copy=False, posinf=limit, neginf=-limit)


@kernel
def _label_margins(
    scores: np.ndarray, starts: np.ndarray, holders: np.ndarray, margins: np.ndarray
) -> None:
    for row in range(len(scores)):
        own = scores[row]
        best = own.max()
        for label in range(margins.shape[1]):
            holding = holders[starts[label] : starts[label + 1]]
            with_label, without = -np.inf, best
            for at in holding:
                with_label = max(with_label, own[at])
            if with_label == best:
                others = own.copy()
                for at in holding:
                    others[at] = -np.inf
                without = others.max()
            margins[row, label] = with_label - without


def likely(proba: np.ndarray, negligible: float) -> sparse.csr_array:
    """Drop the negligible probabilities of each row, and rescale the rest to sum to 1."""
    kept = np.where(proba >= negligible * proba.max(axis=1, keepdims=True), proba, 0)
    return sparse.csr_array(kept / kept.sum(axis=1, keepdims=True, dtype=np.float64))


def merge_sets(
    parts: Iterable[tuple[sparse.csr_array, sparse.csr_array]],
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Join the ``(sets, probabilities)`` of several batches of rows, listing each set once."""
    sets, proba = zip(*parts, strict=True)
    distinct, place = Labels.unnamed(sparse.vstack(sets, format="csr")).distinct()
    joined = sparse.coo_array(sparse.block_diag(proba))
    shape = joined.shape[0], distinct.shape[0]
    return distinct, sparse.csr_array((joined.data, (joined.row, place[joined.col])), shape)
