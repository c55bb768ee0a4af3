"""Which models are worth trying on data of a given shape.

Costs are rough seconds on one core, worked out from the shape and never measured, so that the
choice does not depend on the machine or its load.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer

from skmlx._data.features import CSR, Matrix, is_sparse
from skmlx._data.labels import Labels
from skmlx._estimator import NativeModel
from skmlx.auto._table import Table
from skmlx.boosting import BoostedTreesClassifier, RandomizedForestClassifier
from skmlx.ensemble import ChainEnsemble
from skmlx.linear import Design, LinearClassifier, automatic_C
from skmlx.neighbors import BRkNN
from skmlx.preprocessing import KernelMap, chi2
from skmlx.strategies import LabelPowerset, OutputCodeClassifier, usual_length
from skmlx.tree import LabelTreeClassifier


class Effort(NamedTuple):
    # For all fits of all candidates. On dense features, the first few give nearly all the gain.
    sparse_seconds: float
    dense_seconds: float
    n_folds: int
    enough_rows: int  # folds are left out once this many rows are scored
    n_trees: int  # of the forest; without any, only linear models are tried
    n_landmarks: int
    kernel_widths: tuple[float, ...]
    tries_everything: bool = False  # even on text


EFFORTS = {
    "fast": Effort(3, 3, 3, 5_000, 0, 0, ()),
    "normal": Effort(20, 6, 4, 20_000, 30, 1500, (1.0,)),
    "best": Effort(240, 240, 6, 200_000, 300, 3000, (1.0, 0.4, 2.0), True),
}
# No candidate may keep more numbers than this, and beyond it labels get a tree.
_MAX_MODEL_SIZE = 150_000_000
MOST_LABELS = 5000
_MAX_SETS = 3000
# One dear candidate must not crowd out all that follow.
_MAX_SHARE = 0.6
# Beyond these rows, landmarks are traded for rows, down to the fewest that are of use.
_ROWS_FOR_ALL_LANDMARKS, _FEWEST_LANDMARKS = 10_000, 500
# Among more sparse features, as in text, each tells too little for a split.
_FEATURES_FOR_TREES = 5000
# From here on, the defaults of boosted trees give up some precision for speed.
_ROWS_FOR_FINER_TREES = 20_000


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    model: Any
    seconds: float  # for one fit
    size: float
    transformer: Any = None  # applied first; it knows no labels, so folds and candidates share it
    transformer_seconds: float = 0
    is_essential: bool = False  # tried whatever it costs
    max_weights: int | None = None  # pruning costs as much as a fit, so only the last fit prunes

    def final_model(self) -> Any:
        if self.max_weights is None:
            return self.model
        return clone(self.model).set_params(max_weights=self.max_weights)

    @property
    def is_joint(self) -> bool:
        return hasattr(self.model, "predict_set_proba")

    @property
    def takes_missing_labels(self) -> bool:
        return isinstance(self.model, NativeModel) and self.model.takes_missing_labels

    @property
    def reads_table(self) -> bool:
        return isinstance(self.model, BoostedTreesClassifier | RandomizedForestClassifier)


def needs_tree(X: Matrix, labels: Labels) -> bool:
    too_many = labels.shape[1] > MOST_LABELS or X.shape[1] * labels.shape[1] > 2 * _MAX_MODEL_SIZE
    return too_many and labels.shape[1] > 100 and labels.missing is None


@dataclass(frozen=True, eq=False)
class _View:
    """The features under one transformer, and the linear models that can be fitted on them."""

    name: str
    transformer: Any
    n_rows: int
    n_features: int
    n_values: int
    C: float
    seconds: float = 0  # to transform

    def solver(self, factor: float = 1, class_weight: str | None = None) -> LinearClassifier:
        C = float(f"{self.C * factor:.3g}")
        return LinearClassifier(C=C, class_weight=class_weight, tol=0.01)

    def candidate(
        self, name: str, model: Any, n_columns: float, more_seconds: float = 0
    ) -> Candidate:
        per_block = 8e-9 * (self.n_values + 30 * self.n_rows + self.n_features)
        seconds = per_block * math.ceil(n_columns / 16) + more_seconds
        size = max(self.n_features * n_columns, self.n_values if self.transformer else 0)
        return Candidate(self.name + name, model, seconds, size, self.transformer, self.seconds)


@dataclass(frozen=True, eq=False)
class Portfolio:
    """The candidates for the matrix `X`. Trees read the `table`, if there is one."""

    X: Matrix
    table: Table | None
    labels: Labels
    effort: Effort
    seed: int
    n_jobs: int | None = None

    def choose(self, n_fits: int) -> list[Candidate]:
        """Take the candidates in order of promise, skipping those that the budget cannot pay."""
        if needs_tree(self.X, self.labels):
            trees = LabelTreeClassifier(max(1, self.effort.n_trees // 75), random_state=self.seed)
            return [Candidate("label tree", trees, 0, 0)]
        return self._within_budget(n_fits)

    def _within_budget(self, n_fits: int) -> list[Candidate]:
        budget = self.effort.sparse_seconds if is_sparse(self.X) else self.effort.dense_seconds
        first, *others = self._in_order()
        chosen, left = [first], budget - n_fits * first.seconds
        for candidate in others:
            if any(each.name == candidate.name for each in chosen):
                continue
            cost = n_fits * candidate.seconds
            if all(each.transformer is not candidate.transformer for each in chosen):
                cost += 2 * candidate.transformer_seconds  # for the folds, and for the result
            possible = self.labels.missing is None or candidate.takes_missing_labels
            affordable = candidate.is_essential or cost <= min(left, _MAX_SHARE * budget)
            if possible and affordable and candidate.size <= _MAX_MODEL_SIZE:
                chosen.append(candidate)
                left -= cost
        return chosen

    def _in_order(self) -> Iterator[Candidate]:
        yield self._linear(self._plain)
        if not self.effort.n_trees:
            yield from self._variants()
        elif is_sparse(self.X):
            yield from self._for_sparse(self.X)
        else:
            yield from self._for_dense()

    def _for_dense(self) -> Iterator[Candidate]:
        yield self._boosted_trees()
        yield from self._powerset(self._plain, 2)
        yield self._neighbors()
        kernels = list(self._kernels())
        # Of all candidates, these are most often the best, unless label sets are many.
        for kernel in kernels:
            yield from self._powerset(kernel, 1)
        yield self._forest()
        for kernel in reversed(kernels):
            yield from self._codes(kernel)
            yield self._linear(kernel)
        yield from self._variants()
        yield from self._chains()

    def _for_sparse(self, X: CSR) -> Iterator[Candidate]:
        """Such rows are all nearly equally far apart, so a kernel would add little."""
        plain, n_labels = self._plain, self.labels.shape[1]
        suits_trees = self.table is not None or X.shape[1] <= _FEATURES_FOR_TREES
        if suits_trees:
            yield self._boosted_trees()
        yield from self._variants()
        yield plain.candidate("linear, balanced", plain.solver(1, "balanced"), 2 * n_labels)
        can_select = X.shape[1] >= 500 and X.data.min(initial=0) >= 0
        if can_select:
            model = make_pipeline(_best_features(X.shape[1] // 10), plain.solver(2))
            yield plain.candidate("linear, best tenth of the features", model, n_labels)
            if not suits_trees:
                yield self._trees_on_the_best_features()
        present = Design(Binarizer().fit_transform(X), centre=True)
        C = automatic_C(present, self.labels, hinge=False)
        presence = _View(
            "features as 0/1: ", Binarizer(), plain.n_rows, plain.n_features, X.size, C
        )
        yield self._linear(presence)
        yield from self._codes(presence)
        if self.table is not None:
            yield self._forest()
        yield self._neighbors()
        yield from self._chains()
        yield from self._powerset(plain, 2)
        if not suits_trees and not can_select:
            yield self._boosted_trees()

    @cached_property
    def _design(self) -> Design:
        return Design(self.X, centre=True)

    @cached_property
    def _plain(self) -> _View:
        C = automatic_C(self._design, self.labels, hinge=False)
        return _View("", None, self.X.shape[0], self.X.shape[1], self.X.size, C)

    @cached_property
    def _n_sets(self) -> int:
        """The number of distinct label sets; 0 for a target that is not made of sets."""
        has_sets = not self.labels.space.is_classes and self.labels.shape[1] > 1
        return self.labels.distinct()[0].shape[0] if has_sets else 0

    @property
    def _tree_input(self) -> Any:
        return self.X if self.table is None else self.table.frame

    def _linear(self, view: _View, factor: float = 1) -> Candidate:
        model = view.solver(factor)
        return view.candidate(f"linear, C={model.C:g}", model, self.labels.shape[1])

    def _variants(self) -> Iterator[Candidate]:
        yield from self._codes(self._plain)
        yield self._linear(self._plain, 4)
        yield self._linear(self._plain, 0.3)

    def _codes(self, view: _View) -> Iterator[Candidate]:
        if self._n_sets:
            model = OutputCodeClassifier(view.solver(), random_state=self.seed)
            n_bits = usual_length(self.labels.shape[1])
            decoding = 3e-12 * view.n_rows * self._n_sets * (n_bits + 1000)
            yield view.candidate("output codes", model, n_bits, decoding)

    def _powerset(self, view: _View, factor: float) -> Iterator[Candidate]:
        if self._n_sets:
            model = LabelPowerset(view.solver(factor), max_sets=_MAX_SETS)
            # A softmax needs fewer sweeps than as many labels do.
            yield view.candidate("powerset", model, 0.6 * min(self._n_sets, _MAX_SETS))

    def _chains(self) -> Iterator[Candidate]:
        if self._n_sets:
            model = ChainEnsemble(self._plain.solver(), n_estimators=5, random_state=self.seed)
            yield self._plain.candidate("chains", model, 10 * self.labels.shape[1])

    def _neighbors(self) -> Candidate:
        (n_rows, n_features), n_values = self.X.shape, self.X.size
        model = BRkNN(10, weights="distance", metric="cosine" if n_features > 2 else "euclidean")
        return Candidate("neighbours", model, 4e-12 * n_rows * (n_values + 100 * n_rows), n_values)

    def _boosted_trees(self) -> Candidate:
        """On a table they may be far ahead of the rest, and the more so the larger it is."""
        X = self._tree_input
        n_cells, n_features = X.shape[0] * self.labels.shape[1], X.shape[1]
        seconds = 1e-7 * n_cells + (5e-7 if is_sparse(X) else 3e-7) * X.size + 8e-5 * n_features
        # A margin for each cell, and a histogram for each leaf; neither outlasts the fit.
        size = max(n_cells, 500 * min(X.size, 32 * n_features)) / 4
        model = BoostedTreesClassifier(calibrate=False, n_jobs=self.n_jobs, random_state=self.seed)
        if not is_sparse(X) and len(X) > _ROWS_FOR_FINER_TREES:
            model.set_params(learning_rate=0.15, max_bins=128)
            seconds *= 1.7
        return Candidate("boosted trees", model, seconds, size, is_essential=not is_sparse(X))

    def _trees_on_the_best_features(self) -> Candidate:
        trees = BoostedTreesClassifier(calibrate=False, n_jobs=self.n_jobs, random_state=self.seed)
        model = make_pipeline(_best_features(_FEATURES_FOR_TREES // 5), trees)
        n_cells = self.X.shape[0] * self.labels.shape[1]
        seconds = 2e-7 * n_cells + 2e-7 * self.X.size
        return Candidate("boosted trees, best features", model, seconds, n_cells / 4)

    def _forest(self) -> Candidate:
        (n_rows, n_features), n_trees = self._tree_input.shape, self.effort.n_trees
        leaf = max(1, round(n_rows**0.2) - 1)
        model = RandomizedForestClassifier(
            n_trees, min_samples_leaf=leaf, n_jobs=self.n_jobs, random_state=self.seed
        )
        seconds = 1.2e-7 * n_rows * n_features**0.5 / leaf**0.4
        return Candidate("randomised forest", model, n_trees * seconds, 9 * n_trees * n_rows)

    def _kernels(self) -> Iterator[_View]:
        (n_rows, n_features), variances = self.X.shape, self._design.variances
        most = int(self.effort.n_landmarks * min(1, _ROWS_FOR_ALL_LANDMARKS / n_rows))
        if most < _FEWEST_LANDMARKS or not variances.any():
            return
        n_landmarks = min(n_rows, most)
        size = n_rows * n_landmarks
        seconds = size * (2e-11 * n_landmarks + 8e-11 * n_features) + 3e-11 * n_landmarks**3
        # Each is about the distance between two rows, as that kernel measures it.
        distances: Any = {"rbf": variances.sum(), "laplacian": np.sqrt(variances).sum() / 1.5}
        for width in self.effort.kernel_widths:
            for kernel, distance in distances.items():
                gamma = float(f"{1 / (width * distance):.2g}")
                mapping = KernelMap(
                    kernel, gamma=gamma, n_components=n_landmarks, random_state=self.seed
                )
                name = f"{kernel} kernel, gamma={gamma:g}: "
                # The new rows have about unit length.
                yield _View(name, mapping, n_rows, n_landmarks, size, 20.0, seconds)


def _best_features(k: int) -> Any:
    from sklearn.feature_selection import SelectKBest  # slow to import, and few models hold it

    return SelectKBest(chi2, k=k)
