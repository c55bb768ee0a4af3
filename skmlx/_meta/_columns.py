"""Many binary problems on one ``X``: by the joint solver, or by one clone per column."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from skmlx._data.eval_sets import map_eval_sets
from skmlx._data.features import Features, append_columns, check_numeric, count_rows, take_rows
from skmlx._data.labels import CONSTANT_MARGIN, Labels, read_labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    Links,
    acceptable_features,
    fit_model,
    is_pairwise,
    label_scores,
    take_params,
)
from skmlx._kernels.product import affine, sigmoid
from skmlx._meta._wrapper import Wrapper
from skmlx._runtime.memory import BATCH_CELLS
from skmlx._runtime.parallel import run_tasks
from skmlx.linear import LinearModel


class ConstantClassifier(ClassifierMixin, BaseEstimator):
    """Stands in for the base model in a column that was always on, or always off."""

    def __init__(self, on: bool = False) -> None:
        self.on = on

    @property
    def classes_(self) -> np.ndarray:
        return np.array([0, 1])

    def predict(self, X: Features) -> np.ndarray:
        return np.full(count_rows(X), int(self.on))

    def predict_proba(self, X: Features) -> np.ndarray:
        return np.eye(2)[self.predict(X)]

    def decision_function(self, X: Features) -> np.ndarray:
        return (2 * self.predict(X) - 1) * CONSTANT_MARGIN


@dataclass(eq=False)
class Columns:
    """A fitted binary model for each column.

    If all are linear, `coef` is their (n_columns, n_features + n_links) matrix of weights, and
    predicting is one product.
    """

    base: Any
    separate: list[Any] | None = None
    stacked: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def linear(self) -> bool:
        return self.separate is None or self.stacked is not None

    @property
    def coef(self) -> np.ndarray:
        return self._coefficients()[0]

    @property
    def intercept(self) -> np.ndarray:
        return self._coefficients()[1]

    @property
    def estimators(self) -> list[Any]:
        if self.separate is not None:
            return self.separate
        return [
            self.base.column_model(column, np.zeros(0, bool))
            for column in range(len(self.intercept))
        ]

    @property
    def batch_cells(self) -> int:
        """Calling each model costs time of its own, so separate ones get more rows at once."""
        return BATCH_CELLS if self.linear else 8 * BATCH_CELLS

    def margins(self, X: Features) -> np.ndarray:
        """Margins of shape (n_rows, n_columns); a linear model's links count as 0."""
        if not self.linear:
            return self._each(X, "decision_function")
        X = check_numeric(X)
        return affine(X, self.coef.T[: X.shape[1]], self.intercept)

    def probabilities(self, X: Features) -> np.ndarray:
        return sigmoid(self.margins(X)) if self.linear else self._each(X, "predict_proba")

    def decisions(self, X: Features) -> np.ndarray:
        """What each model's own `predict` says, which may use a threshold of its own."""
        return self.margins(X) > 0 if self.linear else self._each(X, "predict") > 0

    def _each(self, X: Features, method: str) -> np.ndarray:
        X = acceptable_features(self.base, X)
        return np.column_stack([column_scores(model, X, method) for model in self.estimators])

    def _coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.linear:
            raise AttributeError(f"{type(self.base).__name__} has no coefficients to stack.")
        return self.stacked or (self.base.coef_, self.base.intercept_)


def column_scores(model: Any, X: Features, method: str) -> np.ndarray:
    """One column's scores. A model with neither probabilities nor margins gives +1 and -1."""
    if isinstance(model, ConstantClassifier):
        return getattr(model, method)(X).reshape(count_rows(X), -1)[:, -1]
    if hasattr(model, method):
        return label_scores(model, X, method)[:, -1]
    return 2 * label_scores(model, X, "predict")[:, -1] - 1


class ColumnsWrapper(Wrapper):
    """A wrapper that keeps its fitted binary models in ``columns_``."""

    columns_: Columns

    @property
    def estimators_(self) -> list[Any]:
        """The fitted binary model of each column."""
        return self.columns_.estimators

    def _has_probabilities(self) -> bool:
        return hasattr(self._base(), "predict_proba")

    def _has_margins(self) -> bool:
        return hasattr(self._base(), "decision_function") or not self._has_probabilities()

    def _batch_rows(self) -> int:
        return self.columns_.batch_cells // self.n_labels_


def fit_columns(
    base: Any,
    X: Features,
    labels: Labels,
    sample_weight: np.ndarray | None = None,
    *,
    n_jobs: int | None = None,
    links: Links | None = None,
    **params: Any,
) -> Columns:
    """Fit a binary model to each column of `labels`, with the unfitted `base` as the pattern.

    `sample_weight` may have a column for each, and so may a validation set in `params`.
    """
    if isinstance(base, LinearModel):
        if params:
            raise TypeError(f"{type(base).__name__}.fit takes no argument {next(iter(params))!r}.")
        base.fit_columns(TrainingSet(X, labels, sample_weight), links)
        return Columns(base)
    if is_pairwise(base) and (links is not None or labels.missing is not None):
        raise ValueError(
            "A precomputed kernel can neither gain label columns nor lose unannotated rows. "
            "Let the base model compute its kernel from the features."
        )
    params = map_eval_sets(
        params,
        lambda rows, truth: (rows, read_labels(truth).align(labels.space)[0].model_columns()),
    )
    job = _Job(base, acceptable_features(base, X), labels, sample_weight, links, params)
    models = job.run([None] * labels.shape[1], _fit_one, n_jobs)
    return Columns(base, models, _stack(base, models, links))


