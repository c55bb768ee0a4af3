"""The held-out cells that a stack is fitted to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skmlx._runtime.checks import make_rng
from skmlx._runtime.parallel import one_blas_thread
from skmlx.text._fold_scores import FoldScores
from skmlx.text._logistic import Feature, fit_logistic

# A few dozen weights need no more cells of a row than its likeliest and a sample of the others.
_LIKELY_CELLS, _OTHER_CELLS = 5, 8
_ROWS_FOR_QUANTILES = 200
_LEAST_SLOPE = 0.02


@dataclass(frozen=True, eq=False)
class Cells:
    """A sample of cells, each weighted for those that it stands for."""

    rows: np.ndarray
    labels: np.ndarray
    is_on: np.ndarray
    weight: np.ndarray

    @classmethod
    def sample(cls, logits: np.ndarray, held_out: FoldScores, is_usable: np.ndarray) -> Self:
        """Keep the cells that are on or likely by any measure, and some of the others."""
        is_on, (n_rows, n_labels) = held_out.truth.on.toarray(), logits.shape
        is_kept = is_on.copy()
        for values in [logits, *held_out.measures]:
            thinned = values[:: 1 + n_rows // _ROWS_FOR_QUANTILES]
            is_kept |= values > np.quantile(thinned, max(0, 1 - _LIKELY_CELLS / n_labels))
        rate = min(1, _OTHER_CELLS / n_labels)
        is_drawn = make_rng(0).random(logits.shape, np.float32) < rate
        if held_out.truth.missing is not None:
            is_usable = is_usable & ~held_out.truth.missing.toarray()
        if held_out.weight is not None:
            is_usable = is_usable & (held_out.weight[:, None] > 0)
        rows, labels = np.nonzero((is_kept | is_drawn) & is_usable)
        weight = np.where(is_kept[rows, labels], 1, 1 / rate)
        if held_out.weight is not None:
            weight *= held_out.weight[rows]
        if held_out.truth.space.binary:  # the two cells of a row are one observation
            weight /= 2
        return cls(rows, labels, is_on[rows, labels], weight)

    def fit(self, used: np.ndarray, features: list[Feature], n_rising: int = 0) -> np.ndarray:
        """Return a weight for each feature, from the cells that are `used`.

        The first `n_rising` features keep positive weights, so no order is turned upside down.
        """
        return self._solve(used, *_problem(used, features, n_rising))

    def fit_by_commonness(
        self, used: np.ndarray, features: list[Feature], commonness: np.ndarray, n_rising: int = 0
    ) -> np.ndarray:
        """Like `fit`, with two rows of weights: for a `commonness` of 0, and for one of 1."""
        design, prior, least = _problem(used, features, n_rising)
        share = commonness[used].astype(np.float32)
        design = np.vstack([design * (1 - share), design * share])
        return self._solve(used, design, np.tile(prior, 2), np.tile(least, 2)).reshape(2, -1)

    def _solve(
        self, used: np.ndarray, design: np.ndarray, prior: np.ndarray, least: np.ndarray
    ) -> np.ndarray:
        with one_blas_thread():
            return fit_logistic(design, self.is_on[used], self.weight[used], prior, least)


def _problem(
    used: np.ndarray, features: list[Feature], n_rising: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The design, and the prior and the lower bound of each weight."""
    design = [np.broadcast_to(values, used.shape)[used] for values, _ in features]
    prior = np.array([weight for _, weight in features], np.float64)
    least = np.full(len(features), -np.inf)
    least[:n_rising] = _LEAST_SLOPE
    return np.array(design, np.float32), prior, least
