"""What the solvers are asked, and what they answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skmlx._data.labels import Labels
from skmlx._estimator import Links
from skmlx.linear._design import Design


@dataclass(frozen=True)
class Problem:
    """One linear model per column of `labels`, for any ``C``."""

    design: Design
    labels: Labels
    sample_weight: np.ndarray | None
    class_weight: np.ndarray  # (2, n_columns): the weight of rows that are on, and off
    links: Links | None
    hinge: bool
    fit_intercept: bool
    tol: float
    max_iter: int
    seed: int

    @cached_property
    def totals(self) -> np.ndarray:
        """The whole weight of each column's rows that are on, and off."""
        return self.class_weight * self.labels.counts(self.sample_weight)

    @property
    def softmax(self) -> bool:
        return self.labels.space.exclusive and not self.hinge

    @property
    def n_weights(self) -> int:
        return self.design.n_features + (0 if self.links is None else len(self.links.visible))

    @property
    def dtype(self) -> np.dtype:
        """Sparse features are often many, and dense ones often unscaled."""
        return np.dtype(np.float32 if sparse.issparse(self.design.X) else np.float64)

    def suits_ascent(self, C: float) -> bool:
        """Beyond this cost of a row times its size, coordinate ascent is not worth a try."""
        mean_weight = self.totals.sum(axis=0).mean() / len(self.labels)
        return C * mean_weight * self.design.mean_squared_norm < 1e5


class Solution(NamedTuple):
    weights: np.ndarray  # (n_features + n_links, n_columns)
    intercept: np.ndarray
    n_iter: int
    converged: bool