def update_columns(
    columns: Columns,
    X: Features,
    labels: Labels,
    sample_weight: np.ndarray | None = None,
    *,
    n_jobs: int | None = None,
    **params: Any,
) -> Columns:
    """Give each column's model one more mini-batch, through ``partial_fit``."""
    base = columns.base
    job = _Job(base, acceptable_features(base, X), labels, sample_weight, None, params)
    return Columns(base, job.run(columns.estimators, _update_one, n_jobs))


@dataclass(frozen=True)
class _Job:
    base: Any
    X: Features
    labels: Labels
    sample_weight: np.ndarray | None
    links: Links | None
    params: dict[str, Any]

    def run(self, models: list[Any], step: Any, n_jobs: int | None) -> list[Any]:
        # A few tasks per worker: the data then travels a few times, not once per column.
        n_tasks = min(len(models), 4 * effective_n_jobs(n_jobs))
        shares = [list(enumerate(models))[first::n_tasks] for first in range(n_tasks)]
        done = list(models)
        results = run_tasks(_run_share, shares, self, step, n_jobs=n_jobs, on="processes")
        for first, fitted in enumerate(results):
            done[first::n_tasks] = fitted
        return done

    def problem(self, column: int) -> tuple[Features, np.ndarray, Any, dict[str, Any]]:
        """The features, target, weights and fit parameters of one column's annotated rows."""
        X, weight, params = self.X, self.sample_weight, self.params
        if self.links is not None:
            X = self._linked(X, self.links.values, column)
        if weight is not None and weight.ndim == 2:
            weight = np.ascontiguousarray(weight[:, column])
        X, y, rows = _annotated(X, self.labels, column)
        if rows is not None:
            weight = None if weight is None else weight[rows]
            params = take_params(params, rows, len(self.labels))

        def validation(features: Features, truth: Labels) -> tuple[Features, np.ndarray]:
            if self.links is not None:
                features = self._linked(features, truth.on[:, self.links.sources], column)
            return _annotated(features, truth, column)[:2]

        # From the whole parameters, since a validation set may have as many rows as X.
        own = map_eval_sets(self.params, validation)
        return X, y, weight, params | {n: v for n, v in own.items() if v is not self.params[n]}

    def _linked(self, X: Features, values: sparse.csr_array, column: int) -> Features:
        assert self.links is not None
        seen = np.flatnonzero(self.links.visible[:, column])
        names = self.labels.space.names[self.links.sources[seen]]
        return append_columns(X, values[:, seen].astype(np.float64), names.tolist())


def _annotated(X: Features, labels: Labels, column: int) -> tuple[Features, np.ndarray, Any]:
    y = labels.on[:, [column]].toarray().ravel().astype(np.int64)
    if labels.missing is None or (unknown := labels.missing[:, [column]]).nnz == 0:
        return X, y, None
    rows = np.flatnonzero(~unknown.toarray())
    return take_rows(X, rows), y[rows], rows


def _run_share(share: list[tuple[int, Any]], job: _Job, step: Any) -> list[Any]:
    if sparse.issparse(job.X) and not job.X.has_canonical_format:
        # Some models sort indices in place, and this X is the user's or is mapped read-only.
        job = replace(job, X=job.X.copy())
    return [step(model, job.base, *job.problem(column)) for column, model in share]


def _fit_one(_: None, base: Any, X: Features, y: np.ndarray, weight: Any, params: Any) -> Any:
    counted = y if weight is None else y[weight > 0]
    if counted.all() or not counted.any():
        return ConstantClassifier(bool(counted.any()))
    return fit_model(clone(base), X, y, weight, **params)


def _update_one(model: Any, base: Any, X: Features, y: np.ndarray, weight: Any, params: Any) -> Any:
    if len(y) == 0 or (weight is not None and not weight.any()):
        return model
    # A copy, so that a batch that fails halfway changes no column.
    model = clone(base) if isinstance(model, ConstantClassifier) else deepcopy(model)
    weights = {} if weight is None else {"sample_weight": weight}
    return model.partial_fit(X, y, classes=np.array([0, 1]), **weights, **params)


def _stack(base: Any, models: list[Any], links: Links | None) -> Any:
    """Stack the weights of those exact types whose predictions are known to be linear."""
    varied = [at for at, model in enumerate(models) if not isinstance(model, ConstantClassifier)]
    # Before scikit-learn 1.8, a two-class softmax could be asked for, with doubled margins.
    softmax = getattr(base, "multi_class", None) == "multinomial"
    if type(base) not in (LogisticRegression, LinearSVC) or softmax or not varied:
        return None
    visible = np.zeros((0, len(models)), bool) if links is None else links.visible
    n_features = models[varied[0]].coef_.shape[1] - visible[:, varied[0]].sum()
    weights = np.zeros((n_features + len(visible), len(models)))
    intercept = np.empty(len(models))
    for column, model in enumerate(models):
        if isinstance(model, ConstantClassifier):
            intercept[column] = model.decision_function([0])[0]
        else:
            own = model.coef_[0]
            weights[:n_features, column] = own[:n_features]
            weights[n_features:, column][visible[:, column]] = own[n_features:]
            intercept[column] = np.ravel(model.intercept_)[0]
    return weights.T, intercept
