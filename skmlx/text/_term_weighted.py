"""A linear model for terms, whose penalty is lighter on those that say much about the labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, SparseDense, is_sparse, parts_of
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_real
from skmlx.base import MultilabelClassifier
from skmlx.linear import LinearClassifier, linear_margins
from skmlx.text._term_weights import term_weights

# A margin of the squared hinge estimates 2p - 1. With this slope, log-odds suit rare labels too.
_LOG_ODDS_PER_MARGIN = 5.0


class TermWeightedClassifier(MultilabelClassifier):
    """A linear SVM for every label, on terms that are scaled by their information gain.

    A few words decide most tags, but an L2 penalty spreads weight over all words. So each feature
    is first multiplied by ``max(G, 3)^0.15 * (G / (n + 5) + 0.1)^0.3``, where n rows have the
    feature and G is its largest information gain for any label, summed over the rows. The
    features are then scaled together to a mean squared row length of 1, and fitted by
    ``LinearClassifier("squared_hinge")``. The scales are folded into `coef_`.

    The probabilities are the sigmoid of five times the SVM's margins. They rank well, and
    `LabelTextClassifier` calibrates them.

    Parameters
    ----------
    C : float, default=0.45
        Inverse strength of the penalty. It does not depend on the scale of `X`.
    vector_share : float, default=0.3
        The share of the squared row length that goes to the vectors of
        ``FeatureEncoder(pretrained=...)``, if `X` has those. 0 leaves them out.
    max_weights : int, default=None
        Prune to this many weights, as in `LinearClassifier`, if there are more.
    tol : float, default=0.01
        As in `LinearClassifier`.
    n_jobs : int, default=None
        Threads.
    random_state : int, default=None
        Seed for the order in which rows are visited. Fits repeat exactly with None too.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    coef_ : ndarray or sparse array of shape (n_labels, n_features)
        Weights of the features as they were given, in log-odds.
    intercept_ : ndarray of shape (n_labels,)
        Intercepts.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skmlx.preprocessing import FeatureEncoder
    >>> texts = ["sort a list in python", "join tables in sql", "run sql from python"] * 5
    >>> Y = [[1, 0], [0, 1], [1, 1]] * 5
    >>> model = make_pipeline(FeatureEncoder(), TermWeightedClassifier()).fit(texts, Y)
    >>> model.predict(["join two tables"]).tolist()
    [[0, 1]]
    """

    coef_: np.ndarray | sparse.csc_array
    intercept_: np.ndarray

    takes_missing_labels = True

    def __init__(
        self,
        C: float = 0.45,
        *,
        vector_share: float = 0.3,
        max_weights: int | None = None,
        tol: float = 0.01,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.C = C
        self.vector_share = vector_share
        self.max_weights = max_weights
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _fit(self, data: TrainingSet[Matrix]) -> None:
        check_real("C", self.C)
        check_real("vector_share", self.vector_share, 0, 1, ends="[]")
        X, scale, mean = self._scaled(data)
        solver = LinearClassifier(
            "squared_hinge",
            C=self.C,
            tol=self.tol,
            max_weights=self.max_weights,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        if solver.max_weights and solver.max_weights >= X.shape[1] * data.labels.shape[1]:
            solver.max_weights = None
        labels, sign = _rarer_class_on(data.labels)
        solver.fit_columns(TrainingSet(X, labels, data.row_counts))
        log_odds_per_margin = sign * _LOG_ODDS_PER_MARGIN
        coef = _scale_columns(solver.coef_, log_odds_per_margin * scale, data.X.shape[1])
        self.coef_, self.intercept_ = coef, log_odds_per_margin * solver.intercept_
        if len(mean):
            self.intercept_ -= coef[:, -len(mean) :] @ mean

    def _scaled(self, data: TrainingSet[Matrix]) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """Return the features for the solver, their scales, and the mean taken from vectors."""
        X = data.X.in_parts() if isinstance(data.X, SparseDense) else data.X
        (terms, *vectors), shares = parts_of(X), data.row_counts / data.row_counts.sum()
        vector_share = self.vector_share if vectors else 0
        scale = term_weights(terms, data.labels, data.row_counts)
        scale *= _factor(_mean_squares(terms, shares) @ scale**2, 1 - vector_share)
        terms = _scale_columns(terms.copy(), scale, terms.shape[1])
        if not vector_share:
            return terms, scale, np.zeros(0)
        # The vectors of a model share a large common part, which would act as an intercept.
        mean = shares @ vectors[0]
        centred = vectors[0] - mean.astype(np.float32)
        factor = _factor(_mean_squares(centred, shares).sum(), vector_share)
        centred *= factor
        return SparseDense.join(terms, centred), np.append(scale, np.full(len(mean), factor)), mean

    def check_state(self) -> None:
        n_columns = self.label_space_.n_columns
        is_readable = isinstance(self.coef_, np.ndarray) or self.coef_.format == "csc"
        has_shape = self.coef_.shape[:-1] == self.intercept_.shape == (n_columns,)
        if not (is_readable and has_shape):
            raise ValueError(f"The linear model's weights do not fit its {n_columns} labels.")

    def _has_margins(self) -> bool:
        return True

    def _margins(self, X: Matrix) -> np.ndarray:
        return linear_margins(X, self.coef_, self.intercept_)


def _rarer_class_on(labels: Labels) -> tuple[Labels, int]:
    """The columns to fit, and the sign that turns their margins into those of `labels`.

    The solver stops early, so its result would depend on which of two classes is on.
    """
    if not labels.space.binary:
        return labels, 1
    classes = labels.named_columns().on
    has_first_row = np.arange(2) == classes.indices[0]  # which breaks a tie
    rarer = np.lexsort((has_first_row, classes.sum(axis=0)))[0]
    return replace(labels, on=classes[:, [rarer]]), 1 if rarer == 1 else -1


def _mean_squares(X: Matrix, shares: np.ndarray) -> np.ndarray:
    if is_sparse(X):
        return shares @ sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
    return np.einsum("i,ij,ij->j", shares, X, X)


def _factor(mean_square: float, wanted: float) -> float:
    return float(np.sqrt(wanted / mean_square)) if mean_square > 1e-30 else 0.0


def _scale_columns(matrix: Any, scale: np.ndarray, width: int) -> Any:
    """Scale an array, CSR or CSC matrix in place, and fill it with zeros up to `width`."""
    scale = scale.astype(matrix.dtype)
    if isinstance(matrix, np.ndarray):
        matrix *= scale
        if width == matrix.shape[1]:
            return matrix
        return np.pad(matrix.T, [(0, width - matrix.shape[1]), (0, 0)]).T
    if matrix.format == "csr":
        matrix.data *= scale[matrix.indices]
    else:
        matrix.data *= np.repeat(scale, np.diff(matrix.indptr))
    matrix.resize(matrix.shape[0], width)
    return matrix
