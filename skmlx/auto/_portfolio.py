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
from sklearn.kernel_approximation import Nystroem

from skmlx._labels import Labels
from skmlx._validation import Matrix
from skmlx.ensemble import ChainEnsemble
from skmlx.linear import LinearClassifier
from skmlx.linear._design import Design
from skmlx.linear._strength import automatic_C
from skmlx.neighbors import BRkNN
from skmlx.strategies import LabelPowerset, OutputCodeClassifier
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
    kernel: Nystroem | None = None  # applied first; shared between candidates
    takes_missing_labels: bool = False

    @property
    def is_joint(self) -> bool:
        return hasattr(self.model, "predict_set_proba")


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


def _all_candidates(X: Matrix, labels: Labels, effort: Effort, seed: int) -> Iterator[Candidate]:
    (n_rows, n_features), n_labels = X.shape, labels.shape[1]
    design = Design(X, centre=True)
    C, n_values = automatic_C(design, labels, hinge=False), len(design.rows.values)
    n_sets = min(labels.distinct()[0].shape[0], _MAX_SETS)
    has_sets = not labels.space.is_classes and n_labels > 1

    def solver(C: float) -> LinearClassifier:
        return LinearClassifier(C=float(f"{C:.3g}"), tol=0.01)

    def cost(n_columns: int, n_values: int = n_values, n_features: int = n_features) -> Any:
        seconds = 3e-8 * (n_values + 30 * n_rows + n_features) * np.ceil(n_columns / 16)
        return seconds, n_features * n_columns

    def linear(factor: float) -> Candidate:
        model = solver(C * factor)
        return Candidate(f"linear, C={model.C:g}", model, *cost(n_labels), None, True)

    yield linear(1)
    if has_sets:
        codes = OutputCodeClassifier(solver(C), random_state=seed)
        n_bits = n_labels + min(2 * n_labels + 20, 1000)
        seconds, size = cost(n_bits)
        yield Candidate("output codes", codes, seconds + 2e-11 * n_rows**2 * n_bits / 4, size)
    yield linear(4)
    yield linear(0.3)
    if not effort.n_trees:
        return

    n_nodes = 2 * n_rows * effort.n_trees
    seconds = 1e-9 * n_nodes * np.log2(n_rows + 1) * n_features**0.5 * (n_labels + 5)
    trees = ExtraTreesClassifier(effort.n_trees, random_state=seed)
    yield Candidate("extra trees", trees, seconds, n_nodes * (4 * n_labels + 16))

    # Rows of many sparse features are all nearly equally far apart; a kernel adds little there.
    n_landmarks, spread = min(n_rows, effort.n_landmarks), design.variances.sum()
    for width in effort.kernel_widths if spread > 0 and not sparse.issparse(X) else ():
        kernel = Nystroem(gamma=float(1 / (width * spread)), n_components=n_landmarks)
        kernel.set_params(random_state=seed)
        name, size = f"kernel (gamma={kernel.gamma:.2g})", n_rows * n_landmarks
        # Kernel features have rows of about unit length.
        seconds = cost(n_labels, size // 2, n_landmarks)[0] + 1e-10 * size * n_landmarks
        yield Candidate(f"{name}, linear", solver(20), seconds, size, kernel, True)
        if has_sets:
            powerset = LabelPowerset(solver(20), max_sets=_MAX_SETS)
            seconds = cost(n_sets, size // 2, n_landmarks)[0]
            yield Candidate(f"{name}, powerset", powerset, seconds, size, kernel)

    neighbors = BRkNN(10, weights="distance", metric="cosine" if n_features > 2 else "euclidean")
    yield Candidate("neighbours", neighbors, 1e-11 * n_rows * (n_values + 100 * n_rows), n_values)
    if has_sets:
        chains = ChainEnsemble(solver(C), n_estimators=5, random_state=seed)
        seconds, size = cost(5 * n_labels, n_values + labels.on.nnz, n_features + n_labels)
        yield Candidate("chains", chains, 2 * seconds, size, None, True)
        powerset = LabelPowerset(solver(2 * C), max_sets=_MAX_SETS)
        yield Candidate("powerset", powerset, *cost(n_sets))
