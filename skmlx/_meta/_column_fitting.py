"""Fit many binary problems on one ``X``: by a joint learner, or by one clone per column."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from skmlx._data.eval_sets import convert_with_eval_sets
from skmlx._data.features import append_columns
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    FittedModel,
    JointLearner,
    Links,
    as_requested,
    fit_arguments,
    fit_model,
    is_pairwise,
    prepare_for,
)
from skmlx._meta._columns import OFF_AND_ON, Columns, as_estimator
from skmlx._runtime.parallel import run_tasks

# Given a column's model so far and the column's rows, return its new model.
Step = Callable[[FittedModel, TrainingSet], FittedModel]


def fit_columns(
    base: Any, data: TrainingSet, n_jobs: int | None = None, links: Links | None = None
) -> Columns:
    """Fit a binary model to each column of the labels, with the unfitted `base` as the pattern."""
    if isinstance(base, JointLearner):
        data = as_requested(base, data)
        base.check_fit_arguments("fit", data.params)
        base.fit_columns(data, links)
        return Columns(base)
    if is_pairwise(base) and (links is not None or data.labels.missing is not None):
        raise ValueError(
            "A precomputed kernel can neither gain label columns nor lose unannotated rows. "
            "Let the base model compute its kernel from the features."
        )
    members = _each_column(_fit_one, unfitted_columns(base, data), data, links, n_jobs)
    return Columns(base, members, _stack(base, members, links))


def update_columns(columns: Columns, data: TrainingSet, n_jobs: int | None) -> Columns:
    """Give each column's model one more mini-batch, through ``partial_fit``."""
    return Columns(columns.base, _each_column(_update_one, columns, data, None, n_jobs))


def unfitted_columns(base: Any, data: TrainingSet) -> Columns:
    return Columns(base, [_constant(base, on=False)] * data.labels.shape[1])


def _each_column(
    step: Step, columns: Columns, data: TrainingSet, links: Links | None, n_jobs: int | None
) -> list[FittedModel]:
    members = [columns.member(at) for at in range(len(columns))]
    # Validation targets are read here, once.
    data = convert_with_eval_sets(prepare_for(columns.base, data), lambda rows: rows)
    # A few tasks per worker: the data then travels a few times, not once per column.
    n_tasks = min(len(members), 4 * effective_n_jobs(n_jobs))
    shares = [list(enumerate(members))[first::n_tasks] for first in range(n_tasks)]
    results = run_tasks(_run_share, shares, step, data, links, n_jobs=n_jobs, on="processes")
    for first, fitted in enumerate(results):
        members[first::n_tasks] = fitted
    return members


def _run_share(
    share: list[tuple[int, FittedModel]], step: Step, data: TrainingSet, links: Links | None
) -> list[FittedModel]:
    if sparse.issparse(data.X) and not data.X.has_canonical_format:
        # Some models sort indices in place, and this X is the user's or is mapped read-only.
        data = data.with_features(data.X.copy())
    return [step(member, _binary_problem(data, links, column)) for column, member in share]


def _binary_problem(data: TrainingSet, links: Links | None, column: int) -> TrainingSet:
    """One column's annotated rows as two classes, with the links that it sees."""

    def convert(rows: TrainingSet) -> TrainingSet:
        X, labels, weight = rows.X, rows.labels, rows.weight
        if links is not None:
            seen = np.flatnonzero(links.visible[:, column])
            # The links of validation rows carry their true labels.
            values = links.values if rows is data else labels.on[:, links.sources]
            names = labels.space.names[links.sources[seen]]
            X = append_columns(X, values[:, seen].astype(np.float64), names.tolist())
        if weight is not None and weight.ndim == 2:
            weight = np.ascontiguousarray(weight[:, column])
        rows = replace(rows, X=X, labels=Labels(OFF_AND_ON, labels.on[:, [column]]), weight=weight)
        if labels.missing is None or (unknown := labels.missing[:, [column]]).nnz == 0:
            return rows
        return rows.take(np.flatnonzero(~unknown.toarray()))

    return convert_with_eval_sets(data, convert)


def _constant(base: Any, on: bool) -> FittedModel:
    return FittedModel(base, OFF_AND_ON, np.arange(0), np.array([float(on)]))


def _fit_one(unfitted: FittedModel, rows: TrainingSet) -> FittedModel:
    is_on = np.diff(rows.labels.on.indptr) > 0
    counted = is_on if rows.weight is None else is_on[rows.weight > 0]
    if counted.all() or not counted.any():
        return _constant(unfitted.model, bool(counted.any()))
    return FittedModel(fit_model(clone(unfitted.model), rows), OFF_AND_ON)


def _update_one(member: FittedModel, rows: TrainingSet) -> FittedModel:
    if len(rows) == 0 or (rows.weight is not None and not rows.weight.any()):
        return member
    # A copy, so that a batch that fails halfway changes no column.
    model = clone(member.model) if member.is_constant else deepcopy(member.model)
    params = fit_arguments(model, rows, "partial_fit")
    model.partial_fit(rows.X, rows.labels.plain(), classes=OFF_AND_ON.names, **params)
    return FittedModel(model, OFF_AND_ON)


def _stack(
    base: Any, members: list[FittedModel], links: Links | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Stack the weights of those exact types whose predictions are known to be linear."""
    varied = [at for at, member in enumerate(members) if not member.is_constant]
    # Before scikit-learn 1.8, a two-class softmax could be asked for, with doubled margins.
    softmax = getattr(base, "multi_class", None) == "multinomial"
    if type(base) not in (LogisticRegression, LinearSVC) or softmax or not varied:
        return None
    visible = np.zeros((0, len(members)), bool) if links is None else links.visible
    n_features = members[varied[0]].model.coef_.shape[1] - visible[:, varied[0]].sum()
    weights = np.zeros((n_features + len(visible), len(members)))
    intercept = np.empty(len(members))
    for column, member in enumerate(members):
        if member.is_constant:
            intercept[column] = as_estimator(member).margin
        else:
            own = member.model.coef_[0]
            weights[:n_features, column] = own[:n_features]
            weights[n_features:, column][visible[:, column]] = own[n_features:]
            intercept[column] = np.ravel(member.model.intercept_)[0]
    return weights.T, intercept
