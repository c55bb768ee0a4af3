"""The linear classifier that fits all labels at once."""

from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from skmlx._data.features import Matrix, check_numeric
from skmlx._data.labels import LabelSpace, class_weights
from skmlx._data.training import TrainingSet
from skmlx._estimator import JointLearner, Links
from skmlx._runtime.checks import Seed, check_integer, check_option, check_real, make_rng
from skmlx._runtime.memory import check_memory
from skmlx.base import MultilabelClassifier
from skmlx.linear._binary import solve_binary, solve_pruned
from skmlx.linear._design import Design
from skmlx.linear._margins import linear_margins
from skmlx.linear._problem import Problem, Solution
from skmlx.linear._pruning import Pruner
from skmlx.linear._softmax import softmax_path
from skmlx.linear._strength import automatic_C


class LinearModel(MultilabelClassifier, JointLearner):
    """What `LinearClassifier` and `LinearClassifierCV` share: everything but the choice of C."""

    loss: str
    fit_intercept: bool
    class_weight: Any
    tol: float
    max_iter: int
    max_weights: int | None
    n_jobs: int | None
    random_state: Seed

    coef_: np.ndarray | sparse.csc_array
    intercept_: np.ndarray
    C_: float
    n_iter_: int

    takes_missing_labels = True
    takes_cell_weights = True
    is_linear = True

    def _design(self, data: TrainingSet[Matrix]) -> Design:
        check_option("loss", self.loss, ["log", "squared_hinge"])
        check_option("fit_intercept", self.fit_intercept, [True, False])
        check_real("tol", self.tol)
        check_integer("max_iter", self.max_iter)
        if self.max_weights is not None:
            check_integer("max_weights", self.max_weights)
        return Design(data.X, self.fit_intercept and self.loss == "log", data.row_weight)

    def _problem(self, data: TrainingSet[Matrix], links: Links | None) -> Problem:
        seed = 0 if self.random_state is None else int(make_rng(self.random_state).integers(2**32))
        return Problem(
            self._design(data),
            data.labels,
            data.weight,
            class_weights(self.class_weight, data.labels, data.weight),
            links,
            hinge=self.loss == "squared_hinge",
            fit_intercept=self.fit_intercept,
            tol=self.tol,
            max_iter=self.max_iter,
            seed=seed,
        )

    def _choose_C(self, problem: Problem, data: TrainingSet[Matrix]) -> float:
        raise NotImplementedError

    def _fit(self, data: TrainingSet[Matrix]) -> None:
        self._learn(data, None)

    def prepare(self, data: TrainingSet) -> TrainingSet[Matrix]:
        return data.with_features(check_numeric(data.X))

    def fit_columns(self, data: TrainingSet, links: Links | None = None) -> None:
        self._learn(replace(data, X=check_numeric(data.X), labels=data.labels.independent()), links)

    def _learn(self, data: TrainingSet[Matrix], links: Links | None) -> None:
        """The weights of `links` follow those of `X` in ``coef_``."""
        self._remember_labels(data.labels.space)
        self.n_features_in_ = data.X.shape[1]
        problem = self._problem(data, links)
        self.C_ = self._choose_C(problem, data)
        solution = self._solve(problem)
        self.coef_, self.intercept_ = solution.weights.T, solution.intercept
        self.n_iter_ = solution.n_iter

    def _solve(self, problem: Problem) -> Solution:
        pruner = None if self.max_weights is None else Pruner(problem, self.max_weights)
        if pruner is not None and not problem.softmax:
            return solve_pruned(problem, self.C_, pruner, self.n_jobs)
        n_labels = problem.labels.shape[1]
        check_memory(
            problem.n_weights * n_labels * problem.dtype(self.C_).itemsize,
            f"A weight for each of {problem.n_weights:,} features and {n_labels:,} labels",
            "Use LabelTreeClassifier, which keeps few weights per label, or fewer features.",
        )
        if not problem.softmax:
            return solve_binary(problem, self.C_, self.n_jobs)
        solution = next(softmax_path(problem, [self.C_]))
        return solution if pruner is None else pruner.prune_softmax(solution)

    def column_model(self, column: int, visible: np.ndarray) -> Self:
        single = copy(self)
        single._remember_labels(LabelSpace(np.array([0, 1]), "classes"))
        single.coef_ = self.coef_[column : column + 1]
        if len(visible):
            is_seen = np.concatenate([np.ones(self.n_features_in_, bool), visible])
            single.coef_ = single.coef_[:, is_seen]
        single.intercept_ = self.intercept_[column : column + 1]
        single.n_features_in_ = single.coef_.shape[1]
        return single

    def check_state(self) -> None:
        n_columns = self.label_space_.n_columns
        if self.coef_.shape[:-1] != (n_columns,) or self.intercept_.shape != (n_columns,):
            raise ValueError(f"The linear model's weights do not fit its {n_columns} labels.")
        if sparse.issparse(self.coef_) and getattr(self.coef_, "format", None) != "csc":
            raise ValueError("The linear model's pruned weights are not a CSC matrix.")

    def _has_probabilities(self) -> bool:
        return self.loss == "log"

    def _has_margins(self) -> bool:
        return True

    def _margins(self, X: Matrix) -> np.ndarray:
        return linear_margins(X, self.coef_, self.intercept_)

    def _sets(self, X: Matrix) -> np.ndarray:
        return self._margins(X) > 0


