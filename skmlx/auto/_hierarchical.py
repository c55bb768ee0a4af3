"""The further candidates for labels that have a hierarchy.

Most of its labels are rare. They learn from their parents' rows alone, or from the directions that
they share with their relatives.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from skmlx._data.features import is_sparse
from skmlx._data.hierarchy import Parents
from skmlx.auto._portfolio import Candidate, Portfolio, needs_tree
from skmlx.boosting import BoostedTreesClassifier
from skmlx.decision import HeldOut, fit_calibration
from skmlx.linear import LinearClassifier
from skmlx.metrics import parse_scoring
from skmlx.neighbors import BRkNN
from skmlx.preprocessing import KernelMap
from skmlx.structure import ConstrainedClassifier, DiscriminantMap

# Their budget, as a multiple of that of the usual candidates.
_BUDGET = 4
# Leaving out the rows of other parents marks most cells of the labels.
_MOST_CELLS = 20_000_000
# The time to find the directions grows with the cube of the features.
_MOST_FEATURES = 1000
_N_LANDMARKS = 500
_MIN_COUNTS = 50, 500


def best_min_count(held_out: HeldOut) -> int:
    """How many rows earn a label its own calibration, by two-fold cross-validation.

    Inner nodes may need other maps than leaves do, or the maps may add nothing but noise.
    """
    scores, truth, weight = held_out.scores, held_out.truth, held_out.weight
    if truth.counts()[0].max() < min(_MIN_COUNTS):
        return min(_MIN_COUNTS)
    even, odd = slice(0, None, 2), slice(1, None, 2)

    def precision(min_count: int) -> float:
        proba = np.empty_like(scores)
        for train, test in (even, odd), (odd, even):
            half = HeldOut(scores[train], truth[train], None if weight is None else weight[train])
            proba[test] = fit_calibration(half, min_count=min_count // 2)[0](scores[test])
        return parse_scoring("average_precision_micro").score(truth, None, proba, weight)

    return max(_MIN_COUNTS, key=precision)


@dataclass(frozen=True, eq=False)
class HierarchyPortfolio(Portfolio):
    parents: Parents = field(default_factory=dict)

    def choose(self, n_fits: int) -> list[Candidate]:
        is_too_large = math.prod(self.labels.shape) > _MOST_CELLS or needs_tree(self.X, self.labels)
        if not self.parents or is_too_large:
            return []
        effort = self.effort._replace(dense_seconds=_BUDGET * self.effort.dense_seconds)
        return replace(self, effort=effort)._within_budget(n_fits)

    def _in_order(self) -> Iterator[Candidate]:
        plain, n_labels = self._plain, self.labels.shape[1]
        yield plain.candidate("linear, by parent", self._by_parent(plain.solver(0.5)), n_labels)
        if is_sparse(self.X) or self.X.shape[1] > _MOST_FEATURES or not self.effort.n_trees:
            return
        wider = DiscriminantMap(16, n_principal=16, passthrough=True)
        yield self._after(wider, "boosted trees, by parent", self._slow_trees())
        yield self._near(DiscriminantMap(), 30)
        yield self._near(DiscriminantMap(0, n_principal=30), 10)
        yield self._after(DiscriminantMap(), "rbf kernel, by parent", self._kernel_model(1.0, 2.0))
        if self._has_few_rows:
            yield self._near(DiscriminantMap(alpha=2.0), 8)
            yield self._near(DiscriminantMap(0, n_principal=60), 8)
            # These suit a weak signal, which may lie along directions of little variance.
            fine = DiscriminantMap(16, n_principal=16, alpha=0.05, passthrough=True)
            yield self._after(fine, "randomised forest", self._smooth_forest())
            smooth = self._kernel_model(0.5, 1.0)
            yield self._after(DiscriminantMap(alpha=0.05), "wide rbf kernel, by parent", smooth)

    @property
    def _has_few_rows(self) -> bool:
        return self.X.shape[0] <= self.effort.enough_rows // 4

    def _smooth_forest(self) -> Candidate:
        effort = self.effort._replace(n_trees=300)
        forest = replace(self, effort=effort, table=None)._forest()
        forest.model.set_params(
            min_samples_leaf=3 * forest.model.min_samples_leaf, max_features=0.4
        )
        return replace(forest, seconds=1.5 * forest.seconds)

    def _by_parent(self, model: Any) -> ConstrainedClassifier:
        return ConstrainedClassifier(model, self.parents, conditional=True)

    def _after(self, mapping: DiscriminantMap, name: str, candidate: Candidate) -> Candidate:
        """The map reads the labels, so each fold fits its own."""
        n_rows, n_features = self.X.shape
        seconds = candidate.seconds + 2e-10 * n_features**2 * (n_rows + 10 * n_features)
        view = "discriminants" if mapping.n_components else "principal components"
        model = make_pipeline(mapping, candidate.model)
        return Candidate(f"{view}: {name}", model, seconds, candidate.size)

    def _near(self, mapping: DiscriminantMap, n_neighbors: int) -> Candidate:
        model = BRkNN(n_neighbors, weights="distance", metric="cosine")
        neighbors = replace(self._neighbors(), model=model)
        return self._after(mapping, f"{n_neighbors} neighbours", neighbors)

    def _slow_trees(self) -> Candidate:
        """Few rows cannot spare any to stop on, and gain from small steps."""
        usual = self._boosted_trees()
        model = usual.model
        if self._has_few_rows:
            model = BoostedTreesClassifier(
                0.04,
                max_iter=250,
                early_stopping=False,
                calibrate=False,
                n_jobs=self.n_jobs,
                random_state=self.seed,
            )
        return replace(usual, model=self._by_parent(model), seconds=1.5 * usual.seconds)

    def _kernel_model(self, gamma: float, C: float) -> Candidate:
        n_rows, n_landmarks = self.X.shape[0], min(self.X.shape[0], _N_LANDMARKS)
        mapping = KernelMap(gamma=gamma, n_components=n_landmarks, random_state=self.seed)
        model = make_pipeline(mapping, self._by_parent(LinearClassifier(C=C, tol=0.01)))
        view = replace(self._plain, n_features=n_landmarks, n_values=n_rows * n_landmarks)
        # A child sees few of the rows.
        return view.candidate("", model, self.labels.shape[1] / 3)
