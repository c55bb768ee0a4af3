"""The linear classifier that chooses ``C`` by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np

from skmlx._data.features import Matrix, append_columns
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import Links
from skmlx._kernels.product import affine
from skmlx._runtime.checks import Seed, check_integer, check_real
from skmlx._runtime.parallel import run_tasks
from skmlx.linear._binary import binary_path
from skmlx.linear._classifier import LinearModel
from skmlx.linear._problem import Problem
from skmlx.linear._softmax import softmax_path
from skmlx.linear._strength import automatic_C
from skmlx.metrics import evaluate, find_metric
from skmlx.model_selection import Split, make_folds


class LinearClassifierCV(LinearModel):
    """`LinearClassifier` with ``C`` chosen by cross-validation along a warm-started path.

    Parameters
    ----------
    loss : {"log", "squared_hinge"}, default="log"
        As in `LinearClassifier`.
    Cs : int or sequence of floats, default=8
        The values to try, or how many: these are spaced evenly in the logarithm, from a
        thirtieth of ``C="auto"`` to thirty times that.
    cv : int or splitter, default=5
        An integer means shuffled, stratified folds. ``fit(X, Y, groups=...)`` keeps groups whole.
    scoring : str, default="ranking_average_precision"
        Name of a metric in `skmlx.metrics` that ranks margins and so needs no threshold. With
        a single label or two classes there is nothing to rank within a row, and the default
        gives way to ROC AUC.
    fit_intercept, class_weight, tol, max_iter, max_weights, n_jobs, sparse_output
        As in `LinearClassifier`. The folds are solved to twenty times `tol`, and are not pruned.
    random_state : int, default=None
        Seed for the folds and the solver. Fits repeat exactly with None too.

    Attributes
    ----------
    C_ : float
        The value with the best mean score; of equals, the one nearest to ``C="auto"``.
    Cs_ : ndarray of shape (n_Cs,)
        The values tried, ascending.
    scores_ : ndarray of shape (n_folds, n_Cs)
        The score of each value in each fold.
    coef_, intercept_, n_iter_
        As in `LinearClassifier`, refitted on all rows.
    """

    Cs_: np.ndarray
    scores_: np.ndarray

    def __init__(
        self,
        loss: Literal["log", "squared_hinge"] = "log",
        *,
        Cs: int | Sequence[float] = 8,
        cv: Any = 5,
        scoring: str = "ranking_average_precision",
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
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_weights = max_weights
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def _choose_C(self, problem: Problem, data: TrainingSet[Matrix]) -> float:
        if find_metric(self.scoring).needs != "scores":
            raise ValueError(
                f"scoring must rank margins, as 'ranking_average_precision' does, but "
                f"{self.scoring!r} does not. For that, use GridSearchCV over LinearClassifier."
            )
        centre = automatic_C(problem.design, problem.labels, problem.hinge)
        self.Cs_ = self._candidates(centre)
        folds = make_folds(self.cv, data, self.random_state)
        # Threads go to the folds, unless there are blocks enough to keep them busy in one fold.
        by_fold = problem.softmax or problem.labels.shape[1] <= 256
        outer, inner = (self.n_jobs, 1) if by_fold else (1, self.n_jobs)
        shared = data, problem.links, inner
        scores = run_tasks(self._score_fold, folds, *shared, n_jobs=outer, on="threads")
        self.scores_ = np.array(list(scores)).reshape(len(folds), len(self.Cs_))
        totals = np.nansum(self.scores_, axis=0).round(9)
        return float(self.Cs_[np.lexsort((np.abs(np.log(self.Cs_ / centre)), -totals))[0]])

    def _candidates(self, centre: float) -> np.ndarray:
        if np.ndim(self.Cs) == 0:
            check_integer("Cs", self.Cs, minimum=2)
            return np.geomspace(centre / 30, centre * 30, cast(int, self.Cs))
        candidates = np.unique(self.Cs)
        check_integer("The number of Cs", len(candidates))
        for C in candidates.tolist():
            check_real("Each of Cs", C)
        return candidates.astype(np.float64)

    def _score_fold(
        self, fold: Split, data: TrainingSet[Matrix], links: Links | None, n_jobs: int | None
    ) -> list[float]:
        train, test = map(data.take, fold)
        if any(part.weight is not None and not part.weight.any() for part in (train, test)):
            return [np.nan] * len(self.Cs_)
        X_test = test.X
        if links is not None:
            X_test = cast(Matrix, append_columns(X_test, links.values[fold[1]]))
            links = replace(links, values=links.values[fold[0]])
        # Ranking values of C takes less precision than the final model is given.
        problem = replace(self._problem(train, links), tol=20 * self.tol)
        if problem.softmax:
            solutions = softmax_path(problem, self.Cs_.tolist())
            path: Any = (affine(X_test, found.weights, found.intercept) for found in solutions)
        else:
            path = binary_path(problem, self.Cs_.tolist(), X_test, n_jobs)
        return [self._score(test.labels, margins, test.row_weight) for margins in path]

    def _score(self, truth: Labels, margins: np.ndarray, weight: np.ndarray | None) -> float:
        if self.scoring == "ranking_average_precision" and margins.shape[1] == 1:
            name = "roc_auc_micro"
        else:
            name = self.scoring
        if not truth.space.exclusive:
            truth = truth.independent()
        value = evaluate(truth, Y_score=margins, metrics=name, sample_weight=weight)[name]
        return find_metric(name).merit(value)