class LinearClassifier(LinearModel):
    """Logistic regression or a linear SVM for every label, fitted together.

    For each label, with ``y = +1`` where it is on and ``-1`` where it is off, it minimises::

        |w|^2 / 2 + C * sum_i weight_i * log(1 + exp(-y_i (w.x_i + b)))             "log"
        |w|^2 / 2 + b^2 / 2 + C * sum_i weight_i * max(0, 1 - y_i (w.x_i + b))^2    "squared_hinge"

    These are the objectives of ``LogisticRegression`` and ``LinearSVC``. On a vector of three or
    more classes, "log" is softmax regression and "squared_hinge" is one against the rest.

    Parameters
    ----------
    loss : {"log", "squared_hinge"}, default="log"
        Only "log" gives probabilities.
    C : float or "auto", default="auto"
        Inverse strength of the penalty. "auto" derives it from the variances of the features:
        about 10 for rows of unit length and ``10 / n_features`` for standardised features, up
        to four times more where single features nearly give the labels away, and down to 0.4
        times where they say little. For "squared_hinge" it is a sixteenth of that.
    fit_intercept : bool, default=True
        Whether to fit ``b``.
    class_weight : "balanced", dict or list of dicts, default=None
        "balanced" gives the rows where a label is on and those where it is off the same total
        weight, label by label. A dict maps 0 and 1, or the classes of a class vector, to
        weights; a list holds one such dict per label.
    tol : float, default=1e-3
        Stop when each objective is within this fraction of its minimum, by its duality gap.
    max_iter : int, default=1000
        Most sweeps and Newton steps. A ``ConvergenceWarning`` says if they did not suffice.
    max_weights : int, default=None
        Keep at most this many weights over all labels: those whose removal would raise the
        training loss most. They are rounded to 8 significant bits, and the intercepts make up
        for the rest. A model file then takes about 3 bytes a weight. On text, 3% of all weights
        are usually as accurate as all of them. None keeps all.
    n_jobs : int, default=None
        Threads, each working on sixteen labels at a time. Softmax regression uses one.
    random_state : int, default=None
        Seed for the order in which rows are visited. Fits repeat exactly with None too.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        Weights; one row for two classes. Under `max_weights` it is a sparse array.
    intercept_ : ndarray of shape (n_labels,)
        Intercepts. A label that never varied has no weights and an intercept of +20 or -20.
    C_ : float
        The value of `C` that was used.
    n_iter_ : int
        Iterations taken by the slowest label.

    Notes
    -----
    In the sum of variances behind ``C="auto"``, outliers are winsorised and no feature counts for
    more than a twentieth. Features over four times the size of the smallest informative ones are
    discounted, if there are enough rows to fit them almost unpenalised. Sample weights count as
    repeated rows, but weights whose mean is below 1 are first scaled up to that mean.

    For softmax regression with `tol` of 1e-6 or more, the intercepts' part of the duality gap is an
    estimate.

    Examples
    --------
    >>> from skmlx import LinearClassifier
    >>> X = [[2, 0], [0, 2], [2, 2], [0, 0]]
    >>> model = LinearClassifier().fit(X, [["wide"], ["tall"], ["tall", "wide"], []])
    >>> model.label_names_.tolist(), model.predict([[3, 0]]).tolist()
    (['tall', 'wide'], [[0, 1]])
    """

    def __init__(
        self,
        loss: Literal["log", "squared_hinge"] = "log",
        *,
        C: float | Literal["auto"] = "auto",
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-3,
        max_iter: int = 1000,
        max_weights: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.loss = loss
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_weights = max_weights
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def prepare(self, data: TrainingSet) -> TrainingSet[Matrix]:
        """Check `X`, and replace ``C="auto"`` by its value for these labels."""
        checked = super().prepare(data)
        if isinstance(self.C, str) and self.C == "auto":
            design = self._design(checked)
            self.C = automatic_C(design, data.labels, hinge=self.loss == "squared_hinge")
        return checked

    def _choose_C(self, problem: Problem, data: TrainingSet[Matrix]) -> float:
        if isinstance(self.C, str):
            check_option("C", self.C, ["auto"])
            return automatic_C(problem.design, problem.labels, problem.hinge)
        check_real("C", self.C)
        return float(self.C)
