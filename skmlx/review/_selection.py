"""Choose the unlabelled rows that would teach a model most.

The most uncertain rows are no better than random ones: they are alike, and often outliers. So a
batch is chosen as a weighted cover. A row's gain is its uncertainty times the value of its terms.
A term is valuable if many uncertain rows have it and the model scores those rows alike, and it
loses most of its value each time that a chosen row has it.
"""

import heapq
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, as_rows, count_rows, is_text, take_rows
from skmlx._estimator import FittedModel, score_method
from skmlx._runtime.checks import Seed, check_integer, make_rng
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.progress import step
from skmlx.metrics import check_scores
from skmlx.model_selection import equal_rows
from skmlx.review._rows import roles_of, without_ids
from skmlx.review._terms import terms_of

# Of a larger pool, a sample of this many rows, or of this many for each row wanted, is weighed.
_CANDIDATES, _CANDIDATES_PER_ROW = 30_000, 5
# These were chosen on validation splits of the training rows of public sets.
_VALUE_LEFT = 0.12
# The powers of a label's rarity and of a row's doubt. A text with no likely label has words that
# are yet to be learnt. Any other such row is mostly hard to tell, and teaches little.
_TEXT_POWERS, _OTHER_POWERS = (0.5, 1.2), (0.0, 0.4)
_DOUBT_FLOOR = 0.02
_DEMAND_POWER = 1.2
_LEAST_COHERENCE = 0.05
# Scores of more labels are projected onto this many random directions.
_DIRECTIONS = 128
# An SVM's margin of 1 stands for a probability of about 0.9.
_MARGIN_SLOPE = 2.5


def next_to_label(model: Any, X: Features, n: int, *, random_state: Seed = 0) -> np.ndarray:
    """Choose the `n` unlabelled rows that would teach `model` most.

    The rows are uncertain, typical of the pool, and unlike each other. For text, rare labels count
    more. The rows are no fair sample, so measure the model on other rows.

    Parameters
    ----------
    model : fitted estimator
        Any classifier, trained on the rows that are labelled so far.
    X : anything with n_rows rows that `model` takes
        The pool of unlabelled rows. Of more than 30,000, or five times `n` if that is more, a
        random sample of that size is considered.
    n : int
        How many rows to choose.
    random_state : int, default=0
        Seed of the samples.

    Returns
    -------
    ndarray of shape (n,)
        Positions in `X`, the most useful first. No two of the rows are equal, so there are fewer
        than `n` if `X` has fewer distinct rows.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skmlx import LinearClassifier
    >>> from skmlx.preprocessing import FeatureEncoder
    >>> model = make_pipeline(FeatureEncoder(), LinearClassifier())
    >>> _ = model.fit(["slow join", "failed import"], [["sql"], ["python"]])
    >>> pool = ["slow join", "drop a table", "failed import", "drop a table", "alter a table"]
    >>> [pool[row] for row in next_to_label(model, pool, 1)]
    ['... a table']
    """
    check_integer("n", n)
    check_is_fitted(model)
    X, rng = as_rows(X), make_rng(random_state)
    if count_rows(X) == 0:
        return np.arange(0)
    with step("Choosing rows to label"):
        rows = _candidates(X, n, rng)
        X = take_rows(X, rows)
        uncertainty, profiles = _read_scores(model, X, rng)
        terms = terms_of(X, profiles, rng)
        value = _term_values(terms, uncertainty, profiles)
        return rows[_cover(terms, value, uncertainty, min(n, len(rows)))]


def _candidates(X: Features, n: int, rng: np.random.Generator) -> np.ndarray:
    """The sorted positions of distinct rows: all, or a sample that has at least `n`."""
    shuffled, size = rng.permutation(count_rows(X)), max(_CANDIDATES, _CANDIDATES_PER_ROW * n)
    while True:
        rows = np.sort(shuffled[:size])
        sample = take_rows(X, rows)
        kind = equal_rows(without_ids(sample, roles_of(sample, None)))
        first = np.unique(kind, return_index=True)[1]
        if len(first) >= n or size >= len(shuffled):
            return rows[first]
        size *= 4


def _read_scores(
    model: Any, X: Features, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's uncertainty, and a short vector that stands for its scores."""
    fitted, n_rows = FittedModel.probed(model, X), count_rows(X)
    n_labels = len(fitted.space.names)
    size = max(1, BATCH_CELLS // n_labels)
    # The mean probabilities show which labels are rare.
    prior = _probabilities(fitted, take_rows(X, rng.permutation(n_rows)[: min(size, 2000)]))
    prior = prior.mean(axis=0)
    directions = None
    if n_labels > _DIRECTIONS:
        directions = rng.standard_normal((n_labels, _DIRECTIONS), np.float32)
    rarity_power, doubt_power = _TEXT_POWERS if _has_text(X) else _OTHER_POWERS
    uncertainty, profiles = [], []
    for start in range(0, n_rows, size):
        proba = _probabilities(fitted, take_rows(X, slice(start, start + size)))
        variance = (proba * (1 - proba)) @ prior**-rarity_power
        # A row with no likely label is what a model of few rows misses. A label that most rows
        # have does not count as found.
        doubt = 1 + _DOUBT_FLOOR - proba.max(axis=1, where=prior < 0.5, initial=0)
        uncertainty.append(variance * doubt**doubt_power)
        profiles.append(np.sqrt(proba) if directions is None else np.sqrt(proba) @ directions)
    return np.concatenate(uncertainty, dtype=np.float64), np.concatenate(profiles)


def _has_text(X: Features) -> bool:
    roles = roles_of(take_rows(X, slice(2000)), None)
    return is_text(X) or any(column.role == "text" for column in roles)


def _probabilities(fitted: FittedModel, X: Features) -> np.ndarray:
    scores = fitted.named_scores(X)
    check_scores(scores, "The output of the model")
    if score_method(fitted.model) == "decision_function":
        scores = expit(_MARGIN_SLOPE * scores)
    return scores.astype(np.float32).clip(1e-6, 1 - 1e-6)


def _term_values(
    terms: sparse.csr_array, uncertainty: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """The product of each term's demand, its mean weight in a row, and its coherence.

    Coherence is the mean cosine between the centred scores of two rows that have the term.
    """
    n_rows = np.bincount(terms.indices, minlength=terms.shape[1])
    demand, strength = terms.T @ uncertainty, terms.sum(axis=0) / n_rows
    sums = (terms > 0).T @ normalize(profiles - profiles.mean(axis=0))
    coherence = ((sums**2).sum(axis=1) - n_rows) / (n_rows * (n_rows - 1))
    return demand**_DEMAND_POWER * strength * (np.maximum(coherence, 0) + _LEAST_COHERENCE)


def _cover(
    terms: sparse.csr_array, value: np.ndarray, uncertainty: np.ndarray, n: int
) -> np.ndarray:
    """Choose greedily. Gains only fall, so only the leader's need be renewed (Minoux 1978)."""
    gains = uncertainty * (terms @ value)
    queue = list(zip((-gains).tolist(), (-uncertainty).tolist(), range(len(gains)), strict=True))
    heapq.heapify(queue)
    starts, chosen = terms.indptr.tolist(), list[int]()
    while len(chosen) < n:
        _, tie_break, row = heapq.heappop(queue)
        cells = slice(starts[row], starts[row + 1])
        held = terms.indices[cells]
        entry = -float(uncertainty[row] * (terms.data[cells] @ value[held])), tie_break, row
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(row)
            value[held] *= _VALUE_LEFT
    return np.array(chosen)
