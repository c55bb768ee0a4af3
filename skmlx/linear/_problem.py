"""What the solvers are asked, and what they answer."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skmlx._data.features import is_sparse
from skmlx._data.labels import Labels
from skmlx._estimator import Links
from skmlx.linear._design import Design

# Coordinate ascent works in float32, and cannot vouch for a smaller relative gap than this.
FINEST_ASCENT = 1e-6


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
    def intercept_penalty(self) -> float:
        return 1.0 if self.hinge else 0.0

    @property
    def n_weights(self) -> int:
        return self.design.n_features + (0 if self.links is None else len(self.links.visible))

    def dtype(self, C: float) -> np.dtype:
        """Sparse features are often many, so their weights are float32 where that loses nothing."""
        is_enough = is_sparse(self.design.X) and self.suits_ascent(C) and self.tol >= FINEST_ASCENT
        return np.dtype(np.float32 if is_enough else np.float64)

    def suits_ascent(self, C: float) -> bool:
        """Whether the costs fit float32, and a row's cost times its size makes it worth a try."""
        cost = C * self.totals.sum(axis=0).mean() / len(self.labels)
        return 1e-15 < cost < 1e15 and cost * self.design.mean_squared_norm < 1e5

    def warn_unless(self, converged: bool) -> None:
        if not converged:
            warnings.warn(
                f"The solver could not show that it is within tol={self.tol} of the optimum. "
                f"Raise max_iter from {self.max_iter}, lower C, or scale the features.",
                ConvergenceWarning,
                stacklevel=2,
            )


class Solution(NamedTuple):
    weights: Any  # (n_features + n_links, n_columns): an array, or once pruned a CSR matrix
    intercept: np.ndarray
    n_iter: int
    converged: bool
