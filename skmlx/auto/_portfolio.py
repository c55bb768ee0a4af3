"""Which models are worth trying on data of a given shape.

Costs are rough seconds on one core, worked out from the shape and never measured, so that the
choice does not depend on the machine or its load.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer

from skmlx._data.features import Matrix, is_sparse
from skmlx._data.labels import Labels
from skmlx._estimator import NativeModel
from skmlx.ensemble import ChainEnsemble
from skmlx.linear import Design, LinearClassifier, automatic_C
from skmlx.neighbors import BRkNN
from skmlx.preprocessing import chi2
from skmlx.strategies import LabelPowerset, OutputCodeClassifier, usual_length
from skmlx.tree import LabelTreeClassifier


class Effort(NamedTuple):
    seconds: float  # for all fits of all candidates
    n_folds: int
    enough_rows: int  # folds are left out once this many rows are scored
    n_trees: int
    n_landmarks: int
    kernel_widths: tuple[float, ...]


EFFORTS = {
    "fast": Effort(10, 3, 5_000, 0, 0, ()),
    "normal": Effort(60, 4, 20_000, 100, 1500, (1.0,)),
    "best": Effort(900, 6, 200_000, 400, 3000, (1.0, 0.4, 2.0)),
}
# No candidate may keep more numbers than this, and beyond it labels get a tree.
_MAX_MODEL_SIZE = 150_000_000
_MAX_SETS = 3000


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    model: Any
    seconds: float
    size: float
    transformer: Any = None  # applied first; it knows no labels, so folds and candidates share it

    @property
    def is_joint(self) -> bool:
        return hasattr(self.model, "predict_set_proba")

    @property
    def takes_missing_labels(self) -> bool:
        return isinstance(self.model, NativeModel) and self.model.takes_missing_labels


def needs_tree(X: Matrix, labels: Labels) -> bool:
    too_many = labels.shape[1] > 5000 or X.shape[1] * labels.shape[1] > 2 * _MAX_MODEL_SIZE
    return too_many and labels.shape[1] > 100 and labels.missing is None


def choose_candidates(
    X: Matrix, labels: Labels, effort: Effort, n_fits: int, seed: int
) -> list[Candidate]:
    """Take the candidates in order of promise, skipping those that the budget cannot pay for."""
    if needs_tree(X, labels):
        trees = LabelTreeClassifier(max(1, effort.n_trees // 100), random_state=seed)
        return [Candidate("label tree", trees, 0, 0)]
    first, *others = _all_candidates(X, labels, effort, seed)
    chosen, left = [first], effort.seconds - n_fits * first.seconds
    for candidate in others:
        possible = labels.missing is None or candidate.takes_missing_labels
        # One dear candidate must not crowd out all that follow.
        affordable = n_fits * candidate.seconds <= min(left, effort.seconds / 2)
        if possible and affordable and candidate.size <= _MAX_MODEL_SIZE:
            chosen.append(candidate)
            left -= n_fits * candidate.seconds
    return chosen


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
        self, name: str, model: Any, n_columns: int, more_seconds: float = 0
    ) -> Candidate:
        per_block = 3e-8 * (self.n_values + 30 * self.n_rows + self.n_features)
        seconds = per_block * np.ceil(n_columns / 16) + self.seconds + more_seconds
        size = max(self.n_features * n_columns, 2 * self.n_values if self.transformer else 0)
        return Candidate(self.name + name, model, seconds, size, self.transformer)


def _all_candidates(X: Matrix, labels: Labels, effort: Effort, seed: int) -> Iterator[Candidate]:
    (n_rows, n_features), n_labels = X.shape, labels.shape[1]
    design = Design(X, centre=True)
    n_values, n_sets = X.size, min(labels.distinct()[0].shape[0], _MAX_SETS)
    plain = _View("", None, n_rows, n_features, n_values, automatic_C(design, labels, hinge=False))
    has_sets = not labels.space.is_classes and n_labels > 1

    def linear(view: _View, factor: float = 1) -> Candidate:
        model = view.solver(factor)
        return view.candidate(f"linear, C={model.C:g}", model, n_labels)

    def codes(view: _View) -> Iterator[Candidate]:
        if has_sets:
            model = OutputCodeClassifier(view.solver(), random_state=seed)
            n_bits = usual_length(n_labels)
            yield view.candidate("output codes", model, n_bits, 5e-12 * n_rows * n_sets * n_bits)

    def powerset(view: _View, factor: float) -> Iterator[Candidate]:
        if has_sets:
            model = LabelPowerset(view.solver(factor), max_sets=_MAX_SETS)
            yield view.candidate("powerset", model, n_sets)

    yield linear(plain)
    yield from codes(plain)
    yield linear(plain, 4)
    yield linear(plain, 0.3)
    if not effort.n_trees:
        return

    if is_sparse(X):
        yield plain.candidate("linear, balanced", plain.solver(1, "balanced"), 2 * n_labels)
        if n_features >= 500 and X.data.min(initial=0) >= 0:
            selection = SelectKBest(chi2, k=n_features // 10)
            model = make_pipeline(selection, plain.solver(2))
            yield plain.candidate("linear, best tenth of the features", model, n_labels)
        present = Design(Binarizer().fit_transform(X), centre=True)
        C = automatic_C(present, labels, hinge=False)
        presence = _View("features as 0/1: ", Binarizer(), n_rows, n_features, n_values, C)
        yield linear(presence)
        yield from codes(presence)
    yield _trees(X.shape, n_labels, effort, seed)
    # Rows of many sparse features are all nearly equally far apart; a kernel adds little there.
    for kernel in [] if sparse.issparse(X) else _kernels(design, effort, seed):
        yield linear(kernel)
        yield from codes(kernel)
        yield from powerset(kernel, 1)
    neighbors = BRkNN(10, weights="distance", metric="cosine" if n_features > 2 else "euclidean")
    yield Candidate("neighbours", neighbors, 1e-11 * n_rows * (n_values + 100 * n_rows), n_values)
    if has_sets:
        chains = ChainEnsemble(plain.solver(), n_estimators=5, random_state=seed)
        yield plain.candidate("chains", chains, 10 * n_labels)
    yield from powerset(plain, 2)


def _trees(shape: tuple[int, ...], n_labels: int, effort: Effort, seed: int) -> Candidate:
    n_rows, n_features = shape
    seconds = 2e-9 * n_rows * np.log2(n_rows + 1) * n_features**0.5 * (n_labels + 5)
    # Trees are by far the dearest candidate, and half of them give most of the gain.
    n_trees = int(np.clip(effort.seconds / 40 / seconds, effort.n_trees // 2, effort.n_trees))
    model = ExtraTreesClassifier(n_trees, random_state=seed)
    size = 2 * n_rows * (4 * n_labels + 16)
    return Candidate("extra trees", model, n_trees * seconds, n_trees * size)


def _kernels(design: Design, effort: Effort, seed: int) -> Iterator[_View]:
    n_rows = design.X.shape[0]
    n_landmarks = min(n_rows, effort.n_landmarks)
    # Each is about the distance between two rows, as that kernel measures it.
    distances = {"laplacian": np.sqrt(design.variances).sum() / 1.5, "rbf": design.variances.sum()}
    for width in effort.kernel_widths if design.variances.any() else ():
        for kernel, distance in distances.items():
            gamma = float(f"{1 / (width * distance):.2g}")
            mapping = Nystroem(kernel, gamma=gamma, n_components=n_landmarks, random_state=seed)
            size = n_rows * n_landmarks
            seconds = 1e-10 * size * (n_landmarks + 3 * design.n_features) / 2
            # The new rows are dense, which halves the cost of a value, and of about unit length.
            name = f"{kernel} kernel, gamma={gamma:g}: "
            yield _View(name, mapping, n_rows, n_landmarks, size // 2, 20.0, seconds)
